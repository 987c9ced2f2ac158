"""The two commands, over an API that needs no model."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

import shotseek
from shotseek.cli import captions, scoring
from shotseek.runs.caption_evaluation import evaluate_captions
from shotseek.runs.caption_writing import RunHeader
from shotseek.runs.captions import Caption

ROW = Caption(Path("a.mp4"), "a", None, 0.0, 2.0, "A dog\x1b runs.", 0.5, "model", "ok")


def run(command, *arguments):
    app = typer.Typer()
    app.command()(command)
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def api(monkeypatch):
    """Makes `shotseek.caption` give some rows, and returns the options that it is then called with."""

    def giving(*rows):
        called = {}

        def caption(paths, output, *, progress, on_row, **options):
            called.update(options)
            progress("Captioning", 1, 1)
            for row in rows:
                on_row(row)
            return iter(rows)

        monkeypatch.setitem(vars(shotseek), "caption", caption)
        return called

    return giving


def test_videos_and_shots_print_as_plain_lines(api):
    api(ROW, replace(ROW, shot_id="shota_1", caption="A cat."))
    result = run(captions.caption, "a.mp4")
    assert (result.exit_code, result.stdout) == (0, "a\tA dog\\x1b runs.\nshota_1\t0:00.0\t0:02.0\tA cat.\n")


def test_json_stays_on_standard_output_under_a_progress_bar(api, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    api(ROW)
    assert json.loads(run(captions.caption, "a.mp4", "--json").stdout) == vars(ROW) | {"path": "a.mp4"}


def test_each_problem_is_named_once_and_a_failure_exits_with_3(api):
    partial = replace(ROW, status="partial", problem="cut short")
    api(partial, partial, replace(ROW, path=Path("b.mp4"), status="failed", problem="empty"))
    result = run(captions.caption, ".", "-o", "a.csv")
    assert (result.exit_code, result.stdout) == (3, "")
    assert result.stderr.splitlines() == [
        "Partial: a.mp4: cut short",
        "Failed: b.mp4: empty",
        "Captioned 1 file into a.csv; 1 failed.",
    ]


def test_only_the_options_given_are_set(api):
    called = api(ROW)
    words = ". -o a.txt --header loss=CE --columns id,caption --with sounds --captioner hf:a --method rerank"
    run(captions.caption, *words.split())
    assert {name: value for name, value in called.items() if value is not None} == {
        "by": "video",
        "header": RunHeader(["loss=CE"], "id,caption"),
        "passes": ["sounds"],
        "captioners": ["hf:a"],
        "caption_method": "rerank",
    }


def test_vtt_prints_a_table_or_one_json_line(monkeypatch, tmp_path):
    def evaluate(captions, references, *, embedding, **options):
        return evaluate_captions(captions, references, **options)

    monkeypatch.setitem(vars(shotseek), "evaluate_captions", evaluate)
    file = tmp_path / "a.json"
    file.write_text('{"1": "a dog runs fast", "2": "two men sing along"}')
    scores = json.loads(run(scoring.vtt, file, "--references", file, "--json").stdout)
    assert [scores[key] for key in ("bleu4", "rouge_l", "cider", "cider_d")] == pytest.approx([1, 1, 10, 10])
    assert "cider_d  10.0000" in run(scoring.vtt, file, "--references", file).stdout
