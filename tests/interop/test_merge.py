"""Adapters against PEFT's merge_and_unload, and merges against mergekit. Run as a script, it writes the C++ goldens."""

import functools
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest import mock

import hub_models as hub
import llama_cpp_peer
import peft
import pytest
import safetensors.torch
import torch
import transformers
from emberscope import inspect, run, tensors_of

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

SIZES = {"hidden_size": 32, "intermediate_size": 40, "num_hidden_layers": 2, "num_attention_heads": 4}
DECODER = SIZES | hub.TOKENS | {"num_key_value_heads": 2}
FAMILIES = {
    "llama": ("LlamaForCausalLM", DECODER | {"tie_word_embeddings": False}),
    "tied": ("LlamaForCausalLM", DECODER | {"tie_word_embeddings": True}),
    "biased": ("LlamaForCausalLM", DECODER | {"attention_bias": True, "mlp_bias": True}),
    "gemma": ("GemmaForCausalLM", DECODER | {"head_dim": 8}),
    "mixtral": ("MixtralForCausalLM", DECODER | {"num_local_experts": 3}),
    "gpt2": ("GPT2LMHeadModel", hub.TOKENS | {"n_embd": 32, "n_layer": 2, "n_head": 4, "n_positions": 32, "n_ctx": 32}),
    "bert": ("BertModel", SIZES | {"vocab_size": hub.VOCABULARY}),
    "vit": ("ViTForImageClassification", SIZES | {"image_size": 16, "patch_size": 8}),
    "dinov2": ("Dinov2Model", SIZES | {"image_size": 16, "patch_size": 8}),
    "neox": ("GPTNeoXForCausalLM", SIZES | hub.TOKENS),
    "resnet": ("ResNetModel", {"embedding_size": 8, "hidden_sizes": [16], "depths": [1]}),
}
IDS = torch.arange(3, 15)[None]


def make(family, seed=0, **settings):
    name, usual = FAMILIES[family]
    model_class = getattr(transformers, name)
    return hub.tiny(model_class, model_class.config_class(**usual | settings), seed)


def nudge(parameters, seed, size=0.05):
    generator = torch.Generator().manual_seed(seed)
    with torch.no_grad():
        for each in parameters:
            each += size * torch.randn(each.shape, generator=generator)


def train(base, folder, model_class, seed=1, **options):
    """Saves an adapter whose every trainable value has moved."""
    config = peft.LoraConfig(**{"r": 3, "lora_alpha": 7} | options)
    model = peft.get_peft_model(hub.load(base, model_class), config)
    nudge([each for each in model.parameters() if each.requires_grad], seed)
    model.save_pretrained(folder)
    return folder


def merged_by_peft(base, adapter, model_class):
    return peft.PeftModel.from_pretrained(hub.load(base, model_class), adapter).merge_and_unload()


def merge(*arguments):
    return json.loads(run("merge", *arguments, "--json").stdout)


def assert_close(actual, expected, tolerance=2e-6):
    assert sorted(actual) == sorted(expected)
    for name, tensor in expected.items():
        torch.testing.assert_close(actual[name], tensor, rtol=tolerance, atol=tolerance, msg=lambda m, n=name: n + m)


