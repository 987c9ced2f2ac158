"""Tiny captioners of the real architectures with random weights, and a chat server on loopback."""

import base64
import io
import json
import string
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import tokenizers
import torch
import transformers as hf
from PIL import Image

from tests.checkpoints import _LAYERS, _SQUARE, _VISION, _numbered, _save

_WORDS = [*string.ascii_lowercase, "A", ".", "dog", "man", "runs", "user", "assistant", ":"]
_CHAT = (
    "{% for message in messages %}{{ message.role }}: {% if message.content is string %}{{ message.content }}"
    "{% else %}{% for part in message.content %}{{ part.text or '<image>' }} {% endfor %}{% endif %}"
    " {% endfor %}assistant:"
)
_QFORMER = {**_LAYERS, "vocab_size": 64, "encoder_hidden_size": 32}


def tiny_writer(folder, family):
    """Write a model of one of `CAPTIONERS`, or a `llama` for chat, and return its spec."""
    with torch.random.fork_rng():
        torch.manual_seed(0)
        return {**CAPTIONERS, "llama": _llama}[family](folder)


def _tokenizer(template="<s> $A", **options):
    special = ["<pad>", "<s>", "</s>", "<unk>"]
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel(_numbered([*special, *_WORDS]), "<unk>"))
    words.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    words.post_processor = tokenizers.processors.TemplateProcessing(
        template, special_tokens=[("<s>", 1), ("</s>", 2)]
    )
    names = dict(zip(["pad_token", "bos_token", "eos_token", "unk_token"], special, strict=True))
    return hf.PreTrainedTokenizerFast(tokenizer_object=words, cls_token="<s>", **names, **options)


def _text(tokenizer, **options):
    ids = {"pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
    return {**_LAYERS, **ids, "vocab_size": len(tokenizer), **options}


def _blip(folder):
    processor = hf.BlipProcessor(hf.BlipImageProcessor(size=_SQUARE), _tokenizer("<s> $A </s>"))
    config = hf.BlipConfig(text_config=_text(processor.tokenizer, sep_token_id=2), vision_config=_VISION)
    return _save(folder, hf.BlipForConditionalGeneration(config), processor)


def _with_qformer(folder, kind, processor, **text):
    config = kind.config_class(
        text_config=_text(processor.tokenizer, **text),
        vision_config=_VISION,
        qformer_config=_QFORMER,
        num_query_tokens=4,
        image_token_index=processor.tokenizer.convert_tokens_to_ids("<image>"),
    )
    return _save(folder, kind(config), processor)


def _blip2(folder):
    processor = hf.Blip2Processor(hf.BlipImageProcessor(size=_SQUARE), _tokenizer(), num_query_tokens=4)
    kind = hf.Blip2ForConditionalGeneration
    return _with_qformer(folder, kind, processor, model_type="opt", ffn_dim=64, word_embed_proj_dim=32)


def _instructblip(folder, **text):
    pictures = hf.BlipImageProcessor(size=_SQUARE)
    processor = hf.InstructBlipProcessor(pictures, _tokenizer(), _tokenizer(), num_query_tokens=4)
    return _with_qformer(folder, hf.InstructBlipForConditionalGeneration, processor, **text)


def _clip_pictures():
    return hf.CLIPImageProcessor(size={"shortest_edge": 64}, crop_size=_SQUARE)


def _git(folder, frames=None):
    processor = hf.GitProcessor(_clip_pictures(), _tokenizer("<s> $A </s>"))
    config = hf.GitConfig(
        vision_config=_VISION, num_image_with_embedding=frames, **_text(processor.tokenizer)
    )
    return _save(folder, hf.GitForCausalLM(config), processor)


def _llava(folder):
    tokenizer = _tokenizer(extra_special_tokens={"image_token": "<image>"})
    processor = hf.LlavaProcessor(
        _clip_pictures(), tokenizer, 16, "default", chat_template=_CHAT, num_additional_image_tokens=1
    )
    config = hf.LlavaConfig(
        vision_config={**_VISION, "model_type": "clip_vision_model"},
        text_config=_text(tokenizer, model_type="llama"),
        image_token_index=tokenizer.image_token_id,
    )
    return _save(folder, hf.LlavaForConditionalGeneration(config), processor)


def _smolvlm(folder):
    size = {"longest_edge": 64}
    pictures = hf.Idefics3ImageProcessor(size=size, max_image_size=size)
    processor = hf.Idefics3Processor(pictures, _tokenizer(), image_seq_len=4, chat_template=_CHAT)
    config = hf.Idefics3Config(
        vision_config=_VISION,
        text_config=_text(processor.tokenizer, model_type="llama", num_key_value_heads=1),
        image_token_id=processor.tokenizer.convert_tokens_to_ids("<image>"),
        pad_token_id=0,
    )
    return _save(folder, hf.Idefics3ForConditionalGeneration(config), processor)


def _llama(folder):
    tokenizer = _tokenizer(chat_template=_CHAT)
    return _save(folder, hf.LlamaForCausalLM(hf.LlamaConfig(**_text(tokenizer))), tokenizer)


_T5 = {
    "model_type": "t5",
    "d_model": 32,
    "d_ff": 64,
    "d_kv": 16,
    "num_decoder_layers": 2,
    "decoder_start_token_id": 0,
}
CAPTIONERS = {
    "blip": _blip,
    "blip-2": _blip2,
    "git": _git,
    "git-video": lambda folder: _git(folder, frames=6),
    "instructblip": lambda folder: _instructblip(folder, model_type="llama"),
    "instructblip-t5": lambda folder: _instructblip(folder, **_T5),
    "llava": _llava,
    "smolvlm": _smolvlm,
}


@contextmanager
def chat_server(answer):
    """Serve chat completions. `answer(request)` gives a reply's text, or a status and a raw body.

    Yields the base URL and a list that collects the requests, each with its `authorization`.
    """
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            requests.append(request | {"authorization": self.headers["Authorization"]})
            reply = answer(request)
            if not isinstance(reply, tuple):
                reply = 200, json.dumps({"choices": [{"message": {"role": "assistant", "content": reply}}]})
            self.send_response(reply[0])
            self.send_header("Content-Type", "application/json")
            self.send_header("Retry-After-Ms", "1")
            self.end_headers()
            self.wfile.write(reply[1].encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.handle_error = lambda *_: None  # a client that has given up
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1", requests
        finally:
            server.shutdown()


def picture_in(request):
    """The picture that a request to the chat server holds."""
    url = request["messages"][0]["content"][0]["image_url"]["url"]
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))))
