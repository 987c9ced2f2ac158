"""Make sound files for tests. A track is an array of floats, (samples,) or (samples, channels)."""

from fractions import Fraction

import av
import numpy as np

from shotseek.config import Settings
from shotseek.indexing.pipeline import Job, run_jobs
from shotseek.media.master import Boundaries
from shotseek.media.sound import decode_sound
from shotseek.records import SoundRequest
from tests.videos import scene

RATE = 16_000


def tone(seconds, hertz=440, rate=RATE):
    return 0.3 * np.sin(2 * np.pi * hertz * np.arange(round(seconds * rate)) / rate)


def silence(seconds, rate=RATE):
    return np.zeros(round(seconds * rate))


def read_pieces(path, *rates):
    *pieces, _ = decode_sound(path, Boundaries(((0, 1),)), [SoundRequest(rate) for rate in rates or [RATE]])
    return pieces


def write_tracks(path, *tracks, rate=RATE, codec="pcm_s16le", picture=None, start=0, gap=(0, 0)):
    """Write tracks of one length, beside a still picture in the codec `picture` if given, and return `path`.

    The clock begins at `start`, and no sound is written for the seconds of `gap`.
    """
    step = rate // 25
    with av.open(f"file:{path}", "w") as container:
        if picture:
            video = container.add_stream(picture, rate=25, width=64, height=48)
            still = av.VideoFrame.from_ndarray(scene(0, (64, 48))).reformat(format="yuv420p")
        tracks = [np.asarray(track, np.float32).reshape(len(track), -1) for track in tracks]
        streams = [container.add_stream(codec, rate=rate, layout=f"{track.shape[1]}c") for track in tracks]
        for first in range(0, len(tracks[0]), step):
            if picture:
                still.pts, still.time_base = start * 25 + first // step, Fraction(1, 25)
                container.mux(video.encode(still))
            for stream, track in zip(streams, tracks, strict=True):
                samples = np.ascontiguousarray(track[first : first + step]).reshape(1, -1)
                frame = av.AudioFrame.from_ndarray(samples, "flt", stream.layout.name)
                frame.sample_rate, frame.pts, frame.time_base = rate, start * rate + first, Fraction(1, rate)
                packets = stream.encode(frame)
                if not gap[0] <= first / rate < gap[1]:
                    container.mux(packets)
        for stream in container.streams:
            container.mux(stream.encode())
    return path


def listen(step, paths, shots=((0, 1000),)):
    """Run a pass over files that all have these shots, and return the evidence of each."""
    jobs = [Job(path, 1, Boundaries(tuple(shots)), (step.name,), thumbnails=False) for path in paths]
    results = [result for batch in run_jobs(jobs, [step], Settings(), lambda _: None) for result in batch]
    return [result.outputs[step.name].evidence for result in sorted(results, key=lambda result: result.job)]
