"""Choose which weights of a pretrained model to train, and fold the result back in. Imports torch."""

import io
import re
from collections import Counter
from contextlib import redirect_stderr
from pathlib import Path
from typing import Any, Literal

import peft
import torch
from pydantic import Field

from shotseek.training.recipe import Options

_BELOW_BFLOAT16 = 1 << 16  # a float32 has this many values from one bfloat16 to the next


class TuningOptions(Options):
    weights: Literal["lora", "full"] = "lora"
    rank: int = Field(8, ge=1)


def unfreeze(model: Any, *parts: Any, lora_rank: int | None) -> None:
    """Freeze `model` but for some of its modules: all their weights, or LoRA on their linear layers.

    What is trained is float32, whatever the rest is.
    """
    model.requires_grad_(False)
    if lora_rank is None:
        for part in parts:
            part.float().requires_grad_(True)
        return
    inside = {module for part in parts for module in part.modules() if isinstance(module, torch.nn.Linear)}
    uses = Counter(weights for _, weights in model.named_parameters(remove_duplicate=False))
    # Merging into a head that is tied to the word embeddings would change those too.
    targets = [
        name for name, module in model.named_modules() if module in inside and uses[module.weight] == 1
    ]
    pattern = "|".join(map(re.escape, targets))  # a list would match every name that ends like one
    config = peft.LoraConfig(r=lora_rank, lora_alpha=2 * lora_rank, target_modules=pattern)
    peft.inject_adapter_in_model(config, model)
    for _, layer in _adapted(model):
        layer.lora_A.float()
        layer.lora_B.float()
        layer.cast_input_dtype_enabled = False  # autocast would only cast it back


def merge(model: Any) -> Any:
    """Fold any LoRA into the weights, which leaves the model's own architecture, and return the model."""
    for name, layer in _adapted(model):
        weight = layer.base_layer.weight
        merged = weight.data.float() + layer.get_delta_weight("default").detach()
        weight.data = _to_bfloat16(merged) if weight.dtype == torch.bfloat16 else merged
        model.set_submodule(name, layer.base_layer)
    vars(model).pop("peft_config", None)
    return model


def save_weights(model: Any, folder: Path) -> None:
    with redirect_stderr(io.StringIO()):  # transformers' own progress bar
        model.save_pretrained(folder)


def _adapted(model: Any) -> list[tuple[str, Any]]:
    return [pair for pair in model.named_modules() if isinstance(pair[1], peft.tuners.lora.LoraLayer)]


def _to_bfloat16(values: Any) -> Any:
    """Round at random, without bias. Rounding to the nearest would undo every change under half a step."""
    bits = values.view(torch.int32)
    rounded = (bits + torch.randint_like(bits, _BELOW_BFLOAT16)) & -_BELOW_BFLOAT16
    return rounded.view(torch.float32).bfloat16()
