"""Run a chat model through transformers. Imports torch."""

from collections.abc import Sequence

import transformers

from shotseek.errors import ModelError
from shotseek.models.checkpoint import Checkpoint
from shotseek.models.endpoint import Chat
from shotseek.models.huggingface import fetch
from shotseek.models.language_runtime import Runtime


class Replier:
    def __init__(self, checkpoint: Checkpoint, runtime: Runtime) -> None:
        self._runtime = runtime
        self._tokenizer = fetch(transformers.AutoTokenizer, checkpoint, padding_side="left")
        if not self._tokenizer.chat_template:
            raise ModelError(f"{checkpoint.spec} has no chat template. Choose an instruction-tuned model.")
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
