"""Encoders of text, pictures and sound: small random models against transformers, timm and sentence-transformers."""

import json
import string
import tempfile
from pathlib import Path

import hub_models as hub
import numpy as np
import pytest
import safetensors.torch
import torch
import transformers
from emberscope import run
from hub_models import pick

VOCABULARY = 48
ACTIVATIONS = ["gelu", "gelu_new", "relu", "silu", "quick_gelu"]
FAMILIES = ["Bert", "DistilBert", "Roberta", "XLMRoberta", "MPNet"]
HEADS = ["Model", "ForMaskedLM", "ForSequenceClassification", "ForTokenClassification", "ForQuestionAnswering"]
TEXT_MODELS = [(family, head) for family in FAMILIES for head in [*HEADS, "ForMultipleChoice"]]
TEXT_MODELS += [("Bert", "ForPreTraining"), ("Bert", "ForNextSentencePrediction")]


def check(path, inputs, expected):
    """It runs, exports and becomes a crate."""
    hub.check_run(path, inputs, expected)
    hub.check_export(path, inputs, expected)
    with tempfile.TemporaryDirectory() as folder:
        run("codegen", path, Path(folder) / "crate")


def text_model(family, head, seed, **settings):
    random = np.random.default_rng(seed)
    heads = pick(random, 1, 2, 4)
    usual = {"vocab_size": VOCABULARY, "max_position_embeddings": 40, "tie_word_embeddings": pick(random, True, False)}
    usual |= {"num_attention_heads": heads, "num_hidden_layers": pick(random, 1, 2, 3)}
    usual |= {"hidden_size": heads * pick(random, 4, 6), "num_labels": pick(random, 1, 3)}
    if head == "ForQuestionAnswering":
        usual["num_labels"] = 2
    activation = pick(random, *ACTIVATIONS)
    if family == "DistilBert":
        usual |= {"hidden_dim": 20, "activation": activation}
    else:
        usual |= {"intermediate_size": 20, "hidden_act": activation, "layer_norm_eps": pick(random, 1e-12, 0.1)}
    if family in ("Bert", "Roberta", "XLMRoberta"):
        usual |= {"type_vocab_size": pick(random, 1, 2, 3), "pad_token_id": pick(random, 0, 1, 2)}
    return hub.tiny(
        getattr(transformers, family + head), getattr(transformers, family + "Config")(**usual | settings), seed
    )


def padded_text(model, seed, rows=3, length=12):
    inputs = hub.text_inputs(seed, model.config.vocab_size, length, rows)
    inputs["input_ids"][inputs["attention_mask"] == 0] = model.config.pad_token_id
    if (types := getattr(model.config, "type_vocab_size", 1)) > 1:
        inputs["token_type_ids"] = np.random.default_rng(seed).integers(0, types, (rows, length))
    return inputs


@pytest.mark.parametrize(("family", "head"), TEXT_MODELS)
def test_text_encoder(family, head, tmp_path):
    seed = TEXT_MODELS.index((family, head))
    model = text_model(family, head, seed)
    inputs = padded_text(model, seed, rows=6)
    if head == "ForMultipleChoice":
        inputs = {name: value.reshape(2, 3, -1) for name, value in inputs.items()}
    check(hub.save(model, tmp_path), inputs, hub.outputs_of(model, inputs))


def test_mpnet_at_every_distance(tmp_path):
    model = text_model("MPNet", "Model", 0, max_position_embeddings=200)
    inputs = padded_text(model, 0, length=150)
    check(hub.save(model, tmp_path), inputs, hub.outputs_of(model, inputs))


def rewrite_weights(folder, change):
    tensors = change(safetensors.torch.load_file(folder / "model.safetensors"))
    (folder / "model.safetensors").unlink()
    torch.save(tensors, folder / "pytorch_model.bin")


