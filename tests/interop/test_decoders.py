"""Dense decoders against transformers and llama.cpp: random configs, published weights, and what is refused."""

import json
import re
from pathlib import Path

import hub_models as hub
import llama_cpp_peer
import numpy as np
import pytest
import safetensors.torch
import torch
import transformers
from hub_models import pick
from huggingface_hub import snapshot_download

SKETCHES = Path(__file__).parents[2] / "core" / "frontends" / "architectures"
CLASSES = {
    "llama": "Llama",
    "mistral": "Mistral",
    "qwen2": "Qwen2",
    "qwen3": "Qwen3",
    "gemma": "Gemma",
    "gemma2": "Gemma2",
    "gemma3": "Gemma3",
    "phi3": "Phi3",
    "gpt2": "GPT2",
}
ALL_KINDS = ["default", "linear", "dynamic", "yarn", "longrope", "llama3", "proportional"]
KINDS = dict.fromkeys(CLASSES, ALL_KINDS) | {"phi3": ["default", "longrope"] * 2, "gpt2": ["default"] * 4}
# llama.cpp's converter drops the other kinds without a word.
GGUF_KINDS = {
    "llama": ["default", "linear", "yarn", "llama3"],
    "mistral": ["default", "llama3"],
    "qwen2": ["default", "yarn"],
    "qwen3": ["default", "yarn"],
    "gemma": ["default"],
    "gemma2": ["default"] * 2,
    "gemma3": ["default", "linear", "yarn"],
    "phi3": ["default", "longrope", "longrope"],
    "gpt2": ["default"] * 2,
}
LAYER_TYPES = ["full_attention", "sliding_attention"]
CONTEXT = 128
# Sharper attention keeps a reply from settling on one token.
GAIN = 1.5
# The share by which llama.cpp may be off, as it keeps its keys and values in f16.
F16_CACHE = 5e-3


def config_class(family):
    return getattr(transformers, "Gemma3TextConfig" if family == "gemma3" else CLASSES[family] + "Config")


def model_class(family, head="ForCausalLM"):
    name = CLASSES[family] + head
    own = {
        "GPT2ForCausalLM": "GPT2LMHeadModel",
        "Gemma3Model": "Gemma3TextModel",
        "Gemma3ForSequenceClassification": "Gemma3TextForSequenceClassification",
    }
    return getattr(transformers, own.get(name, name))


def random_rope(random, kind, pairs, for_gguf):
    """Contexts are so short that a prompt of 12 tokens and a reply of 64 cross each threshold."""
    rope = {"rope_type": kind, "rope_theta": pick(random, 50.0, 1000.0, 5e5)}
    if kind in ("linear", "yarn", "llama3"):
        rope["factor"] = pick(random, 1.5, 4.0, 8.0)
    if kind in ("yarn", "llama3", "longrope"):
        rope["original_max_position_embeddings"] = pick(random, 8, 32, 48)
    if kind == "dynamic":
        rope["factor"] = pick(random, 5.0, 8.0)
    if kind == "yarn":
        rope |= pick(random, {}, {"beta_fast": 4.0, "beta_slow": 0.5}, {"beta_fast": 2.0})
        if not for_gguf:
            rope |= pick(random, {}, {"attention_factor": 1.3}, {"mscale": 2.0, "mscale_all_dim": 0.7})
    if kind == "llama3":
        rope |= {"low_freq_factor": pick(random, 0.5, 1.0), "high_freq_factor": pick(random, 2.0, 4.0)}
    if kind == "longrope":
        rope["short_factor"] = random.uniform(1, 2, pairs).round(3).tolist()
        rope["long_factor"] = random.uniform(1, 9, pairs).round(3).tolist()
        if not for_gguf:
            rope |= pick(random, {}, {"factor": 3.0}, {"attention_factor": 1.2})
    if kind == "proportional":
        rope |= {"partial_rotary_factor": pick(random, 0.25, 0.5), "factor": pick(random, 1.0, 2.0)}
    return rope


def random_gpt2(random, heads, for_gguf):
    settings = {
        "n_layer": pick(random, 2, 3),
        "n_head": heads,
        "n_embd": heads * pick(random, 5, 8),
        "n_inner": pick(random, None, 24),
        "n_positions": CONTEXT,
        "n_ctx": CONTEXT,
        "layer_norm_epsilon": pick(random, 1e-5, 1e-2),
    }
    if not for_gguf:
        settings["activation_function"] = pick(random, "gelu", "relu", "quick_gelu")
        for key in ("scale_attn_weights", "scale_attn_by_inverse_layer_idx", "reorder_and_upcast_attn"):
            settings[key] = pick(random, False, True)
    return settings


