"""The onnx package, in both directions."""

import numpy as np
import onnx
import pytest
from emberscope import convert, inspect, run
from make_fixtures import onnx_model
from onnx import TensorProto, helper, numpy_helper
from onnx.inliner import inline_local_functions
from onnx.reference import ReferenceEvaluator

WITHOUT_VALUES = ["STRING", "COMPLEX64", "COMPLEX128"]
NUMBERS = [name for name in TensorProto.DataType.keys() if name not in ["UNDEFINED", *WITHOUT_VALUES]]  # noqa: SIM118


def model_of(initializers, nodes=()):
    return helper.make_model(helper.make_graph(nodes, "main", [], [], initializers))


def read_back(path):
    convert(path, path.with_suffix(".npz"))
    return np.load(path.with_suffix(".npz"))


def assert_saved_unchanged(path):
    assert convert(path, path.with_name("copy.onnx")) == ""
    assert path.with_name("copy.onnx").read_bytes() == path.read_bytes()


@pytest.mark.parametrize("count", [0, 7, 70_001])
@pytest.mark.parametrize("encoding", ["typed", "raw", "external"])
def test_reads_every_type_in_every_encoding(tmp_path, encoding, count):
    values = np.random.default_rng(0).normal(0, 4, count)
    tensors = []
    for name in NUMBERS:
        kind = TensorProto.DataType.Value(name)
        array = (abs(values) if name.startswith("UINT") or name == "FLOAT8E8M0" else values).astype(
            helper.tensor_dtype_to_np_dtype(kind)
        )
        typed = encoding == "typed"
        tensors.append(
            helper.make_tensor(name, kind, [count], array) if typed else numpy_helper.from_array(array, name)
        )
    expected = {tensor.name: numpy_helper.to_array(tensor).astype(np.float64) for tensor in tensors}
    path = tmp_path / "model.onnx"
    onnx.save(model_of(tensors), path, save_as_external_data=encoding == "external", size_threshold=0)
    actual = read_back(path)
    for name, array in expected.items():
        np.testing.assert_array_equal(actual[name].astype(np.float64), array, err_msg=name)
    if encoding != "external":
        assert_saved_unchanged(path)
    convert(path, tmp_path / "again.onnx")
    for tensor in onnx.load(tmp_path / "again.onnx").graph.initializer:
        np.testing.assert_array_equal(numpy_helper.to_array(tensor).astype(np.float64), expected[tensor.name])


def test_saves_every_attribute_type_and_unknown_field_byte_for_byte(tmp_path):
    model = onnx_model()
    tensor, sparse = model.graph.initializer[0], model.graph.sparse_initializer[0]
    inner = helper.make_tensor_type_proto(TensorProto.FLOAT, [1, "n", None], ["A", "B", "C"])
    nested = helper.make_optional_type_proto(helper.make_sequence_type_proto(helper.make_tensor_type_proto(7, None)))
    singles = {"f": 0.0, "i": -1, "s": "", "t": tensor, "g": model_of([tensor]).graph, "sp": sparse, "tp": nested}
    node = helper.make_node("Any", ["", "x"], ["z"], "", "doc", "custom", **singles)
    node.attribute.extend(helper.make_attribute(name + "s", [value, value]) for name, value in singles.items())
    model.graph.node.append(node)
    model.graph.value_info.append(helper.make_value_info("z", helper.make_map_type_proto(TensorProto.STRING, inner)))
    model.graph.initializer.append(helper.make_tensor("words", TensorProto.STRING, [2], [b"a", b"b"]))
    model.graph.initializer.append(numpy_helper.from_array(np.ones(2, np.complex64), "complex"))
    graph = model.graph
    for part in [model, graph, graph.node[0], graph.node[1].attribute[0], tensor, graph.input[0], model.functions[0]]:
        part.MergeFromString(b"\xa2\x06\x06future")  # field 100
    onnx.save(model, tmp_path / "model.onnx")
    assert_saved_unchanged(tmp_path / "model.onnx")
    report = inspect(tmp_path / "model.onnx")["graph"]
    assert report["values"][0]["type"] == "map from string to f32 1 × n × ?"
    assert report["nodes"][-1]["attributes"]["tps"] == ["optional sequence of i64"] * 2
    assert report["nodes"][1]["attributes"] == {"alpha": 0.001}


@pytest.mark.parametrize("precision", ["half", "bf16", "double"])
def test_a_model_in_another_precision_is_valid_and_computes_the_same(tmp_path, precision):
    model = onnx_model()
    del model.graph.sparse_initializer[:]
    model.graph.output.append(helper.make_tensor_value_info("fc.bias", TensorProto.FLOAT, [2]))
    model.graph.input.append(helper.make_tensor_value_info("fc.weight", TensorProto.FLOAT, [3, 2]))
    onnx.save(model, tmp_path / "in.onnx")
    assert "2 Cast nodes" in convert(tmp_path / "in.onnx", tmp_path / "out.onnx", "--precision", precision)
    onnx.checker.check_model(tmp_path / "out.onnx", full_check=True)
    converted, feeds = onnx.load(tmp_path / "out.onnx"), {"x": np.array([[1, -2, 3]], np.float32)}
    assert converted.graph.initializer[0].data_type != TensorProto.FLOAT
    # The reference evaluator cannot pass an attribute into a function.
    outputs = [ReferenceEvaluator(inline_local_functions(each)).run(None, feeds) for each in (converted, model)]
    for ours, theirs in zip(*outputs, strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)


def test_external_data_of_attributes_moves_with_the_model(tmp_path):
    array = np.arange(600, dtype=np.float32)
    model = model_of([], [helper.make_node("Constant", [], ["c"], value=numpy_helper.from_array(array, "c"))])
    onnx.save(model, tmp_path / "in.onnx", save_as_external_data=True, convert_attribute=True)
    (tmp_path / "elsewhere").mkdir()
    convert(tmp_path / "in.onnx", tmp_path / "elsewhere/out.onnx")
    loaded = onnx.load(tmp_path / "elsewhere/out.onnx")
    np.testing.assert_array_equal(numpy_helper.to_array(loaded.graph.node[0].attribute[0].t), array)


def test_single_tensors(tmp_path):
    array = np.arange(6, dtype=np.int64).reshape(2, 3)
    onnx.save_tensor(helper.make_tensor("", TensorProto.INT64, array.shape, array), tmp_path / "in.pb")
    convert(tmp_path / "in.pb", tmp_path / "out.npy")
    convert(tmp_path / "out.npy", tmp_path / "out.pb")
    np.testing.assert_array_equal(numpy_helper.to_array(onnx.load_tensor(tmp_path / "out.pb")), array, strict=True)
    assert "needs a graph" in run("convert", tmp_path / "out.pb", tmp_path / "out.onnx", status=2).stderr