def test_old_names(tmp_path):
    model = text_model("Bert", "ForPreTraining", 1, tie_word_embeddings=True)

    def as_in_2018(tensors):
        tensors["cls.predictions.decoder.weight"] = tensors["bert.embeddings.word_embeddings.weight"]
        tensors["bert.embeddings.position_ids"] = torch.arange(40)[None]
        return {k.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta"): v for k, v in tensors.items()}

    rewrite_weights(hub.save(model, tmp_path), as_in_2018)
    inputs = padded_text(model, 1)
    check(tmp_path, inputs, hub.outputs_of(model, inputs))
    hub.edit_config(tmp_path, without=["architectures"])
    hub.check_run(tmp_path, inputs, hub.outputs_of(model.bert, inputs))


@pytest.mark.parametrize("family", FAMILIES)
def test_a_head_that_is_only_named(family, tmp_path):
    model = text_model(family, "Model", 2)
    hub.edit_config(hub.save(model, tmp_path), architectures=[family + "ForMaskedLM"])
    inputs = padded_text(model, 2)
    hub.check_run(tmp_path, inputs, hub.outputs_of(model, inputs))


@pytest.mark.parametrize(
    ("family", "key", "value"),
    [
        ("Bert", "position_embedding_type", "relative_key"),
        ("Bert", "is_decoder", True),
        ("Bert", "hidden_act", "xielu"),
        ("Bert", "architectures", ["BertLMHeadModel"]),
        ("Roberta", "add_cross_attention", True),
        ("DistilBert", "pruned_heads", {"0": [1]}),
        ("MPNet", "relative_attention_num_buckets", 16),
    ],
)
def test_a_setting_is_refused_by_name(family, key, value, tmp_path):
    hub.edit_config(hub.save(text_model(family, "Model", 0), tmp_path), **{key: value})
    assert key in hub.refusal("run", tmp_path)


@pytest.mark.parametrize(
    ("family", "head"),
    [(family, "Model") for family in FAMILIES[:4]] + [(each, "ForSequenceClassification") for each in FAMILIES[1:4]],
)
def test_gguf_of_a_text_encoder(family, head, tmp_path):
    # A GGUF names no activation.
    activation = {"activation" if family == "DistilBert" else "hidden_act": "gelu"}
    model = text_model(family, head, 3, num_labels=3, **activation)
    inputs = padded_text(model, 3)
    gguf = hub.to_gguf(hub.save(model, tmp_path / "model"), tmp_path / "model.gguf")
    check(gguf, inputs, hub.outputs_of(model, inputs))


def test_a_gguf_that_has_lost_its_pooler(tmp_path):
    hub.save(text_model("Bert", "ForSequenceClassification", 0, num_labels=3), tmp_path / "model")
    assert "pooler" in hub.refusal("run", hub.to_gguf(tmp_path / "model", tmp_path / "model.gguf"))


WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *".,?", *string.ascii_lowercase]
WORDS += "the cat dog sat on mat hello world model is ##s ##ing ##ed ##a".split()


def sentence_model(model, folder, modes, make_steps=lambda _: [], dtype=torch.float32, **options):
    """`make_steps` gets the width of the pooled vector."""
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer import modules

    hub.save(model, folder, dtype)
    transformers.BertTokenizer(vocab={word: index for index, word in enumerate(WORDS)}).save_pretrained(folder)
    encoder = modules.Transformer(str(folder), model_kwargs={"dtype": torch.float32})
    pooling = modules.Pooling(model.config.hidden_size, modes)
    steps = [hub.randomise(step, 0) for step in make_steps(pooling.get_embedding_dimension())]
    whole = SentenceTransformer(modules=[encoder, pooling, *steps], device="cpu", **options).eval()
    whole.save(str(folder), create_model_card=False)
    return whole


def embeddings_of(whole, inputs):
    with torch.no_grad():
        features = whole({name: torch.from_numpy(value) for name, value in inputs.items()})
    states = features["token_embeddings"].numpy().copy()
    states[inputs["attention_mask"] == 0] = np.nan
    return {
        "last_hidden_state": states,
        "sentence_embedding": features["sentence_embedding"][:, : whole.truncate_dim].numpy(),
    }


