"""Load dual encoders through open_clip. Imports torch."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import open_clip

from shotseek.errors import ModelError
from shotseek.models.checkpoint import Checkpoint, changed_model, file_digest
from shotseek.models.graphs import output_width, pixel_graph, token_graph
from shotseek.models.parts import Card, Parts
from shotseek.models.tokens import Tokens
from shotseek.records import View


def weights_file(name: str) -> Path:
    """Fetch the weights of ARCHITECTURE/TAG."""
    return Path(open_clip.download_pretrained(_published(name)))


def load_encoder(checkpoint: Checkpoint) -> Parts:
    options = {}
    if not checkpoint.folder:
        if file_digest(weights_file(checkpoint.name)) != checkpoint.revision:
            raise changed_model(checkpoint.spec)
        # Given OpenAI's or MetaCLIP's weights for a GELU architecture, open_clip only warns.
        quick_gelu = _published(checkpoint.name).get("quick_gelu", False)
        options = {"pretrained": checkpoint.name.partition("/")[2], "force_quick_gelu": quick_gelu}
    model = open_clip.create_model(_architecture(checkpoint), require_pretrained=True, **options).eval()

    recipe = open_clip.get_model_preprocess_cfg(model)
    view = view_of(recipe, checkpoint.spec)
    scale = [1 / (255 * std) for std in recipe["std"]]
    offset = [-mean / std for mean, std in zip(recipe["mean"], recipe["std"], strict=True)]

    image = pixel_graph(model, model.encode_image, view, scale, offset)
    text = token_graph(model, model.encode_text, load_tokenizer(checkpoint)(["an example"]).inputs)
    return Parts(Card(view, output_width(image), reads_text=True), {"image": image, "text": text})


def view_of(recipe: dict[str, Any], spec: str) -> View:
    """The shape that one of open_clip's preprocessing configurations asks for."""
    fits: dict[str, Any] = {"shortest": "crop", "squash": "stretch"}
    if recipe["resize_mode"] not in fits:
        raise ModelError(f"{spec} pads its pictures, which shotseek does not do.")
    height, width = open_clip.utils.to_2tuple(recipe["size"])
    return View(width, height, fits[recipe["resize_mode"]], resample=recipe["interpolation"])


def load_tokenizer(checkpoint: Checkpoint) -> Callable[[Sequence[str]], Tokens]:
    tokenizer = open_clip.get_tokenizer(_architecture(checkpoint))

    def tokenize(texts: Sequence[str]) -> Tokens:
        ids = tokenizer(list(texts)).numpy()
        # A text was cut if one more position would have changed the last one.
        roomier = tokenizer(list(texts), context_length=ids.shape[1] + 1).numpy()
        return Tokens((ids,), (roomier[:, -2] != ids[:, -1]).tolist())

    return tokenize


def _architecture(checkpoint: Checkpoint) -> str:
    return f"local-dir:{checkpoint.folder}" if checkpoint.folder else checkpoint.name.partition("/")[0]


def _published(name: str) -> dict[str, Any]:
    architecture, _, tag = name.partition("/")
    if config := open_clip.get_pretrained_cfg(architecture, tag):
        return config
    tags = open_clip.list_pretrained_tags_by_model(architecture)
    hint = f"Its tags are {', '.join(tags)}." if tags else "See open_clip.list_pretrained()."
    raise ModelError(f"Cannot load open_clip:{name}: open_clip has no such weights. {hint}")
