"""Weights wherever ONNX keeps them, the roles of tensors, and saves that keep all else. onnxruntime is the judge."""

import json
from collections import OrderedDict

import numpy as np
import onnx
import pytest
import safetensors.numpy
import torch
from emberscope import convert, inspect, run
from onnx import TensorProto, helper, numpy_helper
from onnx_models import PLACES, WIDTH, chain, constant, floats, model_of, weight_for, with_roles
from test_shapes import session_of

FEEDS = {"x": np.random.default_rng(1).standard_normal((2, WIDTH), dtype=np.float32), "flag": np.array(True)}


def saved(model, folder, **options):
    onnx.save(model, folder / "in.onnx", **options)
    return folder / "in.onnx"


def edited(source, *steps, status=0):
    recipe, target = source.with_name("recipe.json"), source.with_name("out.onnx")
    recipe.write_text(json.dumps({"emberscope_recipe": 1, "steps": steps}))
    done = run("edit", source, target, "--recipe", recipe, "--force", status=status)
    return done.stderr if status else onnx.load(target)


def outputs(model, feeds=FEEDS):
    return session_of(model).run(None, feeds)


def assert_computes(actual, expected, feeds=FEEDS):
    for ours, theirs in zip(outputs(actual, feeds), outputs(expected, feeds), strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)


def findings(path, status=0):
    report = json.loads(run("check", path, "--json", status=status).stdout)
    return [(each["severity"], each["check"], each["path"]) for each in report["findings"]]


@pytest.mark.parametrize("place", PLACES)
def test_a_weight_is_listed_converted_rounded_and_checked_wherever_it_lies(tmp_path, place):
    array = weight_for(place, np.random.default_rng(0))
    path = saved(chain([("w", place, array)]), tmp_path)
    assert inspect(path)["parameters"] == array.size
    convert(path, tmp_path / "w.safetensors")
    np.testing.assert_equal(safetensors.numpy.load_file(tmp_path / "w.safetensors"), {"w": array})

    convert(path, tmp_path / "half.onnx", "--precision", "half")
    # onnx's own inference lets no node read a sparse initializer, though onnxruntime does.
    onnx.checker.check_model(tmp_path / "half.onnx", full_check=place != "sparse")
    assert [each["dtype"] for each in inspect(tmp_path / "half.onnx")["tensors"]] == ["f16"]
    rounded = array.astype(np.float16).astype(np.float32)
    assert_computes(onnx.load(tmp_path / "half.onnx"), chain([("w", place, rounded)]))

    array.flat[3] = np.nan
    assert ("error", "nan", "w") in findings(saved(chain([("w", place, array)]), tmp_path), status=1)


@pytest.mark.parametrize("place", ["branch", "branch_constant", "function"])
def test_bodies_may_give_their_weights_one_name(tmp_path, place):
    first, second = (weight_for(place, np.random.default_rng(seed)) for seed in range(2))
    path = saved(chain([("w", place, first), ("w", place, second)]), tmp_path)
    paths = [each["path"] for each in inspect(path)["tensors"]]
    model = edited(path, {"op": "scale", "path": paths[1], "by": 2})
    assert model == chain([("w", place, first), ("w", place, second * 2)])


@pytest.mark.parametrize("place", ["sparse", "sparse_constant"])
def test_a_sparse_weight_that_fills_up_becomes_dense(tmp_path, place):
    array = weight_for(place, np.random.default_rng(0))
    model = edited(saved(chain([("w", place, array)]), tmp_path), {"op": "fill", "path": "w", "value": 2})
    onnx.checker.check_model(model, full_check=True)
    assert_computes(model, chain([("w", "initializer", np.full_like(array, 2))]))


def decorate(model, seed):
    """Adds all that a save must carry along without understanding it."""
    random, graph = np.random.default_rng(seed), model.graph
    bodies = [each.g for node in graph.node for each in node.attribute if each.HasField("g")]
    nodes = [node for owner in [graph, *bodies, *model.functions] for node in owner.node]
    tensors = [each for owner in [graph, *bodies] for each in owner.initializer]
    tensors += [each.t for node in nodes for each in node.attribute if each.HasField("t")]
    for part in [model, graph, *bodies, *model.functions, *nodes, *tensors, *graph.input, *graph.output]:
        if random.random() < 0.5:
            part.doc_string = f"doc {random.integers(100)}"
        if random.random() < 0.5:
            part.metadata_props.add(key=f"key {random.integers(100)}", value="välue")
        if random.random() < 0.3:
            part.MergeFromString(b"\xa2\x06\x06future")  # field 100
    model.model_version = int(random.integers(1, 9))
    model.producer_name = str(random.choice(["pytorch", "tf2onnx", "other"]))
    graph.initializer.append(helper.make_tensor("words", TensorProto.STRING, [2], [b"a", b""]))
    graph.initializer.append(helper.make_tensor("typed", TensorProto.INT8, [3], [-1, 0, 7]))
    return model