def dense_steps(width):
    from sentence_transformers.sentence_transformer.modules import Dense, Normalize

    return [
        Dense(width, 10),
        Normalize(),
        Dense(10, 10, bias=False, activation_function=torch.nn.Identity(), use_residual=True),
        Dense(10, 7, activation_function=torch.nn.GELU(), use_residual=True),
        Normalize(),
    ]


MODES = ["cls", "max", "mean", "mean_sqrt_len_tokens", "weightedmean", "lasttoken"]


@pytest.mark.parametrize("seed", range(6))
def test_sentence_steps(seed, tmp_path):
    model = t5("T5EncoderModel", seed) if seed == 5 else text_model(FAMILIES[seed], "Model", seed)
    modes = [MODES[seed], MODES[seed - 2]][: 1 + seed % 2] if seed else MODES
    steps = dense_steps if seed % 3 else lambda _: []
    whole = sentence_model(model, tmp_path, modes, steps, truncate_dim=5 if seed == 2 else None)
    if seed == 1:
        rewrite_weights(tmp_path / "2_Dense", lambda tensors: tensors)
    inputs = padded_text(model, seed)
    check(tmp_path, inputs, embeddings_of(whole, inputs))
    inputs = {name: np.ascontiguousarray(value[:, ::-1]) for name, value in inputs.items()}
    hub.check_run(tmp_path, inputs, embeddings_of(whole, inputs))


def test_a_step_is_refused_by_name(tmp_path):
    sentence_model(text_model("Bert", "Model", 0), tmp_path, "mean", dense_steps)
    hub.edit_config(tmp_path / "4_Dense", activation_function="torch.nn.Softsign")
    assert "Softsign" in hub.refusal("run", tmp_path)
    (tmp_path / "2_Dense" / "model.safetensors").unlink()
    assert "2_Dense" in hub.refusal("run", tmp_path)
    steps = json.loads((tmp_path / "modules.json").read_text())
    steps[2]["type"] = "sentence_transformers.models.LSTM"
    hub.write_json(tmp_path / "modules.json", steps)
    assert "LSTM" in hub.refusal("run", tmp_path)


def pixels(seed, *shape):
    return {"pixel_values": np.random.default_rng(seed).standard_normal(shape, dtype=np.float32)}


def vision_model(family, head, seed, **settings):
    random = np.random.default_rng(seed)
    usual = {"num_channels": pick(random, 1, 3), "hidden_act": pick(random, *ACTIVATIONS), "num_labels": 5}
    if family == "ResNet":
        stages = pick(random, 2, 3)
        usual |= {"embedding_size": 8, "layer_type": ["basic", "bottleneck"][seed % 2]}
        usual |= {"hidden_sizes": [pick(random, 8, 12) for _ in range(stages)], "depths": [2, 1, 2][:stages]}
        usual |= {"downsample_in_first_stage": seed % 3 == 0, "downsample_in_bottleneck": seed % 4 == 1}
    else:
        usual |= {"hidden_size": 16, "num_attention_heads": pick(random, 1, 2, 4), "num_hidden_layers": 2}
        usual |= {"qkv_bias": seed % 3 > 0, "layer_norm_eps": pick(random, 1e-6, 0.1), "patch_size": pick(random, 3, 4)}
    if family == "ViT":
        usual |= {
            "intermediate_size": 20,
            "image_size": [12, [8, 13]][seed % 2],
            "pooler_act": pick(random, "tanh", "relu"),
        }
    if family == "Dinov2":
        usual |= {"mlp_ratio": 2, "image_size": 12, "use_swiglu_ffn": seed % 2 == 1}
    return hub.tiny(
        getattr(transformers, family + head), getattr(transformers, family + "Config")(**usual | settings), seed
    )


@pytest.mark.parametrize("family", ["ViT", "Dinov2", "ResNet"])
@pytest.mark.parametrize("seed", range(4))
def test_vision_model(family, seed, tmp_path):
    model = vision_model(family, "Model" if seed < 2 else "ForImageClassification", seed)
    sides = (
        np.broadcast_to(model.config.image_size, 2) if family == "ViT" else [(12, 12), (21, 9), (33, 40), (8, 8)][seed]
    )
    inputs = pixels(seed, 2, model.config.num_channels, *sides)
    check(hub.save(model, tmp_path, save_original_format=seed in (1, 2)), inputs, hub.outputs_of(model, inputs))


