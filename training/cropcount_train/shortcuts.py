"""Rewrites of a `--cpu-only` INT8 graph that compute the same by steps which ONNX Runtime takes faster."""

import numpy as np
import onnx
from onnx import NodeProto, helper, numpy_helper

# The 7 bits of the quantiser's `reduce_range`.
LARGEST_WEIGHT = 64


class _Graph:
    def __init__(self, graph: onnx.GraphProto) -> None:
        self.nodes = list(graph.node)
        self.constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}

    def sources(self, node: NodeProto, op_type: str) -> list[NodeProto]:
        """The nodes of that type that make its inputs."""
        makers = {maker.output[0]: maker for maker in self.nodes if maker.op_type == op_type}
        return [makers[name] for name in node.input if name in makers]

    def readers(self, node: NodeProto) -> int:
        return sum(node.output[0] in reader.input for reader in self.nodes)

    def values(self, node: NodeProto) -> list[np.ndarray]:
        """Its constant inputs."""
        return [self.constants[name] for name in node.input if name in self.constants]

    def write(self, graph: onnx.GraphProto) -> None:
        """Leaves out what no output needs."""
        needed, kept = {output.name for output in graph.output}, []
        for node in reversed(self.nodes):
            if not needed.isdisjoint(node.output):
                needed.update(node.input)
                kept.append(node)
        constants = [numpy_helper.from_array(value, name) for name, value in self.constants.items() if name in needed]
        graph.CopyFrom(helper.make_graph(kept[::-1], graph.name, graph.input, graph.output, constants))


def _cut_patches(graph: _Graph, conv: NodeProto, pixels: NodeProto, weights: NodeProto) -> None:
    """Makes a layer that reads the picture in square patches pointwise, since three channels have no fast kernel."""
    kernel = graph.constants[weights.input[0]]
    outputs, channels, side, _ = kernel.shape
    graph.constants[weights.input[0]] = kernel.reshape(outputs, -1, 1, 1)
    del conv.attribute[:]
    # A transposition is fast if it moves one axis. In a shape, 0 keeps a size and -1 takes the rest.
    steps = [
        ("Reshape", [channels, -1, side, 0]),
        ("Transpose", [1, 0, 2, 3]),
        ("Reshape", [0, channels * side, -1, side]),
        ("Transpose", [0, 2, 1, 3]),
        ("Reshape", [0, 0, -1]),
        ("Unsqueeze", [0]),
        ("Transpose", [0, 3, 1, 2]),
    ]
    for number, (op_type, argument) in enumerate(steps):
        name = f"{conv.name}/patches.{number}"
        if op_type == "Transpose":
            step = helper.make_node(op_type, [pixels.input[0]], [name], name, perm=argument)
        else:
            graph.constants[f"{name}.argument"] = np.array(argument, np.int64)
            step = helper.make_node(op_type, [pixels.input[0], f"{name}.argument"], [name], name)
        graph.nodes.insert(graph.nodes.index(pixels), step)
        pixels.input[0] = name


def _join_bytes(graph: _Graph, conv: NodeProto, join: NodeProto, widths: list[int], floats: list[np.ndarray]) -> None:
    """Joins feature maps as they are, without a common scale; the pointwise layer after them allows for that."""
    joined, weights, bias = graph.sources(conv, "DequantizeLinear")
    parts = graph.sources(join, "DequantizeLinear")
    scale, zero = map(float, graph.values(joined))
    part_scales, part_zeros = np.repeat([graph.values(part) for part in parts], widths, 0).T
    kernel, offsets = floats[0] * (part_scales / scale)[:, None, None], floats[1]
    steps = np.maximum(np.abs(kernel).max((1, 2, 3)), 1e-6) / LARGEST_WEIGHT
    integers = np.round(kernel / steps[:, None, None, None])
    sums = np.round(offsets / (scale * steps)) + integers[:, :, 0, 0] @ (zero - part_zeros)
    replacements = [integers, steps, sums, scale * steps]
    for name, value in zip([*weights.input[:2], *bias.input[:2]], replacements, strict=True):
        graph.constants[name] = value.astype(graph.constants[name].dtype)
    join.input[:] = [part.input[0] for part in parts]
    joined.input[0] = join.output[0]


def _join_before(graph: _Graph, conv: NodeProto) -> NodeProto | None:
    """The joining of INT8 feature maps that this layer alone reads, if there is one."""
    node = conv
    for op_type in ("DequantizeLinear", "QuantizeLinear", "Concat"):
        makers = [maker for maker in graph.sources(node, op_type) if maker.output[0] == node.input[0]]
        if not makers or graph.readers(makers[0]) != 1:
            return None
        node = makers[0]
    is_integer = len(graph.sources(node, "DequantizeLinear")) == len(node.input)
    return node if is_integer and node.attribute[0].i == 1 else None


def take_shortcuts(quantised: onnx.ModelProto, original: onnx.ModelProto) -> None:
    graph, before = _Graph(quantised.graph), _Graph(original.graph)
    originals = {node.name: node for node in before.nodes}
    inferred = onnx.shape_inference.infer_shapes(original, data_prop=True).graph.value_info
    sizes = {value.name: [size.dim_value for size in value.type.tensor_type.shape.dim] for value in inferred}
    for conv in [node for node in graph.nodes if node.op_type == "Conv"]:
        inputs = graph.sources(conv, "DequantizeLinear")
        settings = {attribute.name: helper.get_attribute_value(attribute) for attribute in conv.attribute}
        if len(inputs) != 3 or any(settings.get("pads", [])) or settings.get("group", 1) != 1:
            continue
        floats = before.values(originals[conv.name])
        _, channels, *sides = floats[0].shape
        if channels == 3 and sides == settings.get("strides") == sides[::-1]:
            _cut_patches(graph, conv, *inputs[:2])
        elif sides == [1, 1] and (join := _join_before(graph, conv)):
            widths = [sizes[name][1] for name in originals[join.name].input]
            _join_bytes(graph, conv, join, widths, floats)
    graph.write(quantised.graph)
