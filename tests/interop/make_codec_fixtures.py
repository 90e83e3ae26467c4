"""Writes tests/fixtures/codecs: quantised weights as their own packages pack them, and the values that those unpack.

Beside the usual peers it needs these on PYTHONPATH, installed with `pip install --no-deps --target FOLDER`:
bitsandbytes 0.51.0, auto-gptq 0.7.1, auto-round 0.16.1 and autoawq 0.2.9.
"""

import importlib
import importlib.util
import json
import sys
from pathlib import Path

import ggml_peer
import gguf
import numpy as np
import safetensors.torch
import torch

FOLDER = Path(__file__).resolve().parents[1] / "fixtures/codecs"
OUTPUTS, INPUTS, GROUP = 32, 64, 32


def module(name):
    """Imports it without running its packages' own start-up, which needs much else."""
    steps = name.split(".")
    for parent in (".".join(steps[:count]) for count in range(1, len(steps))):
        if parent not in sys.modules:
            sys.modules[parent] = importlib.util.module_from_spec(importlib.util.find_spec(parent))
    return importlib.import_module(name)


def on_a_grid(bits, groups, lowest_zero):
    """A layer that these scales and zero points hold exactly. So do f16 products, as the scales have three bits."""
    shape = (OUTPUTS, int(groups.max()) + 1)
    scales, zeros = torch.randint(1, 8, shape) / 2 ** (bits + 4), torch.randint(lowest_zero, 2**bits, shape).float()
    linear = torch.nn.Linear(INPUTS, OUTPUTS, bias=False)
    linear.weight.data = scales[:, groups] * (torch.randint(2**bits, (OUTPUTS, INPUTS)) - zeros[:, groups])
    return linear, scales, zeros


def parts_and_values(layer, linear):
    values = layer(torch.eye(INPUTS)[None])[0].T.float()
    assert torch.equal(values, linear.weight)
    return layer.state_dict(), values


def gptq(bits, reordered=False, group=GROUP):
    groups = (torch.randperm(INPUTS) if reordered else torch.arange(INPUTS)) // group
    # AutoGPTQ cannot store a zero point of 0.
    linear, scales, zeros = on_a_grid(bits, groups, 1)
    layer = module("auto_gptq.nn_modules.qlinear.qlinear_cuda").QuantLinear(bits, group, INPUTS, OUTPUTS, False)
    layer.pack(linear, scales, zeros, groups.int())
    return parts_and_values(layer, linear)


def gptq_v2(bits):
    linear, scales, zeros = on_a_grid(bits, torch.arange(INPUTS) // GROUP, 0)
    module("auto_round.utils.bit_packing")
    sys.modules["auto_round.utils"].get_packing_device = lambda _: "cpu"
    layer = module("auto_round_extension.torch.qlinear_torch").QuantLinear(bits, GROUP, INPUTS, OUTPUTS, False)
    layer.device = "cpu"
    layer.pack(linear, scales, zeros)
    return parts_and_values(layer, linear)


def awq():
    linear, scales, zeros = on_a_grid(4, torch.arange(INPUTS) // GROUP, 0)
    kind = module("awq.modules.linear.gemm").WQLinear_GEMM
    layer = kind.from_linear(linear, 4, GROUP, scales=scales.T.contiguous(), zeros=zeros.T.contiguous())
    values = module("awq.utils.packing_utils").dequantize_gemm(layer.qweight, layer.qzeros, layer.scales, 4, GROUP)
    assert torch.equal(values.T.float(), linear.weight)
    return layer.state_dict(), values.T.float()


def bitsandbytes(kind, nested, shape=(OUTPUTS, INPUTS), **options):
    functional = importlib.import_module("bitsandbytes.functional")
    weight = torch.randn(shape) / 8
    codes, state = functional.quantize_4bit(weight, quant_type=kind, compress_statistics=nested, **options)
    parts = {"weight": codes} | {f"weight.{name}": part for name, part in state.as_dict(packed=True).items()}
    return parts, functional.dequantize_4bit(codes, state)


def mxfp4():
    from transformers.integrations.mxfp4 import convert_moe_packed_tensors

    blocks, scales = torch.randint(256, (2, 5, 3, 16)).byte(), torch.randint(110, 135, (2, 5, 3)).byte()
    values = convert_moe_packed_tensors(blocks, scales, dtype=torch.float32)
    return {"weight_blocks": blocks, "weight_scales": scales}, values


def write_packed(name, settings, layers):
    folder = FOLDER / name
    folder.mkdir(parents=True, exist_ok=True)
    stored = {f"{layer}.{part}": tensor for layer, (parts, _) in layers.items() for part, tensor in parts.items()}
    expected = {f"{layer}.weight": values for layer, (_, values) in layers.items()}
    for file, tensors in ("model.safetensors", stored), ("expected.safetensors", expected):
        copies = {key: tensor.contiguous().clone() for key, tensor in tensors.items()}
        safetensors.torch.save_file(copies, folder / file, {"format": "pt"})
    (folder / "config.json").write_text(json.dumps({"quantization_config": settings}) + "\n")


def write_ggml():
    """Random blocks of every type with their values, and one matrix as ggml quantises it."""
    random = np.random.default_rng(0)
    writers = [gguf.GGUFWriter(FOLDER / f"{name}.gguf", "test") for name in ("blocks", "decoded", "encoded")]
    stored, decoded, encoded = writers
    for name, kind in ggml_peer.block_types().items():
        blocks = ggml_peer.finite_blocks(name, max(2, 256 // kind.length), random)
        ggml_peer.add_blocks(stored, name, name, blocks)
        decoded.add_tensor(name, ggml_peer.decode(name, blocks).reshape(len(blocks), -1))
    matrix = (random.standard_t(6, (8, 512)) / 20).astype(np.float16)
    importance = random.lognormal(0, 1, 512).astype(np.float32)
    encoded.add_tensor("matrix", matrix)
    encoded.add_tensor("importance", importance)
    for name in ggml_peer.ENCODED:
        for use, weights in ("plain", None), ("weighted", importance):
            blocks = ggml_peer.encode(name, matrix.astype(np.float32), weights)
            ggml_peer.add_blocks(encoded, f"{name}.{use}", name, blocks.reshape(len(matrix), -1))
    for writer in writers:
        ggml_peer.finish(writer)


if __name__ == "__main__":
    torch.manual_seed(0)
    layers = {f"bits{bits}": gptq(bits, reordered=bits in (3, 4)) for bits in (2, 3, 4, 8)}
    write_packed("gptq", {"quant_method": "gptq", "bits": 4}, layers | {"uneven": gptq(4, group=48)})
    settings = {"quant_method": "gptq", "bits": 4, "group_size": GROUP, "checkpoint_format": "gptq_v2"}
    write_packed("gptq_v2", settings, {f"bits{bits}": gptq_v2(bits) for bits in (2, 3, 4, 8)})
    write_packed("awq", {"quant_method": "awq", "bits": 4, "group_size": GROUP, "version": "gemm"}, {"gemm": awq()})
    layers = {
        "nf4": bitsandbytes("nf4", False, quant_storage=torch.bfloat16),
        "fp4": bitsandbytes("fp4", True, blocksize=128),
        "nested": bitsandbytes("nf4", True),
        "odd": bitsandbytes("fp4", False, (7, 11)),
    }
    write_packed("bitsandbytes", {"quant_method": "bitsandbytes", "load_in_4bit": True}, layers)
    write_packed("mxfp4", {"quant_method": "mxfp4"}, {"experts": mxfp4()})
    write_ggml()
