"""Runs the command-line program for the tests against Python's packages."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

import safetensors.torch
import torch


def run(*arguments, status=0):
    done = subprocess.run([os.environ["EMBERSCOPE_CLI"], *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == status or (status is None and done.returncode in (0, 1)), done.stderr
    return done


def inspect(path):
    return json.loads(run("inspect", path, "--json").stdout)


def convert(source, target, *options):
    """Returns the messages of the losses."""
    report = json.loads(run("convert", source, target, "--json", "--force", *options).stdout)
    return " ".join(loss["message"] for loss in report["losses"])


def tensors_of(path):
    """What Emberscope reads from a file, carried over by safetensors."""
    with tempfile.TemporaryDirectory() as folder:
        carrier = Path(folder) / "carrier.safetensors"
        convert(path, carrier)
        return safetensors.torch.load_file(carrier)


def bits(tensor):
    return tensor.detach().flatten().contiguous().clone(memory_format=torch.contiguous_format).view(torch.uint8)


def assert_same(actual, expected):
    """The same names, dtypes, shapes and bits."""
    assert sorted(actual) == sorted(expected)
    for name, tensor in expected.items():
        assert (actual[name].dtype, actual[name].shape) == (tensor.dtype, tensor.shape), name
        assert tensor.numel() == 0 or torch.equal(bits(actual[name]), bits(tensor)), name


def every_dtype():
    names = """float64 float32 float16 bfloat16 float8_e4m3fn float8_e5m2 float8_e4m3fnuz float8_e5m2fnuz
        float8_e8m0fnu int64 int32 int16 int8 uint64 uint32 uint16 uint8 bool"""
    values = torch.rand(3, 5, generator=torch.Generator().manual_seed(0)) * 100
    tensors = {name: values.to(getattr(torch, name)) for name in names.split()}
    return tensors | {"scalar": torch.tensor(1.5), "empty": torch.zeros(0, 3), "größe/1": values[0].clone()}
