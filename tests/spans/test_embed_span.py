import math
from dataclasses import replace

import av
import numpy as np
import pytest

from shotseek import Library
from shotseek.config import Settings
from shotseek.errors import LibraryError, MediaError, UsageError
from shotseek.media.pictures import fit
from shotseek.models.checkpoint import resolve
from shotseek.models.encoder import Encoder
from shotseek.models.video import VideoModel
from shotseek.spans import memory
from shotseek.store.writer import Update
from tests.helpers import store, unit, vector_update
from tests.video_models import FRAMES, tiny_video_model
from tests.videos import edit, scene, write_sound, write_video

SIZE, RATE = (64, 64), 10


@pytest.fixture(scope="module")
def video_model(tmp_path_factory):
    return tiny_video_model(tmp_path_factory.mktemp("xclip"))


@pytest.fixture
def film(tmp_path, tiny, monkeypatch):
    """Five shots of 6 s, with a memory of its own."""
    monkeypatch.setenv("SHOTSEEK_CACHE", str(tmp_path / "cache"))
    return write_video(tmp_path / "film.mp4", edit(*[6 * RATE] * 5, size=SIZE), rate=RATE)


@pytest.fixture
def opened(tmp_path, tiny):
    return lambda **named: Library(tmp_path / "library", encoders=[tiny], precision="float32", **named)


@pytest.fixture
def decoded(monkeypatch):
    """The times of the frames that spans ask for."""
    asked, frames_at = [], memory.frames_at
    monkeypatch.setattr(
        memory, "frames_at", lambda path, times, view: asked.extend(times) or frames_at(path, times, view)
    )
    return asked


