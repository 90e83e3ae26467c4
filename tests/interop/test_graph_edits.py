"""Edited graphs pass onnx's checker, and onnxruntime computes from them what the edit promises."""

import json

import numpy as np
import onnx
import pytest
import real_models
import torch
from emberscope import run
from onnx import TensorProto, helper, numpy_helper
from onnx_models import constant, floats, model_of
from test_shapes import session_of


def edited(source, folder, *steps, status=0):
    recipe, target = folder / "recipe.json", folder / "edited.onnx"
    recipe.write_text(json.dumps({"emberscope_recipe": 1, "steps": steps}))
    done = run("edit", source, target, "--recipe", recipe, "--force", status=status)
    if status:
        return done.stderr
    onnx.checker.check_model(target, full_check=True)
    return onnx.load(target)


def outputs(model, feeds, extra=()):
    probe = onnx.ModelProto()
    probe.CopyFrom(model)
    probe.graph.output.extend(onnx.ValueInfoProto(name=name) for name in extra)
    session = session_of(probe)
    return dict(zip((each.name for each in session.get_outputs()), session.run(None, feeds), strict=True))


def assert_equal(actual, expected):
    assert list(actual) == list(expected)
    for name, array in expected.items():
        np.testing.assert_array_equal(actual[name], array, err_msg=name)


def network(stride=1, relu=True, softmax=True, branch=True):
    """With every inner shape declared, so that one that an edit leaves out of date fails the checker."""
    weight = numpy_helper.from_array(np.random.default_rng(0).standard_normal((4, 3, 3, 3), dtype=np.float32), "w")
    nodes = [helper.make_node("Conv", ["x", "w"], ["conv"], "conv", strides=[stride, stride])]
    if relu:
        nodes.append(helper.make_node("Relu", ["conv"], ["relu"], "relu"))
    if branch:
        last = nodes[-1].output[0]
        bodies = {
            f"{side}_branch": helper.make_graph(
                [helper.make_node(op, [last], [side])],
                side,
                [],
                [helper.make_tensor_value_info(side, TensorProto.FLOAT, None)],
            )
            for side, op in [("then", "Tanh"), ("else", "Neg")]
        }
        nodes.append(helper.make_node("If", ["flag"], ["chosen"], "if", **bodies))
    nodes.append(helper.make_node("Flatten", nodes[-1].output, ["flat" if softmax else "y"], "flatten"))
    if softmax:
        nodes.append(helper.make_node("Softmax", ["flat"], ["y"], "softmax"))
    inputs = [helper.make_tensor_value_info("x", TensorProto.FLOAT, [1, 3, 9, 9])]
    inputs += [helper.make_tensor_value_info("flag", TensorProto.BOOL, [])] * branch
    graph = helper.make_graph(nodes, "main", inputs, [onnx.ValueInfoProto(name="y")], [weight])
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    return onnx.shape_inference.infer_shapes(model, strict_mode=True)


FEEDS = {"x": np.random.default_rng(1).standard_normal((1, 3, 9, 9), dtype=np.float32), "flag": np.array(True)}


@pytest.fixture
def source(tmp_path):
    onnx.save(network(), tmp_path / "source.onnx")
    return tmp_path / "source.onnx"


@pytest.mark.parametrize(
    ("step", "like"),
    [
        ({"op": "graph_set_attribute", "node": "conv", "name": "strides", "value": "2, 2"}, {"stride": 2}),
        ({"op": "graph_set_attribute", "node": "conv", "name": "strides"}, {}),
        ({"op": "graph_bypass_node", "node": "relu"}, {"relu": False}),
        ({"op": "graph_bypass_node", "node": "softmax"}, {"softmax": False}),
        ({"op": "graph_rename_node", "node": "conv", "to": "/stem/Conv"}, {}),
        ({"op": "graph_rename_value", "value": "relu", "to": "features"}, {}),
    ],
    ids=lambda each: "-".join(map(str, each.values())),
)
def test_computes_what_a_model_built_that_way_does(source, tmp_path, step, like):
    assert_equal(outputs(edited(source, tmp_path, step), FEEDS), outputs(network(**like), FEEDS))


def test_deletes_the_head_and_the_input_that_only_it_needed(source, tmp_path):
    model = edited(source, tmp_path, {"op": "graph_delete_node", "node": "softmax"})
    assert_equal(outputs(model, FEEDS), {"flat": outputs(network(softmax=False), FEEDS)["y"]})
    steps = {"op": "graph_add_output", "value": "conv"}, {"op": "graph_remove_output", "value": "y"}
    model = edited(source, tmp_path, *steps)
    assert_equal(outputs(model, {"x": FEEDS["x"]}), {"conv": outputs(network(), FEEDS, ["conv"])["conv"]})


