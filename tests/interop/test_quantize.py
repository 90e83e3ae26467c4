"""Our quantiser beside llama.cpp's, on small random models. The benchmarks have the real ones."""

import re
from pathlib import Path

import hub_models
import llama_cpp_peer
import pytest
import torch
import transformers
from emberscope import convert, run
from quantizing import MIXES, Judge, quantise_with_importances, types_in

TEXT = " ".join((Path(__file__).parents[2] / "LICENSE").read_text().split())


def llama(layers, width, hidden, heads, **settings):
    sizes = {"num_hidden_layers": layers, "hidden_size": width, "intermediate_size": hidden}
    return sizes | {"num_attention_heads": heads} | hub_models.TOKENS | settings


CONFIGS = {
    "llama": lambda: transformers.LlamaConfig(**llama(2, 256, 256, 4, num_key_value_heads=1)),
    "deep": lambda: transformers.LlamaConfig(**llama(17, 32, 48, 2, tie_word_embeddings=True)),
    "short": lambda: transformers.LlamaConfig(**llama(17, 32, 256, 2, tie_word_embeddings=True)),
    "mixtral": lambda: transformers.MixtralConfig(**llama(2, 64, 32, 2, num_key_value_heads=2, num_local_experts=8)),
    "gpt2": lambda: transformers.GPT2Config(n_layer=2, n_embd=256, n_inner=256, n_head=4, **hub_models.TOKENS),
}


@pytest.fixture(scope="module", params=CONFIGS)
def original(request, tmp_path_factory):
    config = CONFIGS[request.param]()
    folder = tmp_path_factory.mktemp(request.param)
    model = hub_models.tiny(transformers.MODEL_FOR_CAUSAL_LM_MAPPING[type(config)], config, seed=0)
    hub_models.save(model, folder, torch.float16, with_tokenizer=True)
    convert(folder, folder / "f16.gguf")
    return folder / "f16.gguf"


def test_each_mix_has_the_types_of_the_peer(original, tmp_path):
    ours, theirs = tmp_path / "ours.gguf", tmp_path / "theirs.gguf"
    for mix in MIXES:
        convert(original, ours, "--quantize", mix)
        llama_cpp_peer.quantise(original, theirs, mix)
        assert types_in(ours) == types_in(theirs), mix
        assert ours.stat().st_size <= theirs.stat().st_size, mix


def test_calibration_gives_the_types_of_the_peer_with_importances(original, tmp_path):
    ours, theirs, imatrix, text = (tmp_path / name for name in ("ours.gguf", "theirs.gguf", "imatrix.gguf", "text.txt"))
    text.write_text(TEXT[:2000])
    convert(original, ours, "--quantize", "q8_0", "--calibration", text, "--save-imatrix", imatrix)
    for mix in ("q4_0", "q5_0", "iq4_xs"):
        convert(original, ours, "--quantize", mix, "--imatrix", imatrix)
        quantise_with_importances(original, theirs, mix, imatrix)
        assert types_in(ours) == types_in(theirs), mix


def test_a_target_size_beats_the_mix_of_that_size(original, tmp_path):
    ours, theirs = tmp_path / "ours.gguf", tmp_path / "theirs.gguf"
    llama_cpp_peer.quantise(original, theirs, "q4_k_m")
    convert(original.parent, ours, "--target-size", theirs.stat().st_size)
    assert ours.stat().st_size <= theirs.stat().st_size
    divergence = Judge(original, TEXT, 4, 128)
    assert divergence(ours) < divergence(theirs)


@pytest.mark.parametrize("original", ["llama"], indirect=True)
def test_a_target_size_holds_for_all_parts_together(original, tmp_path):
    text = tmp_path / "text.txt"
    text.write_text(TEXT[:500])
    options = ["--calibration", text, "--shard-size", "1kB", "--target-size"]
    refusal = run("convert", original, tmp_path / "m.gguf", *options, "1kB", status=2).stderr
    least = int(re.search(r"least size is (\d+)", refusal)[1])
    convert(original, tmp_path / "m.gguf", *options, least)
    sizes = [part.stat().st_size for part in tmp_path.glob("m-*.gguf")]
    assert len(sizes) > 10
    assert least - 1000 < sum(sizes) <= least


def test_a_target_size_allows_for_the_rounding_of_a_loud_input(tmp_path):
    """As in GPT-2, one channel of the last norm is huge and says nothing. In a K block it would drown all others."""
    model = hub_models.tiny(transformers.GPT2LMHeadModel, CONFIGS["gpt2"](), seed=0)
    model.transformer.ln_f.bias.data[5] = 200
    model.transformer.wte.weight.data[:, 5] = 0
    hub_models.save(model, tmp_path, torch.float16, with_tokenizer=True)
    ours, mixed = tmp_path / "ours.gguf", tmp_path / "mixed.gguf"
    convert(tmp_path, mixed, "--quantize", "q4_k_m")
    convert(tmp_path, ours, "--target-size", mixed.stat().st_size)
    assert not types_in(ours)["token_embd.weight"].endswith(("_K", "_XS"))


def test_a_size_out_of_reach_is_refused_with_the_least(original, tmp_path):
    target = tmp_path / "ours.gguf"
    assert "The least size is" in run("convert", original, target, "--target-size", "1kB", status=2).stderr
    assert not target.exists()
