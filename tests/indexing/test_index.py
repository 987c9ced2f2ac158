import os
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest
from PIL import Image

from shotseek import Library, ShotseekWarning
from shotseek.errors import LibraryError, ModelError, UsageError
from shotseek.indexing import decoders, survey
from shotseek.indexing.recipe import settle
from shotseek.media.listing import fingerprint
from shotseek.models.model import Model
from shotseek.store.catalogue import Video
from tests.helpers import COMMAND, clip, contents
from tests.videos import cut_short, pan, scene, write_sound, write_video


@pytest.fixture
def footage(tmp_path):
    for seed, name in enumerate("abc"):
        clip(tmp_path / "footage" / f"{name}.mp4", seed=10 * seed)
    return tmp_path / "footage"


def statuses(report):
    return {file.video_id: file.status for file in report.files}


def test_a_picture_finds_its_shot(library, footage):
    report = library.index(footage)
    assert [(file.video_id, file.shots, file.frames, file.duration) for file in report.files] == [
        (name, 2, 2, 2) for name in "abc"
    ]
    hit = library.search(image=pan(11, 13)[-1])[0]
    assert (hit.shot_id, hit.path, hit.start, hit.end, hit.score) == ("shotb_2", footage / "b.mp4", 1, 2, 1)
    assert hit.time == pytest.approx(1.5, abs=0.15)
    assert library.search(image=pan(11, 13)[-1], by="video")[0].shot_id == "shotb_2"
    assert len({hit.shot_id for hit in library.search("anything", k=1000)}) == 6


def test_a_hit_in_a_long_shot_points_at_the_matching_seconds(library, tmp_path):
    room = scene(0)
    event = room.copy()
    event[40:140, 100:220] = (255, 0, 0)
    times = np.arange(0, 3600, 0.5)
    pictures = (event if 2000 <= time < 2003 else room for time in times)
    (file,) = library.index(write_video(tmp_path / "camera.mp4", pictures, rate=2), shots="whole").files
    assert file.frames <= 4
    (hit,) = library.search(image=event)
    assert (hit.start, hit.end) == (0, 3600)
    assert 1998 <= hit.match_start <= 2000 <= hit.time <= 2003 <= hit.match_end + 1 <= 2006


def test_an_unchanged_folder_needs_no_decoder_and_no_model(library, footage, monkeypatch):
    first = library.index(footage)
    os.utime(footage / "a.mp4")
    monkeypatch.setattr(decoders, "_start", lambda: pytest.fail("a decoder was started"))
    monkeypatch.setattr(Model, "network", lambda *_: pytest.fail("a model was loaded"))
    again = Library(library.folder).index(footage)
    assert [(file.frames, file.changed) for file in again.files] == [
        (file.frames, False) for file in first.files
    ]


def test_moved_changed_and_missing_files(library, footage, tmp_path):
    library.index(footage)
    before = contents(library.folder)
    (footage / "a.mp4").rename(footage / "renamed.mp4")
    clip(footage / "b.mp4", seed=50, lengths=(25, 25, 25))
    (footage / "c.mp4").unlink()
    report = library.index(footage)
    assert [(file.video_id, file.shots, file.changed) for file in report.files] == [
        ("b", 3, True),
        ("a", 2, False),
    ]
    after = contents(library.folder)
    assert after["a"] == (str(footage / "renamed.mp4"), *before["a"][1:])
    assert after["c"] == before["c"]
    assert library.status().offline == 1
    assert len(list((library.folder / "thumbnails").iterdir())) == 3


def test_a_file_that_breaks_keeps_its_rows(library, footage):
    library.index(footage)
    before = contents(library.folder)
    (footage / "a.mp4").write_text("overwritten")
    assert statuses(library.index(footage))["a"] == "failed"
    assert contents(library.folder) == before


