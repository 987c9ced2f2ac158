"""From files to captions, with a server that names the colour it is shown standing for the captioner."""

import re
import tracemalloc

import numpy as np
import pytest
import torch
import transformers as hf

import shotseek
from shotseek.config import Settings
from shotseek.errors import UsageError
from shotseek.indexing.captioning import caption_files, caption_stamp
from shotseek.indexing.captions import CaptionPass
from shotseek.indexing.survey import name_videos
from shotseek.media.decode import Sample
from shotseek.media.listing import list_media
from shotseek.models.checkpoint import resolve
from tests.captioners import chat_server, picture_in, tiny_writer
from tests.checkpoints import tiny_encoder
from tests.videos import cut_short, flat, pan, scene, write_sound, write_video

COLOURS = ["red", "green", "blue"]


def tinted(colour, frames):
    tint = 150 * np.eye(3, dtype=np.uint8)[COLOURS.index(colour)]
    return [picture // 3 + tint for picture in pan(COLOURS.index(colour), frames)]


def name_colour(request):
    return f"In this image we can see a {COLOURS[picture_in(request).mean(axis=(0, 1)).argmax()]} wall. Nice!"


@pytest.fixture(scope="module")
def flag(tmp_path_factory):
    """Red for 1.6 s, green for 0.8 s and blue for 1.6 s."""
    pictures = tinted("red", 40) + tinted("green", 20) + tinted("blue", 40)
    path = tmp_path_factory.mktemp("flag") / "the flag.mp4"
    return write_video(path, pictures, container_options={"movflags": "faststart"})


def caption(path, answer=name_colour, *, by="video", skip=(), **settings):
    with chat_server(answer) as (url, _):
        settings = Settings(
            **{"captioners": ["openai:seer"], "endpoint": url, "caption_method": "consensus"} | settings
        )
        videos = name_videos(list_media([path]).files, {})
        return list(filter(None, caption_files(videos, settings, by=by, skip=skip)))


def test_a_video_gets_one_clean_sentence(flag):
    (row,) = caption(flag, caption_method="middle")
    assert (row.video_id, row.shot_id, row.start, row.end) == ("theflag", None, 0, 4)
    assert (row.caption, row.model, row.status) == ("A green wall.", "seer", "ok")


def test_each_shot_gets_its_own(flag):
    rows = caption(flag, by="shot")
    assert [(row.shot_id, row.start, row.caption) for row in rows] == [
        ("shottheflag_1", 0, "A red wall."),
        ("shottheflag_2", 1.6, "A green wall."),
        ("shottheflag_3", 2.4, "A blue wall."),
    ]
    assert 0 < caption(flag)[0].confidence < rows[0].confidence <= 1


def test_master_shots_are_used_and_their_lack_fails_a_video(flag, tmp_path):
    assert caption(flag, by="shot", shots=str(tmp_path))[0].status == "failed"
    masters = tmp_path / "masters"
    masters.mkdir()
    (masters / "theflag.tsv").write_text(
        "startframe\tstarttime\tendframe\tendtime\n0\t0\t29\t1.2\n70\t2.8\t99\t4\n"
    )
    assert [row.caption for row in caption(flag, by="shot", shots=str(masters))] == [
        "A red wall.",
        "A blue wall.",
    ]


def test_consensus_outvotes_the_middle_frame(tmp_path):
    path = write_video(tmp_path / "a.mp4", tinted("red", 45) + tinted("green", 10) + tinted("red", 45))
    assert caption(path)[0].caption == "A red wall."


def test_bad_files_fail_alone_and_finished_ones_are_skipped(flag, tmp_path):
    for name in ("a/clip.mp4", "b/clip.mp4", "cut.mp4", "done.mp4"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(flag.read_bytes())
    cut_short(tmp_path / "cut.mp4")
    (tmp_path / "empty.mp4").touch()
    write_sound(tmp_path / "tone.wav", 1)
    rows = caption(tmp_path, skip=[tmp_path / "done.mp4"])
    assert [row.path.name for row in rows] == ["clip.mp4", "clip.mp4", "cut.mp4", "empty.mp4", "tone.wav"]
    assert [row.status for row in rows] == ["ok", "ok", "partial", "failed", "failed"]
    assert len({row.video_id for row in rows}) == 5
    assert "no picture" in rows[-1].problem


def test_a_refused_shot_is_reported(flag):
    def no_green(request):
        return "I'm sorry, I cannot." if "green" in (reply := name_colour(request)) else reply

    assert [row.status for row in caption(flag, no_green, by="shot")] == ["partial"] * 2
    assert [row.status for row in caption(flag, no_green, caption_method="middle")] == ["failed"]


def test_an_output_is_written_by_the_call_and_a_rerun_fills_its_gaps(flag, tmp_path):
    declined, output = ["green"], tmp_path / "out.jsonl"

    def answer(request):
        reply = name_colour(request)
        return "" if any(colour in reply for colour in declined) else reply

    with chat_server(answer) as (url, requests):
        options = {"captioners": ["openai:seer"], "endpoint": url, "caption_method": "middle", "by": "shot"}
        seen = []
        shotseek.caption(
            flag, output, on_row=lambda row: seen.append((row.problem, output.exists())), **options
        )
        assert seen == [("seer gave no description of a shot.", False)] * 2
        assert len(output.read_text().splitlines()) == 2
        declined.clear()
        assert [row.status for row in shotseek.caption(flag, output, **options)] == ["ok"] * 3
        requests.clear()
        shotseek.caption(flag, output, **options)
        stream = shotseek.caption(flag, **options)
        assert not requests
        assert len(list(stream)) == 3


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({"passes": ["sounds", "speech"]}, "shotseek index --with speech`"),
        ({"tagger": "hf:some/tagger"}, "Add `--with sounds`"),
    ],
)
def test_options_that_would_do_nothing_are_refused(flag, options, advice):
    with pytest.raises(UsageError, match=advice):
        shotseek.caption(flag, **options)


