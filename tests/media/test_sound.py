import tracemalloc

import numpy as np
import pytest
from PIL import Image

from shotseek.media.master import Boundaries
from shotseek.media.sound import decode_sound
from shotseek.records import SoundRequest
from tests.sounds import RATE, read_pieces, silence, tone, write_tracks
from tests.videos import cut_short, pan, scene, write_video

SHOTS = Boundaries(((0.0, 1.0), (1.0, 2.0)))


def loud_seconds(path):
    """The start and end of each stretch of sound, one after another."""
    times = np.concatenate(
        [piece.start + np.flatnonzero(np.abs(piece.samples) > 0.1) / RATE for piece in read_pieces(path)]
    )
    breaks = np.flatnonzero(np.diff(times) > 0.2)
    return sorted([times[0], *times[breaks], *times[breaks + 1], times[-1]])


def test_pieces_join_up_at_each_rate(tmp_path):
    pieces = read_pieces(write_tracks(tmp_path / "a.wav", tone(65, rate=44_100), rate=44_100), 16_000, 32_000)
    for request, rate in enumerate([16_000, 32_000]):
        own = [piece for piece in pieces if piece.request == request]
        assert [piece.start for piece in own] == [0, 30, 60]
        joined = np.concatenate([piece.samples for piece in own])
        assert joined.dtype == np.float32
        assert np.abs(joined - tone(65, rate=rate))[100:-100].max() < 0.001


@pytest.mark.parametrize("picture", ["mpeg2video", None])
def test_a_transport_stream_that_starts_late_runs_from_zero(tmp_path, picture):
    track = np.r_[silence(3), tone(2), silence(3)]
    path = write_tracks(tmp_path / "a.ts", track, codec="aac", picture=picture, start=600)
    assert loud_seconds(path) == pytest.approx([3, 5], abs=0.1)


@pytest.mark.parametrize(("name", "codec"), [("a.ts", "mp2"), ("a.mkv", "pcm_s16le")])
@pytest.mark.parametrize("gap", [(2, 4), (2, 34)])
def test_gaps_keep_their_time(tmp_path, name, codec, gap):
    path = write_tracks(tmp_path / name, tone(38), codec=codec, picture="mpeg2video", gap=gap)
    assert loud_seconds(path) == pytest.approx([0, *gap, 38], abs=0.4)


def test_joined_recordings_follow_one_another_though_the_format_changes(tmp_path):
    mono, stereo = np.r_[silence(1), tone(1), silence(2)], np.r_[silence(1, 48_000), tone(3, rate=48_000)]
    options = {"codec": "mp2", "picture": "mpeg2video"}
    first = write_tracks(tmp_path / "1.ts", mono, start=600, **options)
    second = write_tracks(tmp_path / "2.ts", np.c_[stereo, stereo], rate=48_000, start=20, **options)
    (tmp_path / "a.ts").write_bytes(first.read_bytes() + second.read_bytes())
    assert loud_seconds(tmp_path / "a.ts") == pytest.approx([1, 2, 5, 8], abs=0.15)


@pytest.mark.parametrize("gains", [(1, 1), (1, -1), (0, 1), (0, 0, 1, 0, 0, 0), (0,) * 7 + (1,)])
def test_channels_never_cancel_or_thin_out(tmp_path, gains):
    (piece,) = read_pieces(write_tracks(tmp_path / "a.wav", np.outer(tone(1), gains)))
    assert np.abs(piece.samples).max() == pytest.approx(0.3, abs=0.01)


def test_only_the_tracks_that_sound_are_given(tmp_path):
    tracks = [tone(2, rate=48_000) * (number == 2) for number in range(8)]
    path = write_tracks(tmp_path / "a.mxf", *tracks, rate=48_000, codec="pcm_s24le", picture="mpeg2video")
    assert [(piece.track, len(piece.samples)) for piece in read_pieces(path)] == [(2, 2 * RATE)]


def test_files_without_sound_give_only_their_shots(tmp_path):
    Image.fromarray(scene(0)).save(tmp_path / "a.png")
    for path in tmp_path / "a.png", write_video(tmp_path / "a.mp4", pan(0, 5)):
        (decoded,) = decode_sound(path, SHOTS, [SoundRequest(RATE)])
        assert (decoded.shots.tolist(), decoded.problem) == ([[0, 1], [1, 2]], None)


def test_a_file_cut_short_gives_what_it_has(tmp_path):
    path = cut_short(write_tracks(tmp_path / "a.mkv", tone(20)))
    piece, decoded = decode_sound(path, SHOTS, [SoundRequest(RATE)])
    assert len(piece.samples) / RATE == pytest.approx(12, abs=0.5)
    assert "cut short" in decoded.problem


def test_sound_after_damage_stays_in_its_place(tmp_path):
    path = write_tracks(tmp_path / "a.mp4", np.r_[tone(10) / 10, tone(2), silence(1)], codec="aac")
    data = bytearray(path.read_bytes())
    data[10_000:20_000] = bytes([255]) * 10_000
    path.write_bytes(data)
    assert loud_seconds(path)[-2:] == pytest.approx([10, 12], abs=0.1)


def test_memory_does_not_grow_with_length(tmp_path):
    peaks = []
    for seconds in 70, 280:
        path = write_tracks(tmp_path / "a.wav", tone(seconds))
        tracemalloc.start()
        for _ in decode_sound(path, SHOTS, [SoundRequest(RATE)]):
            pass
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]