def random_windows(random, family, layers, for_gguf):
    window = pick(random, 3, 7, 20)
    listed = {"layer_types": [pick(random, *LAYER_TYPES) for _ in range(layers)]}
    if family == "phi3" or (family == "mistral" and not for_gguf):
        return {"sliding_window": pick(random, None, window, window)}
    if family in ("gemma2", "gemma3"):
        pattern = {"sliding_window_pattern": 2} if family == "gemma3" else {}
        return {"sliding_window": window} | ({} if for_gguf else pick(random, pattern, listed))
    if family in ("qwen2", "qwen3") and not for_gguf:
        used = {"use_sliding_window": True, "max_window_layers": 1}
        return {"sliding_window": window} | pick(random, {"max_window_layers": 1}, used, used | listed)
    return {"sliding_window": None} if family == "mistral" else {}


def random_settings(family, seed, kind="default", for_gguf=False):
    """With `for_gguf`, only what llama.cpp's converter carries over."""
    random = np.random.default_rng([seed, list(CLASSES).index(family)])
    is_gemma = family.startswith("gemma")
    heads, groups = pick(random, (2, 2), (4, 2), (3, 1), (6, 2))
    settings = hub.TOKENS | {"tie_word_embeddings": pick(random, False, True) or (is_gemma and for_gguf)}
    if family == "gpt2":
        return settings | random_gpt2(random, heads, for_gguf)

    width = pick(random, 8, 16)
    layers = 7 if family == "gemma3" and for_gguf else pick(random, 2, 3)
    share = pick(random, 1.0, 0.5, 0.75) if family == "phi3" else 1.0
    rope = random_rope(random, kind, int(width * share) // 2, for_gguf)
    settings |= random_windows(random, family, layers, for_gguf) | {
        "num_hidden_layers": layers,
        "num_attention_heads": heads,
        "num_key_value_heads": groups,
        "hidden_size": heads * width,
        "intermediate_size": pick(random, 24, 37),
        "rms_norm_eps": pick(random, 1e-6, 1e-2),
        "max_position_embeddings": pick(random, 16, 40) if kind == "dynamic" else CONTEXT,
        "rope_parameters": rope,
    }
    if family not in ("qwen2", "phi3"):
        settings |= {"head_dim": width, "hidden_size": heads * pick(random, 12, width)}
    if family in ("llama", "qwen3") or (is_gemma and not for_gguf):
        settings["attention_bias"] = pick(random, False, True)
    if not for_gguf:
        key = "hidden_activation" if family in ("gemma2", "gemma3") else "hidden_act"
        settings[key] = pick(random, "silu", "gelu_pytorch_tanh", "gelu", "relu2")

    if family == "llama":
        settings["mlp_bias"] = pick(random, False, True)
    if family == "phi3":
        rope["partial_rotary_factor"] = share
        settings["original_max_position_embeddings"] = rope.get("original_max_position_embeddings", CONTEXT)
    if family in ("gemma", "gemma2") and for_gguf:
        rope["rope_theta"] = 1e4
    if family in ("gemma2", "gemma3"):
        settings["query_pre_attn_scalar"] = width if for_gguf else pick(random, 5, 24)
        settings["final_logit_softcapping"] = pick(random, 1.0, 3.0 if for_gguf else None)
    if family == "gemma2":
        settings["attn_logit_softcapping"] = pick(random, 1.5, 4.0 if for_gguf else None)
    if family == "gemma3":
        local = {"rope_type": "default", "rope_theta": 200.0}
        settings["rope_parameters"] = {"full_attention": rope, "sliding_attention": local}
        if "layer_types" in settings:
            settings["layer_types"][:2] = LAYER_TYPES
    elif kind == "yarn":
        rope["truncate"] = pick(random, False, True)
    return settings


def random_model(family, seed=0, kind="default", for_gguf=False, head="ForCausalLM", **settings):
    config = config_class(family)(**random_settings(family, seed, kind, for_gguf) | settings)
    return hub.tiny(model_class(family, head), config, seed, GAIN)


def cases(kinds):
    return [(family, kind, seed) for family in kinds for seed, kind in enumerate(kinds[family])]


def check_folder(folder, model_class=transformers.AutoModelForCausalLM, length=40):
    """Against what transformers itself makes of the folder."""
    inputs = hub.text_inputs(0, hub.VOCABULARY, length)
    hub.check_run(folder, inputs, hub.outputs_of(hub.load(folder, model_class), inputs))


@pytest.mark.parametrize(("family", "kind", "seed"), cases(KINDS))
def test_a_random_folder(tmp_path, family, kind, seed):
    saving = {"dtype": [torch.float32, torch.bfloat16, torch.float16][seed % 3]}
    if seed % 4 == 1:
        saving["max_shard_size"] = "20KB"
    hub.check_decoder(random_model(family, seed, kind), tmp_path, seed, with_gguf=False, **saving)


@pytest.mark.parametrize(("family", "kind", "seed"), cases(GGUF_KINDS))
def test_a_random_gguf(tmp_path, family, kind, seed):
    model = random_model(family, 100 + seed, kind, for_gguf=True)
    hub.check_decoder(model, tmp_path, 2 + seed, with_tokenizer=family == "gemma3")


@pytest.mark.parametrize(("family", "kind", "seed"), [case for case in cases(KINDS) if case[0] != "gpt2"][::2])
def test_the_spelling_before_transformers_5(tmp_path, family, kind, seed):
    hub.save(random_model(family, 200 + seed, kind), tmp_path)
    rope = json.loads((tmp_path / "config.json").read_text())["rope_parameters"]
    old = {"torch_dtype": "float32"}
    if family == "gemma3":
        old |= {"rope_local_base_freq": rope["sliding_attention"]["rope_theta"], "sliding_window_pattern": 2}
        rope = rope["full_attention"]
    else:
        rope["type"] = rope.pop("rope_type")
    old["rope_theta"] = rope.pop("rope_theta")
    if family == "phi3":
        old["partial_rotary_factor"] = rope.pop("partial_rotary_factor")
    old["rope_scaling"] = None if kind == "default" else rope
    hub.edit_config(tmp_path, without=["rope_parameters", "layer_types", "dtype", "_sliding_window_pattern"], **old)
    check_folder(tmp_path)


@pytest.mark.parametrize("family", CLASSES)
def test_the_defaults_are_those_of_transformers(family):
    lines = re.findall(r"^config (.*)", (SKETCHES / f"{family}.sketch").read_text(), re.MULTILINE)
    theirs = config_class(family).__dataclass_fields__
    ours = {
        key: json.loads(value.replace("none", "null")) for key, value in re.findall(r"(\w+)=([^,]+)", ",".join(lines))
    }
    # Without these two, the weights decide.
    shared = set(ours) & set(theirs) - {"vocab_size", "intermediate_size"}
    assert len(shared) > 10
    assert {key: ours[key] for key in shared} == {key: theirs[key].default for key in shared}


@pytest.mark.parametrize("family", CLASSES)
def test_a_config_that_leaves_settings_out(tmp_path, family):
    hub.save(random_model(family, 300, tie_word_embeddings=family.startswith(("gemma", "gpt2"))), tmp_path)
    config = json.loads((tmp_path / "config.json").read_text())
    needed = r"model_type|architectures|.*_size|num_.*|n_.*|head_dim|.*_bias|.*_token_id"
    hub.edit_config(tmp_path, without=[key for key in config if not re.fullmatch(needed, key)])
    check_folder(tmp_path)


@pytest.mark.parametrize(
    ("family", "settings"),
    [
        ("mistral", {"sliding_window": 3, "layer_types": LAYER_TYPES}),
        ("gemma", {"hidden_act": "gelu"}),
        ("gemma3", {"attn_logit_softcapping": 0.5}),
        ("gpt2", {"scale_attn_weights": False, "scale_attn_by_inverse_layer_idx": True}),
        ("gpt2", {"num_attention_heads": 1, "num_hidden_layers": 2, "n_layer": 12}),
        ("llama", {"rope_scaling": {"rope_type": "linear", "factor": 3.0}, "rope_theta": 70.0}),
        ("phi3", {"auto_map": {"AutoConfig": "own.Config"}, "full_attn_mod": 1, "lm_head_bias": False}),
    ],
)
def test_settings_that_transformers_reads_in_its_own_way(tmp_path, family, settings):
    layers = {"n_layer": 2} if family == "gpt2" else {"num_hidden_layers": 2}
    if family == "gemma3":
        layers["layer_types"] = LAYER_TYPES
    hub.edit_config(hub.save(random_model(family, 400, **layers), tmp_path), **settings)
    check_folder(tmp_path)


def test_a_stored_head_wins_over_a_tie(tmp_path):
    hub.edit_config(hub.save(random_model("llama", tie_word_embeddings=False), tmp_path), tie_word_embeddings=True)
    check_folder(tmp_path)


@pytest.mark.parametrize("kind", ["default", "llama3", "yarn"])
def test_late_positions(tmp_path, kind):
    model = random_model("llama", 500, kind, max_position_embeddings=131072)
    inputs = hub.text_inputs(0, hub.VOCABULARY, rows=1) | {"position_ids": np.arange(12)[None] * 997 + 10000}
    hub.check_run(hub.save(model, tmp_path), inputs, hub.outputs_of(model, inputs))


@pytest.mark.parametrize(
    ("family", "head"),
    [
        (family, head)
        for family in CLASSES
        for head in ["Model", "ForSequenceClassification", "ForTokenClassification"]
        if (family, head) != ("gemma3", "ForTokenClassification")
    ],
)
def test_other_heads(tmp_path, family, head):
    model = random_model(family, 600, head=head, num_labels=3)
    inputs = hub.text_inputs(1, hub.VOCABULARY, rows=3, side="left" if family < "m" else "right")
    inputs["input_ids"][inputs["attention_mask"] == 0] = model.config.pad_token_id
    expected = hub.outputs_of(model, inputs)
    hub.check_run(hub.save(model, tmp_path), inputs, expected)
    if family == "llama":
        hub.check_export(tmp_path, inputs, expected)


def test_a_classifier_without_a_padding_token_goes_by_the_mask(tmp_path):
    model = random_model("qwen2", head="ForSequenceClassification", pad_token_id=None)
    inputs = hub.text_inputs(0, hub.VOCABULARY, rows=3)
    rows = [{"input_ids": ids[None, mask == 1]} for ids, mask in zip(*inputs.values(), strict=True)]
    expected = np.concatenate([hub.outputs_of(model, row)["logits"] for row in rows])
    hub.check_run(hub.save(model, tmp_path), inputs, {"logits": expected})


@pytest.mark.parametrize("window", [6, 7])
def test_gemma_3_that_sees_both_ways(tmp_path, window):
    settings = {"use_bidirectional_attention": True, "num_hidden_layers": 2, "layer_types": LAYER_TYPES}
    hub.edit_config(hub.save(random_model("gemma3", head="Model", **settings), tmp_path), sliding_window=window)
    check_folder(tmp_path, transformers.AutoModel)


def test_a_decoder_as_a_sentence_transformer(tmp_path):
    """As Qwen3-Embedding is published: the bare weights, under the name of the language model."""
    model = random_model("qwen3", head="Model")
    hub.edit_config(hub.save(model, tmp_path), architectures=["Qwen3ForCausalLM"])
    steps = {"Transformer": "", "Pooling": "1_Pooling", "Normalize": "2_Normalize"}
    modules = [{"path": path, "type": f"sentence_transformers.models.{name}"} for name, path in steps.items()]
    hub.write_json(tmp_path / "modules.json", modules)
    (tmp_path / "1_Pooling").mkdir()
    pooling = {"pooling_mode_lasttoken": True, "pooling_mode_mean_tokens": False}
    hub.write_json(tmp_path / "1_Pooling" / "config.json", pooling)
    inputs = hub.text_inputs(0, hub.VOCABULARY, side="left")
    expected = hub.outputs_of(model, inputs)
    last = expected["last_hidden_state"][:, -1]
    actual, _ = hub.run_model(tmp_path, inputs)
    assert "sentence_embedding" in actual
    hub.assert_agree(actual, expected | {"sentence_embedding": last / np.linalg.norm(last, axis=1, keepdims=True)})


@pytest.mark.parametrize("has_first_names", [True, False])
def test_the_text_model_within_gemma_3(tmp_path, has_first_names):
    text = random_settings("gemma3", 0, "linear", for_gguf=has_first_names) | {"tie_word_embeddings": has_first_names}
    if has_first_names:
        # transformers leaves out the cap when the model also sees pictures, and llama.cpp does not.
        text["final_logit_softcapping"] = None
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.Gemma3Config(
        text_config=text,
        vision_config=sizes | {"image_size": 8, "patch_size": 4},
        mm_tokens_per_image=4,
        tie_word_embeddings=has_first_names,
    )
    model = hub.tiny(transformers.Gemma3ForConditionalGeneration, config, 0)
    saving = {"with_tokenizer": True, "save_original_format": has_first_names}
    hub.check_decoder(model, tmp_path, 0, with_gguf=has_first_names, **saving)


def test_a_gguf_of_llama_with_a_window(tmp_path):
    model = random_model("mistral", for_gguf=True, sliding_window=5)
    gguf = hub.to_gguf(hub.save(model, tmp_path / "m"), tmp_path / "m.gguf", change=lambda w: w.add_sliding_window(5))
    hub.check_greedy(gguf, model, [5, 6, 7])


@pytest.mark.parametrize(
    ("family", "change"),
    [
        ("gemma3", lambda writer: writer.add_sliding_window_pattern(2)),
        ("gemma3", lambda writer: writer.add_sliding_window_pattern([False, True, True, False, True, False, True])),
        ("gemma2", lambda writer: writer.add_rope_freq_base(300.0)),
        ("llama", lambda writer: writer.add_float32("llama.rope.scale_linear", 3.0)),
        ("llama", lambda writer: writer.add_rope_scaling_factor(3.0)),
    ],
)
def test_keys_that_only_other_writers_of_gguf_set(tmp_path, family, change):
    folder = hub.save(random_model(family, for_gguf=True), tmp_path / "model", with_tokenizer=True)
    gguf = hub.to_gguf(folder, tmp_path / "model.gguf", "f32", change)
    inputs = hub.text_inputs(0, hub.VOCABULARY, 40, rows=1)
    hub.check_run(
        gguf, inputs, {"logits": llama_cpp_peer.logits(gguf, inputs["input_ids"][0].tolist())[None]}, share=F16_CACHE
    )


YARN = {"rope_type": "yarn", "factor": 2.0}
LONG = {"rope_type": "longrope", "short_factor": [1.0], "long_factor": [1.0]}


@pytest.mark.parametrize(
    ("family", "settings", "words"),
    [
        ("llama", {"rope_parameters": {"rope_type": "su2"}}, "rope_type is 'su2'"),
        ("llama", {"rope_scaling": {"type": "mrope"}}, "rope_type is 'mrope'"),
        ("llama", {"rope_parameters": {"rope_type": "linear"}}, "factor is missing"),
        ("llama", {"rope_parameters": YARN | {"llama_4_scaling_beta": 0.1}}, "llama_4_scaling_beta"),
        ("llama", {"rope_parameters": LONG}, "_factor has to be a list of"),
        ("llama", {"rope_parameters": {"rope_theta": -1}}, "rope_theta"),
        ("llama", {"rope_parameters": [1]}, "rope_parameters"),
        ("llama", {"partial_rotary_factor": 0.5}, "partial_rotary_factor"),
        ("llama", {"rope_interleaved": True}, "rope_interleaved"),
        ("llama", {"hidden_act": "xielu"}, "xielu"),
        ("llama", {"is_causal": False}, "is_causal"),
        ("llama", {"auto_map": {"AutoModel": "own.Model"}, "scale_depth": 1.4}, "scale_depth"),
        ("llama", {"architectures": ["LlamaForRewards"]}, "LlamaForRewards"),
        ("llama", {"model_type": "alpaca"}, "'alpaca' is not known"),
        ("llama", {"quantization_config": {"quant_method": "gptq", "bits": 4}}, "gptq"),
        ("llama", {"quantization_config": {"quant_method": "awq"}}, "awq"),
        ("llama", {"quantization_config": {"quant_method": "bitsandbytes"}}, "bitsandbytes"),
        ("llama", {"quantization_config": {"quant_method": "compressed-tensors"}}, "compressed-tensors"),
        ("llama", {"quantization_config": {"load_in_8bit": True}}, "quantization_config"),
        ("qwen3", {"layer_types": ["chunked_attention"] * 3}, "chunked_attention"),
        ("qwen3", {"layer_types": ["sliding_attention"] * 3, "use_sliding_window": False}, "sliding_window"),
        ("gemma2", {"layer_types": ["full_attention"]}, "layer_types has no entry for layer 1"),
        ("gemma2", {"use_bidirectional_attention": True}, "use_bidirectional_attention"),
        ("phi3", {"lm_head_bias": True}, "lm_head_bias"),
        ("gpt2", {"add_cross_attention": True}, "add_cross_attention"),
        # These disagree with the weights.
        ("llama", {"num_hidden_layers": 9}, "the config has 9 layers, but the checkpoint has no 'model.layers."),
        ("llama", {"num_hidden_layers": 1}, "the config has 1 layer, but the checkpoint also has 'model.layers.1'"),
        ("llama", {"head_dim": 4}, "q_proj.weight' is"),
        ("llama", {"num_key_value_heads": 12}, "k_proj.weight' is"),
        ("llama", {"intermediate_size": 100}, "by the config it is 100 × any"),
        ("llama", {"vocab_size": 100}, "embed_tokens.weight' is 288 ×"),
        ("gemma2", {"hidden_size": 120}, "by the config it is 288 × 120"),
        ("gemma3", {"num_attention_heads": 1, "num_key_value_heads": 1}, "q_proj.weight' is"),
        ("phi3", {"head_dim": 32}, "qkv_proj.weight' is"),
        ("gpt2", {"n_embd": 120}, "wte.weight' is"),
        ("gpt2", {"n_positions": 4096}, "wpe.weight' is"),
        ("mistral", {"model_type": "qwen2", "architectures": None}, "q_proj.bias"),
    ],
)
def test_a_refused_config(tmp_path, family, settings, words):
    hub.edit_config(hub.save(random_model(family), tmp_path), **settings)
    for command in (["run", tmp_path, "--random"], ["generate", tmp_path, "--ids", "3,4"]):
        assert words in hub.refusal(*command)
    assert "weight" in hub.run("inspect", tmp_path, "--json").stdout


@pytest.mark.parametrize("family", ["llama", "gemma3", "gpt2"])
def test_an_untied_head_that_is_missing(tmp_path, family):
    hub.edit_config(hub.save(random_model(family, tie_word_embeddings=True), tmp_path), tie_word_embeddings=False)
    assert "lm_head" in hub.refusal("generate", tmp_path, "--ids", "3")


def test_an_unknown_setting_is_reported(tmp_path):
    hub.edit_config(hub.save(random_model("llama"), tmp_path), residual_multiplier=0.5)
    assert "residual_multiplier" in hub.run("generate", tmp_path, "--ids", "3", "--max-tokens", "1").stderr


def change_weights(folder, change):
    weights = safetensors.torch.load_file(folder / "model.safetensors")
    change(weights)
    (folder / "model.safetensors").unlink()
    safetensors.torch.save_file(weights, folder / "model.safetensors", {"format": "pt"})


UP = "model.layers.0.mlp.up_proj."


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda weights: weights.update({UP + "weight": weights[UP + "weight"].to(torch.int8)}), UP + "weight"),
        (lambda weights: weights.update({UP + "qweight": weights.pop(UP + "weight").int()}), UP[:-1]),
        (lambda weights: weights.update({UP + "base_layer.weight": weights.pop(UP + "weight")}), UP[:-1]),
        (lambda weights: weights.update({UP + "lora_A.weight": torch.ones(2, 8)}), UP + "lora_A"),
        (lambda weights: weights.pop("model.norm.weight"), "norm"),
    ],
)
def test_refused_weights(tmp_path, change, words):
    change_weights(hub.save(random_model("llama"), tmp_path), change)
    assert words in hub.refusal("generate", tmp_path, "--ids", "3")


