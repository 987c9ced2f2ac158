"""Beam search in which a picture's beams share one cache. Imports torch.

Each picture is one row of the batch, and its beams are a tree within that row: a step appends one token for
each beam, and a mask shows that token only its own ancestors. So the picture is read once however many beams
there are, and no cache is ever reordered.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
import transformers

_LENGTH_BONUS = 0.3  # for each token; by probability alone the barest sentence always wins


class Sentence(NamedTuple):
    """`log_probability` is that of these tokens and then any stop. `score` adds the bonus for length."""

    score: float
    log_probability: float
    tokens: list[int]


@dataclass(frozen=True)
class BeamSearch:
    decoder: Any  # a decoder-only transformer, without its head
    head: Any
    stops: Any  # the ids of the tokens that end a sentence
    width: int
    keep: int
    lengths: range  # of a sentence, in tokens

    def __call__(self, before: Any, pictures: Any, after: Any) -> list[list[Sentence]]:
        """The best sentences for each picture's features, set between two rows of token ids."""
        cache = transformers.DynamicCache()
        states = self.read(cache, before, pictures, after)
        count, length, device = len(pictures), cache.get_seq_length(), states.device
        found: list[list[Sentence]] = [[] for _ in range(count)]
        owners = list(range(count))
        scores = torch.zeros(count, 1, device=device)
        tokens = torch.zeros(count, 1, 0, dtype=torch.long, device=device)
        visible = torch.ones(count, 1, length, dtype=torch.bool, device=device)
        itself = torch.eye(self.width, dtype=torch.bool, device=device)

        for step in range(self.lengths.stop):
            following = self.head(states).float().log_softmax(-1) + scores[..., None]
            if step in self.lengths:
                endings = following[..., self.stops].logsumexp(-1)
                ended = (endings + _LENGTH_BONUS * step).tolist(), endings.tolist(), tokens.tolist()
                for owner, *beams in zip(owners, *ended, strict=True):
                    found[owner] = sorted([*found[owner], *map(Sentence, *beams)], reverse=True)[: self.keep]
            following[..., self.stops] = -torch.inf
            scores, best = following.flatten(1).topk(self.width)

            leaders = (scores[:, 0] + _LENGTH_BONUS * (step + 1)).tolist()
            going = [row for row, owner in enumerate(owners) if self._may_improve(found[owner], leaders[row])]
            if not going or step == self.lengths[-1]:
                break
            rows = torch.tensor(going, device=device)
            if len(going) < len(owners):
                cache.batch_select_indices(rows)
                owners, scores, best = [owners[row] for row in going], scores[rows], best[rows]
            parents, chosen = (rows[:, None], best // following.shape[-1]), best % following.shape[-1]
            tokens = torch.cat([tokens[parents], chosen[..., None]], dim=2)
            visible = torch.cat([visible[parents], itself.expand(len(rows), -1, -1)], dim=2)
            states = self.step(cache, chosen, visible, length + step)
        return found

    def step(self, cache: Any, tokens: Any, visible: Any, position: int) -> Any:
        """The states after one more token for each beam, which sees what `visible` shows it."""
        positions = torch.full_like(tokens, position)
        states = self.decoder(tokens, attention_mask=visible[:, None], position_ids=positions, cache=cache)
        return states.last_hidden_state

    def read(self, cache: Any, before: Any, pictures: Any, after: Any) -> Any:
        """Fill the cache with the prompt, of which all that comes before the picture is read once."""
        self.decoder(input_ids=before, cache=cache)
        cache.batch_repeat_interleave(len(pictures))
        question = self.decoder.get_input_embeddings()(after).expand(len(pictures), -1, -1)
        states = self.decoder(inputs_embeds=torch.cat([pictures, question], dim=1), cache=cache)
        return states.last_hidden_state[:, -1:]

    def _may_improve(self, found: list[Sentence], leader: float) -> bool:
        """A token nearly always costs more than its bonus, so a beam that is behind stays behind."""
        return len(found) < self.keep or leader > found[-1].score
