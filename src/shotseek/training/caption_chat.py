"""SmolVLM or LLaVA as a captioner in training. Imports torch."""

from collections.abc import Sequence
from typing import Any

import torch
import transformers

from shotseek.models.reader import Features
from shotseek.models.vision_language_chat import STYLE, Composer
from shotseek.models.vision_language_style import Style
from shotseek.training.recipe import Job
from shotseek.training.student import ChatStudent, StudentOptions


class ChatCaptioner(ChatStudent):
    def __init__(self, job: Job, options: StudentOptions) -> None:
        super().__init__(job, options)
        self.tokenizer = self._processor.tokenizer
        self.own_style = STYLE.of(self.model.config)

    def set_style(self, style: Style) -> None:
        self._style = style
        style.keep_in(self.model.config)
        self._composer = Composer(self.model, self._processor, self._runtime.device)

    def encode(self, caption: str) -> list[int]:
        """A caption's tokens as they follow the opening: "A dog" as "a dog", but "NBA players" as it is."""
        text = caption if caption[1:2].isupper() else caption[:1].lower() + caption[1:]
        return self.layout.reply_tokens(self._style.opening, f"{text.rstrip('.!? ')}.")

    def caption_likelihoods(self, clip: Features, captions: Sequence[list[int]]) -> Any:
        return self.log_likelihoods(list(clip), self._style.instruction, self._style.opening, captions)

    def write(self, clips: Sequence[Features]) -> list[str]:
        return [drafts[0].text for drafts in self._composer.write(self._pictures(clips))]

    def sample(self, clips: Sequence[Features], count: int) -> list[list[tuple[str, list[int]]]]:
        """For each clip, the greedy caption and `count` sampled ones, each with its tokens."""
        composer, cache, device = self._composer, transformers.DynamicCache(), self._runtime.device
        search, shape = composer.search, (len(clips), count + 1)
        states = search.read(cache, composer.before, self._pictures(clips), composer.after)
        length = cache.get_seq_length()
        visible = torch.ones(*shape, length, dtype=torch.bool, device=device)
        itself = torch.eye(count + 1, dtype=torch.bool, device=device).expand(len(clips), -1, -1)
        ended, steps = torch.zeros(shape, dtype=torch.bool, device=device), []
        for step in range(self._style.max_tokens):
            logits = search.head(states).float().expand(*shape, -1)
            chosen = _draw(logits)
            chosen[:, 0] = logits[:, 0].argmax(-1)
            steps.append(chosen.masked_fill(ended, -1))
            ended |= torch.isin(chosen, search.stops)
            if ended.all():
                break
            visible = torch.cat([visible, itself], dim=2)
            states = search.step(cache, chosen, visible, length + step)
        rows = [[row[row >= 0].tolist() for row in written] for written in torch.stack(steps, dim=-1)]
        return [[(self.layout.decode(row), row) for row in written] for written in rows]

    def _pictures(self, clips: Sequence[Features]) -> Any:
        return self.project([picture for (picture,) in clips])


def _draw(logits: Any) -> Any:
    """One token for each row. `multinomial` would draw a random number for every word of the vocabulary."""
    totals = logits.softmax(-1).cumsum(-1)
    return torch.searchsorted(totals, torch.rand_like(totals[..., -1:]) * totals[..., -1:])[..., 0]
