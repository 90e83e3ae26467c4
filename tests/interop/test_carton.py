"""Packages against Carton's own library, Python's zipfile, and PyTorch's outputs."""

import asyncio
import hashlib
import json
import random
import shutil
import stat
import zipfile
from pathlib import Path

import cartonml
import numpy as np
import onnx
import onnxruntime
import pytest
import safetensors.numpy
import torch
from emberscope import inspect, run
from torch.jit._trace import trace
from traced_models import traced_bert, traced_resnet

SAMPLE = Path(__file__).resolve().parents[2] / "resources" / "samples" / "fashion-mnist.carton"


def wait(start):
    """Carton's calls need a running loop."""

    async def call():
        return await start()

    return asyncio.run(call())


def runner_table(name):
    return f'[runner]\nrunner_name = "{name}"\nrequired_framework_version = "*"\nrunner_compat_version = 1\n'


def check(package, status=0):
    return json.loads(run("check", package, "--json", status=status).stdout)


def test_carton_reads_what_we_pack(tmp_path):
    package = tmp_path / "sample.carton"
    run("pack", SAMPLE, package)
    info = wait(lambda: cartonml.get_model_info(str(package)))
    assert (info.model_name, info.runner.runner_name) == ("Fashion-MNIST CNN", "onnx")
    assert [(spec.name, spec.dtype, spec.shape) for spec in info.inputs] == [("image", "float32", ["batch", 1, 28, 28])]
    [test] = info.self_tests
    archive = zipfile.ZipFile(package)
    [scores] = onnxruntime.InferenceSession(archive.read("model/model.onnx")).run(
        None, {"image": wait(test.inputs["image"].get)}
    )
    np.testing.assert_allclose(wait(test.expected_out["scores"].get), scores, rtol=1e-3, atol=1e-4)
    assert bytes(wait(info.examples[0].inputs["image"].read)).startswith(b"\x89PNG")
    listed = dict(line.rsplit("=", 1) for line in archive.read("MANIFEST").decode().splitlines())
    assert listed == {name: hashlib.sha256(archive.read(name)).hexdigest() for name in archive.namelist()[:-1]}


def test_we_read_what_carton_writes(tmp_path):
    """Its `pack` would download a runner, but `shrink` writes an archive too, and fetches nothing."""
    model = zipfile.ZipFile(SAMPLE).read("model/model.onnx")
    urls = {hashlib.sha256(model).hexdigest(): ["https://example.invalid/model.onnx"]}
    thin = tmp_path / "thin.carton"
    shutil.move(wait(lambda: cartonml.shrink(str(SAMPLE), urls)), thin)
    assert inspect(thin)["manifest"]["model_hash"] == inspect(SAMPLE)["manifest"]["model_hash"]
    assert check(thin, status=1)["self_tests"][0]["status"] == "not_run"
    (tmp_path / "download").write_bytes(model)
    run("check", thin, "--links", tmp_path)


@pytest.mark.parametrize("traced", [traced_resnet, traced_bert])
@pytest.mark.parametrize("runner", ["torchscript", "onnx"])
def test_traced_models_pass_with_pytorchs_outputs(tmp_path, traced, runner):
    module, inputs = traced()
    module.save(tmp_path / "model.pt")
    with torch.no_grad():
        outputs = module(inputs)
    (tmp_path / "carton.toml").write_text(runner_table(runner))
    options = ["--manifest", tmp_path / "carton.toml"]
    for flag, tensors in (("--self-test", inputs), ("--expect", outputs)):
        for name, tensor in tensors.items():
            np.save(tmp_path / f"{name}.npy", tensor.numpy())
            options += [flag, f"{name}={tmp_path / name}.npy"]
    run("pack", tmp_path / "model.pt", tmp_path / "model.carton", *options)
    [test] = check(tmp_path / "model.carton")["self_tests"]
    print(test)
    assert test["status"] == "passed"


def test_an_output_may_have_the_name_of_an_input(tmp_path):
    class Doubling(torch.nn.Module):
        def forward(self, inputs):
            return {"x": inputs["x"] * 2}

    trace(Doubling().eval(), ({"x": torch.ones(2)},), strict=False).save(tmp_path / "model.pt")
    specs = "".join(f'[[{side}]]\nname = "x"\ndtype = "float32"\nshape = [2]\n' for side in ("input", "output"))
    (tmp_path / "carton.toml").write_text(specs + runner_table("torchscript"))
    np.save(tmp_path / "x.npy", np.ones(2, np.float32))
    options = ["--manifest", tmp_path / "carton.toml", "--self-test", f"x={tmp_path}/x.npy"]
    run("pack", tmp_path / "model.pt", tmp_path / "model.carton", *options)
    assert list(inspect(tmp_path / "model.carton")["manifest"]["self_tests"][0]["expected_out"]) == ["x"]
    assert check(tmp_path / "model.carton")["ok"]


