"""Each role and the video decoder on a GPU against the CPU, where there is a GPU."""

import multiprocessing

import numpy as np
import pytest

from shotseek.config import Settings
from shotseek.errors import MediaError
from shotseek.media.decode import decode
from shotseek.media.master import Boundaries
from shotseek.media.pictures import fit
from shotseek.models.checkpoint import resolve
from shotseek.models.detector import Detector
from shotseek.models.encoder import Encoder
from shotseek.models.model import choose_device
from shotseek.models.vision_language import open_vision_language
from tests.captioners import tiny_writer
from tests.checkpoints import tiny_detector, tiny_encoder
from tests.media.reading import REQUESTS, assert_same, read_on_gpu, through_a_process
from tests.videos import cut_short, edit, scene, write_video

pytestmark = pytest.mark.skipif(choose_device("auto") == "cpu", reason="needs a GPU")
needs_cuda = pytest.mark.skipif(choose_device("auto") != "cuda", reason="needs CUDA")


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SHOTSEEK_CACHE", str(tmp_path / "cache"))


def both(role, spec):
    """The model on the GPU, the reference, and pictures for them."""
    models = [
        role(resolve(spec), settings)
        for settings in (Settings(), Settings(device="cpu", precision="float32"))
    ]
    return *models, [fit(scene(seed), models[0].card.view) for seed in range(5)]


@pytest.mark.parametrize("family", ["clip", "siglip", "align", "blip", "blip2", "dinov2"])
def test_encoders(tmp_path, family):
    ours, reference, pictures = both(Encoder, tiny_encoder(tmp_path / "model", family))
    assert np.sum(ours.embed_images(pictures) * reference.embed_images(pictures), axis=-1).min() > 0.999
    if ours.card.reads_text:
        assert ours.embed_texts(["a dog"])[0] @ reference.embed_texts(["a dog"])[0] > 0.999


def test_the_detector(tmp_path):
    ours, reference, pictures = both(Detector, tiny_detector(tmp_path / "model"))
    found, expected = (model.network("objects")(np.stack(pictures)) for model in (ours, reference))
    np.testing.assert_allclose(np.concatenate(found, axis=-1), np.concatenate(expected, axis=-1), atol=0.03)


@pytest.mark.parametrize("family", ["blip", "git", "llava", "smolvlm"])
def test_captioners(tmp_path, family):
    ours, reference, pictures = both(open_vision_language, tiny_writer(tmp_path / "model", family))
    found, expected = (
        [drafts[0].likelihood for drafts in model.caption([[picture] for picture in pictures])]
        for model in (ours, reference)
    )
    assert np.median(np.divide(found, expected)) == pytest.approx(1, abs=0.1)


@pytest.fixture(scope="module")
def on_nvdec():
    """Decode without the CPU to fall back on, and away from torch, whose CUDA context FFmpeg cannot share."""
    with multiprocessing.get_context("spawn").Pool(1) as process:
        yield lambda path, shots: process.apply(read_on_gpu, (path, shots))


def footage(path, size=(320, 180), **how):
    return write_video(path, edit(30, 8, 40, size=size), **how)


@needs_cuda
@pytest.mark.parametrize("shots", ["detect", Boundaries(((0.0, 0.2), (2.5, 3.0)))], ids=["found", "given"])
@pytest.mark.parametrize(
    ("name", "how"),
    [
        ("plain.mp4", {}),
        ("hevc.mp4", {"codec": "libx265"}),
        ("untagged_hd.mp4", {"size": (1920, 1080)}),
        ("turned.mp4", {"rotation": 90}),
        ("mirrored.mov", {"mirror": True, "codec": "libx265"}),
        ("full_range.mp4", {"pix_fmt": "yuvj420p"}),
        ("full_range_hevc.mp4", {"color_range": 2, "codec": "libx265"}),
        ("bt709.mp4", {"colorspace": 1}),
        ("hlg.mp4", {"colorspace": 9, "color_primaries": 9, "color_trc": 18}),
        ("anamorphic.mp4", {"options": {"x264-params": "sar=4/3"}}),
        ("open_groups.ts", {"options": {"x264-params": "open-gop=1:keyint=12:scenecut=0"}}),
        ("variable_rate.mkv", {"times": [(number / 40) ** 2 + number / 50 for number in range(78)]}),
        ("unstamped.avi", {}),
    ],
)
def test_nvdec_gives_what_the_cpu_gives(on_nvdec, tmp_path, name, how, shots):
    path = footage(tmp_path / name, **how)
    assert_same(on_nvdec(path, shots), decode(path, shots, REQUESTS, threads=1))


@needs_cuda
@pytest.mark.parametrize(
    ("how", "keep"),
    [
        ({"pix_fmt": "yuv420p10le", "codec": "libx265"}, 1),
        ({"pix_fmt": "yuv444p"}, 1),
        ({"options": {"flags": "+ildct+ilme"}}, 1),
        ({"options": {"x264-params": "crop-rect=16,16,0,0"}}, 1),
        ({"codec": "mpeg4"}, 1),
        ({"size": (32, 18)}, 1),
        ({"container_options": {"movflags": "faststart"}}, 0.9),
    ],
    ids=["10-bit", "4:4:4", "interlaced", "cropped", "mpeg4", "tiny", "cut short"],
)
def test_the_cpu_takes_what_nvdec_is_not_trusted_with(on_nvdec, tmp_path, how, keep):
    path = cut_short(footage(tmp_path / "a.mp4", **how), keep)
    with pytest.raises(MediaError, match=r"on the CPU|Cannot decode"):
        on_nvdec(path, "detect")
    assert_same(through_a_process(path, gpu=0), decode(path, "detect", REQUESTS, threads=1))


@needs_cuda
def test_the_cpu_decodes_when_the_gpu_is_full(tmp_path):
    import torch

    path = footage(tmp_path / "a.mp4")
    ballast = torch.empty(torch.cuda.mem_get_info(0)[0] - 2**26, dtype=torch.uint8, device="cuda:0")
    found = through_a_process(path, gpu=0)
    del ballast
    torch.cuda.empty_cache()
    assert_same(found, decode(path, "detect", REQUESTS, threads=1))
