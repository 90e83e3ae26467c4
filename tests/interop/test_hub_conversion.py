"""Folders to GGUFs and back, against llama.cpp, its converter and transformers."""

import json
import math
import os
import re
import struct
import subprocess
import unicodedata

import gguf
import hub_models as hub
import llama_cpp_peer
import numpy as np
import pytest
import test_decoders as decoders
import test_hybrids as hybrids
import tokenizer_cases
import torch
import transformers
from emberscope import run
from huggingface_hub import snapshot_download
from tokenizers import Regex, Tokenizer, normalizers, pre_tokenizers, processors

# llama.cpp would apply YaRN to Gemma 3's sliding layers too.
KINDS = decoders.GGUF_KINDS | {"gemma3": ["default", "linear"]}
MIXTURES = [("mixtral", 0), ("mixtral", 2), ("qwen3_moe", 0), ("qwen3_5", 0), ("qwen3_5", 2), ("qwen3_5_moe", 0)]
CASES = [*decoders.cases(KINDS), *((family, "", seed) for family, seed in MIXTURES)]
CHAT = [{"role": "user", "content": "Why is the sky blue?"}, {"role": "assistant", "content": " It scatters. "}]
# Each of these is the name, or a size that the converter states whatever the weights have.
FREE_KEYS = ("general.name", "general.size_label", "gpt2.feed_forward_length")


def to_gguf(folder, target, *options):
    run("convert", folder, target, *options)
    return target


def to_folder(source, target, *options):
    run("convert", source, target, "--format", "huggingface", *options)
    return target


