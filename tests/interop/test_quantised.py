"""Quantised operators and models, beside onnxruntime with its exact products."""

import os

import numpy as np
import onnx
import onnxruntime
import pytest
import quantised_models
import real_models
from quantised_cases import FAMILIES, QuantisedBuilder
from running import assert_close, run_cli
from test_running import failures_of
from test_shapes import computed, inferred, judge

SEEDS = int(os.environ.get("EMBERSCOPE_SEEDS", "60"))


def run_peer(model, inputs, exact=True, optimises=False):
    """Its `x64quantprecision` is a pass of the optimiser, which makes constant signed weights unsigned."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.add_session_config_entry("session.x64quantprecision", str(int(exact)))
    if not optimises:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else str(model)
    return onnxruntime.InferenceSession(source, options).run(None, inputs)


#: The inputs with the weights and their zero points, in the operators whose u8 × s8 products may saturate.
WEIGHTS = {
    "DynamicQuantizeLSTM": (1, 2, 9, 11),
    "DynamicQuantizeMatMul": (1, 3),
    "MatMulInteger": (1, 3),
    "MatMulIntegerToFloat": (1, 5),
    "QAttention": (1, 7),
    "QGemm": (3, 5),
    "QLinearConv": (3, 5),
    "QLinearMatMul": (3, 5),
}


def with_unsigned_codes(model, inputs):
    """What `x64quantprecision` does, but also for weights that are inputs, and with signed codes on the left."""
    model, inputs = onnx.ModelProto.FromString(model.SerializeToString()), dict(inputs)
    graph = model.graph
    dtypes = {x.name: x.data_type for x in graph.initializer} | {
        x.name: x.type.tensor_type.elem_type for x in graph.input
    }
    nodes = list(graph.node)
    graph.ClearField("node")

    def flipped(name, target, source_type, target_type):
        wide = onnx.helper.make_node("Cast", [name], [target + " wide"], to=onnx.TensorProto.INT32)
        shift = onnx.numpy_helper.from_array(np.int32(128 if source_type == signed else -128), target + " shift")
        graph.initializer.append(shift)
        moved = onnx.helper.make_node("Add", [wide.output[0], shift.name], [target + " moved"])
        graph.node.extend([wide, moved, onnx.helper.make_node("Cast", moved.output, [target], to=target_type)])
        return target

    signed, unsigned = onnx.TensorProto.INT8, onnx.TensorProto.UINT8
    for node in nodes:
        gives_signed = node.op_type in ("QGemm", "QLinearConv", "QLinearMatMul") and dtypes[node.input[0]] == signed
        gives_signed &= node.op_type != "QGemm" or len(node.input) > 7
        for index, name in enumerate(node.input if node.op_type in WEIGHTS else []):
            if dtypes.get(name) == signed:
                node.input[index] = flipped(name, f"{node.output[0]} {index}", signed, unsigned)
        result = node.output[0]
        node.output[0] += " unsigned" * gives_signed
        graph.node.append(node)
        if gives_signed:
            flipped(node.output[0], result, unsigned, signed)
    return model, inputs


@pytest.mark.parametrize("family", FAMILIES, ids=lambda family: family.__name__)
def test_random_cases_agree_with_onnxruntime(family):
    judged = []

    def check(builder):
        family(builder)
        model = builder.model()
        try:
            expected = run_peer(*with_unsigned_codes(model, builder.inputs))
        except Exception as error:  # It lacks some combinations, and its exceptions share no other base.
            print(error)
            return
        judged.append(builder)
        actual = run_cli(model, builder.inputs)[0]
        if builder.rounds:
            assert (actual[0].dtype, actual[0].shape) == (expected[0].dtype, expected[0].shape), str(builder)
            errors = np.abs(actual[0].astype(int) - expected[0])
            assert errors.max() <= 1, str(builder)
            assert errors.sum() <= 1 + errors.size / 100, str(builder)
        else:
            assert_close(actual, expected, builder.share, str(builder))

    failures = failures_of(check, [(seed, QuantisedBuilder(seed)) for seed in range(SEEDS)])
    assert not failures, f"{len(failures)} differ:\n" + "\n".join(failures[:3])
    assert len(judged) >= 0.75 * SEEDS
