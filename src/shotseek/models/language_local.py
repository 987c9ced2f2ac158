"""Run a chat model through transformers. Imports torch."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import transformers

from shotseek.models.checkpoint import Checkpoint
from shotseek.models.endpoint import Chat
from shotseek.models.language_runtime import Runtime, fetch_chatting

_TEMPERATURE, _LIKELIEST_TOKENS = 0.8, 40
_SAMPLES_AT_ONCE = 100


class Replier:
    def __init__(self, checkpoint: Checkpoint, runtime: Runtime) -> None:
        self._runtime = runtime
        self._tokenizer = fetch_chatting(transformers.AutoTokenizer, checkpoint, padding_side="left")
        self._tokenizer.pad_token = self._tokenizer.pad_token or self._tokenizer.eos_token
        self._model = runtime.load(transformers.AutoModelForCausalLM, checkpoint)

    def reply(self, chats: Sequence[Chat], max_tokens: int) -> list[str]:
        def generate(batch: Sequence[Chat]) -> list[str]:
            inputs = self._tokenizer.apply_chat_template(
                list(batch), add_generation_prompt=True, padding=True, return_tensors="pt"
            ).to(self._runtime.device)
            tokens = self._model.generate(
                **inputs,
                do_sample=False,
                max_new_tokens=max_tokens,
                pad_token_id=self._tokenizer.pad_token_id,
            )
            replies = tokens[:, inputs["input_ids"].shape[1] :]
            return [text.strip() for text in self._tokenizer.batch_decode(replies, skip_special_tokens=True)]

        return self._runtime.in_batches(generate, chats)

    def sample(self, chat: Chat, count: int, seed: int, max_tokens: int) -> list[str]:
        random = torch.Generator().manual_seed(seed)
        sizes = [min(_SAMPLES_AT_ONCE, count - done) for done in range(0, count, _SAMPLES_AT_ONCE)]
        return self._runtime.in_batches(
            lambda batch: [text for size in batch for text in self._sample(chat, size, random, max_tokens)],
            sizes,
        )

    def _sample(self, chat: Chat, count: int, random: torch.Generator, max_tokens: int) -> list[str]:
        """Unlike `generate`, this reads the prompt once, and steps once for replies that agree so far."""
        inputs = self._tokenizer.apply_chat_template(
            list(chat), add_generation_prompt=True, return_tensors="pt"
        )
        cache = transformers.DynamicCache(config=self._model.config)
        state = self._model(inputs["input_ids"].to(self._runtime.device), cache=cache, logits_to_keep=1)
        ends = {self._tokenizer.eos_token_id, *np.ravel(self._model.generation_config.eos_token_id).tolist()}
        drafts: list[tuple[tuple[int, ...], int]] = [((), count)]  # each with the replies that begin so
        finished = []
        for _ in range(max_tokens):
            logits, tokens = (
                state.logits[:, -1].float().cpu().topk(min(_LIKELIEST_TOKENS, state.logits.shape[-1]))
            )
            grown, parents = [], []
            for row, (draft, replies) in enumerate(drafts):
                drawn = (logits[row] / _TEMPERATURE).softmax(0).multinomial(replies, True, generator=random)
                for token, times in Counter(tokens[row, drawn].tolist()).items():
                    if token in ends:
                        finished += [draft] * times
                    else:
                        grown.append(((*draft, token), times))
                        parents.append(row)
            if not (drafts := grown):
                break
            cache.reorder_cache(torch.tensor(parents))
            last = torch.tensor([draft[-1:] for draft, _ in drafts], device=self._runtime.device)
            state = self._model(last, attention_mask=self._mask(cache), cache=cache)
        return [self._tokenizer.decode(list(draft), skip_special_tokens=True).strip() for draft in finished]

    def _mask(self, cache: Any) -> Any:
        """Given any mask, transformers reads keys once for all the heads that share them: twice as fast.

        A GPU is faster without one, and other families want other shapes.
        """
        if self._runtime.device != "cpu" or self._model.config.model_type != "llama":
            return None
        return torch.ones(1, 1, 1, cache.get_seq_length() + 1, dtype=torch.bool)
