"""Load encoders and detectors through transformers. Imports torch."""

import re
import string
from collections.abc import Callable
from typing import Any

import numpy as np
import tokenizers
import torch
import transformers
from PIL import Image

from shotseek.errors import ModelError
from shotseek.models.checkpoint import Checkpoint
from shotseek.models.graphs import output_width, pixel_graph, token_graph
from shotseek.models.hub import guarded, local_copy
from shotseek.models.parts import Card, Graph, Parts
from shotseek.models.tokens import tokenize, with_length
from shotseek.records import View

_RETRIEVAL_HEADS = {"blip": "BlipForImageTextRetrieval", "blip-2": "Blip2ForImageTextRetrieval"}

# Their BERT towers have 512 positions, but were trained on captions of at most this many tokens.
_CAPTION_TOKENS = {"align": 64, "blip": 64, "blip-2": 64}


def load_encoder(checkpoint: Checkpoint) -> Parts:
    family = fetch(transformers.AutoConfig, checkpoint).model_type
    if family == "siglip2":
        raise ModelError(f"{checkpoint.spec} takes pictures of any size. Choose a SigLIP 2 of a fixed size.")
    model = load_weights(getattr(transformers, _RETRIEVAL_HEADS.get(family, "AutoModel")), checkpoint)
    see, read = _towers(model, checkpoint)
    view, image = image_graph(model, see, fetch(transformers.AutoImageProcessor, checkpoint))
    card = Card(view, output_width(image), reads_text=read is not None)
    if read is None:
        return Parts(card, {"image": image})
    tokenizer = light_tokenizer(fetch(transformers.AutoTokenizer, checkpoint), model.config)
    text = token_graph(model, read, tokenize(tokenizer, ["an example"]).inputs)
    return Parts(card, {"image": image, "text": text}, tokenizer.to_str())


def load_detector(checkpoint: Checkpoint) -> Parts:
    """The graph gives each proposal's class probabilities and its box as centre, width and height."""
    model = load_weights(transformers.AutoModelForObjectDetection, checkpoint)
    labels = tuple(model.config.id2label.get(index, "") for index in range(model.config.num_labels))

    def detect(values: Any) -> tuple[Any, Any]:
        output = model(pixel_values=values)
        logits = output.logits.float()
        # DETR and YOLOS have a last class for "no object"; their successors score each class alone.
        scores = logits.softmax(-1)[..., :-1] if logits.shape[-1] > len(labels) else logits.sigmoid()
        return scores, output.pred_boxes

    view, graph = image_graph(model, detect, fetch(transformers.AutoImageProcessor, checkpoint))
    return Parts(Card(view, labels=labels), {"objects": graph})


def fetch(kind: Any, checkpoint: Checkpoint, **options: Any) -> Any:
    """`kind.from_pretrained`, without the network once the model is cached, and without remote code."""
    with local_copy(checkpoint, kind.__name__) as folder, guarded():
        # transformers mends some tokenizers, such as BLIP-2's, only if it sees their names on the hub.
        by_name = not folder or kind in (transformers.AutoTokenizer, transformers.AutoProcessor)
        loaded = kind.from_pretrained(
            checkpoint.name if by_name else str(folder),
            revision=checkpoint.revision or None,
            local_files_only=bool(folder),
            trust_remote_code=False,
            **options,
        )
        require_words(loaded)
    return loaded


def require_words(loaded: Any) -> None:
    """Where transformers finds no files for a tokenizer, it builds one to which every text is the same."""
    tokenizer = getattr(loaded, "tokenizer", loaded)
    if isinstance(tokenizer, transformers.PreTrainedTokenizerBase) and (
        len(tokenizer) <= len(tokenizer.all_special_ids) + 1
    ):
        raise FileNotFoundError("it has no tokenizer. Save the model's tokenizer beside it.")


def load_weights(kind: Any, checkpoint: Checkpoint, dtype: Any = torch.float32) -> Any:
    model, report = fetch(kind, checkpoint, dtype=dtype, output_loading_info=True)
    # transformers fills missing weights at random, which would give plausible, meaningless results.
    missing = sorted(name for name in report["missing_keys"] if "pooler" not in name)
    if missing:
        raise ModelError(
            f"{checkpoint.spec} has no weights for {missing[0]}, so it is no {type(model).__name__}."
        )
    return model.eval()


