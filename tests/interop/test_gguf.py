"""GGUF as the gguf package writes and dequantises it, and ours as that package and llama.cpp read it."""

import filecmp
import os
import subprocess
from pathlib import Path

import gguf
import llama_cpp_peer
import numpy as np
import pytest
import torch
from emberscope import assert_same, inspect, run, tensors_of
from make_fixtures import BLOCK_TYPES, finish, random_blocks

LLAMA = Path(__file__).parent.parent / "fixtures/hub/llama/golden"
IDS = list(range(5, 25))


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


@pytest.mark.parametrize("endianness", list(gguf.GGUFEndian))
def test_edits_give_the_file_that_the_package_would_write(tmp_path, endianness):
    values = {f"u{bits}": (f"uint{bits}", 2**bits - 1) for bits in (8, 16, 32, 64)}
    values |= {f"i{bits}": (f"int{bits}", -(2 ** (bits - 1))) for bits in (8, 16, 32, 64)}
    values |= {"f32": ("float32", 0.1), "f64": ("float64", 0.1), "bool": ("bool", True), "string": ("string", "größe")}
    values |= {"[i32]": ("array", [1, -2]), "[[f32]]": ("array", [[0.5], [0.1, 2.5]])}

    def write(path, is_edited):
        writer = gguf.GGUFWriter(path, "test", endianess=endianness)
        writer.add_custom_alignment(128 if is_edited else 64)
        for index, (kind, value) in enumerate(values.values() if is_edited else []):
            getattr(writer, f"add_{kind}")(f"key{index}", value)
        for name in ["blk.1.up.weight", "norm.weight", "blk.0.up.weight"]:
            array = np.arange(15, dtype=np.float32).reshape(3, 5) / 7
            writer.add_tensor(name, array.astype(np.float16) if is_edited and "up" in name else array)
        finish(writer)
        return path

    keys = [f"--set-metadata=key{index}:{kind}={each[1]}" for index, (kind, each) in enumerate(values.items())]
    flags = ["--set-metadata=general.alignment=128", "--cast", "up=f16", *keys]
    run("edit", write(tmp_path / "before.gguf", False), tmp_path / "ours.gguf", *flags)
    assert (tmp_path / "ours.gguf").read_bytes() == write(tmp_path / "theirs.gguf", True).read_bytes()


def test_llama_cpps_vocabularies_come_back_byte_for_byte(tmp_path):
    files = [file for file in (llama_cpp_peer.source() / "models").glob("*.gguf") if file.stat().st_size > 1000]
    assert len(files) > 10
    for file in files:
        run("convert", file, tmp_path / "copy.gguf", "--force")
        assert filecmp.cmp(file, tmp_path / "copy.gguf", shallow=False), file


def test_llama_cpp_gives_the_same_logits_after_edits_of_keys_and_a_split(tmp_path):
    (template := tmp_path / "chat.jinja").write_text("{% for m in messages %}{{ m.content }}{% endfor %}")
    keys = ["general.alignment=64", "general.name=7", "llama.rope.scaling.factor=1", "tokenizer.ggml.add_bos_token=1"]
    flags = ["--chat-template", template, "--shard-size", "8kB", *(f"--set-metadata={key}" for key in keys)]
    run("edit", LLAMA / "q4_0.gguf", tmp_path / "m.gguf", *flags)
    first, _, *_ = sorted(tmp_path.glob("m-*.gguf"))
    run("convert", first, tmp_path / "whole.gguf")
    for file in (first, tmp_path / "whole.gguf"):
        assert np.array_equal(llama_cpp_peer.logits(file, IDS), llama_cpp_peer.logits(LLAMA / "q4_0.gguf", IDS))


@pytest.mark.parametrize("flags", [("--precision", "half"), ("--precision", "full"), ("--cast", ".=f16")])
def test_llama_cpp_runs_what_is_cast(tmp_path, flags):
    run("edit", LLAMA / "q4_0.gguf", tmp_path / "ours.gguf", *flags)
    llama_cpp_peer.quantise(LLAMA / "q4_0.gguf", tmp_path / "theirs.gguf", "f32")
    ours, theirs = (llama_cpp_peer.logits(tmp_path / name, IDS) for name in ("ours.gguf", "theirs.gguf"))
    assert np.abs(ours - theirs).max() <= (0 if "full" in flags else 0.01 * np.abs(theirs).max())
