"""PyTorch's files, in both directions."""

import argparse
import collections
import json
import zipfile

import numpy as np
import pytest
import torch
from emberscope import assert_same, convert, every_dtype, inspect, run, tensors_of
from make_fixtures import Printer, TwoLayers, layers
from torch import nn
from torch.jit._freeze import freeze
from torch.jit._script import script
from torch.jit._trace import trace

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning", "ignore::DeprecationWarning")


@pytest.fixture
def file(tmp_path):
    return tmp_path / "model.pt"


@pytest.mark.parametrize("protocol", [1, 2, 3, 4, 5])
@pytest.mark.parametrize("zipped", [True, False])
def test_reads_every_dtype_container_and_protocol(file, zipped, protocol):
    torch.save(every_dtype(), file, _use_new_zipfile_serialization=zipped, pickle_protocol=protocol)
    assert_same(tensors_of(file), every_dtype())


def test_reads_random_views(file):
    random = np.random.default_rng(0)
    storage = torch.randn(5000)
    views = {}
    for index in range(200):
        rank = random.integers(0, 5)
        shape, strides = random.integers(0, 7, rank).tolist(), random.integers(0, 90, rank).tolist()
        views[f"v{index}"] = storage.as_strided(shape, strides, int(random.integers(0, 1000)))
    torch.save(views, file)
    assert_same(tensors_of(file), views)


@pytest.mark.parametrize("zipped", [True, False])
def test_a_whole_module_is_its_state_dict(file, zipped):
    model = layers()
    model.register_buffer("cache", torch.ones(2), persistent=False)
    model["normed"] = nn.utils.weight_norm(nn.Linear(2, 2))
    model["again"] = model["linear"]
    model["list"] = nn.ParameterList([torch.ones(1), torch.ones(2)])
    torch.save(model, file, _use_new_zipfile_serialization=zipped)
    assert_same(tensors_of(file), model.state_dict())
    assert "cache" in inspect(file)["warnings"][0]
    assert "state dicts" in convert(file, file)
    assert_same(torch.load(file, weights_only=True), model.state_dict())


@pytest.mark.parametrize("make", [script, lambda model: trace(model, torch.ones(1, 3))])
def test_reads_the_weights_of_torchscript(file, make):
    model = nn.Sequential(TwoLayers(), nn.BatchNorm1d(2)).eval()
    make(model).save(file)
    assert_same(tensors_of(file), model.state_dict())


def test_reads_the_constants_of_frozen_torchscript(file):
    model = nn.Linear(3, 4, bias=False).eval()
    freeze(script(model)).save(file)
    assert_same(tensors_of(file), {"CONSTANTS.c0": model.weight})


def test_dequantises_as_pytorch_does(file):
    values = torch.randn(4, 3, 5)
    scales, zeros = torch.tensor([0.1, 0.02, 0.3]), torch.tensor([1, 120, 7])
    tensors = {
        "tensor": torch.quantize_per_tensor(values, 0.03, -4, torch.qint8),
        "channel": torch.quantize_per_channel(values, scales, zeros, 1, torch.quint8),
    }
    torch.save(tensors, file)
    assert_same(tensors_of(file), {name: tensor.dequantize() for name, tensor in tensors.items()})


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_shows_python_objects_as_data(file, protocol):
    loop = []
    loop.append(loop)
    array = np.asfortranarray(np.arange(200, 206, dtype=np.int32).reshape(2, 3))
    content = {"args": argparse.Namespace(lr=0.1), "hook": Printer(), "loop": loop, "array": array}
    content |= {"best": np.float64(0.25), "negative": -(2**40), "counts": collections.Counter(a=2), "size": array.shape}
    torch.save(content, file, pickle_protocol=protocol)
    scalars = {entry["path"]: entry["value"] for entry in inspect(file)["scalars"]}
    assert scalars.items() >= {"args.lr": 0.1, "best": 0.25, "negative": -(2**40), "size.1": 3}.items()
    assert "argparse.Namespace" in run("inspect", file).stdout
    assert_same(tensors_of(file), {"array": torch.from_numpy(array)})


def test_lists_tensors_whose_values_it_cannot_give(file):
    torch.save({"c": torch.ones(2, dtype=torch.complex64), "m": torch.ones(3, 4, device="meta")}, file)
    assert [(each["dtype"], each["shape"]) for each in inspect(file)["tensors"]] == [
        ("complex64", [2]),
        ("f32", [3, 4]),
    ]
    assert "not available" in run("convert", file, file, "--force", status=2).stderr


def test_reads_shards(tmp_path):
    tensors = every_dtype()
    files = {name: f"pytorch_model-{index % 2}.bin" for index, name in enumerate(tensors)}
    for shard in set(files.values()):
        torch.save({name: tensors[name] for name in tensors if files[name] == shard}, tmp_path / shard)
    (tmp_path / "pytorch_model.bin.index.json").write_text(json.dumps({"metadata": {}, "weight_map": files}))
    assert_same(tensors_of(tmp_path), tensors)


def test_writes_what_the_restricted_loader_accepts(file, tmp_path):
    torch.save(every_dtype(), file)
    convert(file, tmp_path / "plain.safetensors")
    convert(tmp_path / "plain.safetensors", file)
    assert zipfile.ZipFile(file).testzip() is None
    for mmap in (False, True):
        assert_same(torch.load(file, weights_only=True, mmap=mmap), every_dtype())


def test_a_rewritten_checkpoint_resumes_training(file):
    model = TwoLayers()
    optimizer = torch.optim.Adam(model.parameters())
    model(torch.ones(1, 3)).sum().backward()
    optimizer.step()
    extras = {"epoch": 3, "name": "größe", "none": None, "seed": 2**64 - 1, "low": -5, "bytes": b"\x00\xff", "nil": {}}
    torch.save({"model": model.state_dict(), "optimizer": optimizer.state_dict()} | extras, file)
    assert convert(file, file) == ""

    loaded = torch.load(file, weights_only=True)
    assert {key: loaded[key] for key in extras} == extras
    assert list(loaded["model"]) == list(model.state_dict())
    assert loaded["optimizer"]["param_groups"] == optimizer.state_dict()["param_groups"]
    for index, state in optimizer.state_dict()["state"].items():
        assert_same(loaded["optimizer"]["state"][index], state)
    model.load_state_dict(loaded["model"])
    optimizer.load_state_dict(loaded["optimizer"])


def test_keeps_ties_and_a_lone_tensor(file):
    weight = torch.randn(3, 3)
    torch.save({"a": weight.detach(), "b": weight.detach()}, file)
    convert(file, file)
    loaded = torch.load(file, weights_only=True)
    assert loaded["a"].data_ptr() == loaded["b"].data_ptr()
    torch.save(weight, file)
    convert(file, file)
    assert torch.equal(torch.load(file, weights_only=True), weight)
