"""Run a model that writes text on torch, in the precision and the batches that suit a device."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from shotseek.errors import ModelError
from shotseek.models.checkpoint import Checkpoint
from shotseek.models.huggingface import fetch, load_weights
from shotseek.models.torch_runtime import Batches

Item = TypeVar("Item")
Result = TypeVar("Result")

# Not cuDNN's, which builds a plan for each new shape: in writing, every step has one.
_ATTENTION = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


class Runtime:
    """Each step of writing reads all the weights, so only a batch keeps a processor busy."""

    def __init__(self, device: str, precision: str) -> None:
        self.device = device
        self.dtype = torch.float32 if precision == "float32" else _half_type(device)
        self._batches = Batches(device, 256 if device.startswith("cuda") else 24)

    def load(self, kind: Any, checkpoint: Checkpoint) -> Any:
        return load_weights(kind, checkpoint, self.dtype).to(self.device)

    def in_batches(
        self, work: Callable[[Sequence[Item]], list[Result]], items: Sequence[Item]
    ) -> list[Result]:
        def run(part: slice) -> list[Result]:
            with sdpa_kernel(_ATTENTION):
                return work(items[part])

        return [result for batch in self._batches.run(run, len(items)) for result in batch]


def fetch_chatting(kind: Any, checkpoint: Checkpoint, **options: Any) -> Any:
    """A tokenizer or processor that can lay out a chat."""
    if not (processor := fetch(kind, checkpoint, **options)).chat_template:
        raise ModelError(f"{checkpoint.spec} has no chat template. Choose an instruction-tuned model.")
    return processor


def _half_type(device: str) -> Any:
    """bfloat16 where the hardware has it, since language models overflow float16 easily."""
    if device == "cpu":
        features = torch.cpu.get_capabilities()
        return torch.bfloat16 if features.get("avx512_bf16") or features.get("amx_bf16") else torch.float32
    if device.startswith("cuda") and torch.cuda.is_bf16_supported(including_emulation=False):
        return torch.bfloat16
    return torch.float16
