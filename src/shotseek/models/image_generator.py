"""The image-generator role: a picture for a sentence, from a diffusers pipeline."""

import re
from typing import Any

import numpy as np

from shotseek.config import Settings
from shotseek.errors import ModelError, require_extra
from shotseek.models.checkpoint import Checkpoint, naming
from shotseek.models.model import choose_device
from shotseek.records import Pixels

_DISTILLED = re.compile("turbo|lightning|schnell|lcm", re.IGNORECASE)
_FEW_STEPS, _MANY_STEPS = 2, 30
_MOST_UNGUIDED_STEPS = 8  # models that need no more were distilled without guidance, which spoils them


class ImageGenerator:
    def __init__(self, spec: str, settings: Settings) -> None:
        self.checkpoint = Checkpoint(spec, "")
        if self.checkpoint.backend != "hf":
            raise ModelError(f"{spec} cannot serve as the image generator. Try an hf: model.")
        require_extra("diffusion", "diffusers", "accelerate")
        is_distilled = _DISTILLED.search(self.checkpoint.name.rpartition("/")[2])
        steps = settings.image_steps or (_FEW_STEPS if is_distilled else _MANY_STEPS)
        self._options: dict[str, Any] = {"num_inference_steps": steps}
        if steps <= _MOST_UNGUIDED_STEPS:
            self._options["guidance_scale"] = 0.0
        with naming(spec):
            self._pipeline = _load(self.checkpoint, choose_device(settings.device), settings.precision)

    def draw(self, prompt: str, seed: int) -> Pixels | None:
        """None where the picture is blank, as a safety checker leaves it."""
        import torch

        # Noise from the CPU is the same on every device.
        generator = torch.Generator("cpu").manual_seed(seed)
        picture = np.asarray(self._pipeline(prompt, generator=generator, **self._options).images[0])
        return picture if picture.any() else None


def _load(checkpoint: Checkpoint, device: str, precision: str) -> Any:
    import diffusers
    import torch

    from shotseek.models.huggingface import fetch

    diffusers.logging.set_verbosity_error()
    diffusers.logging.disable_progress_bar()
    if not checkpoint.folder:
        checkpoint = Checkpoint(checkpoint.spec, checkpoint.file("model_index.json").parent.name)
    dtype = torch.float32 if device == "cpu" or precision == "float32" else torch.float16
    pipeline = fetch(diffusers.AutoPipelineForText2Image, checkpoint, dtype=dtype, use_safetensors=True)
    pipeline.set_progress_bar_config(disable=True)
    return pipeline.to(device)
