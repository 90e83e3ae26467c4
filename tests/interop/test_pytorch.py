"""PyTorch's files, in both directions."""

import argparse
import collections
import json
import pickle
import zipfile

import numpy as np
import pytest
import torch
from emberscope import assert_same, convert, every_dtype, inspect, run, tensors_of
from make_fixtures import Printer, TwoLayers, layers
from random_objects import RandomCheckpoint, describe
from torch import nn
from torch.ao.quantization import MinMaxObserver, quantize_dynamic
from torch.jit._freeze import freeze
from torch.jit._script import script
from torch.jit._serialization import load as load_script
from torch.jit._trace import trace

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning", "ignore::DeprecationWarning")


@pytest.fixture
def file(tmp_path):
    return tmp_path / "model.pt"


def edit(file, *steps, status=0):
    recipe = file.with_suffix(".json")
    recipe.write_text(json.dumps({"emberscope_recipe": 1, "steps": steps}))
    return run("edit", file, file, "--force", "--recipe", recipe, status=status)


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
    edit(file, {"op": "scale", "path": "linear.bias", "by": 2})
    model["linear"].bias.data *= 2
    loaded = torch.load(file, weights_only=False)
    assert torch.equal(loaded.cache, model.cache)
    assert_same({"bias": loaded["linear"].bias}, {"bias": model["linear"].bias})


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
    assert "not available" in run("convert", file, file.with_suffix(".safetensors"), status=2).stderr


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


