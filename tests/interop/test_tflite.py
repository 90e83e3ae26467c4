"""Models that TensorFlow converts, beside LiteRT."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from emberscope import run
from running import RefusedError, assert_close, run_cli, run_peer


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """TensorFlow gets a process of its own, as it does not share one well with PyTorch."""
    path = tmp_path_factory.mktemp("tflite")
    subprocess.run([sys.executable, Path(__file__).with_name("make_tflite_fixtures.py"), path], check=True)
    return path


def recorded(folder, name, side):
    with np.load(folder / f"{name}.npz") as arrays:
        return {key.removeprefix(side): arrays[key] for key in arrays if key.startswith(side)}


def pairs_of(folder, name):
    actual, report = run_cli(folder / f"{name}.tflite", recorded(folder, name, "in."))
    expected = recorded(folder, name, "out.")
    assert {output["name"] for output in report["outputs"]} == set(expected)
    return [(each["name"], ours, expected[each["name"]]) for each, ours in zip(report["outputs"], actual, strict=True)]


# For a model with dynamic range LiteRT also rounds the activations to 8 bits, which we do not.
@pytest.mark.parametrize(
    ("name", "share"),
    [*((name, 1e-5) for name in ("float", "f16", "encoder", "operators", "blocks", "looping")), ("dynamic", 2e-2)],
)
def test_outputs(folder, name, share):
    for label, ours, theirs in pairs_of(folder, name):
        assert_close([ours], [theirs], share, label)


def test_full_int8_is_within_a_few_steps(folder):
    for label, ours, theirs in pairs_of(folder, "int8"):
        steps = np.abs(ours.astype(int) - theirs)
        assert ours.dtype == np.int8 and steps.max() <= 4 and steps.mean() < 1, label


def test_each_int8_operator_is_within_one_step(folder, tmp_path):
    """Each takes LiteRT's own results as its inputs, so that no error is handed on."""
    kernels = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    peer = Interpreter(
        str(folder / "int8.tflite"), experimental_op_resolver_type=kernels, experimental_preserve_all_tensors=True
    )
    inputs = recorded(folder, "int8", "in.")
    peer.get_signature_runner()(**inputs)
    results = [peer.get_tensor(operator["outputs"][0]) for operator in peer._get_ops_details()]
    results = [codes for codes in results if codes.dtype == np.int8]
    run("convert", folder / "int8.tflite", tmp_path / "model.onnx", "--accept-loss")
    model, expected = onnx.load(tmp_path / "model.onnx"), []
    model.graph.ClearField("output")
    model.graph.ClearField("value_info")
    for node, codes in zip(
        [node for node in model.graph.node if node.op_type == "QuantizeLinear"], results, strict=True
    ):
        name = node.output[0]
        inputs[name] = codes.transpose(0, 3, 1, 2) if name.endswith("_nchw") else codes
        expected.append(inputs[name])
        model.graph.input.append(onnx.helper.make_tensor_value_info(name, onnx.TensorProto.INT8, None))
        node.output[0] = f"ours {len(expected)}"
        model.graph.output.append(onnx.ValueInfoProto(name=node.output[0]))
    for ours, theirs in zip(run_cli(model, inputs)[0], expected, strict=True):
        assert np.abs(ours.astype(int) - theirs).max() <= 1


@pytest.mark.parametrize("name", ["float", "f16", "dynamic", "int8", "encoder"])
def test_every_edge_has_a_shape(folder, name):
    graph = json.loads(run("inspect", folder / f"{name}.tflite", "--json").stdout)["graph"]
    for node in graph["nodes"]:
        for value in node["output_types"]:
            assert value["shape"] is not None and None not in value["shape"], value


@pytest.mark.parametrize("name", ["f16", "dynamic", "int8"])
def test_weights_have_the_values_of_their_codes(folder, name, tmp_path):
    run("convert", folder / f"{name}.tflite", tmp_path / "weights.npz", "--accept-loss")
    peer = Interpreter(str(folder / f"{name}.tflite"))
    computed = {index for operator in peer._get_ops_details() for index in operator["outputs"]}
    computed |= {each["index"] for each in peer.get_input_details()}
    expected = []
    for tensor in peer.get_tensor_details():
        if tensor["index"] not in computed:
            values, quantisation = peer.get_tensor(tensor["index"]), tensor["quantization_parameters"]
            if quantisation["scales"].size > 0:
                along = [-1 if axis == quantisation["quantized_dimension"] else 1 for axis in range(values.ndim)]
                codes = values - quantisation["zero_points"].reshape(along)
                values = codes.astype("float32") * quantisation["scales"].reshape(along)
            expected += [values] if values.dtype.kind == "f" else []
    with np.load(tmp_path / "weights.npz") as saved:
        assert len(expected) >= 10
        for values in expected:
            assert any(np.array_equal(saved[key], values) for key in saved)


@pytest.mark.parametrize("name", ["float", "looping"])
def test_onnxruntime_runs_the_graph(folder, name, tmp_path):
    run("convert", folder / f"{name}.tflite", tmp_path / "model.onnx", "--accept-loss")
    expected = [theirs for _, _, theirs in pairs_of(folder, name)]
    assert_close(run_peer(tmp_path / "model.onnx", recorded(folder, name, "in.")), expected)


def test_an_operator_without_a_lowering_is_refused_by_name(folder):
    with pytest.raises(RefusedError, match=r"tflite\.MATRIX_DIAG"):
        pairs_of(folder, "unknown")