def timm_model(name, folder, seed=0, **arguments):
    import timm

    arguments = {"channels": [16] * 4 if "resnext" in name else [4, 4, 8, 8], "num_classes": 5} | arguments
    model = hub.randomise(timm.create_model(name, **arguments).eval(), seed, gain=0.7)
    timm.models.save_for_hf(model, folder, model_args=arguments, safe_serialization=True)
    return model


def timm_outputs(model, inputs):
    with torch.no_grad():
        return {
            "logits" if model.num_classes else "pooler_output": model(torch.from_numpy(inputs["pixel_values"])).numpy()
        }


TIMM_RESNETS = """resnet10t resnet14t resnet18 resnet18d resnet26 resnet26d resnet26t resnet34 resnet34d
    resnet50 resnet50c resnet50d resnet50s resnet50t resnet101 resnet101c resnet101d resnet101s resnet152
    resnet152c resnet152d resnet152s resnet200 resnet200d wide_resnet50_2 wide_resnet101_2 resnext50_32x4d
    resnext50d_32x4d resnext101_32x4d resnext101_32x8d resnext101_32x16d resnext101_32x32d resnext101_64x4d""".split()


@pytest.mark.parametrize("name", TIMM_RESNETS)
def test_timm_variant(name, tmp_path):
    model = timm_model(name, tmp_path)
    inputs = pixels(0, 1, 3, 45, 70)
    hub.check_run(tmp_path, inputs, timm_outputs(model, inputs))


@pytest.mark.parametrize(
    "arguments",
    [
        {"global_pool": "max", "in_chans": 1},
        {"global_pool": "avgmax", "act_layer": "silu"},
        {"global_pool": "catavgmax", "layers": [1, 2, 1, 1], "avg_down": True},
        {"num_classes": 0, "stem_type": "deep_tiered", "stem_width": 8},
    ],
)
def test_timm_arguments(arguments, tmp_path):
    model = timm_model("resnet18", tmp_path, **arguments)
    inputs = pixels(0, 2, arguments.get("in_chans", 3), 70, 45)
    check(tmp_path, inputs, timm_outputs(model, inputs))


@pytest.mark.parametrize(
    ("name", "arguments", "named"),
    [
        ("resnet18", {"output_stride": 8}, "output_stride"),
        ("resnet18", {"replace_stem_pool": True}, "replace_stem_pool"),
        ("resnetblur18", {}, "resnetblur18"),
    ],
)
def test_timm_refusals(name, arguments, named, tmp_path):
    timm_model(name, tmp_path, **arguments)
    assert named in hub.refusal("run", tmp_path)


def t5(task, seed, **settings):
    random = np.random.default_rng(seed)
    usual = {
        "vocab_size": VOCABULARY,
        "d_model": 16,
        "d_ff": 20,
        "d_kv": pick(random, 4, 6),
        "decoder_start_token_id": 0,
    }
    usual |= {"num_heads": pick(random, 2, 3), "num_layers": 2, "num_decoder_layers": [2, 1, 3][seed % 3]}
    usual |= {"feed_forward_proj": ["relu", "gated-gelu", "gated-silu", "gelu"][seed % 4]}
    usual |= {"relative_attention_num_buckets": pick(random, 8, 32), "layer_norm_epsilon": pick(random, 1e-6, 0.01)}
    usual |= {"relative_attention_max_distance": pick(random, 20, 128), "tie_word_embeddings": seed % 2 == 0}
    # transformers' cache fails for a decoder that is deeper than the encoder.
    usual["use_cache"] = usual["num_decoder_layers"] <= 2
    model = hub.tiny(getattr(transformers, task), transformers.T5Config(**usual | settings), seed)
    if hasattr(model, "lm_head") and not model.config.scale_decoder_outputs:
        model.lm_head = hub.randomise(torch.nn.Linear(16, VOCABULARY, bias=False), seed + 1)
        # Else the encoder drowns the decoder's own tokens, and a reply repeats one.
        model.shared.weight.data *= 16
    return model


