"""Published models, opened where Hugging Face's cache keeps them."""

from pathlib import Path

import numpy as np
import onnx
import pytest
import safetensors.torch
import torch
from emberscope import assert_same, convert, inspect, run, tensors_of
from huggingface_hub import hf_hub_download
from onnx import numpy_helper
from onnx.reference import ReferenceEvaluator


@pytest.mark.parametrize(
    ("repository", "layers"),
    [
        ("timm/resnet50.a1_in1k", ["Conv2d 3 → 64, kernel 7 × 7", "BatchNorm 64", "Linear 2048 → 1000"]),
        ("openai-community/gpt2", ["Embedding 50257 × 768", "Conv1D 768 → 3072", "LayerNorm 768"]),
    ],
)
def test_weights_survive_every_format(tmp_path, repository, layers):
    path = Path(hf_hub_download(repository, "model.safetensors"))
    expected = safetensors.torch.load_file(path)
    tree = run("inspect", path.parent).stdout
    assert [layer for layer in layers if layer not in tree] == []

    convert(path, file := tmp_path / "model.pt")
    assert_same(torch.load(file, weights_only=True), expected)
    torch.save(expected, file)
    assert_same(tensors_of(file), expected)
    file.unlink()
    convert(path, file := tmp_path / "model.npz")
    assert_same({name: torch.from_numpy(array) for name, array in np.load(file).items()}, expected)
    file.unlink()


def test_an_onnx_model(tmp_path):
    path = Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    model = onnx.load(path)
    expected = {each.name: torch.from_numpy(numpy_helper.to_array(each).copy()) for each in model.graph.initializer}
    assert_same(tensors_of(path), expected)
    nodes = [(node["name"], node["op"], node["inputs"], node["outputs"]) for node in inspect(path)["graph"]["nodes"]]
    assert nodes == [(node.name, node.op_type, list(node.input), list(node.output)) for node in model.graph.node]

    convert(path, tmp_path / "copy.onnx")
    assert (tmp_path / "copy.onnx").read_bytes() == path.read_bytes()
    convert(path, tmp_path / "half.onnx", "--precision", "half")
    onnx.checker.check_model(tmp_path / "half.onnx", full_check=True)
    tokens = np.array([[101, 7592, 2088, 102]])
    feeds = {"input_ids": tokens, "attention_mask": np.ones_like(tokens), "token_type_ids": np.zeros_like(tokens)}
    half, full = (ReferenceEvaluator(each).run(None, feeds)[0] for each in (onnx.load(tmp_path / "half.onnx"), model))
    np.testing.assert_allclose(half, full, atol=0.02)