def repack(files, target, symlinks=()):
    """As another writer might: deflated, in Zip64, with symlinks."""
    lines = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    lines |= {name: lines[f"model/{to}"] for name, to in symlinks}
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            with archive.open(name, "w", force_zip64=True) as entry:
                entry.write(content)
        for name, to in symlinks:
            link = zipfile.ZipInfo(name)
            link.external_attr = (stat.S_IFLNK | 0o777) << 16
            archive.writestr(link, to)
        archive.writestr("MANIFEST", "".join(f"{name}={lines[name]}\n" for name in sorted(lines)))


def test_deflate_zip64_symlinks_and_external_data(tmp_path):
    archive = zipfile.ZipFile(SAMPLE)
    files = {name: archive.read(name) for name in archive.namelist()[:-1]}
    model = onnx.load_from_string(files.pop("model/model.onnx"))
    onnx.save(model, tmp_path / "real.onnx", save_as_external_data=True, location="weights")
    files |= {f"model/{name}": (tmp_path / name).read_bytes() for name in ("real.onnx", "weights")}
    (tmp_path / "weights").unlink()
    repack(files, tmp_path / "other.carton", [("model/model.onnx", "real.onnx")])
    assert [test["status"] for test in check(tmp_path / "other.carton")["self_tests"]] == ["passed"]
    assert {"path": "model/model.onnx", "symlink": "model/real.onnx"}.items() <= next(
        file for file in inspect(tmp_path / "other.carton")["manifest"]["files"] if file["symlink"]
    ).items()


def seeded_files(rng):
    """A package as a person might write it by the specification, which leaves out `inner`."""
    files = {"model/weights.safetensors": safetensors.numpy.save({"bias": np.ones(3, np.float32)})}
    tensors, index = {}, ""
    for number in range(rng.randint(1, 5)):
        dtype = rng.choice(["float32", "float64", "int8", "int16", "int32", "int64", "uint8", "uint32", "uint64"])
        shape = [rng.randint(1, 4) for _ in range(rng.randint(1, 3))]
        tensors[f"x{number}"] = np.random.default_rng(number).integers(0, 100, shape).astype(dtype)
        files[f"tensor_data/{number}.bin"] = tensors[f"x{number}"].tobytes()
        index += f'[[tensor]]\nname = "t{number}"\ndtype = "{dtype}"\nshape = {shape}\nfile = "{number}.bin"\n'
    files |= {f"misc/größe {number}.txt": rng.randbytes(rng.randint(0, 5000)) for number in range(rng.randint(0, 3))}
    specs = "".join(
        f'[[{side}]]\nname = "{name}"\ndtype = "{tensor.dtype}"\nshape = "*"\n'
        for side in ("input", "output")
        for name, tensor in tensors.items()
    )
    inputs = ", ".join(f'{name} = "@tensor_data/t{name[1:]}"' for name in tensors)
    manifest = f'# mine\nspec_version = 1\nmodel_name = "m{rng.random()}"\nunknown = [1, 2]\n{specs}'
    manifest += f"[[self_test]]\ninputs = {{ {inputs} }}\n" + runner_table("noop")
    return {"carton.toml": manifest.encode(), "tensor_data/index.toml": index.encode()} | files, tensors


def read_by_carton(package):
    info = wait(lambda: cartonml.get_model_info(str(package)))
    return info.model_name, {name: wait(tensor.get) for name, tensor in info.self_tests[0].inputs.items()}


def members(package):
    archive = zipfile.ZipFile(package)
    assert archive.testzip() is None
    return {name: archive.read(name) for name in archive.namelist()}


@pytest.mark.parametrize("seed", range(6))
def test_a_save_keeps_all_that_was_not_edited(tmp_path, seed):
    files, tensors = seeded_files(random.Random(seed))
    index = "tensor_data/index.toml"
    files[index] = files[index].replace(b"file =", b"inner = []\nfile =")
    source, same, edited = (tmp_path / f"{name}.carton" for name in ["source", "same", "edited"])
    repack(files, source)
    run("convert", source, same)
    run("edit", source, edited, "--cast", "bias=f64")
    assert members(same) == members(source)
    changed = {name for name, content in members(edited).items() if members(source)[name] != content}
    assert (changed, members(edited).keys()) == ({"MANIFEST", "model/weights.safetensors"}, members(source).keys())
    for package in (same, edited):
        np.testing.assert_equal(read_by_carton(package), (read_by_carton(source)[0], tensors))


@pytest.mark.parametrize("command", ["pack", "convert"])
def test_carton_reads_an_index_that_lacked_inner(tmp_path, command):
    files, tensors = seeded_files(random.Random(0))
    for name, content in files.items():
        (tmp_path / "folder" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "folder" / name).write_bytes(content)
    repack(files, tmp_path / "by_the_specification.carton")
    run(command, tmp_path / ("folder" if command == "pack" else "by_the_specification.carton"), tmp_path / "m.carton")
    np.testing.assert_equal(read_by_carton(tmp_path / "m.carton")[1], tensors)
    assert check(tmp_path / "m.carton")["ok"]
