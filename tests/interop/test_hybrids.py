"""Mixtures of experts, Qwen3.5's linear attention and Gemma 4, against transformers, llama.cpp and onnxruntime."""

import functools
import json

import hub_models as hub
import llama_cpp_peer
import numpy as np
import pytest
import running
import torch
import transformers
from emberscope import run
from hub_models import pick

SEEDS = range(6)
# An even seed keeps to what a GGUF can state. An odd one is free, and is tried as a folder alone.
FOR_GGUF = range(0, 100, 2)


def usual(random):
    heads, kv_heads = pick(random, (2, 1), (4, 2), (3, 3), (6, 2))
    return {
        "vocab_size": 48,
        "hidden_size": pick(random, 24, 48),
        "intermediate_size": pick(random, 24, 40),
        "num_hidden_layers": pick(random, 2, 3),
        "num_attention_heads": heads,
        "num_key_value_heads": kv_heads,
        "head_dim": pick(random, 8, 16),
        "max_position_embeddings": 128,
        "rms_norm_eps": pick(random, 1e-6, 1e-2),
        "tie_word_embeddings": pick(random, False, True),
    }


def rope(random):
    yarn = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 32}
    kind = pick(random, {"rope_type": "default"}, {"rope_type": "linear", "factor": 2.0}, yarn)
    return kind | {"rope_theta": pick(random, 100.0, 1e4)}


def mixtral(random, is_free):
    settings = {
        "num_local_experts": pick(random, 3, 4, 12),
        "num_experts_per_tok": pick(random, 1, 2, 3),
        "rope_parameters": rope(random),
    }
    if is_free:
        settings |= {"sliding_window": pick(random, 5, 9), "hidden_act": pick(random, "gelu", "relu")}
    return settings


def qwen3_moe(random, is_free):
    settings = {
        "num_experts": pick(random, 4, 12),
        "num_experts_per_tok": pick(random, 2, 4),
        "moe_intermediate_size": pick(random, 8, 20),
        "norm_topk_prob": not is_free,
        "attention_bias": pick(random, False, True),
        "rope_parameters": rope(random),
    }
    if is_free:
        settings |= pick(random, {"decoder_sparse_step": 2}, {"mlp_only_layers": [1]})
        settings |= {"use_sliding_window": pick(random, False, True), "sliding_window": 6}
    return settings


def qwen3_5(random, is_free):
    key_heads, value_heads = pick(random, (2, 4), (2, 6), (3, 3))
    kinds = pick(random, "lf", "llf", "fll")
    sections = {"mrope_section": [1, 1, 0], "mrope_interleaved": True}
    return {
        "num_hidden_layers": len(kinds),
        "layer_types": ["linear_attention" if kind == "l" else "full_attention" for kind in kinds],
        "head_dim": 16,
        "linear_num_key_heads": key_heads,
        "linear_num_value_heads": value_heads,
        "linear_key_head_dim": pick(random, 4, 19),
        # The kernel takes 64, 32, 16, 8 or 1 at a time.
        "linear_value_head_dim": pick(random, 6, 16, 83),
        "linear_conv_kernel_dim": pick(random, 2, 4),
        "attention_bias": pick(random, False, True),
        "hidden_act": "gelu" if is_free else "silu",
        "rope_parameters": rope(random) | sections | {"partial_rotary_factor": pick(random, 0.25, 0.5, 1.0)},
    }


def qwen3_5_moe(random, is_free):
    return qwen3_5(random, is_free) | {
        "num_experts": pick(random, 4, 12),
        "num_experts_per_tok": pick(random, 2, 3),
        "moe_intermediate_size": pick(random, 8, 20),
        "shared_expert_intermediate_size": 12,
        "intermediate_size": None,
    }


