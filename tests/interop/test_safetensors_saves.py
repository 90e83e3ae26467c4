"""What a save of safetensors keeps: seeded files and shards, tied names, and quantised weights with their scales."""

import json
import random

import huggingface_hub
import pytest
import safetensors.torch
import torch
import transformers
from emberscope import assert_same, convert, every_dtype, inspect, run, tensors_of
from transformers.integrations.finegrained_fp8 import Fp8Dequantize


def random_tensors(rng):
    kinds = list(every_dtype().values())
    steps = ["a", "b", "layers", "0", "2", "10", "größe", "weight"]
    names = {".".join(rng.choices(steps, k=rng.randint(1, 3))) + f".t{index}" for index in range(rng.randint(1, 30))}
    tensors = {name: rng.choice(kinds).clone() for name in rng.sample(sorted(names), len(names))}
    return tensors | {"edited": torch.ones(2, 3)}


def contents(folder):
    """An index counts by its entries and their order, as writers differ on its escapes and its last line."""
    files = {file.name: file.read_bytes() for file in folder.iterdir()}
    return {
        name: json.loads(data, object_pairs_hook=list) if name.endswith("json") else data
        for name, data in files.items()
    }


def described(folder):
    """The metadata and the order of the tensors, for each file."""
    files = {file.name: safetensors.safe_open(file, "pt") for file in folder.glob("*.safetensors")}
    # The package orders an empty tensor at random among those at its offset.
    return {
        name: (file.metadata(), [key for key in file.offset_keys() if 0 not in file.get_slice(key).get_shape()])
        for name, file in files.items()
    }


def loaded(folder):
    return {name: t for file in folder.glob("*.safetensors") for name, t in safetensors.torch.load_file(file).items()}


@pytest.mark.parametrize("seed", range(24))
def test_a_save_keeps_all_that_was_not_edited(tmp_path, seed):
    rng = random.Random(seed)
    tensors = random_tensors(rng)
    metadata = rng.choice(
        [None, {"format": "pt"}, {"format": "np", "z": '"é"\n', "layout": "nchw"}, {"producer": "burn"}]
    )
    source, same, edited = (tmp_path / name for name in ["source", "same", "edited"])
    for folder in (source, same, edited):
        folder.mkdir()
    if seed % 2:
        safetensors.torch.save_file(tensors, source / "model.safetensors", metadata)
    else:
        huggingface_hub.save_torch_state_dict(tensors, source, max_shard_size=rng.randint(30, 200), metadata=metadata)
    entry = next(source.glob("*.json"), source / "model.safetensors").name

    convert(source, same / entry)
    steps = [{"op": "scale", "path": "edited", "by": 2}]
    (tmp_path / "recipe.json").write_text(json.dumps({"emberscope_recipe": 1, "steps": steps}))
    run("edit", source, edited / entry, "--recipe", tmp_path / "recipe.json")
    assert described(edited) == described(source)
    assert_same(loaded(edited), tensors | {"edited": torch.full((2, 3), 2.0)})
    assert contents(same) == contents(source)


