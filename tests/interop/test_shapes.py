"""Inferred dtypes and shapes, beside those of the values that onnxruntime computes."""

import json
import warnings

import numpy as np
import onnx
import onnxruntime
import pytest
import real_models
from emberscope import run
from onnx import helper, numpy_helper
from onnx.backend.test.case.node import collect_testcases

DTYPES = {"float": "f32", "double": "f64", "float16": "f16", "bool": "bool", "string": "string"} | {
    f"{sign}int{bits}": f"{sign or 'i'}{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
}


def session_of(model):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def computed(model, feeds):
    """The dtype and the shape of every tensor that a node of the main graph gives."""
    probe = onnx.ModelProto()
    probe.CopyFrom(model)
    known = {output.name for output in probe.graph.output}
    names = [name for node in probe.graph.node for name in node.output if name and name not in known]
    probe.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    session = session_of(probe)
    return {
        output.name: (DTYPES.get(output.type.removeprefix("tensor(")[:-1]), list(value.shape))
        for output, value in zip(session.get_outputs(), session.run(None, feeds), strict=True)
        if isinstance(value, np.ndarray) and output.type.startswith("tensor")
    }


def inferred(model, path, *options):
    """What the file declares of its results is taken out first, so that it cannot help."""
    bare = onnx.ModelProto()
    bare.CopyFrom(model)
    bare.graph.ClearField("value_info")
    for output in bare.graph.output:
        output.ClearField("type")
    onnx.save(bare, path)
    nodes = json.loads(run("inspect", path, "--json", *options).stdout)["graph"]["nodes"]
    return {value["name"]: value for node in nodes for value in node["output_types"]}


def size_of(axis, sizes):
    if not isinstance(axis, str):
        return axis
    return eval(axis.replace("·", "*").replace("/", "//").replace("−", "-"), {"min": min, "max": max}, sizes)


def judge(ours, theirs, sizes):
    """Returns the values of which something wrong is said, and those that are not fully known."""
    wrong, open_ended = [], []
    for name, (dtype, shape) in theirs.items():
        value = ours.get(name)
        if value is None:
            continue
        axes = [None] * len(shape) if value["shape"] is None else [size_of(axis, sizes) for axis in value["shape"]]
        fits = len(axes) == len(shape) and all(a in (None, b) for a, b in zip(axes, shape, strict=True))
        if not fits or (dtype and value["dtype"] not in (None, dtype)):
            wrong.append(f"{name}: {value['dtype']} {value['shape']}, not {dtype} {shape}")
        elif value["shape"] is None or None in axes or value["dtype"] is None:
            open_ended.append(name)
    return wrong, open_ended


@pytest.fixture(scope="module")
def operator_cases():
    """ONNX's own cases, as far as onnxruntime runs them."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cases = collect_testcases(None)
    runnable = []
    for case in cases:
        inputs = [np.asarray(each) if isinstance(each, np.generic) else each for each in case.data_sets[0][0]]
        feeds = dict(zip((value.name for value in case.model.graph.input), inputs, strict=False))
        try:
            theirs = computed(case.model, feeds)
        except Exception:  # onnxruntime lacks the opset, the operator or the type
            continue
        # onnxruntime pads a dilated pool otherwise than the standard, which we follow.
        if "averagepool_1d_dilations_same" in case.name:
            theirs["y"] = (theirs["y"][0], list(case.data_sets[0][1][0].shape))
        runnable.append((case.name, case.model, feeds, theirs))
    return runnable


def with_constants(model, feeds, keep_first):
    """Small inputs become initializers, as the shapes and axes in real models are."""
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    for name, value in list(feeds.items())[keep_first:]:
        if isinstance(value, np.ndarray) and value.size <= 256 and value.dtype.kind in "fiub":
            copy.graph.initializer.append(numpy_helper.from_array(value, name))
    return copy


def with_symbols(model, feeds):
    """Every axis of the first input becomes a symbol."""
    copy, sizes = with_constants(model, feeds, keep_first=1), {}
    for value in copy.graph.input[:1]:
        for index, axis in enumerate(value.type.tensor_type.shape.dim):
            axis.dim_param = f"s{index}"
            sizes[f"s{index}"] = feeds[value.name].shape[index]
    return copy, sizes


@pytest.mark.parametrize(("form", "least_known"), [("declared", 0.79), ("constants", 0.94), ("symbols", 0.86)])
def test_operator_cases(operator_cases, tmp_path, form, least_known):
    failures, incomplete = {}, []
    for name, model, feeds, theirs in operator_cases:
        variant, sizes = {
            "declared": lambda model, _: (model, {}),
            "constants": lambda model, feeds: (with_constants(model, feeds, keep_first=0), {}),
            "symbols": with_symbols,
        }[form](model, feeds)
        wrong, open_ended = judge(inferred(variant, tmp_path / "case.onnx"), theirs, sizes)
        findings = json.loads(run("check", tmp_path / "case.onnx", "--json", status=None).stdout)["findings"]
        wrong += [each["message"] for each in findings if each["check"] == "invalid_node"]
        if wrong:
            failures[name] = wrong[0]
        if open_ended:
            incomplete.append(name)
    print(f"{form}: {len(operator_cases)} cases, {len(failures)} wrong, {len(incomplete)} partly unknown")
    assert len(operator_cases) > 1000
    assert not failures, "\n".join(f"{name}: {text}" for name, text in failures.items())
    assert 1 - len(incomplete) / len(operator_cases) >= least_known


@pytest.mark.parametrize("name", real_models.NAMES)
def test_every_value_of_a_real_model(tmp_path, name):
    model, feeds = onnx.load(real_models.path_of(name)), real_models.inputs_of(name)
    sizes = {
        axis.dim_param: feeds[value.name].shape[index]
        for value in model.graph.input
        for index, axis in enumerate(value.type.tensor_type.shape.dim)
        if axis.dim_param
    }
    theirs = computed(model, feeds)
    assert len(theirs) >= len(model.graph.node)
    assert judge(inferred(model, tmp_path / "model.onnx"), theirs, sizes) == ([], [])
    if sizes:
        options = [part for symbol, size in sizes.items() for part in ("--symbol", f"{symbol}={size}")]
        assert judge(inferred(model, tmp_path / "model.onnx", *options), theirs, {}) == ([], [])


def test_formulas_follow_open_sizes_through_windows(tmp_path):
    nodes = [
        helper.make_node("Conv", ["x", "w"], ["conv"], strides=[2, 3], pads=[1, 0, 2, 0], dilations=[1, 2]),
        helper.make_node("MaxPool", ["conv"], ["pool"], kernel_shape=[3, 2], strides=[2, 2]),
        helper.make_node("Concat", ["pool", "pool"], ["both"], axis=2),
        helper.make_node("Flatten", ["both"], ["y"]),
    ]
    x = helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, ["n", 3, "h", "w"])
    weight = numpy_helper.from_array(np.ones((4, 3, 3, 3), np.float32), "w")
    graph = helper.make_graph(nodes, "main", [x], [onnx.ValueInfoProto(name="y")], [weight])
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    ours = inferred(model, tmp_path / "model.onnx")
    for n, h, w in np.random.default_rng(0).integers([1, 9, 12], [4, 40, 40], (20, 3)).tolist():
        theirs = computed(model, {"x": np.zeros((n, 3, h, w), np.float32)})
        assert judge(ours, theirs, {"n": n, "h": h, "w": w}) == ([], [])
