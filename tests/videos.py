"""Make small videos and sounds for tests. Pictures are RGB arrays, (height, width, 3)."""

import itertools
from fractions import Fraction

import av
import numpy as np
from PIL import Image

SIZE = (320, 180)
RATE = 25
_TICK = Fraction(1, 6000)


def scene(seed, size=SIZE):
    """Return a picture of soft patches of colour. Different seeds look like different shots."""
    patches = np.random.default_rng(seed).integers(30, 226, (5, 8, 3), dtype=np.uint8)
    return np.array(Image.fromarray(patches).resize(size, Image.Resampling.BICUBIC))


def flat(colour, size=SIZE):
    return np.full((size[1], size[0], 3), colour, np.uint8)


def pan(seed, frames, size=SIZE, speed=1):
    """Return the pictures of one shot: a scene that slides by `speed` pixels a frame."""
    picture = scene(seed, size)
    return [np.roll(picture, speed * number, axis=1) for number in range(frames)]


def edit(*lengths, size=SIZE, seed=0):
    """Return the pictures of several shots with these numbers of frames, joined by hard cuts."""
    return [picture for shot, frames in enumerate(lengths) for picture in pan(seed + shot, frames, size)]


def write_video(
    path,
    pictures,
    *,
    rate=RATE,
    times=None,
    codec="libx264",
    pix_fmt="yuv420p",
    options=None,
    container_options=None,
    metadata=None,
    rotation=0,
    mirror=False,
    sound_seconds=0,
    **codec_settings,
):
    """Encode `pictures`, which may be arrays or `av.VideoFrame`s, and return `path`.

    `times` gives each frame's time in place of `rate`. A player turns the picture `rotation` degrees
    anticlockwise, then mirrors it. `codec_settings`, such as `gop_size`, are set on the encoder.
    """
    frames = (p if isinstance(p, av.VideoFrame) else av.VideoFrame.from_ndarray(p) for p in pictures)
    first = next(frames)
    tick = 1 / Fraction(rate) if times is None else _TICK
    stamps = itertools.count() if times is None else (round(time / tick) for time in times)
    if codec == "libx264":
        options = {"preset": "veryfast", "crf": "18"} | (options or {})
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(f"file:{path}", "w", container_options=container_options or {}) as container:
        container.metadata.update(metadata or {})
        stream = container.add_stream(codec, rate=rate, options=options)
        stream.width, stream.height, stream.pix_fmt = first.width, first.height, pix_fmt
        for name, value in ({"time_base": tick, "thread_count": 1} | codec_settings).items():
            setattr(stream.codec_context, name, value)
        if rotation or mirror:
            stream.set_display_rotation(rotation, hflip=mirror)
        if sound_seconds:
            _add_tone(container, "aac", sound_seconds)
        for frame, stamp in zip(itertools.chain([first], frames), stamps, strict=False):
            frame.pts, frame.time_base = stamp, tick
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def write_sound(path, seconds, *, codec="pcm_s16le", cover=None):
    """Write a mono tone, with the picture `cover` as its cover art if given, and return `path`."""
    with av.open(f"file:{path}", "w") as container:
        if cover is not None:
            art = container.add_stream("png")
            art.height, art.width, art.pix_fmt = *cover.shape[:2], "rgb24"
            art.disposition = av.stream.Disposition.attached_pic
        _add_tone(container, codec, seconds)
        if cover is not None:
            container.mux([*art.encode(av.VideoFrame.from_ndarray(cover)), *art.encode()])
    return path


def cut_short(path, keep=0.6):
    """Drop the end of a file, as a broken download does, and return `path`."""
    data = path.read_bytes()
    path.write_bytes(data[: int(len(data) * keep)])
    return path


def _add_tone(container, codec, seconds, rate=16_000):
    stream = container.add_stream(codec, rate=rate, layout="mono")
    wave = 8000 * np.sin(2 * np.pi * 440 * np.arange(round(seconds * rate)) / rate)
    frame = av.AudioFrame.from_ndarray(wave.astype(np.int16)[None], layout="mono")
    frame.sample_rate, frame.pts = rate, 0
    container.mux([*stream.encode(frame), *stream.encode()])