def test_weights_in_fp8(tmp_path):
    model = random_model("qwen3", hidden_size=48, intermediate_size=32, head_dim=16)
    random = torch.Generator().manual_seed(0)

    def quantise(weights):
        for name in [name for name in weights if name.endswith("proj.weight")]:
            scales = 0.01 + torch.rand([size // 16 for size in weights[name].shape], generator=random) / 50
            spread = scales.repeat_interleave(16, 0).repeat_interleave(16, 1)
            weights |= {name: (weights[name] / spread).to(torch.float8_e4m3fn), name + "_scale_inv": scales}
            model.get_parameter(name).data = weights[name].float() * spread

    change_weights(hub.save(model, tmp_path), quantise)
    hub.edit_config(tmp_path, quantization_config={"quant_method": "fp8", "weight_block_size": [16, 16]})
    inputs = hub.text_inputs(0, hub.VOCABULARY)
    hub.check_run(tmp_path, inputs, hub.outputs_of(model, inputs))
    change_weights(tmp_path, lambda weights: weights.pop(UP + "weight_scale_inv"))
    assert UP + "weight" in hub.refusal("generate", tmp_path, "--ids", "3")


def test_a_folder_with_only_an_adapter(tmp_path):
    weights = {f"base_model.model.{UP}lora_{part}.weight": torch.ones(4, 4) for part in "AB"}
    safetensors.torch.save_file(weights, tmp_path / "adapter_model.safetensors")
    hub.write_json(tmp_path / "adapter_config.json", {"peft_type": "LORA", "base_model_name_or_path": "some/base"})
    for command in (["run", tmp_path, "--random"], ["generate", tmp_path, "--ids", "3"]):
        assert "an adapter for 'some/base'" in hub.refusal(*command)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda writer: writer.add_float32("llama.residual_scale", 0.5), "llama.residual_scale"),
        (lambda writer: writer.add_uint32("prism.hadamard.version", 1), "prism.hadamard.version"),
        (lambda writer: writer.add_string("llama.rope.scaling.type", "ntk"), "'ntk'"),
        (lambda writer: writer.add_rope_scaling_attn_factors(1.5), "llama.rope.scaling.attn_factor"),
        (lambda writer: writer.add_rope_dimension_count(4), "partial_rotary_factor"),
        (lambda writer: writer.add_value_length(4), "llama.attention.value_length"),
        (lambda writer: writer.add_causal_attention(False), "is_causal"),
        (lambda writer: writer.add_head_count_kv([1, 2]), "head_count_kv' differs from layer to layer"),
        (lambda writer: writer.add_head_count(0), "llama.attention.head_count"),
        (lambda writer: writer.add_block_count(3), "3 layers"),
        (lambda writer: writer.kv_data[0].pop("llama.embedding_length"), "llama.embedding_length' is missing"),
        (lambda writer: writer.add_string("general.architecture", "alpaca"), "alpaca"),
        (lambda writer: writer.add_tensor("blk.0.attn_q.scale", np.ones(1, np.float32)), "blk.0.attn_q.scale"),
        (lambda writer: writer.add_tensor("output_norm.bias", np.ones(8, np.float32)), "output_norm.bias"),
    ],
)
def test_a_refused_gguf(tmp_path, change, words):
    folder = hub.save(random_model("llama", for_gguf=True, num_hidden_layers=2), tmp_path / "model")
    gguf = hub.to_gguf(folder, tmp_path / "model.gguf", change=change)
    assert words in hub.refusal("generate", gguf, "--ids", "3")
    assert "token_embd" in hub.run("inspect", gguf).stdout