def with_decoder_ids(inputs, seed, rows, length=9):
    return inputs | {"decoder_input_ids": np.random.default_rng(seed).integers(0, VOCABULARY, (rows, length))}


@pytest.mark.parametrize("seed", range(6))
def test_t5(seed, tmp_path):
    # A GGUF states neither the activation nor the farthest distance.
    model = t5("T5ForConditionalGeneration", seed, **({"relative_attention_max_distance": 128} if seed < 2 else {}))
    paths = [hub.save(model, tmp_path / "model")]
    if seed < 2:
        paths.append(hub.to_gguf(paths[0], tmp_path / "model.gguf"))
    if seed > 2:
        later = ["scale_decoder_outputs", "dense_act_fn", "is_gated_act"]
        hub.edit_config(paths[0], without=later, tie_word_embeddings=seed % 2 == 0)
    inputs = with_decoder_ids(padded_text(model, seed, length=140), seed, 3, 40)
    for path in paths:
        check(path, inputs, hub.outputs_of(model, inputs))
    hub.check_greedy(paths, model, inputs["input_ids"][0, :20].tolist())


def test_gguf_of_t5_with_a_copy_of_its_head(tmp_path):
    model = t5("T5ForConditionalGeneration", 0, relative_attention_max_distance=128)
    folder = hub.save(model, tmp_path / "model")
    rewrite_weights(folder, lambda tensors: tensors | {"lm_head.weight": tensors["shared.weight"]})
    inputs = with_decoder_ids(padded_text(model, 0), 0, 3)
    hub.check_run(hub.to_gguf(folder, tmp_path / "model.gguf"), inputs, hub.outputs_of(model, inputs))


@pytest.mark.parametrize("task", ["T5Model", "T5EncoderModel", "T5ForTokenClassification"])
def test_t5_task(task, tmp_path):
    model = t5(task, 1, relative_attention_max_distance=128)
    inputs = padded_text(model, 1)
    inputs = with_decoder_ids(inputs, 1, 3) if task == "T5Model" else inputs
    check(hub.save(model, tmp_path), inputs, hub.outputs_of(model, inputs))
    if task == "T5EncoderModel":
        hub.check_run(hub.to_gguf(tmp_path, tmp_path / "model.gguf"), inputs, hub.outputs_of(model, inputs))


def whisper(task, seed):
    """It hears one second at a time."""
    random = np.random.default_rng(seed)
    config = transformers.WhisperConfig(
        **{"vocab_size": VOCABULARY, "d_model": 16, "encoder_ffn_dim": 20, "decoder_ffn_dim": 12, "num_mel_bins": 8},
        **{"encoder_layers": 1, "decoder_layers": 2, "max_source_positions": 50, "max_target_positions": 32},
        **{"pad_token_id": 0, "bos_token_id": 0, "eos_token_id": 0, "decoder_start_token_id": 1},
        encoder_attention_heads=pick(random, 1, 2),
        decoder_attention_heads=4,
        activation_function=pick(random, *ACTIVATIONS),
        scale_embedding=seed % 2 == 1,
        tie_word_embeddings=seed % 2 == 0,
        classifier_proj_size=6,
        begin_suppress_tokens=None,
    )
    inputs = {"input_features": random.standard_normal((2, 8, 100), dtype=np.float32)}
    inputs = inputs if task == "ForAudioClassification" else with_decoder_ids(inputs, seed, 2)
    return hub.tiny(getattr(transformers, "Whisper" + task), config, seed), inputs


@pytest.mark.parametrize(
    ("seed", "task"), list(enumerate(["ForConditionalGeneration"] * 2 + ["Model", "ForAudioClassification"]))
)
def test_whisper(seed, task, tmp_path):
    model, inputs = whisper(task, seed)
    check(hub.save(model, tmp_path), inputs, hub.outputs_of(model, inputs))


