"""Frames and stills come out as a player shows them."""

import io
from contextlib import suppress
from fractions import Fraction

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from shotseek.errors import MediaError
from shotseek.media import hdr, pictures
from shotseek.media.pictures import fit, is_still, read_image
from shotseek.records import View
from tests.media.reading import difference, read
from tests.videos import flat, scene, write_video


def picture_of(path, **settings):
    return read(path, **settings)[0][0].pixels


@pytest.mark.parametrize("mirror", [False, True])
@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
def test_display_matrix(tmp_path, rotation, mirror):
    [sample], decoded = read(
        write_video(tmp_path / "a.mp4", [scene(1)] * 3, rotation=rotation, mirror=mirror)
    )
    expected = np.rot90(scene(1), rotation // 90)[:, :: -1 if mirror else 1]
    assert difference(sample.pixels, expected) < 4
    assert (decoded.info.height, decoded.info.width) == expected.shape[:2]


@pytest.mark.parametrize("color_range", [1, 2], ids=["limited", "full"])
@pytest.mark.parametrize(("matrix", "tag"), [("ITU709", 1), ("ITU601", 6)])
def test_matrix_and_range(tmp_path, matrix, tag, color_range):
    colour = (20, 200, 60)
    frame = av.VideoFrame.from_ndarray(flat(colour))
    frame = frame.reformat(format="yuv420p", dst_colorspace=matrix, dst_color_range=color_range)
    path = write_video(tmp_path / "a.mp4", [frame], colorspace=tag, color_range=color_range)
    assert picture_of(path)[90, 160].tolist() == pytest.approx(colour, abs=3)


@pytest.mark.parametrize("transfer", [hdr.PQ, hdr.HLG])
def test_hdr_looks_like_the_plain_picture(tmp_path, transfer):
    to_bt2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])
    nits = 203 * (scene(1) / 255) ** 2.4 @ to_bt2020.T
    if transfer == hdr.PQ:
        power = (nits / 10_000) ** 0.1593
        signal = ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375
    else:
        light = nits / 1000 * (nits @ [0.2627, 0.678, 0.0593] / 1000)[..., None] ** (-0.2 / 1.2)
        curve = 0.17883 * np.log(np.maximum(12 * light - 0.28467, 1e-9)) + 0.55991
        signal = np.where(light < 1 / 12, np.sqrt(3 * light), curve)
    frame = av.VideoFrame.from_ndarray((signal * 65535).astype(np.uint16), "rgb48le")
    frame = frame.reformat(format="yuv420p10le", dst_colorspace="BT2020", dst_color_range=1)
    tags = {"colorspace": 9, "color_primaries": 9, "color_trc": transfer}
    path = write_video(tmp_path / "a.mp4", [frame], pix_fmt="yuv420p10le", **tags)
    assert difference(picture_of(path), scene(1)) < 5


def test_non_square_pixels(tmp_path):
    path = write_video(tmp_path / "a.mp4", [scene(1, (160, 180))], sample_aspect_ratio=Fraction(2))
    assert difference(picture_of(path), scene(1)) < 4


def test_odd_size(tmp_path):
    path = write_video(tmp_path / "a.mkv", [scene(1, (161, 121))], codec="ffv1")
    assert difference(picture_of(path, view=View(161, 121, "inside")), scene(1, (161, 121))) < 4


def test_size_change_mid_stream(tmp_path):
    parts = [scene(1), scene(2, (180, 320))]
    files = [write_video(tmp_path / f"{number}.ts", [part] * 25) for number, part in enumerate(parts)]
    (tmp_path / "both.ts").write_bytes(b"".join(file.read_bytes() for file in files))
    samples, decoded = read(tmp_path / "both.ts")
    assert decoded.shots == pytest.approx(np.array([[0, 1], [1, 2]]))
    assert all(difference(sample.pixels, part) < 4 for sample, part in zip(samples, parts, strict=True))


def test_interlaced_frames_show_no_combing(tmp_path):
    woven = scene(1, (320, 192))
    woven[1::2] = scene(2, (320, 192))[1::2]
    path = write_video(tmp_path / "a.mp4", [woven] * 3, pix_fmt="yuv444p", options={"flags": "+ildct+ilme"})
    assert difference(picture_of(path), scene(1, (320, 192))) < 4


@pytest.mark.parametrize(
    "view", [View(224, 224), View(224, 224, "crop", zoom=1.14), View(333, 200, "inside", resample="bilinear")]
)
def test_frames_are_scaled_as_pillow_scales(shared, view):
    path = shared / "data/formats/av1.mp4"
    with av.open(path) as container:
        full = next(container.decode(video=0)).to_image()
    assert difference(picture_of(path, view=view, every=100), fit(full, view)) < 1.5


@given(
    st.integers(1, 90), st.integers(1, 90), st.sampled_from(["stretch", "crop", "inside"]), st.floats(1, 2)
)
def test_fit_gives_the_shape_of_the_view(width, height, how, zoom):
    shape = fit(flat(9, (width, height)), View(48, 32, how, zoom)).shape
    if how == "inside":
        assert max(shape[:2]) <= 48 and min(shape[:2]) <= 32
        assert max(shape[:2]) == 48 or min(shape[:2]) == 32
    else:
        assert shape == (32, 48, 3)