def test_bad_files_fail_alone_and_are_tried_again(library, footage):
    (footage / "empty.mp4").touch()
    cut_short(clip(footage / "short.mkv", lengths=(100, 100)))
    write_sound(footage / "tone.wav", 1)
    report = library.index(footage)
    assert statuses(report) == dict.fromkeys("abc", "ok") | {
        "empty": "failed",
        "short": "partial",
        "tone": "ok",
    }
    assert "is empty" in library.status().problems["empty"]
    assert "tone" not in {hit.video_id for hit in library.search("anything", k=100)}
    clip(footage / "empty.mp4")
    assert statuses(library.index(footage))["empty"] == "ok"


@pytest.mark.parametrize(
    ("fault", "fate"), [("time.sleep(600)", "stopped answering"), ("os.abort()", "crashed")]
)
def test_a_decoder_that_hangs_or_crashes_fails_one_file(library, footage, monkeypatch, fault, fate):
    script = (
        "import os, time; from shotseek.indexing import worker; real = worker.decode\n"
        f"worker.decode = lambda path, **options: {fault} if path.stem == 'b' else real(path, **options)\n"
        "worker.main()"
    )
    monkeypatch.setattr(decoders, "WORKER", (sys.executable, "-c", script))
    report = library.index(footage, stall_seconds=4, decoders=1)
    assert statuses(report) == {"a": "ok", "b": "failed", "c": "ok"}
    assert fate in report.files[1].problem


def test_awkward_names_make_plain_ids(library, tmp_path):
    names = [
        "take:1.mp4",
        "-a.mp4",
        "50% #1.mp4",
        "CLIP.MOV",
        "e\u0301te\u0301.mp4",
        "東京\u3000夜.mp4",
        "a/clip.mp4",
        "b/clip.mp4",
    ]
    for seed, name in enumerate(names):
        clip(tmp_path / "in" / name, seed, (5,))
    shutil.copy(tmp_path / "in/a/clip.mp4", tmp_path / "in/clip.mp4")
    ids = statuses(library.index(tmp_path / "in"))
    assert set(ids.values()) == {"ok"}
    assert {name for name in ids if not name.startswith("clip-")} == {
        "take:1",
        "-a",
        "50%#1",
        "CLIP",
        "été",
        "東京夜",
    }
    assert len(ids) == 9
    library.run({"1": "anything"}, tmp_path / "run")
    assert [len(line.split()) for line in (tmp_path / "run").read_text().splitlines()] == [6] * 9


def test_a_later_namesake_leaves_the_first_id_alone(library, tmp_path):
    library.index(clip(tmp_path / "card2/C0001.mp4"))
    clip(tmp_path / "card1/C0001.mp4", seed=5)
    second, first = library.index(tmp_path).files
    assert (first.video_id, second.video_id[:6]) == ("C0001", "C0001-")


def test_a_manifest_gives_ids(library, footage):
    (footage / "ids.csv").write_text("\ufeffid,path\r\n00007,a.mp4\r\n\r\n00008, b.mp4\r\n")
    assert list(statuses(library.index(manifest=footage / "ids.csv"))) == ["00007", "00008"]
    (footage / "ids.csv").write_text("00009,a.mp4")
    with pytest.raises(UsageError, match="has the id 00007"):
        library.index(manifest=footage / "ids.csv")


def test_master_shots(library, footage, tmp_path):
    (tmp_path / "msb").mkdir()
    (tmp_path / "msb/a.tsv").write_text(
        "startframe\tstarttime\tendframe\tendtime\n0\t0\t0\t0\n1\t0.04\t49\t1.96\n"
    )
    (tmp_path / "msb/b.csv").write_text("0,9\n10,19\n20,49\n")
    assert statuses(library.index(footage, shots=tmp_path / "msb")) == {"a": "ok", "b": "ok", "c": "failed"}
    assert [(shot.shot_id, shot.start, shot.end) for shot in library.shots()] == [
        ("shota_1", 0, 0),
        ("shota_2", 0.04, 1.96),
        ("shotb_1", 0, 0.4),
        ("shotb_2", 0.4, 0.8),
        ("shotb_3", 0.8, 2),
    ]
    assert statuses(library.index(footage))["c"] == "failed"  # the library remembers, and does not detect