STORY = (
    "The lighthouse keeper climbed the stairs every evening, counted the ships on the horizon, and wrote their names "
    "in a book that nobody else had ever read. One night in November, a boat that was not in the book came out of the "
    "fog. It carried no lights, and its sails were the colour of"
)


def published(repository):
    wanted = ["*.json", "merges.txt", "model.safetensors"]
    return Path(snapshot_download(repository, allow_patterns=wanted, ignore_patterns=["*/*"]))


def gguf_of(repository, scratch, kind="f16"):
    if "gpt2" not in repository:
        return llama_cpp_peer.gguf_of(published(repository), kind)
    # These files hold the masks of attention, at which the converter would stop.
    without_masks = staticmethod(lambda item: None if item[0].endswith(".attn.bias") else item)
    hub.to_gguf(published(repository), scratch / "f16.gguf", filter_tensors=without_masks)
    if kind != "f16":
        llama_cpp_peer.quantise(scratch / "f16.gguf", scratch / f"{kind}.gguf", kind)
    return scratch / f"{kind}.gguf"


@pytest.mark.parametrize(
    "repository",
    [
        "HuggingFaceTB/SmolLM2-135M",
        "HuggingFaceTB/SmolLM2-135M-Instruct",
        "openai-community/gpt2",
        "distilbert/distilgpt2",
    ],
)
def test_a_published_model(tmp_path, repository):
    folder = published(repository)
    model, paths = hub.load(folder), [folder, gguf_of(repository, tmp_path)]
    ids = transformers.AutoTokenizer.from_pretrained(folder)(STORY)["input_ids"][:24]
    inputs = {"input_ids": np.array([ids, ids[::-1]]), "attention_mask": np.array([[1] * 24, [1] * 15 + [0] * 9])}
    expected = hub.outputs_of(model, inputs)
    errors = [hub.check_run(path, inputs, expected) for path in paths]
    print(repository, "errors", errors, "near ties", hub.check_greedy(paths, model, ids))