def write_fixture(folder, model, inputs, **options):
    hub.save(model, folder, torch.float16)
    hub.write_golden(folder, inputs, hub.outputs_of(model, inputs), model, **options)


def text_fixture(family, head, **settings):
    def write(folder):
        activation = {"activation" if family == "DistilBert" else "hidden_act": "gelu"}
        model = text_model(family, head, 1, num_hidden_layers=2, **activation | settings)
        write_fixture(folder, model, padded_text(model, 1, 2, 6), with_gguf=head == "ForSequenceClassification")

    return write


def write_bert(folder):
    from sentence_transformers.sentence_transformer.modules import Normalize

    sizes = {"hidden_size": 16, "num_attention_heads": 2, "num_hidden_layers": 2, "type_vocab_size": 2}
    model = text_model("Bert", "Model", 1, hidden_act="gelu", pad_token_id=0, **sizes)
    whole = sentence_model(model, folder, "mean", lambda _: [Normalize()])
    hub.save(model, folder, torch.float16)
    (folder / "tokenizer.json").unlink()
    (folder / "vocab.txt").write_text("\n".join(WORDS) + "\n")
    inputs = padded_text(model, 1, 2, 6)
    hub.write_golden(folder, inputs, embeddings_of(whole, inputs), with_gguf=True)


def write_mpnet(folder):
    model = text_model("MPNet", "Model", 1, num_hidden_layers=1)
    whole = sentence_model(model, folder, MODES, dense_steps)
    for name in ("tokenizer.json", "tokenizer_config.json"):
        (folder / name).unlink()
    inputs = padded_text(model, 1, 2, 20)
    hub.write_golden(folder, inputs, embeddings_of(whole, inputs))


def vision_fixture(family, seed, sides, processor, **settings):
    def write(folder):
        labels = dict(enumerate(["cat", "dog", "bird", "fish", "frog"]))
        model = vision_model(family, "ForImageClassification", seed, num_channels=3, id2label=labels, **settings)
        write_fixture(folder, model, pixels(seed, 1, 3, *sides))
        processor().save_pretrained(folder)

    return write


def write_timm_resnet(folder):
    model = timm_model("resnet10t", folder, stem_width=4, channels=[4, 4, 4, 6])
    inputs = pixels(0, 1, 3, 35, 20)
    hub.write_golden(folder, inputs, timm_outputs(model, inputs))


def write_t5(folder):
    model = t5("T5ForConditionalGeneration", 5, relative_attention_max_distance=128, num_decoder_layers=2)
    inputs = with_decoder_ids(padded_text(model, 1, 2, 10), 1, 2, 4)
    write_fixture(folder, model, inputs, prompt=inputs["input_ids"][0].tolist(), with_gguf=True)


def write_whisper(folder):
    model, inputs = whisper("ForConditionalGeneration", 0)
    write_fixture(folder, model, {name: value[:1] for name, value in inputs.items()})
    transformers.WhisperFeatureExtractor(feature_size=8, chunk_length=1).save_pretrained(folder)


FIXTURES = {
    "bert": write_bert,
    "bert_tokens": text_fixture("Bert", "ForTokenClassification", num_labels=3),
    "distilbert": text_fixture("DistilBert", "ForQuestionAnswering"),
    "roberta": text_fixture("Roberta", "ForMaskedLM", tie_word_embeddings=True),
    "xlm_roberta": text_fixture("XLMRoberta", "ForSequenceClassification", num_labels=3),
    "mpnet": write_mpnet,
    "vit": vision_fixture("ViT", 2, (12, 12), lambda: transformers.ViTImageProcessorPil(size=12)),
    "dinov2": vision_fixture("Dinov2", 1, (20, 9), lambda: transformers.BitImageProcessorPil(size=18, crop_size=16)),
    "resnet": vision_fixture("ResNet", 1, (20, 17), lambda: transformers.ConvNextImageProcessorPil(size=16)),
    "timm_resnet": write_timm_resnet,
    "t5": write_t5,
    "whisper": write_whisper,
}
