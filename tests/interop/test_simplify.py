"""Simplified graphs, and graphs edited inside their bodies, as onnx's checker and onnxruntime judge them."""

import json
from collections import Counter

import numpy as np
import onnx
import pytest
import torch
import transformers
from emberscope import run
from onnx import TensorProto, helper
from onnx_models import constant, floats, model_of
from test_graph_edits import edited, outputs

node = helper.make_node


def random(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, dtype=np.float32)


def operators(graph):
    return Counter(each.op_type for each in graph.node)


def simplified(source, folder, all_feeds, *options):
    target = folder / "simple.onnx"
    done = run("edit", source, target, "--simplify", "--force", *options)
    assert "in 3 runs on made-up inputs" in done.stdout + done.stderr
    onnx.checker.check_model(target, full_check=True)
    before, after = onnx.load(source), onnx.load(target)
    assert after.ByteSize() < before.ByteSize() + 4096
    for feeds in all_feeds:
        actual, expected = outputs(after, feeds), outputs(before, feeds)
        assert list(actual) == list(expected)
        for name, array in expected.items():
            np.testing.assert_allclose(actual[name], array, rtol=1e-4, atol=2e-5, err_msg=name)
    return after


def saved(model, folder):
    onnx.save(model, folder / "model.onnx")
    return folder / "model.onnx"


class Layers(torch.nn.Module):
    def __init__(self):
        super().__init__()
        nn = torch.nn
        self.features = nn.Sequential(
            nn.Conv2d(3, 4, 3, bias=False), nn.BatchNorm2d(4), nn.GELU(),
            nn.ConvTranspose2d(4, 6, 2, groups=2), nn.BatchNorm2d(6), nn.GELU("tanh"),
        )  # fmt: skip
        self.norm, self.fc = nn.LayerNorm(6), nn.Linear(6, 5)
        self.gain = nn.Parameter(torch.ones(6))

    def forward(self, x):
        x = self.norm(self.features(x).flatten(2).transpose(0, 2).transpose(0, 1).permute(2, 1, 0))
        x = self.gain * (x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6))
        return x.reshape(x.shape[0], x.shape[1], 2, 3).flatten(2).mean(1) @ self.fc.weight.t() + self.fc.bias


@pytest.mark.parametrize("opset", [11, 16])
def test_spelled_out_layers_are_joined(tmp_path, opset):
    torch.manual_seed(0)
    model = Layers().eval()
    for name, tensor in model.state_dict().items():
        if tensor.is_floating_point():
            tensor.copy_(tensor + 0.3 * (torch.rand_like(tensor) if "var" in name else torch.randn_like(tensor)))
    source = tmp_path / "layers.onnx"
    torch.onnx.export(
        model, (torch.zeros(1, 3, 8, 8),), source, dynamo=False, opset_version=opset, do_constant_folding=False,
        input_names=["x"], dynamic_axes={"x": {0: "batch", 2: "height", 3: "width"}},
    )  # fmt: skip
    assert operators(onnx.load(source).graph)["BatchNormalization"] == 2
    feeds = [{"x": random(1, 3, 4, 6)}, {"x": random(5, 3, 11, 3)}]
    left = operators(simplified(source, tmp_path, feeds).graph)
    assert [left[op] for op in ["Gelu", "LayerNormalization", "RMSNormalization", "Gemm", "Transpose"]] == [
        2,
        1,
        1,
        1,
        1,
    ]
    assert not left.keys() & {"BatchNormalization", "Constant", "Identity", "Erf", "Sqrt"}
    assert simplified(source, tmp_path, feeds, "--max-opset", opset).opset_import[0].version == opset


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    torch.manual_seed(0)
    config = transformers.LlamaConfig(
        vocab_size=50, hidden_size=32, intermediate_size=48, num_hidden_layers=2, num_attention_heads=4,
        num_key_value_heads=2, use_cache=False,
    )  # fmt: skip
    model, ids = transformers.LlamaForCausalLM(config).eval(), torch.ones(2, 7, dtype=torch.int64)
    path = tmp_path_factory.mktemp("llama") / "llama.onnx"
    inputs = {"input_ids": ids, "attention_mask": ids.clone()}
    axes = {name: {0: "batch", 1: "sequence"} for name in inputs}
    torch.onnx.export(model, (), path, kwargs=inputs, dynamo=True, dynamic_shapes=axes, external_data=False)
    return path, model.state_dict()


