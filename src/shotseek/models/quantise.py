"""Rewrite a vision transformer's linear layers to int8, without needing any of the user's pictures.

Weights get a scale for each output channel. Activations get one for each token, found as the model runs, so
no range has to be guessed beforehand: a fixed range, calibrated on drawings, clips real footage. Drawings
only show which channels run large, and SmoothQuant (Xiao and others, ICML 2023) moves that into the weights.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import openvino as ov
import openvino.opset13 as ops
from PIL import Image, ImageDraw, ImageFilter

from shotseek.records import Floats, Pixels

_SMOOTHING = 0.7  # SmoothQuant's alpha
_MIN_TOKENS = 16  # with fewer, as in a pooling head, int8 saves nothing


def quantise(model: Any, pictures: Sequence[Pixels], compile_model: Callable[[Any], Any]) -> bool:
    """Change `model` in place, and tell whether it had any layer to change."""
    layers = defaultdict(list)  # by input: queries, keys and values share theirs
    for node in model.get_ordered_ops():
        if _is_linear(node):
            layers[node.input_value(0)].append(node)
    if not layers:
        return False
    probe = compile_model(ov.Model(list(layers), model.get_parameters()))
    ranges = [
        [(values.min(axis=(0, 1)), values.max(axis=(0, 1))) for values in probe(picture[None]).to_tuple()]
        for picture in pictures
    ]
    for index, (source, nodes) in enumerate(layers.items()):
        lows, highs = zip(*(seen[index] for seen in ranges), strict=True)
        _rewrite(source, nodes, np.min(lows, axis=0), np.max(highs, axis=0))
    model.validate_nodes_and_infer_types()
    return True


def _is_linear(node: Any) -> bool:
    if node.get_type_name() != "MatMul" or not node.get_attributes()["transpose_b"]:
        return False
    shape, weights = node.get_input_partial_shape(0), node.input_value(1).get_node()
    return (
        weights.get_type_name() == "Constant"
        and shape.is_static
        and len(shape) == 3
        and np.prod(list(shape.to_shape())[:2]) >= _MIN_TOKENS
    )


def _rewrite(source: Any, nodes: Sequence[Any], low: Floats, high: Floats) -> None:
    matrices = [node.input_value(1).get_node().get_data() for node in nodes]
    # After an activation function most values are near zero, and centring would only enlarge them.
    one_sided = low.min() > -0.5
    centre = np.zeros_like(low) if one_sided else (low + high) / 2
    reach = np.maximum(high - centre, centre - low)
    # A channel that the drawings never woke must not be amplified.
    reach = np.maximum(reach, np.median(reach) * (1 if one_sided else 0.1)) + 1e-8
    smooth = reach**_SMOOTHING / (np.abs(np.concatenate(matrices)).max(axis=0) + 1e-8) ** (1 - _SMOOTHING)

    values = ops.multiply(ops.subtract(source, _constant(centre)), _constant(1 / smooth))
    token_scale = ops.maximum(ops.reduce_max(ops.abs(values), ops.constant([-1]), True), _constant(1e-12))
    limits = _constant(-128 / 127), _constant(1)
    codes = ops.fake_quantize(ops.divide(values, token_scale), *limits, *limits, 256)

    for node, matrix in zip(nodes, matrices, strict=True):
        smoothed = matrix * smooth
        step = np.abs(smoothed).max(axis=1, keepdims=True) / 127 + 1e-20
        weights = ops.convert(ops.constant(np.rint(smoothed / step).astype(np.int8)), "f32")
        product = ops.matmul(codes, ops.multiply(weights, _constant(step)), False, True)
        result = ops.add(ops.multiply(product, token_scale), _constant((matrix @ centre)[None, None]))
        node.output(0).replace(result.output(0))


def _constant(values: Any) -> Any:
    return ops.constant(np.asarray(values, np.float32))


def drawing(seed: int, width: int, height: int) -> Pixels:
    """A "dead leaves" picture: overlapping shapes of all sizes, with the statistics of a photograph."""
    random = np.random.default_rng(seed)
    palette = random.integers(0, 256, (6, 3)) * random.uniform(0.2, 1) + random.uniform(0, 60)
    image = Image.new("RGB", (448, 448), tuple(random.integers(0, 256, 3)))
    pen = ImageDraw.Draw(image)
    sizes = 4 / random.uniform(0.0002, 1, int(10 ** random.uniform(1, 3.3))) ** 0.55
    for size in np.sort(sizes)[::-1]:
        colour = tuple((random.choice(palette) + random.normal(0, 30)).clip(0, 255).astype(int))
        (x, y), (dx, dy) = random.uniform(0, 448, 2), size * random.uniform(0.5, 3, 2)
        kind = random.random()
        if kind < 0.1:
            pen.text((x, y), "Scene 27", fill=colour, font_size=np.clip(size, 8, 60))
        else:
            (pen.ellipse if kind < 0.7 else pen.rectangle)((x - dx, y - dy, x + dx, y + dy), fill=colour)
    return np.asarray(image.filter(ImageFilter.GaussianBlur(random.uniform(0, 2.5))).resize((width, height)))