ATTENTION = ["q_proj", "v_proj"]
ADAPTERS = {
    "plain": ("llama", {"target_modules": "all-linear"}),
    "rslora": ("llama", {"use_rslora": True, "layers_to_transform": 0}),
    "dora": ("llama", {"use_dora": True, "target_modules": ["k_proj", "down_proj", "embed_tokens", "lm_head"]}),
    "patterns": (
        "llama",
        {"rank_pattern": {"^model.layers.0.self_attn.q_proj": 5, "proj": 9}, "alpha_pattern": {r"1\..*v_proj": 20}},
    ),
    "conv1d": ("gpt2", {"fan_in_fan_out": True, "target_modules": ["c_attn", "c_proj", "wpe"]}),
    "conv1d dora": ("gpt2", {"use_dora": True, "target_modules": ["c_proj"]}),
    "conv1d and linear": ("gpt2", {"target_modules": ["c_proj", "lm_head"]}),
    "linear with fan_in_fan_out": ("llama", {"fan_in_fan_out": True}),
    "saved modules": ("llama", {"modules_to_save": ["lm_head", "input_layernorm"]}),
    "all biases": ("biased", {"bias": "all", "modules_to_save": ["down_proj"]}),
    "own biases": ("biased", {"bias": "lora_only"}),
    "lora_bias": ("biased", {"lora_bias": True}),
    "tokens": ("llama", {"trainable_token_indices": [7, 3, 287]}),
    "tokens by module": ("llama", {"trainable_token_indices": {"embed_tokens": [5], "lm_head": [9, 1]}}),
    "tied tokens": ("tied", {"trainable_token_indices": [7, 3]}),
    "tied embedding": ("tied", {"target_modules": ["embed_tokens"]}),
    "tied head": ("tied", {"target_modules": ["lm_head", "q_proj"]}),
    "tied both": ("tied", {"target_modules": ["embed_tokens", "lm_head"], "use_dora": True}),
    "tied both, ensured": ("tied", {"target_modules": ["embed_tokens", "q_proj"], "ensure_weight_tying": True}),
    "tied, head saved": ("tied", {"modules_to_save": ["lm_head"]}),
    "tied, embedding saved": ("tied", {"modules_to_save": ["embed_tokens"]}),
    "tied, saved and ensured": ("tied", {"modules_to_save": ["embed_tokens"], "ensure_weight_tying": True}),
    "parameter": ("llama", {"target_modules": ["v_proj"], "target_parameters": ["up_proj.weight"]}),
    "experts": (
        "mixtral",
        {
            "target_modules": ATTENTION,
            "target_parameters": ["experts.gate_up_proj", "experts.down_proj", "gate.weight"],
            "rank_pattern": {"gate_up_proj": 2},
        },
    ),
    "renamed layers": ("vit", {"target_modules": "all-linear", "modules_to_save": ["classifier"]}),
    "renamed attention": ("dinov2", {"target_modules": "all-linear"}),
    "renamed head": ("neox", {"modules_to_save": ["lm_head"]}),
    "convolutions": ("resnet", {"target_modules": ["convolution"]}),
    "convolutions with dora": ("resnet", {"target_modules": ["convolution"], "use_dora": True}),
}


@pytest.mark.parametrize("case", ADAPTERS)
def test_an_adapter_is_merged_as_by_peft(tmp_path, case):
    family, options = ADAPTERS[case]
    model = make(family)
    base = hub.save(model, tmp_path / "base")
    adapter = train(base, tmp_path / "adapter", type(model), **options)
    merge(base, adapter, "--output", tmp_path / "ours")
    expected = merged_by_peft(base, adapter, type(model))
    ours = hub.load(tmp_path / "ours", type(model))
    assert_close(ours.state_dict(), expected.state_dict())
    assert getattr(ours.config, "tie_word_embeddings", None) == getattr(expected.config, "tie_word_embeddings", None)


@pytest.mark.parametrize(
    ("family", "options"),
    [
        ("llama", {"modules_to_save": ["embed_tokens", "lm_head"]}),
        ("llama", {"target_modules": ["embed_tokens", "lm_head"]}),
        ("tied", {}),
        ("tied", {"modules_to_save": ["embed_tokens", "lm_head"]}),
        ("tied", {"trainable_token_indices": [288]}),
    ],
)
def test_an_adapter_brings_its_added_tokens(tmp_path, family, options):
    base = hub.save(make(family), tmp_path / "base", with_tokenizer=True)
    model, tokenizer = hub.load(base), transformers.AutoTokenizer.from_pretrained(base)
    tokenizer.add_tokens(["<|turn|>"], special_tokens=True)
    tokenizer.chat_template = "<|turn|>{{ messages[0].content }}"
    model.resize_token_embeddings(len(tokenizer))
    model = peft.get_peft_model(model, peft.LoraConfig(task_type="CAUSAL_LM", **options))
    nudge([each for each in model.parameters() if each.requires_grad], 1)
    for part in (model, tokenizer):
        part.save_pretrained(tmp_path / "adapter")
    merge(base, tmp_path / "adapter", "--output", tmp_path / "ours")
    assert_close(hub.load(tmp_path / "ours").state_dict(), model.merge_and_unload().state_dict())
    ours, chat = transformers.AutoTokenizer.from_pretrained(tmp_path / "ours"), [{"role": "user", "content": "hello"}]
    assert ours.apply_chat_template(chat) == tokenizer.apply_chat_template(chat)


