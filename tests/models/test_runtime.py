"""Converting a graph for the tuned runtime, and running it."""

import gc
import re
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
import torch

from shotseek.config import Settings
from shotseek.errors import ModelError
from shotseek.models import torch_runtime
from shotseek.models.checkpoint import Checkpoint, resolve
from shotseek.models.encoder import Encoder
from shotseek.models.graphs import pixel_graph
from shotseek.models.parts import Card, Parts
from shotseek.models.quantise import drawing
from shotseek.records import View
from tests.checkpoints import tiny_encoder


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SHOTSEEK_CACHE", str(tmp_path / "cache"))


class Unconvertible(Encoder):
    def _load_parts(self):
        def see(values):
            return torch.special.bessel_j0(values).flatten(1)

        view = View(2, 2)
        return Parts(Card(view, 12), {"image": pixel_graph(torch.nn.Identity(), see, view, [1] * 3, [0] * 3)})


def test_a_graph_that_openvino_cannot_convert_points_to_float32_which_works():
    checkpoint, pictures = Checkpoint("hf:some/model", "1"), [drawing(0, 2, 2)]
    with pytest.raises(ModelError, match=f"{re.escape(checkpoint.spec)}.*--precision float32"):
        Unconvertible(checkpoint, Settings(device="cpu")).embed_images(pictures)
    vectors = Unconvertible(checkpoint, Settings(device="cpu", precision="float32")).embed_images(pictures)
    assert vectors.shape == (1, 1, 12)


def test_vectors_do_not_depend_on_batching_or_threads(tmp_path):
    encoder = Encoder(resolve(tiny_encoder(tmp_path / "dino", "dinov2")), Settings(device="cpu"))
    pictures = [drawing(seed, 64, 64) for seed in range(9)]
    together = encoder.embed_images(pictures)
    gc.collect()  # the mapped weights must survive it
    with ThreadPoolExecutor(4) as threads:
        alone = list(threads.map(lambda picture: encoder.embed_images([picture])[0], pictures))
    assert np.array_equal(together, alone)


@pytest.mark.parametrize("has_compiler", [True, False])
def test_a_long_job_spreads_over_devices_and_compiles_with_the_same_results(tiny, monkeypatch, has_compiler):
    encoder = Encoder(resolve(tiny), Settings(device="cpu", precision="float32"))
    pixels = np.stack([drawing(seed, encoder.card.view.width, encoder.card.view.height) for seed in range(7)])
    (expected,) = encoder.network("image")(pixels)
    batches, compiled = [], []

    def load():
        graph = encoder._fresh_graph("image")
        batches.append(sizes := [])
        graph.module.register_forward_hook(
            torch.compiler.disable(lambda _, given, __: sizes.append(len(*given)))
        )
        return graph

    def backend(graph, _):
        compiled.append(graph)
        if not has_compiler:
            raise FileNotFoundError("gcc")
        return graph

    torch.compiler.reset()
    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=backend))
    network = torch_runtime.GrowingNetwork(load(), load, ["cpu"] * 2, half=False)
    for seconds, count, sizes in (0, 7, [[7]]), (20, 1, [[7, 1], []]), (200, 4, [[7, 1, 2], [2]]):
        assert not compiled
        network._seconds = seconds
        np.testing.assert_allclose(network(pixels[:count])[0], expected[:count], atol=1e-5)
        assert batches == sizes
    assert compiled


def test_a_torch_without_cuda_has_no_room_for_decoders(monkeypatch):
    def refuse(gpu):
        raise AssertionError("Torch not compiled with CUDA enabled")

    monkeypatch.setattr(torch.cuda, "mem_get_info", refuse)
    assert torch_runtime.room_for_decoders("cuda:0") == []
