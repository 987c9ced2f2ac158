"""A vision-language model in training, whose vision tower stays frozen. Imports torch."""

import hashlib
import shutil
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
import transformers
from pydantic import model_validator

from shotseek.errors import ModelError
from shotseek.models.chat_layout import Inputs, Packed
from shotseek.models.chat_network import ChatNetwork
from shotseek.models.checkpoint import naming, resolve
from shotseek.models.huggingface import fetch
from shotseek.models.language_runtime import Runtime
from shotseek.models.reader import Features, LocalReader, Prompt
from shotseek.models.torch_runtime import TorchNetwork
from shotseek.models.vision_language import CHAT_FAMILIES, LocalVisionLanguage
from shotseek.models.vision_language_chat import load_parts
from shotseek.records import Floats, Pixels
from shotseek.training.loop import seed_torch
from shotseek.training.recipe import Job
from shotseek.training.weights import TuningOptions, merge, save_weights, unfreeze


class StudentOptions(TuningOptions):
    weights: Literal["lora", "full", "projector"] = "lora"  # type: ignore[assignment]

    @classmethod
    def usual_rate(cls, named: Mapping[str, Any]) -> float:
        return {"full": 2e-5, "projector": 1e-4}.get(str(named.get("weights")), 5e-4)

    @model_validator(mode="before")
    @classmethod
    def _with_rate(cls, named: Mapping[str, Any]) -> Mapping[str, Any]:
        return {"learning_rate": cls.usual_rate(named), **named}


def family_of(job: Job) -> str:
    with naming(job.base.spec):
        return fetch(transformers.AutoConfig, job.base).model_type


class Student(ABC):
    """`tower` stands for what `see` does, so that models with the same tower share their features."""

    tower: str

    def __init__(self, job: Job) -> None:
        self.base = LocalVisionLanguage(job.base, job.settings)
        self._settings = job.settings
        self._runtime = Runtime(job.settings.device, job.settings.precision)
        if self._runtime.dtype == torch.float16:  # in which small gradients vanish
            self._runtime.dtype = torch.float32
        self.mixed_precision = self._runtime.dtype == torch.bfloat16
        with naming(job.base.spec):
            self.model = self._runtime.load(transformers.AutoModelForImageTextToText, job.base)
            self._processor = fetch(transformers.AutoProcessor, job.base)

    @abstractmethod
    def see(self, pictures: Sequence[Pixels]) -> Sequence[Features]:
        """The last frozen features of each picture."""

    def save(self, folder: Path) -> None:
        save_weights(merge(self.model).to(self._runtime.dtype), folder)
        fetch(transformers.AutoProcessor, self.base.checkpoint).save_pretrained(folder)

    def saved(self, folder: Path) -> None:  # noqa: B027
        """Called once the folder has its final revision."""

    def _unfreeze(self, options: StudentOptions, language: Sequence[Any], projector: Sequence[Any]) -> None:
        parts = projector if options.weights == "projector" else language
        if not parts:
            raise ModelError(f"{self.base.checkpoint.spec} has no projector. Set weights to lora or full.")
        seed_torch(options.seed)  # whatever was loaded or converted before
        unfreeze(self.model, *parts, lora_rank=options.rank if options.weights == "lora" else None)

    def _tensor(self, features: Any) -> Any:
        return torch.from_numpy(np.asarray(features)).to(self._runtime.device, self._runtime.dtype)

    def _kept(self, features: Any) -> Sequence[Features]:
        return list(features.astype(np.float32 if self._settings.precision == "float32" else np.float16))

    def _name_tower(self, tower: Any) -> str:
        hashed = hashlib.sha1()
        for weights in tower.parameters():
            hashed.update(weights.detach().float().cpu().contiguous().numpy().data)
        return f"states {hashed.hexdigest()} {self._settings.precision}"


class ChatStudent(Student):
    """SmolVLM or LLaVA. It scores replies with the very layout and network that answer questions."""

    def __init__(self, job: Job, options: StudentOptions) -> None:
        if (family := family_of(job)) not in CHAT_FAMILIES:
            kinds = ", ".join(CHAT_FAMILIES)
            raise ModelError(f"{job.base.spec} is a {family} model. This recipe trains one of {kinds}.")
        super().__init__(job)
        self._network = ChatNetwork(self.model)
        tower = self.model.model.vision_tower if family == "llava" else self.model.model.vision_model
        self._projector_name = "multi_modal_projector" if family == "llava" else "connector"
        projector = getattr(self.model.model, self._projector_name)
        self._unfreeze(options, [self._network.decoder], [projector])
        self._projector = projector if options.weights == "projector" else None
        self._frozen = LocalReader(job.base, job.settings)
        self.layout = self._frozen.layout
        self.tower = self._name_tower(tower) if self._projector else self._frozen.tower
        self.reader = _Reader(self, job)

    def see(self, pictures: Sequence[Pixels]) -> Sequence[Features]:
        if self._projector:
            return self._kept(self._before_projector(np.stack(pictures))[0])
        return self._frozen.see(pictures)

    def project(self, pictures: Sequence[Features]) -> Any:
        """(pictures, tokens, width), as the language part reads them."""
        return self._projector(self._tensor(pictures)) if self._projector else self._tensor(pictures)

    def log_likelihoods(
        self, pictures: Sequence[Features], text: str, opening: str, replies: Sequence[str | list[int]]
    ) -> Any:
        """Of each reply, on the CPU."""
        if not (self._projector and pictures):
            return self._network.log_likelihoods(self.layout.pack(pictures, text, opening, replies)).cpu()
        projected = self.project(pictures)
        packed = self.layout.pack(list(np.zeros(projected.shape, np.float32)), text, opening, replies)
        features = self._tensor(packed.inputs.features)
        features[packed.inputs.ids < 0] = projected.flatten(0, 1).to(features.dtype)
        inputs = packed.inputs._replace(features=features)
        return self._network.log_likelihoods(packed._replace(inputs=inputs)).cpu()

    def read(self, inputs: Inputs, past: Any) -> tuple[Floats, Any]:
        scores, new = self._network(*self._network.tensors(inputs), past)
        return scores[0].cpu().numpy(), new if past is None else torch.cat([past, new], dim=3)

    def saved(self, folder: Path) -> None:
        """An unchanged tower need not be converted for this processor again."""
        if not self._projector and self.base.cache.is_dir():
            trained = LocalVisionLanguage(resolve(f"hf:{folder}"), self._settings)
            shutil.copytree(self.base.cache, trained.cache, dirs_exist_ok=True)

    @cached_property
    def _before_projector(self) -> TorchNetwork:
        graph = load_parts(self.base.checkpoint).graphs["image"]
        setattr(graph.module.model, self._projector_name, torch.nn.Identity())
        device = self._runtime.device
        return TorchNetwork(graph, device, half=device != "cpu" and self._settings.precision != "float32")


class _Reader(LocalReader):
    """Answers with a student's weights as they are now."""

    def __init__(self, student: ChatStudent, job: Job) -> None:
        super().__init__(job.base, job.settings)
        self._student, self._read = student, student.read

    @property
    def tower(self) -> str:
        return self._student.tower

    def see(self, pictures: Sequence[Pixels]) -> Sequence[Features]:
        return self._student.see(pictures)

    def pack(self, pictures: Sequence[Features], prompt: Prompt) -> Packed:
        return super().pack(list(self._student.project(pictures).float().cpu().numpy()), prompt)