@pytest.mark.parametrize("seed", range(60))
def test_a_save_keeps_all_that_was_not_edited(file, tmp_path, seed):
    restricted = seed % 2 == 0
    zipped = restricted or seed % 3 > 0  # the restricted loader refuses the old container
    options = {"_use_new_zipfile_serialization": zipped, "pickle_protocol": 2 if restricted else 2 + seed // 2 % 4}
    checkpoint = RandomCheckpoint(seed, restricted)
    torch.save(checkpoint.root, file, **options)
    convert(file, tmp_path / "copy.pt")
    assert (tmp_path / "copy.pt").read_bytes() == file.read_bytes()

    steps = checkpoint.edit(1 + seed % 7)
    torch.save(checkpoint.root, tmp_path / "expected.pt", **options)
    edit(file, *steps)
    assert zipfile.is_zipfile(file) == zipped
    ours, expected = (torch.load(each, weights_only=restricted) for each in (file, tmp_path / "expected.pt"))
    assert describe(ours) == describe(expected), steps


class Versioned(nn.Linear):
    """Like torchvision's MNASNet, it refuses a state dict that does not tell its version."""

    _version = 2

    def _load_from_state_dict(self, state, prefix, metadata, *rest):
        assert metadata.get("version") == 2
        super()._load_from_state_dict(state, prefix, metadata, *rest)


def versioned(eps, name="net"):
    return nn.ModuleDict({name: Versioned(2, 3), "norm": nn.BatchNorm1d(3), "observer": MinMaxObserver(eps=eps)})


@pytest.mark.parametrize("way", ["rename", "extract", "prefix", "half", "safetensors"])
def test_module_versions_come_back(file, tmp_path, way):
    state = versioned(0.25).state_dict()
    fresh = versioned(0.5, "moved" if way == "rename" else "net")
    if way == "prefix":
        state = nn.ModuleDict({"module": versioned(0.25)}).state_dict()
    torch.save({"model": state, "epoch": 1} if way == "extract" else state, file)
    if way == "safetensors":
        convert(file, tmp_path / "between.safetensors")
        convert(tmp_path / "between.safetensors", file)
    else:
        options = {"rename": ["--rename", "^net=moved"], "extract": ["--extract", "model"]}
        options |= {"prefix": ["--rename", r"^module\.="], "half": ["--precision", "half"]}
        run("edit", file, file, "--force", *options[way])
    fresh.load_state_dict(torch.load(file, weights_only=True))
    assert fresh["observer"].eps == 0.25


def test_an_edited_checkpoint_still_decays_its_rate(file):
    def training():
        optimizer = torch.optim.SGD([nn.Parameter(torch.ones(1))], lr=1)
        return optimizer, torch.optim.lr_scheduler.MultiStepLR(optimizer, [2])

    torch.save({"model": TwoLayers().state_dict(), "scheduler": training()[1].state_dict()}, file)
    edit(file, {"op": "cast", "path": "model", "to": "f16"})
    optimizer, scheduler = training()
    scheduler.load_state_dict(torch.load(file, weights_only=True)["scheduler"])
    for _ in range(2):
        optimizer.step()
        scheduler.step()
    assert scheduler.get_last_lr() == [0.1]


def test_a_pickled_optimizer_follows_its_edited_parameter(file):
    model = nn.LSTM(2, 2)
    optimizer = torch.optim.Adam(model.parameters())
    model(torch.ones(1, 2))[0].sum().backward()
    optimizer.step()
    torch.save({"model": model, "optimizer": optimizer}, file)
    edit(file, {"op": "fill", "match": r"^model\.weight_ih_l0$|params\.0$", "value": 3})
    loaded = torch.load(file, weights_only=False)
    weight = loaded["model"].weight_ih_l0
    assert (weight == 3).all()
    assert loaded["model"]._flat_weights[0] is weight is loaded["optimizer"].param_groups[0]["params"][0]
    assert "exp_avg" in loaded["optimizer"].state[weight]


def test_a_quantised_model_survives_an_edit_of_another_layer(file):
    def quantised():
        return quantize_dynamic(nn.Sequential(nn.Linear(4, 3), nn.LayerNorm(3)), {nn.Linear})

    model, fresh, x = quantised(), quantised(), torch.randn(2, 4)
    torch.save(model.state_dict(), file)
    edit(file, {"op": "scale", "path": "1.weight", "by": 2})
    fresh.load_state_dict(torch.load(file, weights_only=True))
    assert torch.equal(fresh(x), 2 * model(x))
    assert "plain ones" in edit(file, {"op": "scale", "match": r"_packed_params\.0$", "by": 2}, status=2).stderr


def test_codes_and_their_scales_are_one_tensor(file):
    state = {"fc.weight_scale": torch.tensor(0.5), "fc.bias": torch.ones(2)}
    state["fc.weight"] = torch.tensor([[448.0, 1], [2, -4]]).to(torch.float8_e4m3fn)
    torch.save(state, file)
    assert_same(tensors_of(file), {"fc.weight": state["fc.weight"].float() / 2, "fc.bias": state["fc.bias"]})
    edit(file, {"op": "rename", "path": "fc", "to": "head"})
    renamed = {name.replace("fc", "head"): tensor for name, tensor in state.items()}
    assert describe(torch.load(file, weights_only=True)) == describe(renamed)


def test_sparse_and_negated_tensors_give_their_values(file):
    values = torch.randn(3, 4).relu()
    tensors = {"coo": values.to_sparse(), "csr": values.to_sparse_csr(), "csc": values.to_sparse_csc()}
    tensors |= {"hybrid": values.to_sparse(1), "twice": torch.sparse_coo_tensor([[1, 1]], [1.0, 2.0], (3,))}
    negated = torch.randn(3, dtype=torch.complex64).conj().imag
    torch.save(tensors | {"negated": torch._neg_view(negated.resolve_neg().clone().neg())}, file)
    dense = {name: tensor.to_dense() for name, tensor in tensors.items()}
    assert_same(tensors_of(file), dense | {"negated": negated.resolve_neg()})


def test_torchscript_keeps_its_code(file):
    model, x = TwoLayers().eval(), torch.randn(2, 3)
    script(model).save(file, _extra_files={"labels.txt": "cat"})
    edit(file, {"op": "scale", "path": "rest.1.weight", "by": 2})
    extra = {"labels.txt": ""}
    assert torch.equal(load_script(file, _extra_files=extra)(x), 2 * model(x))
    assert extra == {"labels.txt": b"cat"}
    assert "torch.jit.load" in edit(file, {"op": "rename", "path": "first", "to": "stem"}, status=2).stderr


@pytest.mark.parametrize("scripted", [True, False])
def test_a_flipped_byte_is_found_in_every_entry(file, tmp_path, scripted):
    model = TwoLayers()
    model.register_buffer("cache", torch.ones(2), persistent=False)
    (script(model).save if scripted else lambda path: torch.save(model, path))(file)
    run("check", file)
    whole = file.read_bytes()
    for entry in zipfile.ZipFile(file).infolist():
        lengths = np.frombuffer(whole, "<u2", 2, entry.header_offset + 26)
        damaged = bytearray(whole)
        damaged[entry.header_offset + 30 + int(lengths.sum()) + entry.compress_size // 2] ^= 1
        file.write_bytes(damaged)
        # Only tensors are left unread on opening.
        checked = run("check", file, status=1 if "/data/" in entry.filename else 2)
        assert "checksum" in checked.stdout + checked.stderr, entry.filename
        assert "checksum" in run("convert", file, tmp_path / "out.pt", status=2).stderr, entry.filename


def test_a_second_object_in_the_file_is_not_passed_over(file, tmp_path):
    with open(file, "wb") as stream:
        torch.save({"a": torch.ones(2)}, stream, _use_new_zipfile_serialization=False)
        pickle.dump("more", stream)
    run("check", file, status=1)
    assert "Only the first" in run("convert", file, tmp_path / "out.safetensors", status=2).stderr
    edit(file, {"op": "scale", "path": "a", "by": 2})
    with open(file, "rb") as stream:
        assert (torch.load(stream, weights_only=False)["a"].tolist(), pickle.load(stream)) == ([2, 2], "more")


def test_a_scripted_lstm_has_each_weight_once(file):
    model = nn.LSTM(2, 3)
    script(model).save(file)
    assert_same(tensors_of(file), model.state_dict())


def test_renumbered_modules_stay_in_order(file):
    stack = [nn.Linear(2, 2), nn.ReLU(), nn.BatchNorm1d(2), nn.Linear(2, 2)]
    torch.save(nn.Sequential(*stack).state_dict(), file)
    edit(file, {"op": "renumber"})
    assert describe(torch.load(file, weights_only=True)) == describe(nn.Sequential(stack[0], *stack[2:]).state_dict())


@pytest.mark.parametrize("save", [torch.save, lambda model, file: script(model).save(file)])
def test_a_ported_module_becomes_a_state_dict(file, save):
    model = nn.Sequential(nn.Linear(2, 3, bias=False))
    save(model, file)
    convert(file, file.with_name("ported.pt"), "--layout", "burn")
    assert_same(torch.load(file.with_name("ported.pt"), weights_only=True), {"0.weight": model[0].weight.t()})
