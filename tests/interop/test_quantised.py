"""Quantised operators and models, beside onnxruntime with its exact products."""

import os

import numpy as np
import onnx
import onnxruntime
import pytest
import real_models
from quantised_cases import FAMILIES, QuantisedBuilder, packed
from running import assert_close, run_cli
from test_running import failures_of
from test_shapes import computed, inferred, judge

SEEDS = int(os.environ.get("EMBERSCOPE_SEEDS", "60"))
#: It has the phases of bins that are only rounding noise.
KOKORO_SPECTRUM = "/decoder/decoder/generator/Concat_3_output_0"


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


def test_products_stay_exact_where_those_of_onnxruntime_saturate():
    b = QuantisedBuilder(0)
    codes, weights = b.random.integers(200, 256, (7, 96)), b.random.integers(100, 128, (96, 20))
    b.node("MatMulInteger", b.given(np.uint8(codes)), b.fixed(weights, "int8"))
    np.testing.assert_array_equal(run_cli(b.model(), b.inputs)[0][0], codes @ weights)
    np.testing.assert_array_equal(run_peer(b.model(), b.inputs, optimises=True)[0], codes @ weights)
    by_default = run_peer(b.model(), b.inputs, exact=False, optimises=True)[0]
    if (by_default == codes @ weights).all():
        pytest.skip("onnxruntime does not saturate on this processor")
    assert (by_default == 48 * 32767).all()


def test_reordered_blocks_heed_packed_zero_points():
    """onnxruntime heeds them only as floats where there is a g_idx, so that form is the judge."""

    def case(spelled):
        b = QuantisedBuilder(0)
        codes, zeros = b.random.integers(0, 16, (5, 3, 32)), b.random.integers(0, 16, (5, 3))
        weights = b.fixed(packed(codes, 4)), b.fixed(b.scales((5, 3))), b.fixed(spelled(zeros))
        order = b.fixed(b.random.integers(0, 3, 96), "int32")
        b.contrib("MatMulNBits", b.input([2, 96]), *weights, order, K=96, N=5, bits=4, block_size=32)
        return b.model(), b.inputs

    assert_close(run_cli(*case(lambda zeros: packed(zeros, 4)))[0], run_peer(*case(np.float32)))


def test_a_mean_of_codes_follows_its_definition():
    """onnxruntime defines QLinearReduceMean, and has no kernel for it."""
    b = QuantisedBuilder(0)
    codes = b.codes([3, 5, 7], "uint8")
    codings = [b.fixed(*each) for each in [(0.5, "float32"), (9, "uint8"), (1, "float32"), (3, "uint8")]]
    b.contrib("QLinearReduceMean", b.given(codes), *codings, axes=[0, -1], keepdims=0)
    assert_close(run_cli(b.model(), b.inputs)[0], [np.uint8(np.rint((codes.mean((0, 2)) - 9) / 2) + 3)])


@pytest.mark.parametrize(
    ("name", "share", "floats"),
    [
        ("minilm-q4", 1e-5, "Transpose"),
        ("minilm-q4-level4", 3e-2, "Transpose"),
        ("resnet-18-qdq", 0, "Conv"),
        ("resnet-18-qoperator", 0, "Conv"),
    ],
)
def test_real_models_agree(name, share, floats):
    path, inputs = real_models.path_of(name), real_models.inputs_of(name)
    actual, report = run_cli(path, inputs, "--profile", "--bench", "1")
    assert_close(actual, run_peer(path, inputs, optimises=True), share)
    assert floats not in {step["operation"] for step in report["profile"]}


