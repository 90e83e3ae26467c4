"""GGUF as the gguf package writes and dequantises it."""

import os
import subprocess

import gguf
import numpy as np
import pytest
import torch
from emberscope import assert_same, inspect, run, tensors_of
from make_fixtures import BLOCK_TYPES, finish, random_blocks


def test_dequantises_bit_for_bit(tmp_path):
    writer, expected = gguf.GGUFWriter(tmp_path / "model.gguf", "test"), {}
    for name in BLOCK_TYPES:
        blocks, kind = random_blocks(name, 1100, np.random.default_rng(1)), gguf.GGMLQuantizationType[name]
        writer.add_tensor(name, blocks, raw_dtype=kind)
        expected[name] = torch.from_numpy(gguf.dequantize(blocks, kind))
    finish(writer)
    assert_same(tensors_of(tmp_path / "model.gguf"), expected)


def test_knows_the_name_shape_and_size_of_every_type(tmp_path):
    writer, total = gguf.GGUFWriter(tmp_path / "model.gguf", "test"), 0
    # The package gives Q8_1 the 40 bytes that it had before GGML made its two floats f16.
    kinds = [kind for kind in gguf.GGMLQuantizationType if kind.name != "Q8_1"]
    for kind in kinds:
        length, size = gguf.GGML_QUANT_SIZES[kind]
        writer.add_tensor(kind.name, blocks := np.zeros((3, 512 // length * size), np.uint8), raw_dtype=kind)
        total += blocks.size
    finish(writer)
    report = inspect(tmp_path / "model.gguf")
    assert [(each["dtype"], each["shape"]) for each in report["tensors"]] == [(k.name.lower(), [3, 512]) for k in kinds]
    assert report["bytes"] == total


@pytest.mark.parametrize("endianness", list(gguf.GGUFEndian))
def test_reads_metadata_and_plain_tensors(tmp_path, endianness):
    writer = gguf.GGUFWriter(tmp_path / "model.gguf", "test", endianess=endianness)
    writer.add_custom_alignment(128)
    metadata = {f"uint{bits}": 2**bits - 1 for bits in (8, 16, 32, 64)}
    metadata |= {f"int{bits}": -(2 ** (bits - 1)) for bits in (8, 16, 32, 64)}
    metadata |= {"float32": 0.5, "float64": 0.1, "bool": True, "string": "größe", "array": [["a"], ["b", "c"]]}
    for kind, value in metadata.items():
        getattr(writer, f"add_{kind}")(kind, value)
    arrays = {code: np.arange(24).reshape(2, 3, 4).astype(code) for code in ["f8", "f4", "f2", "i8", "i4", "i2", "i1"]}
    for name, array in arrays.items():
        writer.add_tensor(name, array.copy())
    finish(writer)
    assert inspect(tmp_path / "model.gguf")["metadata"].items() >= metadata.items()
    assert_same(tensors_of(tmp_path / "model.gguf"), {name: torch.from_numpy(x) for name, x in arrays.items()})


def test_a_large_vocabulary_is_listed_in_little_memory(tmp_path):
    writer = gguf.GGUFWriter(file := tmp_path / "model.gguf", "test")
    writer.add_token_list(tokens := [f"token{index}" for index in range(260_000)])
    writer.add_token_types([1] * len(tokens))
    writer.add_token_merges(merges := [f"a{index} b{index}" for index in range(520_000)])
    writer.add_tensor("weight", np.ones(4, np.float32))
    finish(writer)
    capped = ["prlimit", "--data=60000000", os.environ["EMBERSCOPE_CLI"], "inspect", file, "--threads", "1"]
    assert "520,000 items" in subprocess.run(capped, capture_output=True, text=True, check=True).stdout
    metadata = inspect(file)["metadata"]
    assert (metadata["tokenizer.ggml.tokens"], metadata["tokenizer.ggml.merges"]) == (tokens, merges)


def test_a_split_model_is_whole_or_refused(tmp_path):
    writer = gguf.GGUFWriter(tmp_path / "model.gguf", "test", split_max_tensors=2)
    tensors = {f"t{index}": torch.full((3,), float(index)) for index in range(5)}
    for name, tensor in tensors.items():
        writer.add_tensor(name, tensor.numpy())
    finish(writer)
    first, second, third = sorted(tmp_path.iterdir())
    assert_same(tensors_of(first), tensors)
    third.unlink()
    for part in (first, second):
        run("check", part, status=1)
        run("convert", part, tmp_path / "m.npz", status=2)
