"""INT8 as Q/DQ nodes in the ONNX file, and what it costs."""

import logging
import re
import time
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnxruntime.quantization import CalibrationDataReader, QuantFormat, QuantType, quantize_static
from tqdm import tqdm

from .errors import InputError
from .export import make_portable
from .footage import pictures
from .runtime import OnnxModel
from .seedling import evaluate as seedling
from .shortcuts import take_shortcuts
from .wheat import evaluate as wheat

# TensorRT takes only symmetric ranges and floating-point biases, quantises weights itself,
# and fuses a convolution with what follows only if no Q node comes between.
BOTH_ENGINES: dict[str, Any] = {
    "activation_type": QuantType.QInt8,
    "op_types_to_quantize": ["Conv"],
    "extra_options": {
        "ActivationSymmetric": True,
        "QuantizeBias": False,
        "AddQDQPairToWeight": True,
        "OpTypesToExcludeOutputQuantization": ["Conv"],
        "CalibMovingAverage": True,
    },
}
# ONNX Runtime stays in integers from layer to layer only with unsigned ranges, into which it folds ReLU.
# Weights get 7 bits, because x86 without VNNI saturates when it adds products of 8.
CPU_ONLY: dict[str, Any] = {
    "activation_type": QuantType.QUInt8,
    "op_types_to_quantize": ["Conv", "Relu", "Add", "Split", "Concat"],
    "reduce_range": True,
    "extra_options": {"CalibMovingAverage": True},
}


@dataclass(frozen=True)
class Int8Recipe:
    inputs: int
    keep_float: list[re.Pattern[str]]

    @staticmethod
    def read(path: Path) -> "Int8Recipe":
        try:
            values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
            values["keep_float"] = [re.compile(pattern) for pattern in values.get("keep_float", [])]
            recipe = Int8Recipe(**values)
        except (OSError, ValueError, TypeError, re.error) as error:
            raise InputError(f"{path}: not an INT8 recipe like calibration/int8.toml: {error}") from error
        if not isinstance(recipe.inputs, int) or recipe.inputs < 1:
            raise InputError(f"{path}: `inputs` must be a whole number from 1")
        return recipe


class _Feed(CalibrationDataReader):
    def __init__(self, inputs: list[np.ndarray]) -> None:
        self.remaining = iter(tqdm(inputs, "calibrating", leave=False, disable=None))

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(({"image": image} for image in self.remaining), None)


def network_inputs(task: str, paths: list[Path], wanted: int, side: int) -> list[np.ndarray]:
    """One input from each picture: the whole of it for wheat, a tile for seedlings."""
    shown = tqdm(pictures(paths, wanted), "reading", wanted, leave=False, disable=None)
    if task == "wheat":
        return [wheat.prepare(picture, side) for picture in shown]
    return [(tiles := list(seedling.tiles(picture)))[index % len(tiles)][2] for index, picture in enumerate(shown)]


def _float_nodes(graph: onnx.GraphProto, recipe: Int8Recipe) -> list[str]:
    """What the recipe keeps, and all that does not carry a feature map, such as box and shape arithmetic."""
    feature_maps: set[str] = set()
    kept = []
    for node in graph.node:
        if node.op_type == "Conv":
            integer = not any(pattern.search(node.name) for pattern in recipe.keep_float)
        else:
            carries = node.op_type in ("Add", "Split", "Concat") and not feature_maps.isdisjoint(node.input)
            integer = carries or node.op_type == "Relu"
        if integer:
            feature_maps.update(node.output)
        else:
            kept.append(node.name)
    return kept


def quantise(source: Path, target: Path, inputs: list[np.ndarray], recipe: Int8Recipe, *, cpu_only: bool) -> None:
    original = onnx.load(source)
    if any(node.op_type == "QuantizeLinear" for node in original.graph.node):
        raise InputError(f"{source}: is INT8 already; calibrate the model that it was made from")
    # The quantiser advises, on the root logger, a clean-up that `export` has done.
    logging.getLogger().setLevel(logging.ERROR)
    quantize_static(
        source,
        target,
        _Feed(inputs),
        quant_format=QuantFormat.QDQ,
        nodes_to_exclude=_float_nodes(original.graph, recipe),
        per_channel=True,
        weight_type=QuantType.QInt8,
        **(CPU_ONLY if cpu_only else BOTH_ENGINES),
    )
    quantised = onnx.load(target)
    if cpu_only:
        take_shortcuts(quantised, original)
    make_portable(quantised)
    onnx.save(quantised, target)


def count_and_time(model: OnnxModel, inputs: list[np.ndarray]) -> dict[str, float]:
    """The total count, which needs no labels, and the median processor time for one input."""
    total, seconds = 0.0, []
    for image in tqdm(inputs, "comparing", leave=False, disable=None):
        began = time.thread_time()
        output = model.predict(image)
        seconds.append(time.thread_time() - began)
        if model.metadata["task"] == "wheat":
            total += float((wheat.suppress(output[0])[:, 4] >= float(model.metadata["threshold"])).sum())
        else:
            total += float(output.sum())
    return {"footage_count": total, "cpu_ms": 1000 * float(np.median(seconds))}