def gemma4_unified(random, is_free):
    kinds, shared = pick(random, ("ssf", 0), ("sfsf", 2), ("sfssf", 2), ("sfsf", 1))
    full = {"rope_type": "proportional", "partial_rotary_factor": pick(random, 0.25, 0.5), "rope_theta": 1e3}
    sliding = rope(random) if is_free else {"rope_type": "default", "rope_theta": 50.0}
    return {
        "num_hidden_layers": len(kinds),
        "layer_types": ["sliding_attention" if kind == "s" else "full_attention" for kind in kinds],
        "num_kv_shared_layers": shared,
        "use_double_wide_mlp": pick(random, False, True),
        "sliding_window": pick(random, 4, 7),
        "global_head_dim": pick(random, 24, 32),
        "final_logit_softcapping": pick(random, None, 3.0),
        "attention_bias": pick(random, False, True),
        "hidden_activation": "silu" if is_free else "gelu_pytorch_tanh",
        "rope_parameters": {"full_attention": full, "sliding_attention": sliding},
    } | pick(random, {}, {"attention_k_eq_v": True, "num_global_key_value_heads": 1})


def gemma4(random, is_free):
    experts = {"enable_moe_block": True, "num_experts": 5, "top_k_experts": 2, "moe_intermediate_size": 12}
    embeddings = {"hidden_size_per_layer_input": pick(random, 0, 4, 8), "vocab_size_per_layer_input": 48}
    return gemma4_unified(random, is_free) | embeddings | pick(random, {}, experts)


FAMILIES = {
    "mixtral": ("Mixtral", mixtral),
    "qwen3_moe": ("Qwen3Moe", qwen3_moe),
    "qwen3_5": ("Qwen3_5", qwen3_5),
    "qwen3_5_moe": ("Qwen3_5Moe", qwen3_5_moe),
    "gemma4": ("Gemma4", gemma4),
    "gemma4_unified": ("Gemma4Unified", gemma4_unified),
}


def class_of(family, suffix):
    return getattr(transformers, FAMILIES[family][0] + suffix)


def config_of(family, seed=0, **changes):
    random = np.random.default_rng([seed, len(family)])
    settings = usual(random) | FAMILIES[family][1](random, seed not in FOR_GGUF) | changes
    given = {key: value for key, value in settings.items() if value is not None}
    return class_of(family, "ForCausalLM").config_class(**given)


def tiny(model_class, config, seed=0):
    model = hub.tiny(model_class, config, seed)
    for name, each in [*model.named_parameters(), *model.named_buffers()]:
        if name.endswith("layer_scalar"):
            each.fill_(torch.randint(48, 80, ()) / 64)
        # Gemma 4 does not divide its scores by a head's width, and attention as sharp as that is chaotic.
        elif name.endswith("q_norm.weight") and config.model_type.startswith("gemma4"):
            each.data /= 4
        # A state that lasts for many tokens shows whether it is carried from step to step.
        elif name.endswith("A_log"):
            each.data = torch.randint(-32, 4, each.shape) / 8
    return model


def model_of(family, seed=0, **changes):
    return tiny(class_of(family, "ForCausalLM"), config_of(family, seed, **changes), seed)


def to_gguf(folder, target, **options):
    options = {"no_mtp": True} | options
    vocabulary = folder / "tokenizer.json"
    if vocabulary.exists() or "gemma4" not in (folder / "config.json").read_text():
        return hub.to_gguf(folder, target, **options)
    # Gemma's converter cuts the embeddings to as many rows as this file has tokens.
    hub.write_json(vocabulary, {"model": {"vocab": list(range(48))}, "added_tokens": []})
    hub.to_gguf(folder, target, set_vocab=lambda self: self._set_vocab_none(), **options)
    vocabulary.unlink()
    return target


def case_for(model, seed=0, length=12):
    inputs = hub.text_inputs(seed, 48, length, side="left" if seed % 4 > 1 else "right")
    return inputs, hub.outputs_of(model, inputs)


