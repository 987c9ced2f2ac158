"""Small trained networks over another model's vectors. They run on NumPy, so using one imports no torch.

Each is a plain function of its weights, which training calls with torch's tensors instead.
"""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

from safetensors.numpy import load_file, save_file

from shotseek.errors import ModelError
from shotseek.files import user_path, write_text
from shotseek.models.checkpoint import Checkpoint, naming
from shotseek.models.lineage import pictures_revision
from shotseek.records import Floats

_CONFIG, _WEIGHTS = "config.json", "model.safetensors"


@dataclass(frozen=True)
class Head:
    """It reads the vectors of `base`."""

    recipe: ClassVar[str]
    base: Checkpoint
    weights: Mapping[str, Floats]

    def save(self, folder: Path) -> None:
        save_file(dict(self.weights), folder / _WEIGHTS)
        config = {"recipe": self.recipe, "base": self.base.spec, "revision": pictures_revision(self.base)}
        write_text(folder / _CONFIG, json.dumps(config))

    @classmethod
    def from_tensors(cls, base: Checkpoint, tensors: Mapping[str, Any]) -> Self:
        return cls(base, {name: tensor.detach().cpu().numpy() for name, tensor in tensors.items()})

    @classmethod
    def load(cls, spec: str) -> Self:
        """`spec` is a folder, with or without `hf:` before it."""
        folder = user_path(spec.removeprefix("hf:"))
        with naming(spec):
            config = json.loads((folder / _CONFIG).read_bytes()) if (folder / _CONFIG).is_file() else {}
            if config.get("recipe") != cls.recipe:
                raise ModelError(f"{spec} is not a folder that `shotseek train {cls.recipe}` has written.")
            return cls(Checkpoint(config["base"], config["revision"]), load_file(folder / _WEIGHTS))

    @property
    def revision(self) -> str:
        return hashlib.sha1(
            b"".join(self.weights[name].tobytes() for name in sorted(self.weights))
        ).hexdigest()

    def fits(self, model: Checkpoint) -> bool:
        """Revisions decide, as a folder may be moved."""
        return self.base.revision == pictures_revision(model)

    def require(self, model: Checkpoint) -> None:
        if not self.fits(model):
            raise ModelError(
                f"The {self.recipe} model was trained on {self.base.spec} ({self.base.revision[:8]}), so it "
                f"cannot read the vectors of {model.spec} ({model.revision[:8]}). Train one on that model."
            )
