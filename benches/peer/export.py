"""Write the peer's models: benches/peer/export.py FLIGHT.mp4 FOLDER

No YOLO trained on wheat is published for it, so it gets our detector, which is lighter than its smallest: 4.1 GFLOPs
against YOLO11n's 6.5. The flight calibrates INT8 for OpenVINO.
"""

import itertools
import sys
from collections.abc import Iterator
from pathlib import Path

import cv2
import nncf
import numpy as np
import onnx
import onnxslim
import openvino
import yaml
from onnx import helper, numpy_helper
from yolo_form import ENGINES, HEIGHT, METADATA, WIDTH

CORNERS_TO_CENTRE_AND_SIZE = np.array(
    [[0.5, 0, 0.5, 0, 0], [0, 0.5, 0, 0.5, 0], [-1, 0, 1, 0, 0], [0, -1, 0, 1, 0], [0, 0, 0, 0, 1]], np.float32
)


def as_yolo(path: Path) -> onnx.ModelProto:
    """Fixed in shape, with an output of [1, 5, cells]: centre, size and score."""
    model = onnx.load(path)
    graph = model.graph
    graph.initializer.append(numpy_helper.from_array(CORNERS_TO_CENTRE_AND_SIZE, "to_yolo"))
    graph.node.append(helper.make_node("Transpose", [graph.output[0].name], ["corners"], perm=[0, 2, 1]))
    graph.node.append(helper.make_node("MatMul", ["to_yolo", "corners"], ["output0"], name="to_yolo"))
    graph.input[0].CopyFrom(helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, [1, 3, HEIGHT, WIDTH]))
    graph.output[0].CopyFrom(helper.make_tensor_value_info("output0", onnx.TensorProto.FLOAT, [1, 5, "cells"]))
    model = onnxslim.slim(model)
    helper.set_model_props(model, {key: str(value) for key, value in METADATA.items()})
    return model


def inputs(video: str) -> Iterator[np.ndarray]:
    capture = cv2.VideoCapture(video)
    while (frame := capture.read()[1]) is not None:
        yield cv2.dnn.blobFromImage(frame, 1 / 255, (WIDTH, HEIGHT), swapRB=True)


def save(model: openvino.Model, folder: Path) -> None:
    openvino.save_model(model, folder / "model.xml", compress_to_fp16=False)
    (folder / "metadata.yaml").write_text(yaml.safe_dump(METADATA))


def main(video: str, folder: Path) -> None:
    onnx.save(as_yolo(ENGINES / "wheat.onnx"), folder / "float.onnx")
    onnx.save(as_yolo(ENGINES / "wheat-int8-cpu.onnx"), folder / "int8.onnx")
    model = openvino.Core().read_model(folder / "float.onnx")
    save(model, folder / "float_openvino_model")
    samples = nncf.Dataset(list(itertools.islice(inputs(video), 0, 320, 10)))
    # As Ultralytics' own export does, this keeps the arithmetic that makes boxes out of INT8.
    boxes = nncf.IgnoredScope(types=["Multiply", "Subtract", "MatMul", "Sigmoid"], patterns=["^/Add"])
    save(nncf.quantize(model, samples, subset_size=32, ignored_scope=boxes), folder / "int8_openvino_model")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