def prompt_of(inputs):
    return inputs["input_ids"][0].tolist()


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("family", FAMILIES)
def test_random_models(family, seed, tmp_path):
    model = model_of(family, seed)
    dtype = (torch.float32, torch.float16, torch.bfloat16)[seed % 3]
    # The original format has a tensor for each expert, and the other one stacks them.
    paths = [hub.save(model, tmp_path / "model", dtype, save_original_format=seed in FOR_GGUF)]
    # llama.cpp converts the unified models only as a whole.
    if seed in FOR_GGUF and family != "gemma4_unified":
        paths.append(to_gguf(paths[0], tmp_path / "model.gguf"))
    inputs, expected = case_for(model, seed)
    for path in paths:
        hub.check_run(path, inputs, expected)
    hub.check_export(paths[seed // 2 % len(paths)], inputs, expected)
    hub.check_greedy(paths, model, prompt_of(inputs))


@pytest.mark.parametrize("family", ["qwen3_moe", "qwen3_5_moe", "gemma4"])
def test_a_prompt_of_several_chunks(family, tmp_path):
    model = model_of(family, max_position_embeddings=2048)
    inputs, expected = case_for(model, length=700)
    hub.check_run(hub.save(model, tmp_path), inputs, expected)
    hub.check_greedy(tmp_path, model, prompt_of(inputs), count=8)


@pytest.mark.parametrize("family", ["qwen3_5", "qwen3_5_moe", "gemma4", "gemma4_unified"])
def test_the_text_model_of_a_multimodal_one(family, tmp_path):
    text = config_of(family, 2)
    if family.startswith("qwen"):
        vision = {"depth": 1, "hidden_size": 8, "intermediate_size": 8, "num_heads": 1, "patch_size": 2}
        others = {"vision_config": vision | {"out_hidden_size": text.hidden_size, "num_position_embeddings": 4}}
    else:
        others = {"image_token_id": 5, "video_token_id": 6, "audio_token_id": 7}
    config = class_of(family, "Config")(text_config=text, tie_word_embeddings=text.tie_word_embeddings, **others)
    model = tiny(class_of(family, "ForConditionalGeneration"), config)
    folder = hub.save(model, tmp_path / "model")
    inputs, _ = case_for(model)
    inputs["input_ids"][0, 1:4] = [5, 6, 7]
    expected = hub.outputs_of(model, inputs)
    hub.check_run(folder, inputs, expected)
    hub.check_export(folder, inputs, expected)
    hub.check_greedy(folder, model, prompt_of(inputs), count=16)
    # A GGUF knows nothing of the placeholders.
    inputs["input_ids"] = np.maximum(inputs["input_ids"], 8)
    hub.check_run(to_gguf(folder, tmp_path / "model.gguf"), inputs, hub.outputs_of(model, inputs))


@pytest.mark.parametrize("family", FAMILIES)
def test_a_model_without_its_head(family, tmp_path):
    model = model_of(family).model
    hub.check_run(hub.save(model, tmp_path), *case_for(model))


def test_gemma_4_that_sees_ahead(tmp_path):
    model = model_of("gemma4", use_bidirectional_attention="all", sliding_window=6)
    folder = hub.save(model, tmp_path / "model")
    for path in folder, to_gguf(folder, tmp_path / "model.gguf"):
        hub.check_run(path, *case_for(model))
        assert "cannot write text" in hub.refusal("generate", path, "--ids", "3,4")


@pytest.mark.parametrize(
    ("family", "without", "settings"),
    [
        ("mixtral", ["rope_parameters"], {}),
        ("qwen3_moe", ["rope_parameters", "num_local_experts"], {"num_experts": 4, "rope_theta": 50.0}),
        ("qwen3_5", ["rope_parameters", "partial_rotary_factor", "layer_types"], {"full_attention_interval": 2}),
        ("gemma4", ["per_layer_config", "rope_parameters"], {"global_head_dim": 24, "num_global_key_value_heads": 1}),
    ],
)
def test_older_spellings_and_defaults(family, without, settings, tmp_path):
    fitting = {
        "qwen3_moe": {"num_experts": 4},
        "qwen3_5": {"num_hidden_layers": 2, "layer_types": ["linear_attention", "full_attention"]},
        # Without attention_k_eq_v, the count of global heads has no effect.
        "gemma4": {
            "global_head_dim": 24,
            "attention_k_eq_v": False,
            "num_attention_heads": 4,
            "num_key_value_heads": 2,
        },
    }
    hub.edit_config(hub.save(model_of(family, **fitting.get(family, {})), tmp_path), without, **settings)
    hub.check_run(tmp_path, *case_for(hub.load(tmp_path)))


@pytest.mark.parametrize(
    ("family", "settings", "words"),
    [
        ("mixtral", {"num_local_experts": 5}, "5"),
        ("mixtral", {"num_experts_per_tok": 13}, "13"),
        ("mixtral", {"architectures": ["MixtralForQuestionAnswering"]}, "MixtralForQuestionAnswering"),
        ("qwen3_moe", {"hidden_act": "xielu"}, "xielu"),
        ("qwen3_5", {"attn_output_gate": False}, "attn_output_gate"),
        ("qwen3_5", {"layer_types": ["sliding_attention"] * 3}, "layer_types"),
        ("qwen3_5", {"linear_conv_kernel_dim": 3}, "linear_conv_kernel_dim"),
        ("gemma4", {"per_layer_config": {"0": {"sliding_window": 3}}}, "sliding_window"),
        ("gemma4", {"per_layer_config": {"0": {"head_dim": 4}}}, "per_layer_config"),
        ("gemma4", {"use_bidirectional_attention": "audio"}, "use_bidirectional_attention"),
    ],
)
def test_refusals_name_the_setting(family, settings, words, tmp_path):
    hub.edit_config(hub.save(model_of(family), tmp_path), **settings)
    assert words in hub.refusal("generate", tmp_path, "--ids", "3,4").replace(str(tmp_path), "")


def test_an_unknown_key_of_a_gguf_is_refused(tmp_path):
    folder = hub.save(model_of("qwen3_moe"), tmp_path / "model")
    path = to_gguf(folder, tmp_path / "model.gguf", change=lambda writer: writer.add_expert_weights_scale(2.5))
    assert "expert_weights_scale" in hub.refusal("generate", path, "--ids", "3,4")


@pytest.mark.parametrize(
    ("key", "value", "words"),
    [
        ("ssm.state_size", 2**31 - 1, "rows of a GGUF's linear attention"),
        ("ssm.state_size", 5, "attn_qkv"),
        ("ssm.group_count", 0, "ssm.group_count"),
        ("ssm.inner_size", 7, "ssm.inner_size"),
        ("ssm.conv_kernel", 3, "ssm_conv1d"),
        ("nextn_predict_layers", 9, "nextn_predict_layers"),
    ],
)
def test_keys_of_linear_attention_that_do_not_fit(key, value, words, tmp_path):
    folder = hub.save(model_of("qwen3_5"), tmp_path / "model")
    path = to_gguf(folder, tmp_path / "model.gguf", change=lambda writer: writer.add_uint32(f"qwen35.{key}", value))
    assert words in hub.refusal("generate", path, "--ids", "3,4")


def test_an_early_mixtral_gguf_has_a_tensor_for_each_expert(tmp_path):
    def take_apart(writer):
        tensors = writer.tensors[0]
        for name in [name for name in tensors if "_exps" in name]:
            for number, matrix in enumerate(tensors.pop(name).tensor):
                writer.add_tensor(name.replace("_exps", f".{number}"), matrix)

    model = model_of("mixtral", num_local_experts=12)
    path = to_gguf(hub.save(model, tmp_path / "model"), tmp_path / "model.gguf", change=take_apart)
    assert "ffn_up.11" in run("inspect", path, "--json").stdout
    hub.check_run(path, *case_for(model))


def test_qwen3_5_leaves_out_the_blocks_that_predict_further_tokens(tmp_path):
    model = model_of("qwen3_5")
    hub.edit_config(hub.save(model, tmp_path / "model"), mtp_num_hidden_layers=1)
    name = f"blk.{model.config.num_hidden_layers}.nextn.enorm.weight"
    path = to_gguf(
        tmp_path / "model",
        tmp_path / "model.gguf",
        no_mtp=False,
        change=lambda writer: writer.add_tensor(name, np.ones(8, np.float32)),
    )
    hub.check_run(path, *case_for(model))


def with_weights_of(path):
    """A change for `to_gguf` that puts in the weights of a quantised file, as the gguf package decodes them."""
    gguf = hub.converter().base.gguf

    def change(writer):
        for each in gguf.GGUFReader(path).tensors:
            stored = writer.tensors[0][each.name]
            stored.tensor = gguf.dequantize(each.data, each.tensor_type).reshape(stored.tensor.shape)

    return change


@pytest.mark.parametrize("family", ["mixtral", "qwen3_moe", "qwen3_5", "qwen3_5_moe", "gemma4"])
def test_quantised_ggufs_are_as_close_as_in_llama_cpp(family, tmp_path):
    # K blocks need rows of 256, and llama.cpp ignores these biases.
    sizes = {"hidden_size": 256, "num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 64}
    linear = {"linear_key_head_dim": 64, "linear_value_head_dim": 64, "linear_num_key_heads": 2}
    linear |= {"linear_num_value_heads": 4, "attention_bias": False}
    experts = {"moe_intermediate_size": 256, "num_experts": 4}
    own = {
        "mixtral": {"intermediate_size": 256, "num_local_experts": 4, "num_experts_per_tok": 2},
        "qwen3_moe": experts | {"attention_bias": False},
        "qwen3_5": linear | {"intermediate_size": 256},
        "qwen3_5_moe": linear | experts | {"shared_expert_intermediate_size": 256},
        "gemma4": experts
        | {"intermediate_size": 256, "enable_moe_block": True, "top_k_experts": 2, "global_head_dim": 128}
        | {"hidden_size_per_layer_input": 32, "vocab_size_per_layer_input": hub.VOCABULARY, "attention_bias": False}
        | {"num_hidden_layers": 4, "layer_types": ["sliding_attention", "full_attention"] * 2}
        | {"num_kv_shared_layers": 2},
    }
    # Qwen's tokenizer class adds tokens of its own.
    spare = {"vocab_size": hub.VOCABULARY + 32} if family.startswith("qwen") else {}
    model = model_of(family, **sizes | hub.TOKENS | spare | own[family])
    # Wider heads make Gemma's attention sharper still.
    for layer in model.model.layers if family == "gemma4" else []:
        layer.self_attn.q_norm.weight.data /= 4
    original = to_gguf(hub.save(model, tmp_path / "model", with_tokenizer=True), tmp_path / "f16.gguf")
    inputs = hub.text_inputs(0, hub.VOCABULARY, 96, rows=1)
    expected = hub.outputs_of(model, inputs)["logits"][0]

    def error_of(logits):
        # Rounding sends some tokens to other experts, in both programs.
        return np.median(np.linalg.norm(logits - expected, axis=1) / np.linalg.norm(expected, axis=1))

    for kind, types in {"q8_0": {"q8_0"}, "q4_0": {"q4_0"}, "q4_k_m": {"q4_k", "q6_k"}}.items():
        llama_cpp_peer.quantise(original, path := tmp_path / f"{kind}.gguf", kind)
        theirs = error_of(llama_cpp_peer.logits(path, prompt_of(inputs), threads=1))
        outputs, report = hub.run_model(path, inputs, "--profile")
        assert error_of(outputs["logits"][0]) < 1.15 * theirs < 0.7, kind
        decoded = to_gguf(tmp_path / "model", tmp_path / "f32.gguf", kind="f32", change=with_weights_of(path))
        hub.assert_agree(outputs, hub.run_model(decoded, inputs)[0])
        routed = [step for step in report["profile"] if step["operation"] == "product with chosen experts"]
        products = {"qwen3_5": 0, "gemma4": 2}.get(family, 3)
        assert len(routed) == products * model.config.num_hidden_layers
        assert {step["implementation"].split()[0] for step in routed} <= types

        # One token at a time takes other paths through the kernels.
        reply = hub.generate(path, prompt_of(inputs)[:8], 32)
        ids = np.array([reply["prompt_ids"] + reply["ids"]])
        logits = torch.from_numpy(hub.run_model(path, {"input_ids": ids})[0]["logits"][0, 7:-1])
        whole = logits.log_softmax(1)[range(32), reply["ids"]].numpy()
        assert np.median(np.abs(np.log([token["probability"] for token in reply["tokens"]]) - whole)) < 0.05, kind


def check_reply(path, model, prompt, *options):
    reply = hub.generate(path, prompt, 12, *options)
    logits = hub.greedy(model, prompt, 12, reply["ids"])[1]
    ours = [token["probability"] for token in reply["tokens"]]
    np.testing.assert_allclose(ours, logits.softmax(1).amax(1), rtol=5e-3)


@pytest.mark.parametrize("family", ["mixtral", "qwen3_moe", "qwen3_5_moe", "gemma4"])
def test_ablations(family, tmp_path):
    # No layer of these shares the keys of the first.
    kinds = ["sliding_attention"] * 2 + ["full_attention", "sliding_attention", "full_attention"]
    sharing = {"num_hidden_layers": 5, "layer_types": kinds, "num_kv_shared_layers": 2}
    model = model_of(family, **sharing if family == "gemma4" else {})
    folder = hub.save(model, tmp_path / "model")
    paths = [folder, to_gguf(folder, tmp_path / "model.gguf")]
    prompt = [9, 20, 31, 4, 17, 40, 8, 26]
    options = []
    for number, layer in enumerate(model.model.layers):
        is_linear = hasattr(layer, "linear_attn")
        width = layer.linear_attn.head_v_dim if is_linear else layer.self_attn.head_dim
        projection = layer.linear_attn.out_proj if is_linear else layer.self_attn.o_proj
        projection.weight.data[:, width : 2 * width] = 0
        options += ["--zero-head", f"{number}.1"]
    for path in paths:
        check_reply(path, model, prompt, *options)
    model.model.layers[0].register_forward_hook(lambda _, given, __: given[0])
    for path in paths:
        check_reply(path, model, prompt, *options, "--drop-layer", 0)


@pytest.mark.parametrize("position", [3, -1])
@pytest.mark.parametrize("family", ["mixtral", "qwen3_5_moe", "gemma4"])
def test_looking_inside(family, position, tmp_path):
    model = model_of(family, 2)
    report = hub.generate(hub.save(model, tmp_path), [9, 20, 31, 4, 17, 40, 8, 26], 4, "--look", position)
    look = report["look"]
    ids = torch.tensor([(report["prompt_ids"] + report["ids"])[: look["position"] + 1]])
    streams = []
    for module in [model.model.embed_tokens, *model.model.layers]:
        module.register_forward_hook(lambda _, __, result: streams.append(float(result[0, -1].norm())))
    with torch.no_grad():
        attentions = model(ids, output_attentions=True).attentions
    np.testing.assert_allclose([stage["norm"] for stage in look["stages"]], streams, rtol=1e-3)
    layers = [number for number, layer in enumerate(model.model.layers) if hasattr(layer, "self_attn")]
    assert [rows["layer"] for rows in look["attention"]] == layers
    for rows, theirs in zip(look["attention"], attentions, strict=True):
        np.testing.assert_allclose(rows["heads"], theirs[0, :, -1], atol=1e-3)


@pytest.mark.parametrize("family", ["mixtral", "qwen3_moe", "qwen3_5_moe", "gemma4"])
def test_all_that_a_graph_has(family, tmp_path):
    model = model_of(family)
    folder = hub.save(model, tmp_path / "model")
    inputs, expected = case_for(model)
    for number, path in enumerate([folder, to_gguf(folder, tmp_path / "model.gguf")]):
        drawing = json.loads(run("graph", path, "--output", tmp_path / f"{number}.svg", "--json").stdout)
        assert drawing["findings"] == []
        hub.check_run(path, inputs, expected, "--no-fuse")
        ranges = hub.run_model(path, inputs, "--ranges")[1]["ranges"]
        assert len(ranges) > drawing["nodes"] / 2 and not any(each["nan"] for each in ranges)
        operations = {step["operation"] for step in hub.run_model(path, inputs, "--profile")[1]["profile"]}
        assert ({"gated delta rule", "causal convolution"} <= operations) == family.startswith("qwen3_5")
        run("codegen", path, crate := tmp_path / f"crate{number}")
        assert (crate / "Cargo.toml").exists()


@pytest.mark.parametrize("seed", range(24))
def test_onnx_graphs_that_only_resemble_these_layers(seed):
    """The runtime finds both patterns in any graph, where they come with other shapes and settings."""
    graph = running.Builder(seed)
    if seed % 2:
        chosen = graph.given(graph.random.integers(-3, 3, graph.pick((), (5,), (2, 3))))
        matrices = graph.node("Gather", graph.weight([3, 7, 9]), chosen)
        graph.node("MatMul", matrices, graph.input(graph.pick([9], [9, 4], [2, 1, 1, 9, 1], [1, 9, 3])))
    else:
        causal = {"pads": [graph.number(0, 4), 0]}
        settings = graph.pick(causal, causal, causal, {"pads": [1, 1]}, {"strides": [2]}, {"dilations": [2]})
        channels = graph.pick(5, 1030)
        x = graph.node("Transpose", graph.input([2, 6, channels]), perm=[0, 2, 1])
        x = graph.node("Conv", x, graph.weight([channels * graph.pick(1, 1, 1, 2), 1, 3]), group=channels, **settings)
        graph.node("Transpose", x, perm=[0, 2, 1])
    model = graph.model()
    running.assert_close(running.run_cli(model, graph.inputs)[0], running.run_peer(model, graph.inputs))


def write_fixture(family, changes, folder):
    sizes = {"hidden_size": 16, "num_attention_heads": 2, "num_key_value_heads": 1, "tie_word_embeddings": False}
    model = model_of(family, FIXTURE_SEEDS[family], **sizes | {"head_dim": 8, "intermediate_size": 8} | changes)
    hub.save(model, folder, torch.float16)
    inputs, outputs = case_for(model, length=7)
    hub.write_golden(folder, inputs, outputs, model, prompt_of(inputs))
    to_gguf(folder, folder / "golden" / "model.gguf")


# For replies that have no near tie, and do not repeat themselves at once.
FIXTURE_SEEDS = {"mixtral": 4, "qwen3_moe": 0, "qwen3_5": 2, "qwen3_5_moe": 0, "gemma4": 2}
LINEAR = {
    "num_hidden_layers": 2,
    "layer_types": ["linear_attention", "full_attention"],
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 4,
    "linear_key_head_dim": 4,
    "linear_value_head_dim": 9,
    "linear_conv_kernel_dim": 4,
}
EXPERTS = {"num_experts": 4, "moe_intermediate_size": 8}
FIXTURES = {
    family: functools.partial(write_fixture, family, changes)
    for family, changes in {
        "mixtral": {"num_hidden_layers": 2, "num_local_experts": 4, "num_experts_per_tok": 2},
        "qwen3_moe": EXPERTS | {"num_hidden_layers": 2, "num_experts_per_tok": 2},
        "qwen3_5": LINEAR,
        "qwen3_5_moe": LINEAR | EXPERTS | {"num_experts_per_tok": 2, "intermediate_size": None},
        "gemma4": EXPERTS
        | {"num_hidden_layers": 3, "layer_types": ["sliding_attention", "full_attention", "full_attention"]}
        | {"num_kv_shared_layers": 1, "global_head_dim": 16, "attention_k_eq_v": True, "sliding_window": 4}
        | {"enable_moe_block": True, "top_k_experts": 2, "hidden_size_per_layer_input": 4},
    }.items()
}
