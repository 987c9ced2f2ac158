"""BLIP, BLIP-2, GIT or InstructBLIP as a captioner in training. Imports torch."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers.modeling_outputs import BaseModelOutputWithPooling

from shotseek.models.reader import Features
from shotseek.models.vision_language_classic import STYLE, Composer, load_parts
from shotseek.models.vision_language_style import Style
from shotseek.records import Pixels
from shotseek.training.recipe import Job
from shotseek.training.student import Student, StudentOptions

_PARTS = {  # the tower, the projector and the language model
    "blip": ("vision_model", [], ["text_decoder"]),
    "git": ("git.image_encoder", ["git.visual_projection"], ["git.embeddings", "git.encoder", "output"]),
    **dict.fromkeys(
        ["blip-2", "instructblip"], ("vision_model", ["qformer", "language_projection"], ["language_model"])
    ),
}


class _Given(torch.nn.Module):  # type: ignore[misc]
    """Stands in for the tower, whose features come as a picture of one channel."""

    def forward(self, pixel_values: Any, **_: Any) -> Any:
        return BaseModelOutputWithPooling(last_hidden_state=pixel_values[:, 0].clone())


class ClassicCaptioner(Student):
    def __init__(self, job: Job, options: StudentOptions) -> None:
        super().__init__(job)
        self._tower_name, projector, language = _PARTS[self.model.config.model_type]
        self.tokenizer, self.own_style = self._processor.tokenizer, STYLE.of(self.model.config)
        self._normalise = load_parts(job.base).graphs["image"].module.to(self._runtime.device)
        self._tower = self.model.get_submodule(self._tower_name)
        self.tower = self._name_tower(self._tower)
        self.model.set_submodule(self._tower_name, _Given())
        projector, language = (list(map(self.model.get_submodule, names)) for names in (projector, language))
        self._unfreeze(options, [*projector, *language], projector)

    def set_style(self, style: Style) -> None:
        style.keep_in(self.model.config)
        self._composer = Composer(self.model, self._processor, self._runtime.device)

    def see(self, pictures: Sequence[Pixels]) -> Sequence[Features]:
        with torch.no_grad():
            (values,) = self._normalise(torch.from_numpy(np.stack(pictures)).to(self._runtime.device))
            return self._kept(
                self._tower(values.to(self._runtime.dtype)).last_hidden_state.float().cpu().numpy()
            )

    def encode(self, caption: str) -> list[int]:
        """A caption's tokens, with its end."""
        start, end = self._around_caption()
        room = getattr(self.model.config.get_text_config(), "max_position_embeddings", 512) - len(start) - 1
        text = caption if caption.endswith((".", "!", "?", "。")) else f"{caption}."
        return [*self.tokenizer(text, add_special_tokens=False)["input_ids"][:room], end]

    def caption_likelihoods(self, clip: Features, captions: Sequence[list[int]]) -> Any:
        config, device = self.model.config, self._runtime.device
        start, _ = self._around_caption()
        rows = [torch.tensor(tokens, device=device) for tokens in captions]
        targets = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=-1)
        before = torch.tensor(start, device=device).expand(len(rows), -1)
        ids = torch.cat([before, targets[:, :-1].clamp(min=0)], dim=1)  # no token sees the padding after it
        inputs = self._composer.prompt(len(rows)) | {"pixel_values": self._values([clip] * len(rows))}
        if getattr(config, "use_decoder_only_language_model", True):
            inputs |= {"input_ids": ids, "attention_mask": torch.ones_like(ids)}
        else:
            inputs["decoder_input_ids"] = ids
        logits = self.model(**inputs).logits[:, -targets.shape[1] :].float()
        losses = torch.nn.functional.cross_entropy(logits.mT, targets, ignore_index=-1, reduction="none")
        return -losses.sum(dim=1).cpu()

    def write(self, clips: Sequence[Features]) -> list[str]:
        return [drafts[0].text for drafts in self._composer.write(self._values(clips))]

    def sample(self, clips: Sequence[Features], count: int) -> list[list[tuple[str, list[int]]]]:
        """For each clip, the greedy caption and `count` sampled ones, each with its tokens."""
        values = self._values(clips)
        greedy = self._generate(values, do_sample=False)
        repeated = values.repeat_interleave(count, dim=0)
        drawn = self._generate(repeated, do_sample=True, top_k=0, top_p=1.0, temperature=1.0)
        return [[first, *drawn[place * count : (place + 1) * count]] for place, first in enumerate(greedy)]

    def save(self, folder: Path) -> None:
        self.model.set_submodule(self._tower_name, self._tower)
        super().save(folder)

    def _generate(self, values: Any, **options: Any) -> list[tuple[str, list[int]]]:
        output, (_, end) = self._composer.generate(values, num_beams=1, **options), self._around_caption()
        padded = output.sequences[:, -len(output.scores) :].tolist()
        rows = [row[: row.index(end) + 1] if end in row else row for row in padded]
        return [(self.tokenizer.decode(row, skip_special_tokens=True), row) for row in rows]

    def _values(self, clips: Sequence[Features]) -> Any:
        return self._tensor(clips)[:, :, None].squeeze(1)

    def _around_caption(self) -> tuple[list[int], int]:
        """The tokens with which `generate` begins, and the one at which it stops."""
        config = self.model.config
        text = config.get_text_config()
        if config.model_type == "blip":
            return [text.bos_token_id], text.sep_token_id
        end = int(
            np.ravel(getattr(self.model, "language_model", self.model).generation_config.eos_token_id)[0]
        )
        if not getattr(config, "use_decoder_only_language_model", True):
            return [text.decoder_start_token_id], end
        return self._composer.prompt(1)["input_ids"][0].tolist(), end