def test_crop_keeps_the_centre():
    assert np.array_equal(fit(scene(1), View(180, 180, "crop")), scene(1)[:, 70:250])


def test_a_still_is_one_upright_shot(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(scene(1)).save(tmp_path / "a.JPG", exif=exif, quality=95)
    [sample], decoded = read(tmp_path / "a.JPG")
    assert difference(sample.pixels, np.rot90(scene(1), -1)) < 3
    assert (decoded.shots.tolist(), decoded.info.width) == ([[0, 0]], 180)


def test_deep_and_transparent_images(tmp_path):
    Image.fromarray(np.full((4, 4), 0x8000, np.uint16)).save(tmp_path / "deep.png")
    Image.new("RGBA", (4, 4), (0, 0, 0, 0)).save(tmp_path / "clear.png")
    assert (read_image(tmp_path / "deep.png") == 128).all()
    assert (read_image(tmp_path / "clear.png") == 255).all()


def test_bad_images_fail_by_name(tmp_path):
    (tmp_path / "text.png").write_text("hello")
    for name in ("text.png", "gone.png"):
        with pytest.raises(MediaError, match=name):
            read_image(tmp_path / name)


def test_size_limit(tmp_path, clip, monkeypatch):
    Image.fromarray(scene(1)).save(tmp_path / "a.png")
    monkeypatch.setattr(pictures, "MAX_PIXELS", 1000)
    for path in (clip, tmp_path / "a.png"):
        with pytest.raises(MediaError, match="320x180, over the limit"):
            read(path)


@pytest.mark.parametrize(("matrix", "tag"), [("ITU601", 3), ("BT2020", 10)], ids=["reserved", "constant"])
def test_a_matrix_that_swscale_refuses_is_read_as_the_nearest(tmp_path, matrix, tag):
    frame = av.VideoFrame.from_ndarray(scene(1)).reformat(format="yuv420p", dst_colorspace=matrix)
    path = write_video(tmp_path / "a.mov", [frame], codec="prores", pix_fmt="yuv422p10le")
    data = bytearray(path.read_bytes())
    data[data.index(b"icpf") + 20] = tag  # in the frame's header; the encoder will not write these
    path.write_bytes(data)
    with av.open(path) as container:
        assert next(container.decode()).colorspace == tag
    assert difference(picture_of(path), scene(1)) < 3


def test_a_matrix_with_none_near_it_is_named(tmp_path):
    with pytest.raises(MediaError, match="cannot convert its colours"):
        read(write_video(tmp_path / "a.mp4", [scene(1)], options={"x264-params": "colormatrix=YCgCo"}))


def test_a_broadcast_that_goes_from_4_3_to_16_9_at_one_size(tmp_path):
    parts = [
        write_video(
            tmp_path / "a.ts", [scene(seed, (180, 144))] * 25, codec="mpeg2video", sample_aspect_ratio=aspect
        ).read_bytes()
        for seed, aspect in enumerate([Fraction(16, 15), Fraction(64, 45)])
    ]
    (tmp_path / "a.ts").write_bytes(b"".join(parts))
    assert [sample.pixels.shape for sample in read(tmp_path / "a.ts")[0]] == [(240, 320, 3), (180, 320, 3)]


@pytest.mark.parametrize(("kind", "white"), [(np.float32, 1), (np.int32, 255), (np.int32, 65535)])
def test_images_of_32_bits(tmp_path, kind, white):
    Image.fromarray((np.array([[0, 0.2, 1]]) * white).astype(kind)).save(tmp_path / "a.tif")
    assert read_image(tmp_path / "a.tif")[0, :, 0].tolist() == [0, 51, 255]


@pytest.mark.parametrize("name", ["IMG_1.HEIC", "a.hif", "a.jpg", "a.mov"])
def test_heic_is_named_whatever_its_suffix(tmp_path, name):
    (tmp_path / name).write_bytes(b"\0\0\0\x1cftypheic\0\0\0\0mif1heicmiaf" + bytes(99))
    with pytest.raises(MediaError, match=f"{name} is a HEIC picture.*JPEG"):
        read(tmp_path / name)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("format", ["jpeg", "png", "gif", "webp", "tiff", "avif"])
def test_a_damaged_still_gives_a_picture_or_our_error(tmp_path, format):
    random, exif, saved = np.random.default_rng(0), Image.Exif(), io.BytesIO()
    exif[0x0112], exif[0x010F] = 6, "maker"
    first, second = (Image.fromarray(scene(seed, (32, 24))) for seed in (1, 2))
    first.save(saved, format, exif=exif, append_images=[second] * (format in ("gif", "png")))
    for _ in range(60):
        data = np.frombuffer(saved.getvalue(), np.uint8).copy()
        data[random.integers(min(len(data), 400))] = random.integers(256)
        (path := tmp_path / f"a.{format}").write_bytes(data[: random.integers(2 * len(data))].tobytes())
        with suppress(MediaError):
            assert not is_still(path) or read_image(path).shape[2] == 3