def seen(kind, spec, film, clips):
    """The model's vector of each list of times, from frames that PyAV alone has decoded."""
    model = kind(resolve(spec), Settings(precision="float32"))
    with av.open(film) as container:
        frames = [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
    strips = [np.concatenate([frames[int(time * RATE + 0.01)] for time in times]) for times in clips]
    return model.embed_images([fit(strip, model.card.view) for strip in strips])[:, 0]


def middles(start, end):
    return start + (np.arange(FRAMES) + 0.5) * (end - start) / FRAMES


def test_a_span_is_the_mean_of_its_clips_and_needs_no_library(film, opened, video_model):
    library = opened(video_model=video_model)
    clips = seen(VideoModel, video_model, film, [middles(3, 4), middles(4, 8), middles(8, 10)])
    assert library.embed_span(film, 3, 10) == pytest.approx(unit([1, 4, 2] @ clips), abs=2e-3)
    assert not library.folder.exists()


def test_only_gaps_are_computed_and_pieces_count_by_length(film, opened, video_model, decoded):
    opened(video_model=video_model).embed_span(film, 4, 12)
    decoded.clear()
    vector = opened(video_model=video_model).embed_span(film, 2, 15)
    assert decoded == [*middles(2, 4), *middles(12, 15)]
    clips = seen(
        VideoModel, video_model, film, [middles(*ends) for ends in [(2, 4), (4, 8), (8, 12), (12, 15)]]
    )
    assert vector == pytest.approx(unit([2, 4, 4, 3] @ clips), abs=2e-3)


def test_gaps_are_left_out_up_to_a_tenth_of_the_span(film, opened, video_model, decoded):
    library = opened(video_model=video_model)
    library.embed_span(film, 4, 20)
    decoded.clear()
    library.embed_span(film, 3.5, 21)
    assert not decoded
    library.embed_span(film, 2.5, 21)
    assert decoded == [*middles(2.5, 4)]


def test_the_memory_is_not_shared_by_models_or_contents(film, opened, video_model, tmp_path):
    first = opened(video_model=video_model).embed_span(film, 0, 4)
    other = tiny_video_model(tmp_path / "other", seed=1)
    assert opened(video_model=other).embed_span(film, 0, 4) @ first < 0.9
    write_video(film, edit(6 * RATE, size=SIZE, seed=9), rate=RATE)
    (expected,) = seen(VideoModel, video_model, film, [middles(0, 4)])
    assert opened(video_model=video_model).embed_span(film, 0, 4) == pytest.approx(expected, abs=2e-3)


def test_with_no_room_nothing_is_remembered(film, opened, video_model, decoded):
    library = opened(video_model=video_model, cache_gigabytes=0)
    assert (library.embed_span(film, 0, 4) == library.embed_span(film, 0, 4)).all()
    assert len(decoded) == 2 * FRAMES


def test_stored_frames_are_pooled_where_they_show_the_span(film, opened, tiny, decoded):
    library = opened()
    library.index(film)
    frames = seen(Encoder, tiny, film, [[5], [7], [9], [6.25]])
    assert library.embed_span("film", 4.5, 10) == pytest.approx(unit([1.5, 2, 2] @ frames[:3]), abs=2e-3)
    assert not decoded
    assert library.embed_span("film", 6, 6.5) == pytest.approx(frames[3], abs=2e-3)
    assert decoded == [6.25]


def test_a_still_picture_is_not_encoded_again(film, opened, decoded):
    library = opened()
    library.index(write_video(film, [scene(0, SIZE)] * 20 * RATE, rate=RATE))
    assert library.embed_span("film", 12, 18) @ library.embed_span("film", 0, 2) == pytest.approx(1)
    assert not decoded


@pytest.mark.parametrize("is_replaced", [False, True])
def test_without_the_file_what_is_stored_serves(film, opened, video_model, is_replaced):
    library, watching = opened(), opened(video_model=video_model)
    library.index(film)
    stored, remembered = library.embed_span("film", 6, 8), watching.embed_span("film", 0, 8)
    write_video(film, edit(RATE, size=SIZE, seed=9)) if is_replaced else film.unlink()
    assert library.embed_span("film", 6, 6.5) == pytest.approx(stored, abs=1e-5)
    assert (watching.embed_span("film", 0, 8) == remembered).all()
    with pytest.raises(MediaError, match="has changed since" if is_replaced else "is not there"):
        watching.embed_span("film", 0, 20)


def test_an_end_past_the_video_means_its_end(film, opened):
    assert (opened().embed_span(film, 28, math.inf) == opened().embed_span(film, 28, 30)).all()


@pytest.mark.parametrize(
    ("start", "end", "message"),
    [
        (5, 5, "start < end"),
        (-1, 2, "0 <= start"),
        (math.nan, 2, "nan"),
        ("1", 2, "'1'"),
        (30, 31, "lasts 30 s"),
    ],
)
def test_impossible_times_are_refused(film, opened, start, end, message):
    with pytest.raises(UsageError, match=message):
        opened().embed_span(film, start, end)


def test_what_is_not_one_video_is_refused(film, opened, tmp_path):
    with pytest.raises(LibraryError, match="no video with the id or path 'nothing'"):
        opened().embed_span("nothing", 0, 1)
    with pytest.raises(UsageError, match="is a folder"):
        opened().embed_span(tmp_path, 0, 1)
    with pytest.raises(MediaError, match="no moving picture"):
        opened().embed_span(write_sound(tmp_path / "tone.wav", 2), 0, 1)


def test_imported_shots_serve_where_their_times_are_known(tmp_path, tiny):
    vectors = unit(np.random.default_rng(0).normal(size=(3, 32)))
    timed = vector_update("timed", [0, 1, 2], vectors)
    rows = {
        **timed.outputs["e"].rows,
        "time": np.full(3, np.nan),
        "start": [0.0, 10, 20],
        "end": [10.0, 20, 30],
    }
    outputs = {
        "e": replace(timed.outputs["e"], rows={name: np.array(column) for name, column in rows.items()})
    }
    video = replace(timed.video, has_file=False)
    untimed = replace(video, id="untimed", shots=np.full((3, 2), np.nan))
    store(tmp_path / "library", [[Update(video, outputs), Update(untimed, outputs)]])
    library = Library(tmp_path / "library")
    assert library.embed_span("timed", 8, 16) == pytest.approx(unit([2, 6, 0] @ vectors), abs=1e-3)
    with pytest.raises(UsageError, match="untimed was imported without its file and has no known times"):
        library.embed_span("untimed", 8, 16)


def test_a_search_for_a_span_finds_its_shot(film, opened):
    library = opened()
    library.index(
        [film, write_video(film.with_name("other.mp4"), edit(RATE, RATE, size=SIZE, seed=1), rate=RATE)]
    )
    hits = [hit.shot_id for hit in library.search(like="film@12-12.5") if hit.video_id == "other"]
    assert hits[0] == "shotother_2"