def test_the_default_exporters_llama(tmp_path, llama):
    feeds = []
    for shape in [(1, 1), (4, 17)]:
        ids = np.random.default_rng(0).integers(0, 50, shape)
        feeds.append({"input_ids": ids, "attention_mask": np.tril(np.ones_like(ids), 12)})
    assert operators(simplified(llama[0], tmp_path, feeds).graph)["RMSNormalization"] == 5
    run("graph", llama[0], "--output", tmp_path / "llama.svg")
    picture = (tmp_path / "llama.svg").read_text()
    assert all(f">{text}<" in picture for text in ["layers.0", "× 2", "mask", "rotary_emb"])  # noqa: RUF001
    assert "_empty_nn_module" not in picture
    assert "val_" not in picture


def test_weights_are_named_as_their_modules_had_them(tmp_path, llama):
    source, state = llama
    run("convert", source, tmp_path / "copy.onnx")
    assert onnx.load(tmp_path / "copy.onnx") == onnx.load(source)
    named = edited(source, tmp_path, {"op": "graph_name_weights"})
    stored = {each.name: onnx.numpy_helper.to_array(each) for each in named.graph.initializer}
    for name, tensor in state.items():
        if name.endswith(("proj.weight", "lm_head.weight")):
            np.testing.assert_array_equal(stored[name], tensor.numpy().T, err_msg=name)
    edited(source, tmp_path, {"op": "scale", "path": "model.layers.1.mlp.up_proj", "by": 2})
    assert "model.layers.1.mlp.up_proj.weight (val_" in run("diff", source, tmp_path / "edited.onnx", status=1).stdout
    rows = json.loads(run("diff", source, tmp_path / "edited.onnx", "--json", status=1).stdout)["tensors"]
    assert [row["path"][:4] for row in rows if row["status"] != "same"] == ["val_"]


def with_bodies(alpha=0.1, slope=None, tanh=True, scale=True, condition="flag"):
    """A loop whose body has a branch, and a function that is called twice."""
    then = [node("Identity", ["carried"], ["same"]), node("LeakyRelu", ["same"], ["then"], "act", alpha=alpha)]
    other = [node("Tanh" if tanh else "Identity", ["carried"], ["bent"], "act"), node("Neg", ["bent"], ["else"])]
    branches = {
        "then_branch": helper.make_graph(then, "then", [], [floats("then", ["batch", 4])]),
        "else_branch": helper.make_graph(other, "else", [], [floats("else", ["batch", 4])]),
    }
    steps = [node("If", [condition], ["chosen"], "if", **branches), node("Identity", ["go"], ["on"])]
    steps += [constant("w", random(4, 4)), node("MatMul", ["chosen", "w"], ["next"], "scale")] * scale
    go, on = (helper.make_tensor_value_info(name, TensorProto.BOOL, []) for name in ["go", "on"])
    turn = helper.make_tensor_value_info("turn", TensorProto.INT64, [])
    result = floats("next" if scale else "chosen", ["batch", 4])
    body = helper.make_graph(steps, "body", [turn, go, floats("carried", ["batch", 4])], [on, result])
    elu = node("Elu", ["b"], ["c"], "elu", alpha=slope)
    if slope is None:
        elu.attribute.append(helper.make_attribute_ref("alpha", onnx.AttributeProto.FLOAT))
    inner = [node("Identity", ["a"], ["b"]), elu, node("Sin", ["c"], ["d"], "sin")]
    function = helper.make_function("local", "Block", ["a"], ["d"], inner, [helper.make_opsetid("", 18)], ["alpha"])
    nodes = [
        node("Loop", ["turns", "always", "x"], ["looped"], "loop", body=body),
        node("Block", ["looped"], ["once"], domain="local", alpha=0.5),
        node("Block", ["once"], ["y"], domain="local", alpha=2.0),
    ]
    inputs = [floats("x", ["batch", 4]), helper.make_tensor_value_info("flag", TensorProto.BOOL, [])]
    constants = {"turns": np.int64(2), "always": np.array(True)}
    return model_of(nodes, inputs, [floats("y", ["batch", 4])], constants, functions=[function])