@pytest.mark.parametrize("name", ["minilm-int8", "kokoro-int8"])
def test_dynamic_models_agree_from_each_quantisation_to_the_next(name):
    """A last bit tips a code over, and later layers magnify that, so that onnxruntime does not agree with itself at
    another level of optimisation. So each layer gets its codes, and ours are compared with them."""
    model, inputs = onnx.load(real_models.path_of(name)), real_models.inputs_of(name)
    graph = model.graph
    nodes = [node for node in graph.node if node.op_type == "DynamicQuantizeLinear"]
    names = [output for node in nodes for output in node.output]
    graph.output.extend(onnx.ValueInfoProto(name=each) for each in names)
    expected, *values = run_peer(model, inputs)
    theirs = dict(zip(names, values, strict=True))
    for output, (each, value) in zip(graph.output[1:], theirs.items(), strict=True):
        output.name += " again"
        dtype = onnx.helper.np_dtype_to_tensor_dtype(value.dtype)
        graph.input.append(onnx.helper.make_tensor_value_info(each, dtype, value.shape))
    for node in nodes:
        node.output[:] = [f"{each} again" for each in node.output]
    (actual, *ours), _ = run_cli(model, inputs | theirs)
    assert_close([actual], [expected], 1e-5)
    for (each, value), own in zip(theirs.items(), ours, strict=True):
        if not each.startswith(KOKORO_SPECTRUM):
            np.testing.assert_allclose(own, value, rtol=5e-3, atol=int(value.dtype == "uint8"), err_msg=each)
            assert value.size == 1 or (own != value).mean() < 0.02, each


def test_dynamic_minilm_is_as_near_to_onnxruntime_as_that_is_to_itself():
    path, inputs = real_models.path_of("minilm-int8"), real_models.inputs_of("minilm-int8")
    ours, theirs = run_cli(path, inputs)[0][0], run_peer(path, inputs, optimises=True)[0]
    assert np.linalg.norm(ours - theirs) <= 1.5 * np.linalg.norm(run_peer(path, inputs)[0] - theirs)


def test_quantised_kokoro_is_as_loud_given_the_same_durations_and_spectrum():
    model, inputs = onnx.load(real_models.path_of("kokoro-int8")), real_models.inputs_of("kokoro-int8")
    graph = model.graph
    nodes = [node for node in graph.node if node.op_type == "Round" or node.output[0] == KOKORO_SPECTRUM]
    graph.output.extend(onnx.ValueInfoProto(name=node.output[0]) for node in nodes)
    expected, durations, spectrum = run_peer(model, inputs)
    graph.output.pop()
    for node, value in zip(nodes, (durations, spectrum), strict=True):
        graph.input.append(onnx.helper.make_tensor_value_info(node.output[0], onnx.TensorProto.FLOAT, value.shape))
        inputs[node.output[0]] = value
        node.output[0] += " again"
    graph.output[1].name += " again"
    (actual, our_durations), _ = run_cli(model, inputs)
    np.testing.assert_allclose(our_durations, durations, atol=1)
    np.testing.assert_allclose(actual.reshape(10, -1).std(1), expected.reshape(10, -1).std(1), rtol=0.3, atol=0.01)


@pytest.mark.parametrize("name", ["minilm-int8", "minilm-q4", "resnet-18-qdq", "resnet-18-qoperator", "kokoro-int8"])
def test_every_edge_has_a_shape_unless_that_depends_on_data(name, tmp_path):
    model, inputs = onnx.load(real_models.path_of(name)), real_models.inputs_of(name, tokens=9)
    sizes = {
        axis.dim_param: size
        for value in model.graph.input
        for axis, size in zip(value.type.tensor_type.shape.dim, inputs[value.name].shape, strict=True)
    }
    ours, theirs = inferred(model, tmp_path / "bare.onnx"), computed(model, inputs)
    wrong, open_ended = judge(ours, theirs, sizes)
    # Kokoro rounds the durations that it predicts, and they give all later lengths.
    after_durations = set()
    for node in model.graph.node:
        if node.op_type == "Round" or after_durations.intersection(node.input):
            after_durations.update(node.output)
    assert ours.keys() >= theirs.keys()
    assert not wrong
    assert after_durations.issuperset(open_ended)