def contents_of(path):
    """The keys as (types, value), and the tensors as (type, shape, bytes). GGUFReader takes long over a vocabulary."""
    data, position = memoryview(np.memmap(path, mode="r")), 8

    def take(layout):
        nonlocal position
        position += (size := struct.calcsize("<" + layout))
        return struct.unpack_from("<" + layout, data, position - size)

    def text():
        return take(f"{take('Q')[0]}s")[0].decode()

    def value(kind):
        if kind != gguf.GGUFValueType.ARRAY:
            return text() if kind == gguf.GGUFValueType.STRING else take("BbHhIif?--Qqd"[kind])[0]
        inner, length = take("IQ")
        return inner, [value(inner) for _ in range(length)]

    tensor_count, key_count = take("QQ")
    keys = {}
    for _ in range(key_count):
        name, (kind,) = text(), take("I")
        keys[name] = kind, value(kind)
    infos = [(text(), take(f"{take('I')[0]}Q"), *take("IQ")) for _ in range(tensor_count)]
    start, tensors = -(-position // 32) * 32, {}
    for name, shape, kind, offset in infos:
        size = math.prod(shape) * gguf.GGML_QUANT_SIZES[kind][1]
        tensors[name] = kind, shape, np.asarray(data[start + offset : start + offset + size])
    return keys, tensors


def assert_has_all_of(ours, theirs, free=FREE_KEYS):
    (keys, tensors), (their_keys, their_tensors) = contents_of(ours), contents_of(theirs)
    assert not [name for name, value in their_keys.items() if keys.get(name) != value and not name.startswith(free)]
    assert tensors.keys() == their_tensors.keys()
    for name, (*layout, data) in their_tensors.items():
        assert list(tensors[name][:2]) == layout, name
        if name.endswith(("rope_freqs.weight", "ssm_a")):
            np.testing.assert_allclose(tensors[name][2].view(np.float32), data.view(np.float32), rtol=1e-5)
        else:
            assert np.array_equal(tensors[name][2], data), name


def logits_of(model, ids):
    return {"logits": hub.outputs_of(model, {"input_ids": np.array([ids])})["logits"][0]}


def load_whole(folder, model_class=transformers.AutoModelForCausalLM, **options):
    model, report = model_class.from_pretrained(
        folder, dtype=torch.float32, attn_implementation="eager", output_loading_info=True, **options
    )
    assert not any(report.values()), report
    return model.eval()


def check_in_llama_cpp(path, model, share=decoders.F16_CACHE):
    # It chooses LongRoPE's factors by the room for tokens, and transformers by their number. Here both are long.
    ids = np.random.default_rng(0).integers(3, model.config.vocab_size, 64).tolist()
    hub.assert_agree({"logits": llama_cpp_peer.logits(path, ids, threads=1)}, logits_of(model, ids), share)


def check_as_folder(path, folder, model):
    loaded = load_whole(to_folder(path, folder))
    for length in (6, 64):
        ids = np.random.default_rng(length).integers(3, model.config.vocab_size, length).tolist()
        hub.assert_agree(logits_of(loaded, ids), logits_of(model, ids), 1e-4)


def ids_in_llama_cpp(path, texts):
    with llama_cpp_peer.Context(path, 32, threads=1) as context:
        return [context.tokenize(text) for text in texts]


def check_tokenizer_of(folder, original, texts):
    loaded = transformers.AutoTokenizer.from_pretrained(folder)
    for text in texts:
        ids = original.encode(text).ids
        assert loaded(text).input_ids == ids, text
        assert loaded.decode(ids) == original.decode(ids, skip_special_tokens=False), text
    return loaded


@pytest.mark.parametrize(("family", "kind", "seed"), CASES)
def test_a_random_model_both_ways(tmp_path, family, kind, seed):
    if family in hybrids.FAMILIES:
        linear = {"linear_key_head_dim": 16, "linear_value_head_dim": 16, "rms_norm_eps": 1e-6}
        own = linear if family.startswith("qwen3_5") else {}
        model = hybrids.model_of(family, seed, attention_bias=False, **hub.TOKENS, **own)
    else:
        own = {"sliding_window": None} if family == "phi3" else {"attention_bias": False} if family == "qwen3" else {}
        if kind == "yarn":
            rope = {"rope_type": kind, "rope_theta": 1e3, "factor": 4.0, "original_max_position_embeddings": 32}
            own["rope_parameters"] = rope
        model = decoders.random_model(family, 100 + seed, kind, for_gguf=True, **own)
    dtype, precision = (torch.bfloat16, "bf16") if seed % 2 else (torch.float32, "f16")
    folder = hub.save(model, tmp_path / "model", dtype, with_tokenizer=True)
    # transformers takes Qwen's own class for that family, which would add a token.
    settings = folder / "tokenizer_config.json"
    hub.write_json(settings, json.loads(settings.read_text()) | {"unk_token": None})
    ours = to_gguf(folder, tmp_path / "ours.gguf")
    # The converter joins some projections of Qwen3.5, and llama.cpp takes them either way.
    theirs = hub.to_gguf(folder, tmp_path / "theirs.gguf", precision, no_mtp=True, _SHARED_INPUT_MERGES=())
    assert_has_all_of(ours, theirs)
    # With weights of 16 bits, llama.cpp rounds the activations too.
    check_in_llama_cpp(to_gguf(folder, tmp_path / "full.gguf", "--precision", "full"), model)
    check_as_folder(ours, tmp_path / "back", model)
    original = transformers.AutoTokenizer.from_pretrained(folder)
    texts = tokenizer_cases.random_texts(seed, 20, hub.SPECIAL_TOKENS)
    loaded = check_tokenizer_of(tmp_path / "back", original.backend_tokenizer, texts)
    assert loaded.apply_chat_template(CHAT, tokenize=False) == original.apply_chat_template(CHAT, tokenize=False)


@pytest.mark.parametrize("family", [*decoders.CLASSES, "mixtral", "qwen3_moe"])
@pytest.mark.parametrize("seed", [1, 3, 5])
def test_any_config_is_right_in_llama_cpp_or_refused(tmp_path, family, seed):
    if family in hybrids.FAMILIES:
        model = hybrids.model_of(family, seed, hidden_act="silu")
    else:
        kinds, is_gemma = decoders.KINDS[family], family.startswith("gemma")
        usual = {
            "hidden_activation" if family in ("gemma2", "gemma3") else "hidden_act": "gelu_new" if is_gemma else "silu"
        }
        usual |= {"attention_bias": False, "tie_word_embeddings": True} if is_gemma else {}
        usual |= {"head_dim": 8, "query_pre_attn_scalar": 8} if family in ("gemma2", "gemma3") else {}
        kind = {1: "default", 3: "linear", 5: "yarn"}[seed] if is_gemma else kinds[(seed + len(family)) % len(kinds)]
        model = decoders.random_model(family, seed, kind, **({} if family == "gpt2" else usual))
    folder, target = hub.save(model, tmp_path / "model"), tmp_path / "model.gguf"
    done = subprocess.run(
        [os.environ["EMBERSCOPE_CLI"], "convert", folder, target, "--precision", "full"], capture_output=True, text=True
    )
    if done.returncode != 0:
        assert re.search("A GGUF cannot state|has no place for|llama.cpp ignores YaRN", done.stderr), done.stderr
        assert not target.exists()
    elif "ignores Phi-3's sliding_window" not in done.stderr + done.stdout:
        check_in_llama_cpp(target, model)
        check_as_folder(target, tmp_path / "back", model)


def with_tokenizer(folder, tokenizer, **names):
    model = decoders.random_model("llama", for_gguf=True, vocab_size=tokenizer.get_vocab_size() + 5)
    hub.save(model, folder)
    tokenizer.save(str(folder / "tokenizer.json"))
    hub.write_json(folder / "tokenizer_config.json", {"tokenizer_class": "PreTrainedTokenizerFast"} | names)
    return folder


def cutting_by(digits, ignore_merges):
    made = Tokenizer.from_str(hub.tokenizer().to_str())
    words = (
        rf"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{{L}}\p{{N}}]?\p{{L}}+|{digits}|"
        r" ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
    )
    steps = [pre_tokenizers.Split(Regex(words), "isolated"), pre_tokenizers.ByteLevel(False, use_regex=False)]
    made.pre_tokenizer = pre_tokenizers.Sequence(steps)
    made.model.ignore_merges = ignore_merges
    if ignore_merges:
        made.post_processor = processors.TemplateProcessing("<|start|> $A", special_tokens=[("<|start|>", 0)])
    else:
        made.normalizer = normalizers.NFC()
    return made


@pytest.mark.parametrize("name", ["llama-bpe", "qwen2", "default"])
def test_a_kind_of_tokenizer_both_ways(tmp_path, name):
    if name == "default":
        original, specials = tokenizer_cases.byte_fallback(is_legacy=True), ["<s>", "</s>"]
    else:
        original, specials = cutting_by(r"\p{N}" if name == "qwen2" else r"\p{N}{1,3}", name != "qwen2"), ["<|end|>"]
    path = to_gguf(with_tokenizer(tmp_path / "model", original), tmp_path / "model.gguf")
    assert contents_of(path)[0]["tokenizer.ggml.pre"][1] == name
    texts = tokenizer_cases.random_texts(1, 200, specials)
    # llama.cpp skips NFC for a byte-level tokenizer.
    composed = [text for text in texts if unicodedata.is_normalized("NFC", text)]
    for text, ids in zip(composed, ids_in_llama_cpp(path, composed), strict=True):
        assert ids == original.encode(text).ids, text
    check_tokenizer_of(to_folder(path, tmp_path / "back"), original, texts)


def test_an_unknown_pre_tokenizer_is_refused(tmp_path):
    folder = with_tokenizer(tmp_path / "model", cutting_by(r"\p{N}{1,7}", False))
    assert "tokenizer.ggml.pre" in hub.refusal("convert", folder, tmp_path / "model.gguf")


@pytest.mark.parametrize("repository", ["HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2"])
def test_a_published_model(tmp_path, repository):
    folder, theirs = decoders.published(repository), decoders.gguf_of(repository, tmp_path)
    ours = to_gguf(folder, tmp_path / "ours.gguf", "--precision", "half")
    assert_has_all_of(ours, theirs, "general.")
    original = transformers.AutoTokenizer.from_pretrained(folder)
    texts = tokenizer_cases.random_texts(2, 400, original.all_special_tokens)
    assert ids_in_llama_cpp(ours, texts) == ids_in_llama_cpp(theirs, texts)

    back = to_folder(ours, tmp_path / "back")
    loaded = check_tokenizer_of(back, Tokenizer.from_file(str(folder / "tokenizer.json")), texts)
    if original.chat_template:
        assert loaded.apply_chat_template(CHAT, tokenize=False) == original.apply_chat_template(CHAT, tokenize=False)
    ids = original(decoders.STORY).input_ids[:16]
    hub.assert_agree(logits_of(load_whole(back), ids), logits_of(hub.load(folder), ids), 5e-3)


def test_a_quantised_gguf_as_shards(tmp_path):
    model = decoders.random_model("llama", for_gguf=True, hidden_size=96, intermediate_size=64, head_dim=16)
    plain = to_gguf(hub.save(model, tmp_path / "model", with_tokenizer=True), tmp_path / "f16.gguf")
    llama_cpp_peer.quantise(plain, path := tmp_path / "q4_0.gguf", "q4_0")
    llama_cpp_peer.quantise(path, tmp_path / "decoded.gguf", "f32")
    back = to_folder(path, tmp_path / "back", "--shard-size", "40KB")
    assert len(list(back.glob("*.safetensors"))) > 2
    assert json.loads((back / "config.json").read_text())["torch_dtype"] == "float16"
    check_in_llama_cpp(tmp_path / "decoded.gguf", load_whole(back), 1e-2)


def embedding_in_llama_cpp(path, text):
    llama = llama_cpp_peer.library().Llama(str(path), embedding=True, n_threads=1, n_threads_batch=1, verbose=False)
    return np.array(llama.embed(text, normalize=True))


def test_a_sentence_transformer(tmp_path):
    wanted = ["*.json", "vocab.txt", "model.safetensors"]
    folder = snapshot_download("sentence-transformers/all-MiniLM-L6-v2", allow_patterns=wanted)
    path, text = to_gguf(folder, tmp_path / "model.gguf"), "A café's cat sleeps, UNBELIEVABLY."
    back = to_folder(path, tmp_path / "back")
    inputs = transformers.AutoTokenizer.from_pretrained(folder)(text, return_tensors="np")
    assert transformers.AutoTokenizer.from_pretrained(back)(text).input_ids == inputs.input_ids[0].tolist()

    def embedding_of(model):
        mean = hub.outputs_of(model, dict(inputs))["last_hidden_state"][0].mean(0)
        return {"embedding": mean / np.linalg.norm(mean)}

    expected = embedding_of(hub.load(folder, transformers.AutoModel))
    hub.assert_agree({"embedding": embedding_in_llama_cpp(path, text)}, expected, 1e-2)
    hub.assert_agree(embedding_of(load_whole(back, transformers.AutoModel, add_pooling_layer=False)), expected, 1e-2)