def test_new_boundaries_need_reindex(library, footage):
    library.index(footage)
    with pytest.raises(UsageError, match="--reindex"):
        library.index(footage, shots="whole")
    assert library.status().shots == 6
    library.index(footage, shots="whole", reindex=True)
    assert library.status().shots == 3


def test_a_later_encoder_touches_nothing_else(library, footage, other_tiny):
    library.index(footage)
    before = contents(library.folder)
    library.index(footage / "a.mp4", encoders=[other_tiny])
    with pytest.warns(ShotseekWarning, match="other covers 1 of 3 videos"):
        assert len(library.search("anything")) == 6
    with pytest.raises(LibraryError, match="--allow-partial"):
        library.run({"1": "anything"})
    Library(library.folder).index(footage)
    hit = library.search(image=scene(0), weights={"small": 1, "other": 0.5})[0]
    assert (hit.shot_id, hit.score) == ("shota_1", pytest.approx(sum(hit.sources.values())))
    assert list(hit.sources) == ["small", "other"]
    library.remove_source("other")
    Library(library.folder).index(footage)
    assert contents(library.folder) == before


def test_a_model_that_cannot_load_is_named_and_not_remembered(library, footage, tmp_path):
    library.index(footage)
    (tmp_path / "broken").mkdir()
    with pytest.raises(ModelError, match="broken"):
        library.index(footage, encoders=[f"hf:{tmp_path / 'broken'}"])
    assert set(statuses(Library(library.folder).index(footage)).values()) == {"ok"}


def test_a_filter_applies_before_the_cut(library, footage, tmp_path):
    library.index([footage, clip(tmp_path / "footage2/d.mp4", seed=70)])
    assert {hit.video_id for hit in library.search(image=scene(0), k=2, within=tmp_path / "footage2")} == {
        "d"
    }
    assert len(library.search(image=scene(70), within=footage)) == 6
    assert library.remove(footage) == ["a", "b", "c"]
    assert library.status().videos == 1
    assert len(list(footage.iterdir())) == 3