def test_an_adapter_that_llama_cpp_converted_is_merged(tmp_path):
    model = make("llama")
    base = hub.save(model, tmp_path / "base", with_tokenizer=True)
    adapter = train(base, tmp_path / "adapter", type(model), target_modules=["embed_tokens", "k_proj", "down_proj"])
    script = llama_cpp_peer.source() / "convert_lora_to_gguf.py"
    options = ["--base", base, "--outtype", "f32", "--outfile", tmp_path / "lora.gguf"]
    subprocess.run([sys.executable, script, adapter, *options], check=True, capture_output=True)
    merge(hub.to_gguf(base, tmp_path / "base.gguf", "f32"), tmp_path / "lora.gguf", "--output", tmp_path / "ours.gguf")
    tuned = hub.save(merged_by_peft(base, adapter, type(model)), tmp_path / "tuned", with_tokenizer=True)
    assert_close(tensors_of(tmp_path / "ours.gguf"), tensors_of(hub.to_gguf(tuned, tmp_path / "tuned.gguf", "f32")))


@pytest.mark.parametrize("family", ["bert", "tied"])
def test_an_adapter_brings_its_classifier(tmp_path, family):
    base = hub.save(make(family), tmp_path / "base")
    auto = transformers.AutoModelForSequenceClassification
    adapter = train(base, tmp_path / "adapter", auto, task_type="SEQ_CLS")
    merge(base, adapter, "--output", tmp_path / "ours")
    expected = merged_by_peft(base, adapter, auto)
    assert_close(hub.load(tmp_path / "ours", auto).state_dict(), expected.state_dict())
    inputs = {"input_ids": IDS.numpy()}
    hub.check_run(tmp_path / "ours", inputs, hub.outputs_of(expected.eval(), inputs))


@pytest.mark.parametrize("family", ["llama", "gemma", "gpt2"])
def test_a_gguf_takes_an_adapter_and_merges_with_a_folder(tmp_path, family):
    model = make(family)
    base = hub.save(model, tmp_path / "base", with_tokenizer=True)
    gguf = hub.to_gguf(base, tmp_path / "base.gguf", "f32")
    saved = ["ln_f"] if family == "gpt2" else ["input_layernorm"]
    adapter = train(base, tmp_path / "adapter", type(model), target_modules="all-linear", modules_to_save=saved)
    tuned = hub.save(merged_by_peft(base, adapter, type(model)), tmp_path / "tuned", with_tokenizer=True)
    tuned_gguf = hub.to_gguf(tuned, tmp_path / "tuned.gguf", "f32")
    for index, other in enumerate([[adapter], [tuned, "--weights", "0,1"], [tuned_gguf, "--weights", "0,1"]]):
        merge(gguf, *other, "--output", ours := tmp_path / f"{index}.gguf")
        assert_close(tensors_of(ours), tensors_of(tuned_gguf))
    merge(base, tuned_gguf, "--weights", "0,1", "--output", tmp_path / "ours")
    assert_close(tensors_of(tmp_path / "ours"), tensors_of(tuned))


@pytest.mark.parametrize(
    ("config", "named"),
    [
        (peft.IA3Config(), "IA3"),
        (peft.LoraConfig(init_lora_weights="pissa"), "pissa"),
        (peft.LoraConfig(layer_replication=[(0, 2), (1, 2)]), "layer_replication"),
        (peft.LoraConfig(alora_invocation_tokens=[4], task_type="CAUSAL_LM"), "alora_invocation_tokens"),
    ],
)
def test_other_adapters_are_refused_by_name(tmp_path, config, named):
    base = hub.save(make("llama"), tmp_path / "base")
    peft.get_peft_model(hub.load(base), config).save_pretrained(tmp_path / "adapter")
    assert named in hub.refusal("merge", base, tmp_path / "adapter", "--output", tmp_path / "ours")
    assert not (tmp_path / "ours").exists()


def test_an_adapter_tells_the_size_of_its_delta(tmp_path):
    model = make("llama")
    base = hub.save(model, tmp_path / "base")
    adapter = train(base, tmp_path / "adapter", type(model), use_rslora=True, alpha_pattern={"v_proj": 2})
    before, after = model.state_dict(), merged_by_peft(base, adapter, type(model)).state_dict()
    summary = inspect(adapter)["model"]["adapter"]
    assert (summary["rank"], summary["alpha"], summary["targets"]) == (3, 7, ATTENTION)
    norm = sum(float((after[name] - before[name]).square().sum()) for name in before) ** 0.5
    assert summary["delta_norm"] == pytest.approx(norm, rel=1e-4)


