"""Block types against ggml, and quantised safetensors against their own packages and transformers."""

import json
from pathlib import Path

import ggml_peer
import gguf
import hub_models as hub
import make_ggml_lattices
import numpy as np
import pytest
import safetensors.torch
import torch
import transformers
from emberscope import assert_same, convert, run, tensors_of

FIXTURES = Path(__file__).parents[1] / "fixtures/codecs"
SCHEMES = ["gptq", "gptq_v2", "awq", "bitsandbytes", "mxfp4"]


def test_every_block_type(tmp_path):
    """So many blocks reach every point of each lattice."""
    random = np.random.default_rng(1)
    blocks = {name: ggml_peer.finite_blocks(name, 1000, random) for name in ggml_peer.block_types()}
    writer = gguf.GGUFWriter(tmp_path / "m.gguf", "test")
    for name, rows in blocks.items():
        ggml_peer.add_blocks(writer, name, name, rows)
    ggml_peer.finish(writer)
    ours = tensors_of(tmp_path / "m.gguf")
    for name, rows in blocks.items():
        assert np.array_equal(ours[name].numpy().ravel(), ggml_peer.decode(name, rows)), name


def test_the_lattices_are_current():
    assert make_ggml_lattices.HEADER.read_text() == make_ggml_lattices.header()


def fixture(scheme):
    stored, values = (
        safetensors.torch.load_file(FIXTURES / scheme / f"{n}.safetensors") for n in ("model", "expected")
    )
    return stored, values, json.loads((FIXTURES / scheme / "config.json").read_text())["quantization_config"]


@pytest.mark.parametrize("scheme", SCHEMES)
def test_a_folder_keeps_its_parts_or_loses_its_config(tmp_path, scheme):
    stored, values, settings = fixture(scheme)
    source = tmp_path / "source"
    source.mkdir()
    safetensors.torch.save_file(stored, source / "model.safetensors", {"format": "pt"})
    hub.write_json(source / "config.json", {"quantization_config": settings})
    run("convert", source, tmp_path / "same", "--to", "safetensors")
    for name in "model.safetensors", "config.json":
        assert (tmp_path / "same" / name).read_bytes() == (source / name).read_bytes()
    run("convert", source, tmp_path / "wide", "--to", "safetensors", "--precision", "full")
    torch.testing.assert_close(safetensors.torch.load_file(tmp_path / "wide/model.safetensors"), values)
    assert json.loads((tmp_path / "wide/config.json").read_text()) == {}
    convert(source / "model.safetensors", tmp_path / "m.pt")
    torch.testing.assert_close(torch.load(tmp_path / "m.pt"), values)
    layer = next(iter(values)).split(".")[0]
    run("edit", source / "model.safetensors", tmp_path / "renamed.safetensors", "--rename", f"{layer}=fc")
    renamed = {name.replace(f"{layer}.", "fc."): part for name, part in stored.items()}
    assert_same(safetensors.torch.load_file(tmp_path / "renamed.safetensors"), renamed)


def tiny_llama(layers=1):
    sizes = {"hidden_size": 64, "intermediate_size": 32, "num_attention_heads": 2, "num_hidden_layers": layers}
    return hub.tiny(transformers.LlamaForCausalLM, transformers.LlamaConfig(**sizes, **hub.TOKENS), 0)


def llama_with(scheme, folder, extra=None, **changes):
    """Each layer's up_proj is one of the fixture's weights."""
    stored, values, settings = fixture(scheme)
    layers = [name.removesuffix("weight") for name, value in values.items() if value.shape == (32, 64)]
    model = tiny_llama(len(layers))
    weights = safetensors.torch.load_file(hub.save(model, folder) / "model.safetensors")
    for number, layer in enumerate(layers):
        place = f"model.layers.{number}.mlp.up_proj."
        model.get_parameter(place + "weight").data = values[layer + "weight"]
        del weights[place + "weight"]
        weights |= {place + name.removeprefix(layer): part for name, part in stored.items() if name.startswith(layer)}
    safetensors.torch.save_file(weights | (extra or {}), folder / "model.safetensors", {"format": "pt"})
    hub.edit_config(folder, quantization_config=settings | changes)
    return model


@pytest.mark.parametrize("scheme", SCHEMES[:4])
def test_a_quantised_folder_runs(tmp_path, scheme):
    # AutoGPTQ gives every layer a bias of zeros.
    model = llama_with(
        scheme, tmp_path, {"model.layers.0.mlp.up_proj.bias": torch.zeros(32)} if scheme == "gptq" else {}
    )
    inputs = hub.text_inputs(0, hub.VOCABULARY)
    hub.check_run(tmp_path, inputs, hub.outputs_of(model, inputs))
    hub.check_greedy(tmp_path, model, [3, 4, 5], 8)


def test_quantising_a_quantised_folder_is_said(tmp_path):
    llama_with("awq", tmp_path)
    done = run("convert", tmp_path, tmp_path / "m.gguf", "--quantize", "q4_0", "--accept-loss")
    assert "earlier quantisation stays" in done.stdout + done.stderr


@pytest.mark.parametrize(
    ("scheme", "changes", "words"),
    [
        ("gptq", {"checkpoint_format": "marlin"}, "gptq"),
        ("gptq", {"rotation": "hadamard"}, "rotation"),
        ("awq", {"version": "gemv"}, "awq"),
        ("awq", {"extra": {"model.layers.0.mlp.act.scales": torch.ones(32)}}, "act.scales"),
        ("bitsandbytes", {"load_in_8bit": True}, "load_in_8bit"),
    ],
)
def test_what_does_not_run(tmp_path, scheme, changes, words):
    llama_with(scheme, tmp_path, **changes)
    assert words in hub.refusal("generate", tmp_path, "--ids", "3")


@pytest.mark.parametrize("family", ["llama", "gpt2"])
def test_a_folder_that_transformers_quantised(tmp_path, family):
    """GPT-2's matrices are stored turned, and its MLP has more than one block of quantised scales."""
    pytest.importorskip("bitsandbytes")
    config = transformers.GPT2Config(n_embd=128, n_layer=1, n_head=2, n_positions=16, **hub.TOKENS)
    model = tiny_llama() if family == "llama" else hub.tiny(transformers.GPT2LMHeadModel, config, 0)
    settings = transformers.BitsAndBytesConfig(
        load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_use_double_quant=True
    )
    source = hub.save(model, tmp_path / "plain")
    quantised = type(model).from_pretrained(source, quantization_config=settings, dtype=torch.float32, device_map="cpu")
    quantised.save_pretrained(tmp_path / "nf4")
    inputs = hub.text_inputs(0, hub.VOCABULARY)
    hub.check_run(tmp_path / "nf4", inputs, hub.outputs_of(quantised.eval(), inputs))