@pytest.mark.parametrize("seed", range(40))
def test_a_save_keeps_all_that_was_not_edited(tmp_path, seed):
    """The edited file must be the one that onnx itself builds from the edited weights."""
    random = np.random.default_rng(seed)
    places = [str(each) for each in random.choice(PLACES, random.integers(1, 7))]
    layers = [(f"layer.{index}.weight", place, weight_for(place, random)) for index, place in enumerate(places)]
    is_external = seed % 4 == 0
    options = {"save_as_external_data": True, "size_threshold": 0, "convert_attribute": True} if is_external else {}
    path = saved(decorate(chain(layers), seed), tmp_path, **options)

    convert(path, tmp_path / "copy.onnx")
    assert onnx.load(tmp_path / "copy.onnx") == onnx.load(path)
    assert is_external or (tmp_path / "copy.onnx").read_bytes() == path.read_bytes()

    steps = []
    for number in range(random.integers(1, 5)):
        index = random.integers(len(layers))
        name, place, array = layers[index]
        if random.random() < 0.5:
            steps.append({"op": "scale", "path": name, "by": -2})
            layers[index] = (name, place, np.where(array == 0, array, array * -2))
        else:
            steps.append({"op": "rename", "path": name, "to": f"moved{number}.weight"})
            layers[index] = (f"moved{number}.weight", place, array)
    actual = edited(path, *steps)
    (tmp_path / "expected").mkdir()
    expected = onnx.load(saved(decorate(chain(layers), seed), tmp_path / "expected", **options))
    assert_computes(actual, expected)
    assert actual == expected


ROLES = {"b": "setting", "c": "weight", "d": "weight", "e": "statistic", "f": "statistic", "g": "setting"}
ROLES |= {"h": "scale", "i": "weight", "j": "buffer"}
PICTURE = {"x": np.random.default_rng(2).standard_normal((1, 2, 20, 48), dtype=np.float32)}


def test_tensors_are_judged_and_counted_by_their_roles(tmp_path):
    path = saved(with_roles(), tmp_path)
    report = inspect(path)
    assert {each["path"]: each["role"] for each in report["tensors"]} == ROLES
    assert report["parameters"] == 2 + 2 + 16 * 16
    assert findings(path) == []


@pytest.mark.parametrize("how", [("convert", "--precision", "half"), ("edit", "--cast", ".=f16")], ids=lambda x: x[0])
def test_half_precision_rounds_no_setting_and_flushes_no_variance(tmp_path, how):
    run(how[0], saved(with_roles(), tmp_path), tmp_path / "half.onnx", *how[1:])
    onnx.checker.check_model(tmp_path / "half.onnx", full_check=True)
    half = onnx.load(tmp_path / "half.onnx")
    assert {each.name for each in half.graph.initializer if each.data_type == TensorProto.FLOAT16} == set("cdei")
    assert_computes(half, with_roles(), PICTURE)  # those four are exact in f16


@pytest.mark.parametrize("how", [("convert", "--precision", "half"), ("edit", "--cast", ".=f16")], ids=lambda x: x[0])
@pytest.mark.parametrize("place", ["initializer", "constant", "branch", "function"])
def test_a_weight_that_would_overflow_keeps_its_precision(tmp_path, how, place):
    model = chain([("big", place, np.full((4, 4), 70000, np.float32)), ("w", place, np.eye(4, dtype=np.float32))])
    run(how[0], saved(model, tmp_path), tmp_path / "half.onnx", *how[1:])
    onnx.checker.check_model(tmp_path / "half.onnx", full_check=True)
    assert [each["dtype"] for each in inspect(tmp_path / "half.onnx")["tensors"]] == ["f32", "f16"]
    assert_computes(onnx.load(tmp_path / "half.onnx"), model)


@pytest.mark.parametrize("scope", [{"match": "."}, {"match": "scales"}, {"path": "scales"}], ids=str)
def test_no_cast_rounds_the_scales_of_a_resize(tmp_path, scope):
    nodes = [helper.make_node("Resize", ["x", "", "scales"], ["y"])]
    scales = {"scales": np.float32([1, 1, 0.8, 0.8])}
    path = saved(model_of(nodes, [floats("x", [1, 1, 20, 20])], [floats("y", [1, 1, 16, 16])], scales), tmp_path)
    assert "setting" in edited(path, {"op": "cast", "to": "f16", **scope}, status=2)


