import re
from pathlib import Path

import pytest

from shotseek.config import Settings, gather
from shotseek.errors import FormatError, UsageError


def test_options_override_the_file_which_overrides_the_preset(tmp_path):
    (tmp_path / "mine.toml").write_text('\ufeffpooling = "mean"\r\nframe_every = 5\r\n')
    named = gather("paper", tmp_path / "mine.toml", {"frame_every": 3, "device": None})
    assert (named["passes"][0], named["pooling"], named["frame_every"]) == ("objects", "mean", 3)
    assert "device" not in named


@pytest.mark.parametrize(
    ("text", "error", "message"),
    [
        ("poling = 'mean'", UsageError, "no setting 'poling'"),
        ("frame_seconds = -1", UsageError, "frame_seconds cannot be -1"),
        ("\npooling = mean", FormatError, "line 2"),
    ],
)
def test_a_wrong_file_is_explained(tmp_path, text, error, message):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(error, match=f"mine.toml.*{message}"):
        gather(None, tmp_path / "mine.toml", {})


def test_the_manual_lists_every_setting():
    manual = (Path(__file__).parents[1] / "docs/settings.md").read_text()
    assert set(re.findall(r"^\| `(\w+)` \|", manual, re.MULTILINE)) >= set(Settings.model_fields)
