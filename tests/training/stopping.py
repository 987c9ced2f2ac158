"""Stop a training part-way, as a kill would, and compare weights."""

import pytest
import torch
from safetensors.torch import load_file

from shotseek.api.training import train
from shotseek.training import loop


class Killed(BaseException):
    pass


def kill_after(steps):
    """A `progress` that ends the training once it has taken this many steps."""
    taken = []

    def progress(stage, total, done):
        taken.extend([done] * (stage == "training"))
        if len(taken) == steps:
            raise Killed

    return progress


def train_with_a_break(*arguments, after, **options):
    """Call `train`, stop it after some steps, and call it again. Returns the second call's report."""
    with pytest.MonkeyPatch.context() as patch, pytest.raises(Killed):
        patch.setattr(loop, "_CHECKPOINT_SECONDS", 0)
        patch.setattr(loop, "_WORK_FOR_A_CHECKPOINT", 0)
        train(*arguments, **options, progress=kill_after(after))
    resumed = []
    report = train(*arguments, **options, progress=lambda stage, *_: resumed.append(stage))
    assert resumed.count("training") == report.steps - after
    return report


def assert_same_weights(one, other):
    names = sorted(file.name for file in one.glob("*.safetensors"))
    assert names
    for name in names:
        torch.testing.assert_close(load_file(one / name), load_file(other / name), rtol=0, atol=0)
