"""Converting a graph for the tuned runtime, and running it."""

import gc
import os
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch

from shotseek.config import Settings
from shotseek.errors import ModelError
from shotseek.machine import CORES_VARIABLE
from shotseek.models import torch_runtime
from shotseek.models.checkpoint import Checkpoint, resolve
from shotseek.models.encoder import Encoder
from shotseek.models.graphs import pixel_graph, token_graph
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


class Product(Encoder):
    """It fails as it runs, unless it is given as many numbers as it has weights."""

    def _load_parts(self):
        graph = token_graph(
            torch.nn.Identity(), lambda ids: ids * torch.ones(3), (np.ones((1, 3), np.int64),)
        )
        return Parts(Card(View(0, 0)), {"text": replace(graph, shapes=((1, -1),))})


def product():
    return Product(Checkpoint("hf:some/model", "1"), Settings(device="cpu"))


def test_a_network_works_on_after_an_input_has_failed():
    network = product().network("text")
    with pytest.raises(RuntimeError):
        network(np.ones((3, 2), np.int64))
    assert network(np.array([[1, 2, 3]]))[0].tolist() == [[1, 2, 3]]


def test_a_network_keeps_to_its_share_of_the_cores(monkeypatch):
    product().network("text")
    monkeypatch.setenv(CORES_VARIABLE, "1")
    assert product().network("text")._model.get_property("INFERENCE_NUM_THREADS") == 1


@pytest.mark.parametrize("share", [0, 0.5])
def test_a_damaged_conversion_is_named_and_deleting_it_is_enough(share):
    product().network("text")
    (file,) = product().cache.rglob("*.blob")
    os.truncate(file, int(share * file.stat().st_size))
    (model := product()).start_ahead("text")
    with pytest.raises(ModelError, match=f"{re.escape(str(file))}. Delete"):
        model.network("text")
    file.unlink()
    assert model.network("text")(np.array([[1, 2, 3]]))[0].tolist() == [[1, 2, 3]]


def test_only_what_is_converted_starts_ahead_and_it_waits_for_no_other_model():
    def started():
        model, before = product(), set(threading.enumerate())
        with model._loading():
            model.start_ahead("text")
            for thread in set(threading.enumerate()) - before:
                thread.join(20)
            return list(model._networks)

    assert started() == []
    product().network("text")
    assert started() == ["text"]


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
