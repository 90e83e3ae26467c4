"""The safetensors package, in both directions."""

import json

import huggingface_hub
import safetensors.torch
import torch
from emberscope import assert_same, convert, every_dtype, inspect, tensors_of


def test_keeps_every_dtype_and_the_metadata(tmp_path):
    metadata = {"format": "pt", "note": 'a "quoted"\nline, größe'}
    safetensors.torch.save_file(every_dtype(), tmp_path / "in.safetensors", metadata)
    assert inspect(tmp_path / "in.safetensors")["metadata"] == metadata
    assert convert(tmp_path / "in.safetensors", tmp_path / "out.safetensors") == ""
    assert_same(safetensors.torch.load_file(tmp_path / "out.safetensors"), every_dtype())
    assert safetensors.safe_open(tmp_path / "out.safetensors", "pt").metadata() == metadata


def test_decodes_every_8_bit_float(tmp_path):
    names = [name for name in every_dtype() if name.startswith("float8")]
    tensors = {name: torch.arange(256, dtype=torch.uint8).view(getattr(torch, name)) for name in names}
    safetensors.torch.save_file(tensors, tmp_path / "in.safetensors")
    convert(tmp_path / "in.safetensors", tmp_path / "out.safetensors", "--precision", "double")
    expected = {name: tensor.double() for name, tensor in tensors.items()}
    actual = safetensors.torch.load_file(tmp_path / "out.safetensors")
    torch.testing.assert_close(actual, expected, rtol=0, atol=0, equal_nan=True)


def network():
    return torch.nn.Sequential(*(torch.nn.Linear(16, 16) for _ in range(6)))


def test_reads_hugging_faces_shards(tmp_path):
    model = network()
    huggingface_hub.save_torch_model(model, tmp_path, max_shard_size="3KB")
    assert_same(tensors_of(tmp_path), model.state_dict())
    assert_same(tensors_of(tmp_path / "model.safetensors.index.json"), model.state_dict())


def test_hugging_face_loads_our_shards(tmp_path):
    model, loaded = network(), network()
    torch.save(model.state_dict(), tmp_path / "model.pt")
    (folder := tmp_path / "shards").mkdir()
    convert(tmp_path / "model.pt", folder / "model.safetensors", "--shard-size", "3KB")
    index = json.loads((folder / "model.safetensors.index.json").read_text())
    assert len(set(index["weight_map"].values())) == 3
    assert index["metadata"]["total_size"] == 6 * 17 * 16 * 4
    huggingface_hub.load_torch_model(loaded, folder, strict=True)
    assert_same(loaded.state_dict(), model.state_dict())
