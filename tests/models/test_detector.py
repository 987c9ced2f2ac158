"""Detectors against the processor, forward pass and post-processing of transformers."""

import numpy as np
import pytest
import torch
import transformers as hf

from shotseek.config import Settings
from shotseek.media.pictures import fit, read_image
from shotseek.models.checkpoint import resolve
from shotseek.models.detector import MIN_SCORE, Detector
from shotseek.models.huggingface import fetch
from shotseek.models.quantise import drawing
from shotseek.records import Detection
from tests.checkpoints import DETECTORS, LABELS, tiny_detector


@torch.no_grad()
def by_transformers(checkpoint, pictures, threshold):
    model = fetch(hf.AutoModelForObjectDetection, checkpoint)
    processor = fetch(hf.AutoImageProcessor, checkpoint)
    for picture in pictures:
        output = model(**processor(picture.copy(), return_tensors="pt"))
        (found,) = processor.post_process_object_detection(output, threshold)
        columns = found["labels"], found["scores"], found["boxes"].clip(0, 1)
        yield [Detection(*row) for row in zip(*(column.tolist() for column in columns), strict=True)]


def is_among(wanted, detections, tolerance):
    return any(
        found.label == wanted.label
        and abs(found.score - wanted.score) < 3 * tolerance
        and np.allclose(found.box, wanted.box, atol=tolerance)
        for found in detections
    )


@pytest.fixture(scope="module")
def detr():
    return Detector(resolve("hf:facebook/detr-resnet-50"), Settings(device="cpu"))


@pytest.fixture(scope="module")
def photographs(shared):
    """A landscape and a portrait one."""
    return [read_image(shared / f"data/images/{number:012}.jpg") for number in (17627, 802)]


def test_detr_finds_what_transformers_finds(detr, photographs):
    assert [picture.shape[1] > picture.shape[0] for picture in photographs] == [True, False]
    ours = detr.detect([fit(picture, detr.card.view) for picture in photographs])
    for found, sure in zip(ours, by_transformers(detr.checkpoint, photographs, 0.98), strict=True):
        assert sure
        assert all(is_among(wanted, found, 0.02) for wanted in sure)
        assert [each.score for each in found] == sorted((each.score for each in found), reverse=True)
    assert [detr.card.labels[found[0].label] for found in ours] == ["car", "refrigerator"]


def test_boxes_do_not_depend_on_a_neighbour_of_another_shape(detr, photographs):
    landscape, portrait = (fit(picture, detr.card.view) for picture in photographs)
    assert detr.detect([landscape, portrait])[:1] == detr.detect([landscape])


@pytest.mark.parametrize("family", DETECTORS)
@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 0.002), ("auto", 0.03)])
def test_other_architectures_agree_with_transformers(family, precision, tolerance, tmp_path, monkeypatch):
    monkeypatch.setenv("SHOTSEEK_CACHE", str(tmp_path / "cache"))
    checkpoint = resolve(tiny_detector(tmp_path / family, family))
    detector = Detector(checkpoint, Settings(device="cpu", precision=precision))
    pictures = [drawing(101, 192, 128), drawing(102, 128, 224)]
    ours = detector.detect([fit(picture, detector.card.view) for picture in pictures])
    assert detector.card.labels == LABELS
    for found, theirs in zip(ours, by_transformers(checkpoint, pictures, MIN_SCORE - 0.1), strict=True):
        assert found
        assert all(is_among(each, theirs, tolerance) for each in found)