class Tied(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = torch.nn.Embedding(5, 3)
        self.hidden = torch.nn.Linear(3, 3)
        self.head = torch.nn.Linear(3, 5, bias=False)
        self.head.weight = self.embed.weight


@pytest.mark.parametrize("sharded", [False, True])
def test_tied_names_reach_the_formats_that_need_them(tmp_path, sharded):
    model = Tied()
    if sharded:
        huggingface_hub.save_torch_model(model, tmp_path, max_shard_size=40)
    else:
        safetensors.torch.save_model(model, tmp_path / "model.safetensors")
    assert len(inspect(tmp_path)["tensors"]) == 3
    convert(tmp_path, tmp_path / "m.pt")
    assert_same(torch.load(tmp_path / "m.pt", weights_only=True), model.state_dict())
    convert(tmp_path, tmp_path / "m.bpk")
    ported = tensors_of(tmp_path / "m.bpk")
    assert torch.equal(ported["embed.weight"], model.embed.weight)
    assert torch.equal(ported["head.weight"], model.head.weight.T)
    convert(tmp_path, tmp_path / "m.safetensors")
    safetensors.torch.load_model(Tied(), tmp_path / "m.safetensors")

    run("edit", tmp_path, tmp_path / "renamed.safetensors", "--rename", "^embed=tokens")
    convert(tmp_path / "renamed.safetensors", tmp_path / "renamed.pt")
    renamed = torch.load(tmp_path / "renamed.pt", weights_only=True)
    assert torch.equal(renamed["head.weight"], renamed["tokens.weight"])


def codes(*shape, dtype=torch.float8_e4m3fn):
    return (torch.randn(shape, generator=torch.Generator().manual_seed(0)) * 30).clamp(-127, 127).to(dtype)


def scales(*shape):
    return torch.rand(shape, generator=torch.Generator().manual_seed(1)) / 1000


def in_blocks(weight, scale, rows, columns):
    whole = scale.repeat_interleave(rows, -2).repeat_interleave(columns, -1)
    return weight.float() * whole[..., : weight.shape[-2], : weight.shape[-1]]


INT8 = codes(6, 4, dtype=torch.int8)
ZERO = codes(6, 2, dtype=torch.int8)
SCALED = {
    "tensor": ({"weight": codes(6, 4), "weight_scale": scales()}, codes(6, 4).float() * scales()),
    "static": (
        {"weight": codes(6, 4), "weight_scale": scales(), "input_scale": scales(1)},
        codes(6, 4).float() * scales(),
    ),
    "comfy": ({"weight": codes(6, 4), "scale_weight": scales(1)}, codes(6, 4).float() * scales(1)),
    "rows": ({"weight": codes(4, 4), "weight_scale": scales(4)}, codes(4, 4).float() * scales(4, 1)),
    "bf16": (
        {"weight": codes(6, 4), "weight_scale": scales(6, 1).bfloat16()},
        codes(6, 4).float() * scales(6, 1).bfloat16().float(),
    ),
    "short blocks": (
        {"weight": codes(576, 192), "weight_scale_inv": scales(5, 2)},
        in_blocks(codes(576, 192), scales(5, 2), 128, 128),
    ),
    "experts": (
        {"weight": codes(3, 4, 6), "weight_scale_inv": scales(3, 2, 2)},
        in_blocks(codes(3, 4, 6), scales(3, 2, 2), 2, 3),
    ),
    "powers of two": (
        {"weight": codes(2, 64), "weight_scale": torch.full((2, 2), 120, dtype=torch.uint8)},
        codes(2, 64).float() / 128,
    ),
    "bitsandbytes": ({"weight": INT8, "SCB": scales(6)}, INT8.float() * scales(6, 1) / 127),
    "zero points": (
        {"weight": INT8, "weight_scale": scales(6, 2), "weight_zero_point": ZERO},
        in_blocks(INT8.float() - ZERO.repeat_interleave(2, 1), scales(6, 2), 1, 2),
    ),
}


@pytest.mark.parametrize("sharded", [False, True])
@pytest.mark.parametrize("kind", SCALED)
def test_codes_and_scales_are_one_tensor(tmp_path, kind, sharded):
    parts, values = SCALED[kind]
    source, renamed = tmp_path / "source", tmp_path / "renamed"
    source.mkdir()
    renamed.mkdir()
    stored = {f"fc.{name}": part for name, part in parts.items()}
    huggingface_hub.save_torch_state_dict(stored, source, max_shard_size=1 if sharded else "1GB")
    assert [tensor["path"] for tensor in inspect(source)["tensors"]] == ["fc.weight"]

    convert(source, tmp_path / "m.pt")
    torch.testing.assert_close(torch.load(tmp_path / "m.pt"), {"fc.weight": values}, rtol=1e-6, atol=0)
    convert(source, tmp_path / "wide.safetensors", "--precision", "full")
    wide = safetensors.torch.load_file(tmp_path / "wide.safetensors")
    torch.testing.assert_close(wide, {"fc.weight": values}, rtol=1e-6, atol=0)
    run("edit", source, renamed / next(source.glob("*.json"), source / "model.safetensors").name, "--rename", "fc=up")
    assert_same(loaded(renamed), {f"up.{name}": part for name, part in parts.items()})


@pytest.mark.parametrize("name", ["m.safetensors", "m.pt"])
def test_scaled_weights_are_ported_and_widened_as_their_values(tmp_path, name):
    parts, values = SCALED["short blocks"]
    stored = {f"fc.{part}": tensor for part, tensor in parts.items()} | {"fc.bias": torch.ones(576)}
    (torch.save if name == "m.pt" else safetensors.torch.save_file)(stored, tmp_path / name)
    convert(tmp_path / name, tmp_path / "m.bpk")
    assert_same(tensors_of(tmp_path / "m.bpk"), {"fc.weight": values.T, "fc.bias": stored["fc.bias"]})
    convert(tmp_path / name, tmp_path / "wide.pt", "--precision", "full")
    assert_same(torch.load(tmp_path / "wide.pt"), {"fc.weight": values, "fc.bias": stored["fc.bias"]})


def test_the_config_gives_the_block_and_stays_true(tmp_path):
    """Blocks of 48 and of 64 both cut 96 in two."""
    source = tmp_path / "source"
    source.mkdir()
    stored = {"fc.weight": codes(96, 96), "fc.weight_scale_inv": scales(2, 2)}
    safetensors.torch.save_file(stored, source / "model.safetensors", {"format": "pt"})
    config = transformers.FineGrainedFP8Config(weight_block_size=(48, 48))
    (source / "config.json").write_text(json.dumps({"eps": 1e-5, "quantization_config": config.to_dict()}))
    run("convert", source, tmp_path / "wide", "--to", "safetensors", "--precision", "full")
    expected = Fp8Dequantize(None)._dequantize_one(*stored.values())
    assert_same(loaded(tmp_path / "wide"), {"fc.weight": expected.float()})
    assert json.loads((tmp_path / "wide" / "config.json").read_text()) == {"eps": 1e-5}


PACKED = {
    "gptq": {
        "qweight": codes(2, 8, dtype=torch.int32),
        "qzeros": codes(1, 1, dtype=torch.int32),
        "scales": scales(1, 8),
    },
    "nf4": {"weight": codes(32, 1, dtype=torch.uint8), "weight.absmax": scales(1), "weight.quant_map": scales(16)},
    "nvfp4": {"weight": codes(4, 16, dtype=torch.uint8), "weight_scale": codes(4, 2), "weight_scale_2": scales()},
}


@pytest.mark.parametrize("kind", PACKED)
def test_packed_weights_are_copied_or_refused(tmp_path, kind):
    stored = {f"fc.{name}": part for name, part in PACKED[kind].items()} | {"norm.weight": torch.ones(8)}
    safetensors.torch.save_file(stored, tmp_path / "m.safetensors", {"format": "pt"})
    convert(tmp_path / "m.safetensors", tmp_path / "m.pt")
    assert_same(torch.load(tmp_path / "m.pt"), stored)
    convert(tmp_path / "m.safetensors", tmp_path / "half.safetensors", "--precision", "half")
    assert_same(tensors_of(tmp_path / "half.safetensors"), stored | {"norm.weight": torch.ones(8).half()})
    assert "cannot be ported" in run("convert", tmp_path / "m.safetensors", tmp_path / "m.bpk", status=2).stderr


def test_a_part_does_not_pass_for_the_whole(tmp_path):
    tensors = {name: torch.ones(4) for name in "abc"}
    huggingface_hub.save_torch_state_dict(tensors, tmp_path, max_shard_size=16)
    index = tmp_path / "model.safetensors.index.json"
    listing = json.loads(index.read_text())
    del listing["weight_map"]["c"]
    index.write_text(json.dumps(listing))
    longer = tmp_path / "longer.safetensors"
    longer.write_bytes(safetensors.torch.save(tensors) + b"more")
    for part in [index, tmp_path / "model-00001-of-00003.safetensors", longer]:
        run("check", part, status=1)
        run("convert", part, tmp_path / "m.npz", status=2)
