"""The language part of a chat model as one module, for answering and for training. Imports torch."""

import hashlib
from collections.abc import Callable, Sequence
from itertools import takewhile
from typing import Any

import numpy as np
import torch
import transformers
from PIL import Image

from shotseek.errors import ModelError
from shotseek.models.chat_layout import Inputs, Layout, Packed
from shotseek.models.checkpoint import Checkpoint
from shotseek.models.huggingface import fetch, load_weights
from shotseek.models.language_runtime import Runtime, fetch_chatting
from shotseek.models.parts import Graph
from shotseek.models.vision_language import CHAT_FAMILIES
from shotseek.records import Floats


class ChatNetwork(torch.nn.Module):  # type: ignore[misc]
    """Shares its weights with the transformers `model`, so adapters that are put into that take part."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.decoder, self.head = model.get_decoder(), model.get_output_embeddings()

    def forward(
        self, ids: Any, features: Any, positions: Any, visible: Any, rows: Any, past: Any = None
    ) -> tuple[Any, Any]:
        """Log-probabilities for `Inputs` in a batch of one, and the keys and values of its tokens.

        Those, like `past`, are (1, twice the layers, heads, tokens, width of a head).
        """
        words = self.decoder.get_input_embeddings()(ids.clamp(min=0))
        memory = _Memory(past)
        states = self.decoder(
            inputs_embeds=torch.where(ids[..., None] < 0, features.to(words.dtype), words),
            attention_mask=visible[:, None],
            position_ids=positions,
            cache=memory,
        ).last_hidden_state
        return self.head(states[:, rows[0]]).float().log_softmax(-1), torch.stack(memory.new, dim=1)

    def tensors(self, arrays: Sequence[Any]) -> list[Any]:
        return [torch.as_tensor(array)[None].to(self.head.weight.device) for array in arrays]

    def log_likelihoods(self, packed: Packed) -> Any:
        """Of each reply, as a tensor with gradients."""
        (scores,), _ = self(*self.tensors(packed.inputs))
        (targets,), (owners,) = self.tensors([packed.targets, packed.owners])
        picked = scores.gather(1, targets[:, None])[:, 0]
        return picked.new_zeros(packed.owners.max() + 1).index_add(0, owners, picked)

    def graph(self, layout: Layout) -> Graph:
        inputs = layout.pack([], "a", "", ["a b", "c"]).inputs
        inputs = inputs._replace(visible=np.pad(inputs.visible, [(0, 0), (2, 0)]))
        layers, heads, width = layout.memory
        example = *(array[None] for array in inputs), np.zeros((1, layers, heads, 2, width), np.float32)
        row = 1, -1
        shapes = row, (*row, layout.width), row, (*row, -1), row, (1, layers, heads, -1, width)
        return Graph(self.eval(), example, shapes)


class _Memory:
    """As much of transformers' `Cache` as attention uses, in a form that can be traced."""

    def __init__(self, past: Any) -> None:
        self._past = past
        self.new: list[Any] = []

    def update(self, keys: Any, values: Any, layer: int, *_: Any, **__: Any) -> tuple[Any, ...]:
        self.new += [keys, values]
        if self._past is None:
            return keys, values
        pairs = (self._past[:, 2 * layer], keys), (self._past[:, 2 * layer + 1], values)
        return tuple(torch.cat(pair, dim=2) for pair in pairs)


def load_chat_model(checkpoint: Checkpoint, dtype: Any = torch.float32) -> Any:
    config = fetch(transformers.AutoConfig, checkpoint)
    if config.model_type in CHAT_FAMILIES:
        return load_weights(transformers.AutoModelForImageTextToText, checkpoint, dtype)
    if hasattr(config, "vision_config") or config.is_encoder_decoder:
        raise ModelError(
            f"{checkpoint.spec} is a {config.model_type} model. Questions are answered by one of "
            f"{', '.join(CHAT_FAMILIES)} or a chat model; serve any other at an endpoint, as openai:MODEL."
        )
    return load_weights(transformers.AutoModelForCausalLM, checkpoint, dtype)


def torch_reading(
    checkpoint: Checkpoint, device: str, precision: str
) -> Callable[[Inputs, Any], tuple[Floats, Any]]:
    """The network as a function of arrays, whose memory stays on the device."""
    runtime = Runtime(device, precision)
    network = ChatNetwork(load_chat_model(checkpoint, runtime.dtype)).to(device)

    def read(inputs: Inputs, past: Any) -> tuple[Floats, Any]:
        ((scores, new),) = runtime.in_batches(lambda _: [network(*network.tensors(inputs), past)], [inputs])
        return scores[0].cpu().numpy(), new if past is None else torch.cat([past, new], dim=3)

    return read


def read_layout(checkpoint: Checkpoint) -> Layout:
    """Find out what the model's own processor does, from a few chats that differ in one thing each."""
    model = load_chat_model(checkpoint, "auto")
    sees = model.config.model_type in CHAT_FAMILIES
    processor = fetch_chatting(transformers.AutoProcessor if sees else transformers.AutoTokenizer, checkpoint)
    tokenizer = processor.tokenizer if sees else processor

    def chat(text: str, pictures: int) -> str:
        content = [*[{"type": "image"}] * pictures, {"type": "text", "text": text}] if sees else text
        turn = {"role": "user", "content": content}
        return processor.apply_chat_template([turn], add_generation_prompt=True, tokenize=False)

    def ids(text: str, pictures: int) -> list[int]:
        if not sees:
            return tokenizer(chat(text, 0), add_special_tokens=False)["input_ids"]
        processor.image_processor.do_image_splitting = False
        images = [Image.new("RGB", (64, 64))] * pictures or None
        (row,) = processor(text=chat(text, pictures), images=images, return_tensors="pt")["input_ids"]
        return row.tolist()

    before = between = after = []
    if sees:
        start = _common(ids("a", 2), ids("b", 2))
        places = np.flatnonzero(np.equal(start, model.config.image_token_id))
        before, after = start[: places[0]], start[places[-1] + 1 :]
        between = start[places[len(places) // 2 - 1] + 1 : places[len(places) // 2]]
    text = model.config.get_text_config()
    heads = getattr(text, "num_key_value_heads", None) or text.num_attention_heads
    head_width = getattr(text, "head_dim", None) or text.hidden_size // text.num_attention_heads
    last = chat("a", 0)[-1]
    return Layout(
        tokenizer_json=tokenizer.backend_tokenizer.to_str(),
        before_text=_common(ids("a", 0), ids("b", 0)),
        before_pictures=before,
        between_pictures=between,
        after_pictures=after,
        after_text=_common(ids("a", 0)[::-1], ids("b", 0)[::-1])[::-1],
        lead=last if last.isspace() else f"{last} ",
        width=model.get_input_embeddings().embedding_dim,
        memory=[2 * text.num_hidden_layers, heads, head_width],
        longest=text.max_position_embeddings,
        tower=_tower_digest(model) if sees else "",
    )


def _common(first: list[int], second: list[int]) -> list[int]:
    return [one for one, _ in takewhile(lambda pair: pair[0] == pair[1], zip(first, second, strict=False))]


def _tower_digest(model: Any) -> str:
    """It is the same after fine-tuning the language part, whatever type the weights were saved in."""
    language = set(map(id, ChatNetwork(model).parameters()))
    digest = hashlib.sha1()
    for weights in model.parameters():
        if id(weights) not in language:
            digest.update(weights.detach().float().contiguous().numpy().data)
    return digest.hexdigest()
