"""Runs one ONNX model in Emberscope and in onnxruntime."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

onnxruntime.set_default_logger_severity(4)


class RefusedError(Exception):
    pass


def run_cli(model, inputs, *options):
    """The outputs in the graph's order, and the JSON report. `model` is a path or a ModelProto."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if isinstance(model, onnx.ModelProto):
            onnx.save(model, folder / "model.onnx")
            model = folder / "model.onnx"
        arguments = [os.environ["EMBERSCOPE_CLI"], "run", model, "--json", "--output", folder / "out.npz", *options]
        for index, (key, value) in enumerate(inputs.items()):
            tensor = value if isinstance(value, onnx.TensorProto) else numpy_helper.from_array(np.asarray(value))
            onnx.save_tensor(tensor, folder / f"{index}.pb")
            arguments += ["--input", f"{key}={folder}/{index}.pb"]
        done = subprocess.run(arguments, capture_output=True, text=True)
        if done.returncode == 2:
            raise RefusedError(done.stderr)
        assert done.returncode in (0, 1), f"status {done.returncode}: {done.stderr}"
        report = json.loads(done.stdout)
        with np.load(folder / "out.npz") as saved:
            return [saved[output["name"].removeprefix("/")] for output in report["outputs"]], report


def run_peer(model, inputs):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else str(model)
    return onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"]).run(None, inputs)


def assert_close(actual, expected, share=1e-4, label=""):
    """Floats may differ by `share` of the tensor's largest magnitude. All else must be equal."""
    assert len(actual) == len(expected)
    for ours, theirs in zip(actual, expected, strict=True):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape), label
        if theirs.dtype.kind != "f":
            np.testing.assert_array_equal(ours, theirs, err_msg=label)
            continue
        largest = float(np.abs(theirs[np.isfinite(theirs)]).max(initial=1e-2))
        slack = max(share, 4 * float(np.finfo(theirs.dtype).eps)) * largest
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=slack, err_msg=label)


class Builder:
    """Writes a graph together with random inputs for it."""

    def __init__(self, seed, opset=21):
        self.random = np.random.default_rng(seed)
        self.opset = opset
        self.nodes, self.weights, self.inputs = [], [], {}

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def number(self, low, high):
        return int(self.random.integers(low, high + 1))

    def numbers(self, count, low, high):
        return [self.number(low, high) for _ in range(count)]

    def shape(self, least_rank=1, most_rank=4, longest=6):
        return self.numbers(self.number(least_rank, most_rank), 1, longest)

    def axis(self, shape):
        return self.number(-len(shape), len(shape) - 1)

    def values(self, shape, dtype="float32"):
        kind = np.dtype(dtype).kind
        if kind == "f":
            return np.asarray(self.random.standard_normal(shape), dtype)
        return np.asarray(self.random.integers(-9 if kind == "i" else 0, 2 if kind == "b" else 10, shape), dtype)

    def given(self, array):
        name = f"input{len(self.inputs)}"
        self.inputs[name] = np.asarray(array)
        return name

    def fixed(self, array, dtype=None):
        self.weights.append(numpy_helper.from_array(np.asarray(array, dtype), f"weight{len(self.weights)}"))
        return self.weights[-1].name

    def input(self, shape, dtype="float32"):
        return self.given(self.values(shape, dtype))

    def weight(self, shape, dtype="float32"):
        return self.fixed(self.values(shape, dtype))

    def either(self, array, dtype=None):
        """An input or an initializer, which take different paths."""
        return self.pick(self.given, self.fixed)(np.asarray(array, dtype))

    def node(self, op, *inputs, outputs=1, **attributes):
        names = [f"{op}{len(self.nodes)}_{index}" for index in range(outputs)]
        self.nodes.append(helper.make_node(op, inputs, names, **attributes))
        return names[0]

    def model(self):
        """The outputs are those of the last node."""
        inputs = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
            for name, array in self.inputs.items()
        ]
        outputs = [helper.make_empty_tensor_value_info(name) for name in self.nodes[-1].output]
        graph = helper.make_graph(self.nodes, "case", inputs, outputs, self.weights)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", self.opset)], ir_version=10)

    def __str__(self):
        return onnx.printer.to_text(self.model().graph)[:3000]