def merged_by_mergekit(folder, method, models, weights, dtype="float32", **parameters):
    """`weights` belong to the last models. The first model is the base."""
    from mergekit.config import MergeConfiguration
    from mergekit.merge import MergeOptions, run_merge

    listed = [{"model": str(each)} for each in models]
    for entry, weight in zip(reversed(listed), reversed(weights), strict=False):
        entry["parameters"] = {"weight": weight}
    settings = {"merge_method": method, "models": listed, "parameters": parameters}
    settings |= {"dtype": "float32", "out_dtype": dtype} | (
        {} if method == "linear" else {"base_model": str(models[0])}
    )
    options = MergeOptions(quiet=True, copy_tokenizer=False, write_model_card=False, random_seed=0)
    # Among changes of one size, TIES keeps those that torch's sort happens to put first. A stable sort settles that.
    with mock.patch("torch.argsort", functools.partial(torch.argsort, stable=True)):
        run_merge(MergeConfiguration.model_validate(settings), str(folder), options)
    return hub.load(folder).state_dict()


def tunes(folder, dtype=torch.float32, **settings):
    """A base and three fine-tunes. SLERP takes the last for nearly parallel."""
    folders = []
    for seed, size in enumerate([0, 0.05, 0.03, 0.0005]):
        model = make("tied", **settings)
        nudge(model.parameters(), seed, size)
        folders.append(hub.save(model, folder / f"model{seed}", dtype, with_tokenizer=True))
    return folders


@pytest.fixture(scope="module", params=[torch.float32, torch.bfloat16], ids=str)
def models(request, tmp_path_factory):
    # The wide matrices span several pieces, and bf16 has many changes of one size.
    return tunes(tmp_path_factory.mktemp("models"), request.param, intermediate_size=2501, num_hidden_layers=1)


MERGES = [
    ("linear", [0, 1, 2], [1, 2, 0.5], {}),
    ("slerp", [0, 1], [], {"t": 0.3}),
    ("slerp", [0, 3], [], {"t": 0.8}),
    ("ties", [0, 1], [1], {"density": 0.3}),
    ("ties", [0, 1, 2, 3], [1, 0.5, 2], {"density": 0.6, "lambda": 0.75}),
    ("dare", [0, 1, 2], [0.5, -0.25], {"density": 1}),
    ("dare_ties", [0, 1, 2], [0.5, 0.25], {"density": 1}),
]


@pytest.mark.parametrize(("method", "chosen", "weights", "parameters"), MERGES)
def test_a_merge_equals_mergekit(tmp_path, models, method, chosen, weights, parameters):
    inputs = [models[index] for index in chosen]
    flags = [word for name, value in parameters.items() for word in (f"--{name}", value)]
    flags += ["--weights", ",".join(map(str, weights))] if weights else []
    merge(*inputs, "--method", method, *flags, "--precision", "full", "--output", tmp_path / "ours")
    name = "dare_linear" if method == "dare" else method
    expected = merged_by_mergekit(tmp_path / "theirs", name, inputs, weights, **parameters)
    assert_close(hub.load(tmp_path / "ours").state_dict(), expected)
    assert (tmp_path / "ours/tokenizer.json").read_bytes() == (models[0] / "tokenizer.json").read_bytes()


def test_dare_has_mergekit_statistics(tmp_path, models):
    name = "model.layers.0.mlp.up_proj.weight"
    base, tuned = (hub.load(each).state_dict()[name] for each in models[:2])

    def ours(seed, threads):
        flags = ["--method", "dare", "--density", 0.3, "--seed", seed, "--threads", threads, "--precision", "full"]
        merge(*models[:2], *flags, "--output", tmp_path / "ours.safetensors", "--force")
        return safetensors.torch.load_file(tmp_path / "ours.safetensors")[name].clone() - base

    def statistics(change):
        kept = (change != 0).float()
        neighbours = (kept.flatten()[1:] * kept.flatten()[:-1]).mean()
        return [float(each) for each in (kept.mean(), neighbours, change.norm(), (change * (tuned - base)).sum())]

    theirs = merged_by_mergekit(tmp_path / "theirs", "dare_linear", models[:2], [1], density=0.3)[name] - base
    first, second = ours(1, 1), ours(2, 1)
    assert statistics(first) == pytest.approx(statistics(theirs), rel=0.06)
    assert float(first.abs().sum()) == pytest.approx(float(theirs.abs().sum()), rel=1e-4)
    assert float(((first != 0) & (second != 0)).float().mean()) == pytest.approx(0.09, abs=0.006)
    assert torch.equal(first, ours(1, 3))