BOTH_BRANCHES = [{"x": random(3, 4), "flag": np.array(flag)} for flag in [True, False]]


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        ({"op": "graph_set_attribute", "node": "then", "name": "alpha", "value": 0.7}, {"alpha": 0.7}),
        ({"op": "graph_set_attribute", "node": "elu", "name": "alpha", "value": 3, "inside": "Block"}, {"slope": 3.0}),
        ({"op": "graph_bypass_node", "node": "act", "inside": "loop > body > if > else_branch"}, {"tanh": False}),
        ({"op": "graph_bypass_node", "node": "scale"}, {"scale": False}),
        ({"op": "graph_delete_node", "node": "scale"}, {"scale": False}),
        ({"op": "graph_rename_value", "value": "carried", "to": "state"}, {}),
        ({"op": "graph_rename_value", "value": "a", "to": "x"}, {}),
        ({"op": "graph_rename_node", "node": "sin", "to": "wave"}, {}),
    ],
)
def test_edits_inside_bodies(tmp_path, step, expected):
    result = edited(saved(with_bodies(), tmp_path), tmp_path, step)
    assert result != with_bodies()
    assert expected.get("scale", True) or random(4, 4).tobytes() not in result.SerializeToString()
    for feeds in BOTH_BRANCHES:
        np.testing.assert_array_equal(outputs(result, feeds)["y"], outputs(with_bodies(**expected), feeds)["y"])


@pytest.mark.parametrize("condition", ["flag", "always"])
def test_bodies_are_simplified(tmp_path, condition):
    result = simplified(saved(with_bodies(condition=condition), tmp_path), tmp_path, BOTH_BRANCHES)
    assert ("If" in operators(result.graph.node[0].attribute[0].g)) == (condition == "flag")
    assert "Identity" not in operators(result.functions[0])


@pytest.mark.parametrize("seed", range(40))
def test_any_chain_of_reshapes_and_transposes(tmp_path, seed):
    draw = np.random.default_rng(seed)
    nodes, constants, rank = [], {}, 4
    for step in range(6):
        last, name = f"v{step - 1}" if step else "x", f"v{step}"
        kind = draw.integers(5)
        if kind == 0:
            nodes.append(node("Transpose", [last], [name], perm=draw.permutation(rank).tolist()))
        elif kind == 1:
            constants[f"c{step}"] = np.array([draw.integers(rank + 1)])
            nodes.append(node("Unsqueeze", [last, f"c{step}"], [name]))
            rank += 1
        elif kind == 2:
            nodes.append(node("Flatten", [last], [name], axis=int(draw.integers(rank + 1))))
            rank = 2
        elif kind == 3:
            kept = int(draw.integers(rank))
            constants[f"c{step}"] = np.array([0] * kept + [-1])
            nodes.append(node("Reshape", [last, f"c{step}"], [name]))
            rank = kept + 1
        else:
            nodes += [node("Shape", ["x"], [f"c{step}"]), node("Reshape", [last, f"c{step}"], [name])]
            rank = 4
    nodes += [node("Identity", ["v5"], ["same"]), node("Neg", ["same"], ["y"])]
    model = model_of(nodes, [floats("x", ["a", "b", 2, 3])], [floats("y", [None] * rank)], constants)
    simplified(saved(model, tmp_path), tmp_path, [{"x": random(*sizes, 2, 3)} for sizes in [(1, 1), (4, 5), (3, 2)]])