def test_a_config_file_may_name_what_only_indexing_uses(flag, tmp_path):
    config = tmp_path / "settings.toml"
    config.write_text('passes = ["speech"]\ntagger = "hf:some/tagger"\ncaption_method = "middle"')
    with chat_server(name_colour) as (url, _):
        (row,) = shotseek.caption(flag, config=config, captioners=["openai:seer"], endpoint=url)
    assert row.status == "ok"


def test_a_black_video_is_not_described_as_anything_else(tmp_path):
    assert caption(write_video(tmp_path / "a.mp4", [flat(0)] * 9))[0].caption == "A blank screen."


def test_sounds_extend_the_captions_of_videos_that_have_some(tmp_path, monkeypatch):
    monkeypatch.setenv("SHOTSEEK_CACHE", str(tmp_path / "cache"))
    layers = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 1}
    tagger = hf.ASTForAudioClassification(hf.ASTConfig(**layers, id2label={0: "Dog", 1: "Rain"}))
    tagger.classifier.dense.bias.data = torch.tensor([9.0, -9.0])
    for part in (tagger, hf.ASTFeatureExtractor()):
        part.save_pretrained(tmp_path / "tagger")
    write_video(tmp_path / "clips/loud.mp4", tinted("red", 50), sound_seconds=2)
    write_video(tmp_path / "clips/silent.mp4", tinted("blue", 50))
    rows = caption(
        tmp_path / "clips", passes=["sounds"], tagger=f"hf:{tmp_path / 'tagger'}", precision="float32"
    )
    assert [row.caption for row in rows] == ["A red wall, with a dog barking.", "A blue wall."]


def test_a_loop_never_reaches_the_output(flag):
    assert caption(flag, lambda _: "a man in a hat" + " in a hat" * 30)[0].caption == "A man in a hat."


def test_captioners_propose_together(flag, tmp_path, monkeypatch):
    monkeypatch.setenv("SHOTSEEK_CACHE", str(tmp_path / "cache"))
    video_model = tiny_writer(tmp_path / "git", "git-video")
    rows = caption(flag, by="shot", captioners=[video_model, "openai:seer"])
    assert [(row.model, row.caption) for row in rows] == [("git+seer", f"A {each} wall.") for each in COLOURS]


@pytest.mark.parametrize("method", ["refine", "graph"])
def test_a_merged_sentence_is_kept_unless_it_is_made_up(flag, tmp_path, monkeypatch, method):
    monkeypatch.setenv("SHOTSEEK_CACHE", str(tmp_path / "cache"))
    options = {
        "language_model": "openai:writer",
        "encoders": [tiny_encoder(tmp_path)],
        "precision": "float32",
    }
    asked = []

    def merged_as(reply):
        def answer(request):
            if request["model"] == "seer":
                return name_colour(request)
            asked.append(request["messages"][-1]["content"])
            return "(wall, is, painted)" if "triples" in request["messages"][0]["content"] else reply

        return caption(flag, answer, caption_method=method, **options)[0].caption

    assert merged_as("Caption: a red, green and blue wall") == "A red, green and blue wall."
    assert all(f"A {colour} wall." in asked[-1] for colour in COLOURS)
    assert ("(wall, is, painted)" in asked[-1]) == (method == "graph")
    assert merged_as("A cat sleeps.") == asked[-1].partition(".")[0] + "."


def test_the_pass_holds_no_finished_frames_and_asks_once_for_a_still_shot():
    with chat_server(lambda _: "A wall.") as (url, requests):
        step = CaptionPass(
            Settings(captioners=["openai:seer"], endpoint=url, caption_method="consensus"), resolve
        )
        step.describe()
        positions = step.requests()[0].sampling.positions
        tracemalloc.start()
        for shot in range(30):
            step.take([(7, 0, Sample(0, shot, shot + 0.5, shot, scene(shot))) for _ in positions])
        held = tracemalloc.take_snapshot().filter_traces(
            [tracemalloc.DomainFilter(True, np.lib.tracemalloc_domain)]
        )
        tracemalloc.stop()
    assert sum(trace.size for trace in held.traces) < 5 * scene(0).nbytes
    assert len(requests) == 31
    evidence = step.finish(7, np.arange(30.0)[:, None] + [0, 1]).evidence
    assert [(item.shot, item.start, item.time) for item in evidence] == [(n, n, n + 0.5) for n in range(30)]


def test_the_stamp_follows_what_shapes_the_captions():
    def stamp(by="video", **settings):
        return caption_stamp(
            Settings(**{"captioners": ["openai:a"], "caption_method": "consensus"} | settings), by
        )

    others = [stamp("shot"), stamp(caption_method="middle"), stamp(captioners=["openai:a", "openai:b"])]
    assert len({stamp(), *others}) == 4
    assert stamp() == stamp(decoders=3, language_model="openai:unused")
    with pytest.raises(UsageError, match="video or shot"):
        stamp("frame")


def test_the_default_models_describe_a_real_clip(shared):
    """People wrote "a man cooks burgers on the grill". Float32 spares the test a conversion."""
    videos = {shared / "data/clips/video7147.mp4": "grill"}
    (row,) = filter(None, caption_files(videos, Settings(precision="float32")))
    assert re.fullmatch(r"A (man|person) (is )?(cook|grill)[\w ]{,40}\.", row.caption)