@pytest.mark.parametrize("how", ["kill", "interrupt"])
def test_a_stopped_run_resumes_to_the_same_library(library, tiny, tmp_path, how):
    for seed in range(4):
        source = clip(tmp_path / "in" / f"{seed}/C0001.mp4", seed, (60, 60))
        for copy in range(12):
            shutil.copy(source, source.with_stem(f"copy{copy}"))
    library.index(tmp_path / "in")
    broken = Library(tmp_path / "broken")
    process = psutil.Popen(
        [*COMMAND, "index", tmp_path / "in", "-l", broken.folder, "--encoder", tiny],
        stderr=subprocess.PIPE,
        # A shell makes its background jobs, and so their children, ignore Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while not (any(broken.folder.glob("segments/*")) and broken.status().videos):
        assert process.poll() is None
        time.sleep(0.002)
    children = process.children()
    process.kill() if how == "kill" else process.send_signal(signal.SIGINT)
    assert b"Traceback" not in process.communicate(timeout=10)[1]
    assert 0 < broken.status().videos < 52
    psutil.wait_procs(children, timeout=2)
    assert not [child for child in children if child.is_running() and child.status() != "zombie"]
    with pytest.raises(LibraryError, match="covers"):
        broken.run({"1": "anything"})
    broken.index(tmp_path / "in")
    assert contents(broken.folder) == contents(library.folder)


def test_a_remembered_endpoint_model_is_not_used_unless_named_again():
    remembered = {"passes": ["captions"], "captioners": ["openai:llava"]}
    with pytest.raises(UsageError, match="--endpoint"):
        settle(remembered, {})
    assert settle(remembered, {"endpoint": "http://127.0.0.1:1/v1"}).captioners == ("openai:llava",)


def test_a_reused_card_does_not_take_the_id_of_the_clip_that_left_it(library, tmp_path):
    library.index(clip(tmp_path / "in/card/C0001.mp4"))
    (tmp_path / "in/card").rename(tmp_path / "in/day1")
    clip(tmp_path / "in/card/C0001.mp4", seed=30)
    new, old = library.index(tmp_path / "in").files
    assert (old.video_id, old.changed, new.video_id[:6], new.changed) == ("C0001", False, "C0001-", True)


def test_swapped_files_keep_their_rows(library, footage):
    library.index(footage)
    for old, new in ("a", "spare"), ("b", "a"), ("spare", "b"):
        (footage / f"{old}.mp4").rename(footage / f"{new}.mp4")
    assert [(file.video_id, file.changed) for file in library.index().files if file.path.stem == "a"] == [
        ("b", False)
    ]
    assert library.status().videos == 3


def test_master_shots_never_get_an_id_with_a_suffix(library, tmp_path):
    (tmp_path / "00007.csv").write_text("0,49\n")
    Image.fromarray(scene(0)).save(clip(tmp_path / "in/00007.mp4").with_suffix(".jpg"))
    report = library.index(tmp_path / "in", shots=tmp_path)
    assert (statuses(report), report.passed_over) == ({"00007": "ok"}, 1)
    clip(tmp_path / "in/copy/00007.mp4")
    with pytest.raises(UsageError, match="exact ids"):
        library.index(tmp_path / "in")


def test_each_video_keeps_its_own_way_of_cutting(library, footage):
    library.index(footage / "a.mp4")
    library.index(footage / "b.mp4", shots="whole")
    assert [file.shots for file in library.index(footage, reindex=True).files] == [2, 1, 1]


def test_a_library_without_sources_says_so(library, footage):
    library.index(footage)
    library.remove_source("small")
    with pytest.raises(LibraryError, match="Nothing is indexed"):
        library.run({1: "anything"})


def test_camera_raw_fails_by_name_and_a_library_in_the_folder_is_passed_over(tiny, tmp_path):
    clip(tmp_path / "a.mp4")
    (tmp_path / "A001_C001.braw").write_bytes(np.random.default_rng(0).bytes(5000))
    (tmp_path / "a.srt").touch()
    library = Library(tmp_path / "library", encoders=[tiny])
    library.index(tmp_path)
    report = library.index(tmp_path)
    assert (statuses(report), report.passed_over) == ({"A001_C001": "failed", "a": "ok"}, 2)
    assert "A001_C001.braw" in report.files[0].problem


def test_an_unplugged_folder_stays_searchable_through_a_later_index(library, footage, tmp_path):
    library.index(footage)
    shutil.rmtree(footage)
    library.index(clip(tmp_path / "later/d.mp4", seed=70))
    library.index()
    assert library.search(image=scene(10))[0].shot_id == "shotb_1"
    assert all(shot.thumbnail for shot in library.shots())


def test_copies_of_one_file_cost_one_look_each_and_keep_their_ids_when_moved(tmp_path, monkeypatch):
    paths = [tmp_path / "new" / f"{number}.mp4" for number in range(40)]
    paths[0].parent.mkdir()
    for path in paths:
        path.write_text("the same")
    content = fingerprint(paths[0])
    videos = {f"v{n}": Video(f"v{n}", f"/old/{n}.mp4", fingerprint=content) for n in reversed(range(40))}
    looks = []
    monkeypatch.setattr(survey, "_has_left", lambda video: not looks.append(video))
    found = survey.survey(paths, videos, {}, exact_ids=False)
    assert ([item.video.id for item in found], len(looks)) == ([f"v{n}" for n in range(40)], 40)