def test_opens_the_batch_axis(source, tmp_path):
    model = edited(source, tmp_path, {"op": "graph_set_input_shape", "input": "x", "shape": "batch, 3, 9, 9"})
    assert [axis.dim_param or axis.dim_value for axis in model.graph.output[0].type.tensor_type.shape.dim] == [
        "batch",
        196,
    ]
    batch = outputs(model, FEEDS | {"x": np.repeat(FEEDS["x"], 3, axis=0)})["y"]
    np.testing.assert_allclose(batch, np.repeat(outputs(network(), FEEDS)["y"], 3, axis=0), rtol=1e-5)


def test_changes_a_constant_in_a_file_that_lists_weights_as_inputs(tmp_path):
    """As IR version 3 demands."""
    weights = [numpy_helper.from_array(np.full(6, size, np.float32), name) for name, size in [("a", 2), ("b", 5)]]
    nodes = [
        helper.make_node("Mul", ["x", "a"], ["scaled"]),
        helper.make_node("Add", ["b", "scaled"], ["shifted"]),
        helper.make_node("Constant", [], ["shape"], value=numpy_helper.from_array(np.array([2, 3]))),
        helper.make_node("Reshape", ["shifted", "shape"], ["y"]),
    ]
    values = [helper.make_tensor_value_info(name, TensorProto.FLOAT, [6]) for name in "xab"]
    y = helper.make_tensor_value_info("y", TensorProto.FLOAT, [2, 3])
    graph = helper.make_graph(nodes, "main", values, [y], weights)
    onnx.save(helper.make_model(graph, ir_version=3, opset_imports=[helper.make_opsetid("", 9)]), tmp_path / "old.onnx")
    model = edited(
        tmp_path / "old.onnx",
        tmp_path,
        {"op": "graph_set_attribute", "node": "shape", "name": "value", "value": "3, 1, -1"},
        {"op": "graph_bypass_node", "node": "shifted"},
    )
    x = np.arange(6, dtype=np.float32)
    assert [each.name for each in model.graph.input] == ["x", "a"]
    assert_equal(outputs(model, {"x": x}), {"y": 2 * x.reshape(3, 1, 2)})


def test_what_we_refuse_onnxruntime_cannot_run(source, tmp_path):
    step = {"op": "graph_set_input_shape", "input": "x", "shape": "1, 5, 9, 9"}
    assert "would break at 'conv'" in edited(source, tmp_path, step, status=2)
    model = network()
    model.graph.input[0].type.tensor_type.shape.dim[1].dim_value = 5
    with pytest.raises(Exception, match="channels"):
        outputs(model, FEEDS | {"x": np.zeros((1, 5, 9, 9), np.float32)})


def test_renames_and_cuts_minilm(tmp_path):
    path, feeds = real_models.path_of("minilm"), real_models.inputs_of("minilm", tokens=11)
    first, last = (f"/encoder/layer.{index}/output/LayerNorm/Add_1_output_0" for index in (1, 3))
    expected = outputs(onnx.load(path), feeds, [first, last])

    model = edited(
        path,
        tmp_path,
        {"op": "graph_rename_value", "value": "input_ids", "to": "ids"},
        {"op": "graph_rename_value", "value": "last_hidden_state", "to": "hidden"},
        {"op": "graph_add_output", "value": first},
    )
    renamed = {name.removeprefix("input_"): value for name, value in feeds.items()}
    assert_equal(outputs(model, renamed), {"hidden": expected["last_hidden_state"], first: expected[first]})

    part = edited(path, tmp_path, {"op": "graph_extract", "inputs": [first], "outputs": [last]})
    assert_equal(
        outputs(part, {first: expected[first], "attention_mask": feeds["attention_mask"]}), {last: expected[last]}
    )
    assert part.ByteSize() < path.stat().st_size / 5


def test_cuts_resnet_at_seeded_places(tmp_path):
    path, feeds = real_models.path_of("resnet-50"), real_models.inputs_of("resnet-50")
    whole = onnx.load(path)
    joints = [node.output[0] for node in whole.graph.node if node.op_type == "Add"]
    expected = outputs(whole, feeds, joints)
    random = np.random.default_rng(0)
    for _ in range(3):
        first, last = (joints[index] for index in sorted(random.choice(len(joints), 2, replace=False)))
        part = edited(path, tmp_path, {"op": "graph_extract", "inputs": [first], "outputs": [last]})
        assert_equal(outputs(part, {first: expected[first]}), {last: expected[last]})


def assert_batches(model, original, feeds):
    """Three samples at once give what each gave alone."""
    singles = [
        outputs(original, {name: array[index : index + 1] for name, array in feeds.items()}) for index in range(3)
    ]
    for name, array in outputs(model, feeds).items():
        np.testing.assert_allclose(array, np.concatenate([each[name] for each in singles]), rtol=1e-4, atol=1e-5)