def _towers(model: Any, checkpoint: Checkpoint) -> tuple[Callable[..., Any], Callable[..., Any] | None]:
    """The functions from pixel values, and from token ids with their mask, to embeddings."""
    family = model.config.model_type
    if family == "blip":
        return (
            lambda values: model.vision_proj(model.vision_model(values)[0][:, 0]),
            lambda ids, mask: model.text_proj(model.text_encoder(ids, attention_mask=mask)[0][:, 0]),
        )
    if family == "blip-2":
        return _blip2_towers(model)
    if family == "align" and model.config.vision_config.pooling_type == "mean":
        # It averages over a window larger than the picture, which OpenVINO refuses.
        model.vision_model.pooler = torch.nn.AdaptiveAvgPool2d(1)
    if hasattr(model, "get_image_features") and hasattr(model, "get_text_features"):
        sees_padding = family == "siglip"  # as in its training
        return (
            lambda values: model.get_image_features(pixel_values=values).pooler_output,
            lambda ids, mask: model.get_text_features(ids, None if sees_padding else mask).pooler_output,
        )
    if model.main_input_name != "pixel_values":
        raise ModelError(f"{checkpoint.spec} is a {family} model, which does not encode pictures.")

    def see(values: Any) -> Any:
        output = model(pixel_values=values)
        states = output.last_hidden_state
        return states[:, 0] if states.ndim == 3 else output.pooler_output.flatten(1)

    return see, None


def _blip2_towers(model: Any) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """BLIP-2 gives a picture one vector for each learned query, and scores a text by the nearest."""

    def see(values: Any) -> Any:
        queries = model.query_tokens.expand(values.shape[0], -1, -1)
        states = model.qformer(query_embeds=queries, encoder_hidden_states=model.vision_model(values)[0])[0]
        return model.vision_projection(states)

    def read(ids: Any, mask: Any) -> Any:
        states = model.qformer(query_embeds=model.embeddings(ids), query_length=0, attention_mask=mask)[0]
        return model.text_projection(states[:, 0])

    return see, read


def image_graph(model: Any, call: Callable[[Any], Any], processor: Any) -> tuple[View, Graph]:
    size = processor.size
    crop = processor.crop_size if getattr(processor, "do_center_crop", False) else None
    resample: Any = "bicubic" if processor.resample == Image.Resampling.BICUBIC else "bilinear"
    if size.height:
        view = View(size.width, size.height, resample=resample)
    elif crop:
        view = View(crop.width, crop.height, "crop", size.shortest_edge / crop.height, resample)
    elif size.longest_edge:
        view = View(size.longest_edge, size.shortest_edge, "inside", resample=resample)
    else:  # ResNet and ConvNeXt
        zoom = 1 / getattr(processor, "crop_pct", 1)
        view = View(size.shortest_edge, size.shortest_edge, "crop", zoom, resample)

    def crop_and_call(values: Any) -> Any:
        if crop and size.height:
            top, left = (size.height - crop.height) // 2, (size.width - crop.width) // 2
            values = values[..., top : top + crop.height, left : left + crop.width]
        return call(values)

    # Each family normalises in its own way, but always linearly: black and white reveal how.
    flat = [Image.new("RGB", (64, 64), colour) for colour in ("black", "white")]
    black, white = np.asarray(processor(images=flat, return_tensors="pt")["pixel_values"])[:, :, 0, 0]
    return view, pixel_graph(model, crop_and_call, view, ((white - black) / 255).tolist(), black.tolist())


def light_tokenizer(tokenizer: Any, config: Any) -> Any:
    """The model's tokenizer in a form that needs only `tokenizers`, with a fixed length."""
    light = tokenizer.backend_tokenizer if tokenizer.is_fast else _siglip_tokenizer(tokenizer)
    if config.model_type == "siglip":  # SigLIP 2 was trained on lower case too, but its tokenizer keeps case
        steps = [tokenizers.normalizers.Lowercase(), light.normalizer]
        light.normalizer = tokenizers.normalizers.Sequence([step for step in steps if step is not None])
    text_config = config.qformer_config if config.model_type == "blip-2" else config.text_config
    length = text_config.max_position_embeddings
    length = min(length, _CAPTION_TOKENS.get(config.model_type, length))
    return with_length(light, length, tokenizer.pad_token_id)


def _siglip_tokenizer(slow: Any) -> Any:
    """Rebuild SigLIP's SentencePiece tokenizer. The hub's tokenizer.json wrongly keeps <, > and /."""
    from sentencepiece.sentencepiece_model_pb2 import ModelProto  # type: ignore[attr-defined]
    from tokenizers import Regex, normalizers

    proto = ModelProto.FromString(slow.sp_model.serialized_model_proto())
    pieces = [(piece.piece, piece.score) for piece in proto.pieces]
    unigram = tokenizers.models.Unigram(pieces, slow.unk_token_id, proto.trainer_spec.byte_fallback)
    light = tokenizers.Tokenizer(unigram)
    light.normalizer = normalizers.Sequence(
        [
            normalizers.Replace(Regex(f"[{re.escape(string.punctuation)}]"), ""),
            normalizers.Replace(Regex(r"\s"), " "),  # SentencePiece would delete some kinds
            normalizers.Precompiled(proto.normalizer_spec.precompiled_charsmap),
            normalizers.Replace(Regex(" +"), " "),
            normalizers.Strip(),
        ]
    )
    light.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace()
    light.post_processor = tokenizers.processors.TemplateProcessing(
        f"$A {slow.eos_token}", special_tokens=[(slow.eos_token, slow.eos_token_id)]
    )
    return light