@pytest.mark.parametrize(
    ("repository", "kind"),
    [
        *[("HuggingFaceTB/SmolLM2-135M-Instruct", kind) for kind in ("q8_0", "q4_0", "q4_k_m")],
        ("distilbert/distilgpt2", "q4_k_m"),
    ],
)
def test_a_quantised_gguf(tmp_path, repository, kind):
    """llama.cpp runs the weights as it decodes them. On the blocks it would round the activations, and we do not."""
    gguf, decoded = gguf_of(repository, tmp_path, kind), tmp_path / "decoded.gguf"
    llama_cpp_peer.quantise(gguf, decoded, "f32")
    ids = transformers.AutoTokenizer.from_pretrained(published(repository))(STORY)["input_ids"][:32]
    expected = {"logits": llama_cpp_peer.logits(decoded, ids, threads=1)[None]}
    decoded.unlink()
    print(repository, kind, "error", hub.check_run(gguf, {"input_ids": np.array([ids])}, expected, share=F16_CACHE))


def write_quantised(golden):
    """The GGUF in Q4_0, and llama.cpp's logits for its decoded weights and the ids 3 to 8."""
    llama_cpp_peer.quantise(golden / "model.gguf", golden / "q4_0.gguf", "q4_0")
    llama_cpp_peer.quantise(golden / "q4_0.gguf", decoded := golden / "decoded.gguf", "f32")
    np.savez(golden / "q4_0.npz", logits=llama_cpp_peer.logits(decoded, list(range(3, 9)), threads=1)[None])
    decoded.unlink()