@pytest.mark.parametrize("family", ["tied", "biased", "gpt2", "bert", "vit", "dinov2", "neox"])
def test_peft_loads_an_extracted_adapter(tmp_path, family):
    model = make(family)
    base = hub.save(model, tmp_path / "base")
    before = {name: each.clone() for name, each in model.state_dict().items()}
    nudge(model.parameters(), 1)
    tuned = hub.save(model, tmp_path / "tuned")
    report = merge(base, tuned, "--extract-rank", 4, "--output", tmp_path / "adapter")
    restored = merged_by_peft(base, tmp_path / "adapter", type(model)).state_dict()
    # transformers renames some tensors as it loads them.
    stored = safetensors.torch.load_file(tuned / "model.safetensors")
    loaded = {old: new for old in stored for new, each in model.state_dict().items() if each.equal(stored[old])}
    assert any(not change["whole"] for change in report["changes"])
    for change in report["changes"]:
        name = loaded[change["path"]]
        delta = model.state_dict()[name] - before[name]
        left = float((restored[name] - model.state_dict()[name]).square().sum() / delta.square().sum())
        assert change["kept"] == pytest.approx(1 - left, abs=1e-4), name
        if not change["whole"]:
            squares = torch.linalg.svdvals(delta).square()
            assert change["kept"] >= 0.99 * float(squares[:4].sum() / squares.sum()), name
    merge(base, tmp_path / "adapter", "--output", tmp_path / "ours")
    assert_close(hub.load(tmp_path / "ours", type(model)).state_dict(), restored)


def write_goldens():
    """For tests/core/merge_test.cpp. The goldens have only the tensors that it compares."""
    fixtures = Path(__file__).resolve().parent.parent / "fixtures"
    target = fixtures / "merge"
    shutil.rmtree(target, ignore_errors=True)
    target.mkdir()
    cases = {
        "llama": {
            "target_modules": ["q_proj", "k_proj"],
            "use_dora": True,
            "use_rslora": True,
            "rank_pattern": {"k_proj": 2},
            "alpha_pattern": {r"1\.self_attn\.q_proj": 3},
            "modules_to_save": ["input_layernorm"],
            "trainable_token_indices": [9, 4],
        },
        "gpt2": {"target_modules": ["c_proj", "wpe"], "lora_dropout": 0.1, "bias": "lora_only"},
    }
    auto = transformers.AutoModelForCausalLM
    for name, options in cases.items():
        base = fixtures / "hub" / name
        adapter = train(base, target / name, auto, **options)
        (adapter / "README.md").unlink()
        config = json.loads((adapter / "adapter_config.json").read_text())
        hub.write_json(adapter / "adapter_config.json", config | {"base_model_name_or_path": f"tiny/{name}"})
        before, after = hub.load(base).state_dict(), merged_by_peft(base, adapter, auto).state_dict()
        changed = {key: each for key, each in after.items() if "lm_head" not in key and not each.equal(before[key])}
        safetensors.torch.save_file(changed, target / f"{name}_merged.safetensors")
    with tempfile.TemporaryDirectory() as scratch:
        inputs = tunes(Path(scratch), torch.bfloat16)[:3]
        outputs = {f"model{index}": tensors_of(each) for index, each in enumerate(inputs)}
        for method, count, weights, parameters in [
            ("linear", 3, [1, 2, 0.5], {}),
            ("slerp", 2, [], {"t": 0.3}),
            ("ties", 3, [1, 0.5], {"density": 0.4}),
        ]:
            outputs[method] = merged_by_mergekit(Path(scratch) / method, method, inputs[:count], weights, **parameters)
        for name, tensors in outputs.items():
            kept = {key: tensors[key] for key in ["model.layers.0.self_attn.k_proj.weight", "model.norm.weight"]}
            safetensors.torch.save_file(kept, target / f"{name}.safetensors")


if __name__ == "__main__":
    write_goldens()
