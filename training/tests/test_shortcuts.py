"""The rewritten INT8 graph, against the quantiser's own."""

import drawn
import numpy as np
import onnx
import pytest
from cropcount_train import calibrate
from cropcount_train.cli import INT8_RECIPE
from cropcount_train.runtime import OnnxModel


def int8_pair(source, inputs, folder, monkeypatch):
    recipe = calibrate.Int8Recipe.read(INT8_RECIPE)
    calibrate.quantise(source, folder / "short.onnx", inputs, recipe, cpu_only=True)
    monkeypatch.setattr(calibrate, "take_shortcuts", lambda *models: None)
    calibrate.quantise(source, folder / "plain.onnx", inputs, recipe, cpu_only=True)
    return folder / "short.onnx", folder / "plain.onnx"


def slow_steps(path):
    """Joins that rescale, and layers with three input channels."""
    graph = onnx.load(path).graph
    quantised = {node.input[0] for node in graph.node if node.op_type == "QuantizeLinear"}
    joins = sum(node.op_type == "Concat" and node.output[0] in quantised for node in graph.node)
    return joins, sum(list(tensor.dims[1:]) == [3, 4, 4] for tensor in graph.initializer)


@pytest.mark.parametrize(("task", "draw"), [("wheat", drawn.wheat), ("seedling", drawn.seedlings)])
def test_the_shortcuts_remove_the_slow_steps_and_lose_no_precision(engines, tmp_path, monkeypatch, task, draw):
    source = engines / f"{task}.onnx"
    draw(tmp_path / "drawn", 4)
    inputs = calibrate.network_inputs(task, [tmp_path / "drawn"], 4, 256)
    short, plain = int8_pair(source, inputs, tmp_path, monkeypatch)
    assert slow_steps(short) == (0, 0)
    assert min(slow_steps(plain)) > 0

    oblong = np.ascontiguousarray(inputs[0][..., :128, :256])
    exact, *rounded = (OnnxModel(path).predict(oblong) for path in (source, short, plain))
    short_error, plain_error = (np.abs(output - exact).mean() for output in rounded)
    assert short_error < 1.3 * plain_error, (short_error, plain_error)
