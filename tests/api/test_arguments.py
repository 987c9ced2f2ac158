"""Outputs that would destroy something, and arguments of the wrong kind."""

import pytest

import shotseek
from shotseek.errors import ShotseekWarning, UsageError
from tests.helpers import clip

TOPICS = {"1": "a dog", "2": "a cat"}


@pytest.fixture
def filled(library, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    library.index([clip(tmp_path / "a.mp4"), clip(tmp_path / "b.mp4", seed=5)])
    (tmp_path / "qrels").write_text("1 0 shota_1 1\n2 0 shotb_2 1\n")
    library.run(TOPICS, "first")
    return library


def test_no_output_replaces_footage_or_the_library(filled, tmp_path):
    (tmp_path / "c.y4m").write_text("YUV4MPEG2 W2 H2 F25:1 C420\nFRAME\naaaaaa")
    filled.index("c.y4m")
    precious = [tmp_path / "b.mp4", tmp_path / "c.y4m", filled.folder / "catalogue.sqlite"]
    before = [file.read_bytes() for file in precious]
    for file in precious:
        for write in (
            lambda output: filled.run(TOPICS, output),
            lambda output: filled.tune(TOPICS, "qrels", output),
            lambda output: filled.manual_run({"1": {"text": "a dog"}}, output),
            lambda output: filled.preview("a", 0, 1, output),
            lambda output: shotseek.fuse("first", output),
            lambda output: shotseek.tune_runs("first", "qrels", output),
            lambda output: shotseek.caption("a.mp4", output, format="csv"),
            lambda output: shotseek.write_marks({"1": {"good": ["shota_1"]}}, output),
        ):
            with pytest.raises(UsageError, match="Name another output"):
                write(file)
    assert [file.read_bytes() for file in precious] == before


def test_a_sidecar_replaces_only_a_sidecar(filled, tmp_path):
    tuning = filled.tune(TOPICS, "qrels", "second.json")
    with pytest.raises(UsageError, match=r"overwrite second\.json, which is none"):
        filled.run(TOPICS, "second")
    for name in "first", "first.gz", "first.gz":
        filled.run(TOPICS, name, k=1, weights=tuning)
    assert len((tmp_path / "first").read_text().splitlines()) == 2


def test_what_a_participant_may_have_forgotten_is_named(filled):
    with pytest.warns(ShotseekWarning, match="the qrels do not judge: 3"):
        filled.tune(TOPICS | {"3": "a bird"}, "qrels")
    with pytest.warns(ShotseekWarning, match="The shots of a, b were detected here"):
        filled.run({"1731": "a dog"}, "run.xml")
    (problem,) = shotseek.check_run("run.xml")
    assert "731, not 1731" in problem


def test_an_argument_of_the_wrong_kind_is_named(filled):
    hit, *_ = filled.search("a dog")
    for call in (
        lambda: filled.search(like=hit),
        lambda: filled.search("a dog", k=None),
        lambda: filled.search("a dog", k=2.5),
        lambda: filled.search("a dog", within=7),
        lambda: filled.search("a dog", weights=[1]),
        lambda: shotseek.check_run(filled.run(TOPICS)),
    ):
        with pytest.raises(UsageError):
            call()