OPEN_BATCH = {"op": "graph_set_input_shape", "input": "x", "shape": "batch, 2, 4"}
SAMPLES = {"x": np.random.default_rng(2).standard_normal((3, 2, 4), dtype=np.float32)}


@pytest.mark.parametrize("as_constant", [False, True])
@pytest.mark.parametrize(
    "shapes", [[[1, 8]], [[1, -1]], [[-1, 8]], [[0, 8]], [[1, 1, 8]], [[1, 4, 2], [1, 8]]], ids=str
)
def test_a_reshape_follows_the_batch_axis(tmp_path, shapes, as_constant):
    sizes = {f"shape{index}": np.array(shape) for index, shape in enumerate(shapes)}
    nodes, last = [constant(name, array) for name, array in sizes.items() if as_constant], "x"
    for name in sizes:
        nodes.append(helper.make_node("Reshape", [last, name], [last := f"after_{name}"]))
    nodes.append(helper.make_node("Softmax", [last], ["y"]))
    original = model_of(nodes, [floats("x", [1, 2, 4])], [onnx.ValueInfoProto(name="y")], {} if as_constant else sizes)
    onnx.save(onnx.shape_inference.infer_shapes(original, data_prop=True), tmp_path / "in.onnx")
    assert_batches(edited(tmp_path / "in.onnx", tmp_path, OPEN_BATCH), original, SAMPLES)


def test_refuses_a_reshape_that_would_mix_the_samples(tmp_path):
    nodes = [helper.make_node("Reshape", ["x", "shape"], ["flat"]), helper.make_node("Softmax", ["flat"], ["y"])]
    onnx.save(model_of(nodes, [floats("x", [1, 2, 4])], [floats("y", [8])], {"shape": [8]}), tmp_path / "in.onnx")
    assert "does not tell where the changed axis goes" in edited(tmp_path / "in.onnx", tmp_path, OPEN_BATCH, status=2)


def test_refuses_a_batch_axis_that_a_branch_has_written_into_it(tmp_path):
    def branch(name):
        nodes = [constant(f"{name}_shape", [1, 8]), helper.make_node("Reshape", ["x", f"{name}_shape"], [name])]
        return helper.make_graph(nodes, name, [], [floats(name, [1, 8])])

    nodes = [helper.make_node("If", ["flag"], ["y"], then_branch=branch("a"), else_branch=branch("b"))]
    inputs = [floats("x", [1, 2, 4]), helper.make_tensor_value_info("flag", TensorProto.BOOL, [])]
    onnx.save(model_of(nodes, inputs, [floats("y", [1, 8])]), tmp_path / "in.onnx")
    assert "has the old size written into it" in edited(tmp_path / "in.onnx", tmp_path, OPEN_BATCH, status=2)


class Viewed(torch.nn.Module):
    def __init__(self, forward):
        super().__init__()
        self.fc, self.run = torch.nn.Linear(4, 4), forward

    def forward(self, x):
        return self.run(self.fc(x))


EXPORTED = {
    "view": lambda: Viewed(lambda x: x.view(x.size(0), -1).softmax(-1)),
    "heads": lambda: Viewed(lambda x: x.view(1, 2, 2, 2).transpose(1, 2).softmax(-1).reshape(1, 2, 4)),
    "squeeze": lambda: Viewed(lambda x: x.squeeze(0).softmax(0).unsqueeze(0)),
    "class token": lambda: Viewed(lambda x: torch.cat([torch.ones(1, 1, 4), x], 1)),
    "squeeze all": lambda: Viewed(lambda x: x.squeeze().softmax(0)),
    "first sample": lambda: Viewed(lambda x: x[0].softmax(0).unsqueeze(0)),
    "scatter": lambda: Viewed(lambda x: torch.zeros(1, 2, 4).index_add(1, torch.tensor([1, 0]), x)),
    "upsample": lambda: Viewed(lambda x: torch.nn.functional.interpolate(x, size=8)),
    "encoder": lambda: Viewed(torch.nn.TransformerEncoderLayer(4, 2, 8, batch_first=True)),
}


REFUSALS = {
    "squeeze": "open axis",
    "class token": "open axis",
    "squeeze all": "another number of axes",
    "first sample": "would still hold one sample",
    "scatter": "only one of its data and its updates",
    "encoder": "where the changed axis goes",
}


@pytest.mark.parametrize("name", EXPORTED)
def test_an_exported_model_takes_a_batch_or_the_edit_is_refused(tmp_path, name):
    torch.manual_seed(0)
    path = tmp_path / "in.onnx"
    torch.onnx.export(EXPORTED[name]().eval(), (torch.zeros(1, 2, 4),), path, input_names=["x"], dynamo=False)
    if name in REFUSALS:
        assert REFUSALS[name] in edited(path, tmp_path, OPEN_BATCH, status=2)
    else:
        assert_batches(edited(path, tmp_path, OPEN_BATCH), onnx.load(path), SAMPLES)