def fixture(family, kind="default", with_gguf=False, with_tokenizer=False, **settings):
    """A function for FIXTURES."""
    sizes = hub.TOKENS | ({} if with_tokenizer else {"vocab_size": 48})
    if family == "gpt2":
        sizes |= {"n_embd": 16, "n_head": 2, "n_layer": 2, "n_inner": 24, "n_positions": 32, "n_ctx": 32}
    else:
        sizes |= {"hidden_size": 16, "intermediate_size": 24, "num_hidden_layers": 2, "rms_norm_eps": 1e-3}
        sizes |= {"num_attention_heads": 2, "num_key_value_heads": 1, "max_position_embeddings": CONTEXT}
    if kind != "default":
        rope = random_rope(np.random.default_rng(1), kind, 4, for_gguf=True)
        sizes["rope_parameters"] = rope | {"rope_theta": 50.0}

    def write(folder):
        inputs = hub.text_inputs(0, sizes["vocab_size"], 6)
        prompt, config = inputs["input_ids"][0].tolist(), config_class(family)(**sizes | settings)
        models = (hub.tiny(model_class(family), config, seed, 1.0 if with_tokenizer else GAIN) for seed in range(99))
        model = next(each for each in models if hub.telling_reply(each, prompt))
        hub.save(model, folder, torch.float16, with_tokenizer)
        hub.write_golden(folder, inputs, hub.outputs_of(model, inputs), model, prompt, with_gguf)
        if with_tokenizer:
            write_quantised(folder / "golden")

    return write


