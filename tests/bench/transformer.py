"""A transformer of any depth, with the nodes and names that PyTorch's exporter gives BERT, and tiny weights."""

from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

WIDTH = 16


class Writer:
    def __init__(self, scoped: bool) -> None:
        self.scoped = scoped
        self.nodes: list[onnx.NodeProto] = []
        constants = {"zero": [0], "one": [1], "heads": [2, WIDTH // 2], "width": [WIDTH]}
        self.weights = [numpy_helper.from_array(np.array(value), name) for name, value in constants.items()]
        self.weights += [numpy_helper.from_array(np.array(value, np.float32), f"c{value}") for value in (0.5, 1, 8)]

    def add(self, scope: str, op: str, *inputs: str, **attributes) -> str:
        name = f"{scope}/{op}_{len(self.nodes)}" if self.scoped else f"{op}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, inputs, [name + "_out"], name, **attributes))
        return name + "_out"

    def weight(self, scope: str, name: str, *shape: int) -> str:
        path = f"{scope[1:].replace('/', '.')}.{name}"
        self.weights.append(numpy_helper.from_array(np.full(shape, 0.01, np.float32), path))
        return path

    def linear(self, scope: str, x: str) -> str:
        product = self.add(scope, "MatMul", x, self.weight(scope, "weight", WIDTH, WIDTH))
        return self.add(scope, "Add", product, self.weight(scope, "bias", WIDTH))

    def reshape(self, scope: str, x: str, rest: str) -> str:
        shape = self.add(scope, "Shape", x)
        leading = [self.add(scope, "Gather", shape, axis) for axis in ("zero", "one")]
        return self.add(scope, "Reshape", x, self.add(scope, "Concat", *leading, rest, axis=0))

    def residual(self, scope: str, x: str, skip: str) -> str:
        total = self.add(scope, "Add", self.linear(f"{scope}/dense", x), skip)
        return self.add(f"{scope}/norm", "LayerNormalization", total, self.weight(f"{scope}/norm", "weight", WIDTH))

    def layer(self, scope: str, x: str, mask: str) -> str:
        inner = f"{scope}/attention/self"
        query, key, value = (
            self.add(inner, "Transpose", self.reshape(inner, self.linear(f"{inner}/{name}", x), "heads"), perm=perm)
            for name, perm in [("query", [0, 2, 1, 3]), ("key", [0, 2, 3, 1]), ("value", [0, 2, 1, 3])]
        )
        scores = self.add(inner, "Add", self.add(inner, "Div", self.add(inner, "MatMul", query, key), "c8"), mask)
        mixed = self.add(inner, "MatMul", self.add(inner, "Softmax", scores), value)
        joined = self.reshape(inner, self.add(inner, "Transpose", mixed, perm=[0, 2, 1, 3]), "width")
        x = self.residual(f"{scope}/attention/output", joined, x)
        inner = f"{scope}/intermediate"
        hidden = self.linear(f"{inner}/dense", x)
        gate = self.add(inner, "Add", self.add(inner, "Erf", hidden), "c1")
        return self.residual(f"{scope}/output", self.add(inner, "Mul", self.add(inner, "Mul", hidden, gate), "c0.5"), x)


def write_transformer(path: Path, nodes: int, *, scoped: bool = True) -> Path:
    """With at least that many nodes. One mask feeds every layer."""
    writer = Writer(scoped)
    x, mask, layer = "x", writer.add("", "Sub", "mask", "c1"), 0
    while len(writer.nodes) < nodes:
        x = writer.layer(f"/encoder/layer.{layer}", x, mask)
        layer += 1
    shapes = {"x": ["batch", "tokens", WIDTH], "mask": ["batch", 1, 1, "tokens"], x: ["batch", "tokens", WIDTH]}
    values = [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name, shape in shapes.items()]
    graph = helper.make_graph(writer.nodes, "transformer", values[:2], values[2:], writer.weights)
    onnx.save(helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]), path)
    return path
