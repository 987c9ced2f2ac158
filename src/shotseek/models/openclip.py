"""Load dual encoders through open_clip. Imports torch."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import open_clip
import tokenizers
from huggingface_hub import try_to_load_from_cache
from open_clip.constants import HF_SAFE_WEIGHTS_NAME, HF_WEIGHTS_NAME
from open_clip.tokenizer import SimpleTokenizer, get_clean_fn

from shotseek.caching import file_digest
from shotseek.errors import ModelError
from shotseek.files import write_text
from shotseek.models.checkpoint import Checkpoint, changed_model, full_spec, hub_answers, out_of_reach
from shotseek.models.graphs import output_width, pixel_graph, token_graph
from shotseek.models.hub import guarded, local_copy
from shotseek.models.huggingface import require_words
from shotseek.models.parts import Card, Parts
from shotseek.models.tokens import CLIP_TOKENIZER, Tokens, clip_tokenizer, with_length
from shotseek.records import View

_WORDS = r"(?i)'s|'t|'re|'ve|'m|'ll|'d|\p{L}+|\p{N}|[^\s\p{L}\p{N}]+"  # as CLIP divides a text


def weights_file(checkpoint: Checkpoint) -> Path:
    """The weights of ARCHITECTURE/TAG, at its revision if it has one. open_clip would always ask the hub."""

    def is_wanted(file: str) -> bool:
        return not checkpoint.revision or file_digest(Path(file)) == checkpoint.revision

    published = _published(checkpoint)
    repository, _, name = published.get("hf_hub", "").rpartition("/")
    if repository:
        names = (f"{Path(name).stem}.safetensors", name) if name else (HF_SAFE_WEIGHTS_NAME, HF_WEIGHTS_NAME)
        for cached in (try_to_load_from_cache(repository, each) for each in names):
            if isinstance(cached, str) and is_wanted(cached):
                return Path(cached)
        if not hub_answers(repository):
            raise out_of_reach(repository)
    if not is_wanted(file := open_clip.download_pretrained(published)):
        raise changed_model(checkpoint.spec)
    return Path(file)


def load_encoder(checkpoint: Checkpoint, cache: Path) -> Parts:
    options: dict[str, Any] = {}
    if not checkpoint.folder:
        published = _published(checkpoint)
        options = {
            "pretrained": str(weights_file(checkpoint)),
            "force_preprocess_cfg": published,
            # The architecture's name alone may not say so, as for OpenAI's and MetaCLIP's weights.
            "force_quick_gelu": published.get("quick_gelu", False),
        }
    if tower := (text_config := _text_config(checkpoint)).get("hf_model_name"):
        folder = Checkpoint(full_spec(f"hf:{tower}"), "").file("config.json").parent
        options["text_cfg"] = text_config | {"hf_model_name": str(folder), "hf_model_pretrained": False}
    with guarded():
        model = open_clip.create_model(_architecture(checkpoint), require_pretrained=True, **options).eval()

    recipe = open_clip.get_model_preprocess_cfg(model)
    view = view_of(recipe, checkpoint.spec)
    scale = [1 / (255 * std) for std in recipe["std"]]
    offset = [-mean / std for mean, std in zip(recipe["mean"], recipe["std"], strict=True)]

    image = pixel_graph(model, model.encode_image, view, scale, offset)
    text = token_graph(model, model.encode_text, load_tokenizer(checkpoint, cache)(["an example"]).inputs)
    return Parts(Card(view, output_width(image), reads_text=True), {"image": image, "text": text})


def view_of(recipe: dict[str, Any], spec: str) -> View:
    """The shape that one of open_clip's preprocessing configurations asks for."""
    fits: dict[str, Any] = {"shortest": "crop", "squash": "stretch"}
    if recipe["resize_mode"] not in fits:
        raise ModelError(f"{spec} pads its pictures, which shotseek does not do.")
    height, width = open_clip.utils.to_2tuple(recipe["size"])
    return View(width, height, fits[recipe["resize_mode"]], resample=recipe["interpolation"])


def load_tokenizer(checkpoint: Checkpoint, cache: Path) -> Callable[[Sequence[str]], Tokens]:
    """CLIP's own tokenizer, which most of them use, is also left in `cache` for searches without torch."""
    name = _text_config(checkpoint).get("hf_tokenizer_name")
    source = Checkpoint(f"hf:{name}", "") if name and not checkpoint.folder else None
    with local_copy(source, "tokenizer") if source else nullcontext() as folder, guarded():
        options = {"local_files_only": True} if folder else {}
        tokenizer = open_clip.get_tokenizer(_architecture(checkpoint), **options)
        require_words(tokenizer)
    is_clips = isinstance(tokenizer, SimpleTokenizer) and tokenizer.clean_fn is get_clean_fn("lower")
    if is_clips and not tokenizer.reduction_fn:
        write_text(cache / CLIP_TOKENIZER, _light_tokenizer(tokenizer).to_str())
        return clip_tokenizer(cache)

    def tokenize(texts: Sequence[str]) -> Tokens:
        ids = tokenizer(list(texts)).numpy()
        # A text was cut if one more position would have changed the last one.
        roomier = tokenizer(list(texts), context_length=ids.shape[1] + 1).numpy()
        return Tokens((ids,), (roomier[:, -2] != ids[:, -1]).tolist())

    return tokenize


def _light_tokenizer(simple: Any) -> Any:
    steps = tokenizers.pre_tokenizers
    light = tokenizers.Tokenizer(
        tokenizers.models.BPE(simple.encoder, list(simple.bpe_ranks), end_of_word_suffix="</w>")
    )
    light.pre_tokenizer = steps.Sequence(
        [
            steps.Split(tokenizers.Regex(_WORDS), "removed", invert=True),
            steps.ByteLevel(add_prefix_space=False, use_regex=False),
        ]
    )
    light.post_processor = tokenizers.processors.TemplateProcessing(
        "start $A end", special_tokens=[("start", simple.sot_token_id), ("end", simple.eot_token_id)]
    )
    return with_length(light, simple.context_length, pad_id=0)


def _architecture(checkpoint: Checkpoint) -> str:
    return f"local-dir:{checkpoint.folder}" if checkpoint.folder else checkpoint.name.partition("/")[0]


def _text_config(checkpoint: Checkpoint) -> dict[str, Any]:
    return open_clip.get_model_config(_architecture(checkpoint)).get("text_cfg", {})


def _published(checkpoint: Checkpoint) -> dict[str, Any]:
    architecture, _, tag = checkpoint.name.partition("/")
    if config := open_clip.get_pretrained_cfg(architecture, tag):
        return config
    tags = open_clip.list_pretrained_tags_by_model(architecture)
    hint = f"Its tags are {', '.join(tags)}." if tags else "See open_clip.list_pretrained()."
    raise ModelError(f"Cannot load {checkpoint.spec}: open_clip has no such weights. {hint}")