GEMMA = {"head_dim": 8, "query_pre_attn_scalar": 8, "sliding_window": 4, "final_logit_softcapping": 2.0}
FIXTURES = {
    # The one that the tests of chats and of the window use.
    "llama": fixture(
        "llama",
        with_gguf=True,
        with_tokenizer=True,
        hidden_size=32,
        intermediate_size=64,
        num_attention_heads=4,
        num_key_value_heads=2,
        max_position_embeddings=4096,
        rms_norm_eps=1e-6,
        tie_word_embeddings=True,
    ),
    "llama3": fixture("llama", "llama3", with_gguf=True, attention_bias=True, mlp_bias=True),
    "mistral": fixture("mistral", "dynamic", sliding_window=4, max_position_embeddings=12),
    "qwen2": fixture("qwen2", "proportional", use_sliding_window=True, sliding_window=4, max_window_layers=1),
    "qwen3": fixture("qwen3", "yarn", with_gguf=True, head_dim=12),
    "gemma": fixture("gemma", head_dim=8),
    "gemma2": fixture("gemma2", with_gguf=True, attn_logit_softcapping=1.5, **GEMMA),
    "gemma3": fixture("gemma3", sliding_window_pattern=2, rope_scaling={"rope_type": "linear", "factor": 4.0}, **GEMMA),
    "phi3": fixture("phi3", "longrope", with_gguf=True, original_max_position_embeddings=12, sliding_window=9),
    "gpt2": fixture("gpt2", with_gguf=True),
}