@pytest.mark.parametrize(
    "step",
    [{"op": "scale", "by": 2}, {"op": "fill"}, {"op": "clamp", "max": 0}, {"op": "prune", "fraction": 1}],
    ids=str,
)
def test_a_pattern_changes_only_weights(tmp_path, step):
    model = edited(saved(with_roles(), tmp_path), step | {"match": "."})
    pairs = zip(model.graph.initializer, with_roles().graph.initializer, strict=True)
    assert {ours.name for ours, theirs in pairs if ours != theirs} == set("cdi")
    assert model.graph.node == with_roles().graph.node


@pytest.mark.parametrize("is_constant", [False, True])
@pytest.mark.parametrize(("op", "value", "status"), [("Max", -np.inf, 0), ("Max", np.nan, 1), ("Mul", np.inf, 1)])
def test_only_a_bound_may_be_infinite(tmp_path, op, value, status, is_constant):
    nodes = [constant("c", np.float32(value))] * is_constant + [helper.make_node(op, ["x", "c"], ["y"])]
    model = model_of(nodes, [floats("x", [2])], [floats("y", [2])], {} if is_constant else {"c": np.float32(value)})
    assert len(findings(saved(model, tmp_path), status)) == status


@pytest.mark.parametrize("place", ["initializer", "constant", "branch"])
def test_a_missing_data_file_fails_the_check_and_the_save(tmp_path, place):
    model = chain([("w", place, np.eye(4, dtype=np.float32))])
    options = {"save_as_external_data": True, "location": "data", "size_threshold": 0, "convert_attribute": True}
    path = saved(model, tmp_path, **options)
    (tmp_path / "data").unlink()
    assert ("error", "omission", "") in findings(path, status=1)
    assert "'data'" in run("convert", path, tmp_path / "out.onnx", status=2).stderr


def test_every_byte_is_accounted_for(tmp_path):
    path = saved(chain([("w", "initializer", np.eye(4, dtype=np.float32))]), tmp_path)
    whole = path.read_bytes()
    for tail in [b"\0" * 8, b"junk after the end", whole]:
        path.write_bytes(whole + tail)
        run("check", path, status=2)

    for spoil in [lambda w: w.float_data.extend([1] * 16), lambda w: setattr(w, "raw_data", w.raw_data + bytes(4))]:
        model = onnx.load_from_string(whole)
        spoil(model.graph.initializer[0])
        with pytest.raises(Exception, match="one and only one|size|raw_data"):
            onnx.checker.check_model(model)
            numpy_helper.to_array(model.graph.initializer[0])
        run("convert", saved(model, tmp_path), tmp_path / "out.safetensors", status=2)

    options = {"save_as_external_data": True, "location": "data", "size_threshold": 0}
    path = saved(onnx.load_from_string(whole), tmp_path, **options)
    (tmp_path / "data").write_bytes((tmp_path / "data").read_bytes() + bytes(64))
    assert findings(path) == [("warning", "file", "")]


class CausalAttention(torch.nn.Module):
    """With GPT-2's buffers."""

    def __init__(self):
        super().__init__()
        self.c_attn = torch.nn.Linear(8, 24)
        self.register_buffer("bias", torch.ones(64, 64).tril().view(1, 1, 64, 64))
        self.register_buffer("masked_bias", torch.tensor(-1e4))

    def forward(self, x):
        q, k, v = self.c_attn(x).unsqueeze(1).split(8, -1)
        is_seen = self.bias[:, :, : x.size(1), : x.size(1)].bool()
        return (torch.where(is_seen, q @ k.transpose(-1, -2) / 8**0.5, self.masked_bias).softmax(-1) @ v).squeeze(1)


@pytest.mark.parametrize("form", ["pt", "onnx"])
def test_gpt2s_masks_are_neither_parameters_nor_suspicious(tmp_path, form):
    torch.manual_seed(0)
    blocks = [torch.nn.Sequential(OrderedDict(attn=CausalAttention())) for _ in range(3)]
    model = torch.nn.Sequential(torch.nn.Embedding(20, 8), *blocks, torch.nn.Linear(8, 20, bias=False)).eval()
    path = tmp_path / ("gpt.pt" if form == "pt" else "gpt.onnx")
    if form == "pt":
        model[-1].weight = model[0].weight
        torch.save(model.state_dict(), path)
    else:
        ids = torch.zeros(1, 12, dtype=torch.long)
        torch.onnx.export(model, (ids,), path, input_names=["ids"], dynamic_axes={"ids": {1: "tokens"}}, dynamo=False)
    assert inspect(path)["parameters"] == sum(each.numel() for each in model.parameters())
    assert [each for each in findings(path) if each[0] != "note"] == []
