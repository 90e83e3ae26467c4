"""Ids, offsets and decoded text, against the `tokenizers` package, transformers, SentencePiece and llama.cpp."""

import json
import shutil
import tempfile
import unicodedata
from pathlib import Path

import llama_cpp_peer
import pytest
import tokenizer_cases as cases
import transformers
from emberscope import run
from huggingface_hub import snapshot_download
from tokenizers import Regex, Tokenizer, models, normalizers
from tokenizers import pre_tokenizers as pre

COUNT = 400
WITH_JSON = [
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "openai-community/gpt2",
    "openai/whisper-tiny",
    "google-t5/t5-small",
    "google/flan-t5-small",
    "sentence-transformers/all-MiniLM-L6-v2",
    "sentence-transformers/all-mpnet-base-v2",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "FacebookAI/roberta-base",
    "FacebookAI/xlm-roberta-base",
    "google-bert/bert-base-uncased",
    "distilbert/distilbert-base-cased-distilled-squad",
    "cross-encoder/ms-marco-MiniLM-L6-v2",
]


def folder_of(name):
    return Path(snapshot_download(name, allow_patterns=["*.json", "*.txt"], ignore_patterns=["*/*"]))


def tokenized(model, texts, *options):
    with tempfile.TemporaryDirectory() as folder:
        arguments = []
        for index, text in enumerate(texts):
            Path(folder, str(index)).write_bytes(text.encode("utf-8-sig"))
            arguments += ["--text-file", Path(folder, str(index))]
        return json.loads(run("tokenize", model, "--json", *arguments, *options).stdout)["rows"]


def loses_count(tokenizer, text):
    """The peer's offsets slip where its BPE drops a byte, and where its charsmap removes a character."""
    state = f"{tokenizer.normalizer} {tokenizer.pre_tokenizer}"
    if "ByteLevel" in state:
        spelled = pre.ByteLevel(use_regex=False).pre_tokenize_str(text)
        return any(tokenizer.token_to_id(letter) is None for word, _ in spelled for letter in word)
    return "Precompiled" in state and any(not tokenizer.normalizer.normalize_str(letter) for letter in text)


def check(path, tokenizer, seed, decode=None, count=COUNT):
    tokenizer.no_truncation()
    tokenizer.no_padding()
    texts = cases.random_texts(seed, count, cases.specials_of(tokenizer))
    seconds = [text.replace("\0", "") for text in texts[:40]]
    rows = tokenized(path, texts) + tokenized(path, texts[1:41], *(f"--text-pair=.{text}" for text in seconds))
    inputs = [(text, None) for text in texts] + [(a, "." + b) for a, b in zip(texts[1:], seconds, strict=False)]
    for row, (text, pair) in zip(rows, inputs, strict=True):
        expected = cases.expected_of(tokenizer, text, pair)
        if decode:
            expected["decoded"] = decode(expected["ids"])
        if loses_count(tokenizer, text) or loses_count(tokenizer, pair or ""):
            del expected["offsets"]
        for key, value in expected.items():
            assert row[key] == value, f"{key} of {text!r} with {pair!r}: {row[key]!r} for {value!r}"


def check_as_transformers(folder, seed):
    peer = transformers.AutoTokenizer.from_pretrained(folder)
    # Whisper's own decode also drops timestamps.
    decode = transformers.TokenizersBackend._decode
    check(folder, peer.backend_tokenizer, seed, lambda ids: decode(peer, ids, skip_special_tokens=True), COUNT // 2)


def copy_of(folder, target, without=(), **settings):
    shutil.copytree(folder, target, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.safetensors", *without))
    config = target / "tokenizer_config.json"
    config.write_text(json.dumps((json.loads(config.read_text()) if config.exists() else {}) | settings))
    return target


@pytest.mark.parametrize("name", WITH_JSON)
def test_real_file(name, tmp_path):
    file = shutil.copy(folder_of(name) / "tokenizer.json", tmp_path)
    check(file, Tokenizer.from_file(file), name)


# transformers replaces the steps of the others by those of their class: SmolLM2 loses its step for digits, and
# Flan-T5 its handling of blanks. test_real_file has them.
@pytest.mark.parametrize("name", [name for name in WITH_JSON if "SmolLM2" not in name and "flan" not in name])
def test_real_folder(name):
    check_as_transformers(folder_of(name), name)


@pytest.mark.parametrize(
    "name",
    [
        "dslim/bert-base-NER",
        "distilbert/distilbert-base-uncased-finetuned-sst-2-english",
        "sentence-transformers/all-mpnet-base-v2",
        "HuggingFaceTB/SmolLM2-135M-Instruct",
        "openai-community/gpt2",
        "openai/whisper-tiny",
        "FacebookAI/roberta-base",
    ],
)
def test_real_vocabulary_without_tokenizer_json(name, tmp_path):
    check_as_transformers(copy_of(folder_of(name), tmp_path, ["tokenizer.json", "onnx"]), name)


@pytest.mark.parametrize("kind", cases.KINDS)
def test_trained(kind, tmp_path):
    tokenizer = cases.KINDS[kind]()
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    check(tmp_path, tokenizer, kind)


BEHAVIORS = ["removed", "isolated", "merged_with_previous", "merged_with_next", "contiguous"]
STEPS = [
    *(
        (None, pre.Split(pattern, behavior, invert))
        for pattern in [" ", Regex(r"[aeiou]|\d*")]
        for behavior in BEHAVIORS
        for invert in [False, True]
    ),
    *((None, pre.Metaspace("_", scheme, split)) for scheme in ["always", "first", "never"] for split in [False, True]),
    *((None, step) for step in [pre.FixedLength(3), pre.Digits(True), pre.Punctuation(), pre.Whitespace()]),
    *((form(), None) for form in [normalizers.NFC, normalizers.NFD, normalizers.NFKC, normalizers.NFKD]),
    *((form(), None) for form in [normalizers.ByteLevel, normalizers.Nmt, normalizers.Lowercase]),
    (normalizers.BertNormalizer(False, False, True, False), None),
    (normalizers.BertNormalizer(True, True, False, True), None),
    (normalizers.Strip(True, False), None),
    (normalizers.Replace(Regex(r"\p{P}+|e"), "<>"), None),
]


@pytest.mark.parametrize("index", range(len(STEPS)))
def test_one_step(index, tmp_path):
    """Byte tokens show every character that a normalizer leaves, and whole words every cut."""
    vocabulary = {f"<0x{byte:02X}>": byte for byte in range(256)}
    tokenizer = Tokenizer(models.BPE(vocabulary, [], byte_fallback=True))
    tokenizer.normalizer, tokenizer.pre_tokenizer = STEPS[index]
    if tokenizer.pre_tokenizer:
        tokenizer.model = models.WordLevel({"?": 0, "a": 1, "_a": 2, " ": 3}, "?")
    tokenizer.add_special_tokens(["<s>"])
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    check(tmp_path, tokenizer, index, count=COUNT // 4)


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("word_piece", {"tokenizer_class": "BertTokenizer", "do_lower_case": False}),
        ("word_piece", {"tokenizer_class": "BertTokenizer", "strip_accents": False, "tokenize_chinese_chars": False}),
        ("word_piece", {"clean_up_tokenization_spaces": True, "additional_special_tokens": ["the", "<new>"]}),
        ("word_piece", {"split_special_tokens": True, "do_lower_case": False}),
        (
            "byte_level",
            {"tokenizer_class": "RobertaTokenizer", "add_prefix_space": False, "unk_token": "<s>", "pad_token": "<s>"},
        ),
        ("byte_level", {"add_bos_token": False, "clean_up_tokenization_spaces": True, "image_token": "<picture>"}),
        ("legacy_byte_fallback", {"tokenizer_class": "LlamaTokenizer", "legacy": False}),
        ("legacy_byte_fallback", {"tokenizer_class": "LlamaTokenizer", "add_prefix_space": False}),
        ("unigram", {"added_tokens_decoder": {"1": {"content": "</s>", "rstrip": True, "special": True}}}),
    ],
)
def test_settings_of_the_config(kind, settings, tmp_path):
    cases.KINDS[kind]().save(str(tmp_path / "tokenizer.json"))
    config = {"tokenizer_class": "PreTrainedTokenizerFast"} | settings
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(config))
    check_as_transformers(tmp_path, kind)


@pytest.mark.parametrize("name", ["Qwen2Tokenizer", "GPT2Tokenizer"])
def test_the_class_gives_the_steps_of_a_bare_vocabulary(name, tmp_path):
    cases.split_byte_level().model.save(str(tmp_path))
    tokens = dict.fromkeys(["bos_token", "eos_token", "unk_token", "pad_token"], "<s>")
    (tmp_path / "tokenizer_config.json").write_text(
        json.dumps({"tokenizer_class": name, "add_bos_token": True} | tokens)
    )
    check_as_transformers(tmp_path, name)


@pytest.mark.parametrize(
    "name", [*cases.KINDS, *WITH_JSON[:5], "FacebookAI/roberta-base", "google-bert/bert-base-uncased"]
)
def test_version_2(name, tmp_path):
    tokenizer = (
        cases.KINDS[name]() if name in cases.KINDS else Tokenizer.from_file(str(folder_of(name) / "tokenizer.json"))
    )
    tokenizer.no_truncation()
    tokenizer.no_padding()
    tokenizer.save(str(tmp_path / "old.json"))
    texts = cases.random_texts(name, COUNT // 2, cases.specials_of(tokenizer))
    if isinstance(tokenizer.model, models.WordPiece):
        # This release has newer tables for BERT's punctuation and accents than the one that the models know.
        texts = ["".join(c for c in text if unicodedata.ucd_3_2_0.category(c) != "Cn") for text in texts]
    expected = cases.in_version_2(tmp_path / "old.json", tmp_path / "tokenizer.json", texts)
    for row, text, ids in zip(tokenized(tmp_path, texts), texts, expected, strict=True):
        assert row["ids"] == ids, (text, row["tokens"], tokenizer.encode(text).ids == ids)


@pytest.mark.parametrize("kind", ["llama", "t5", "bert"])
def test_trained_gguf(kind, tmp_path):
    judge = cases.write_gguf(kind, tmp_path / "model.gguf")
    # SentencePiece takes its own sign for a space at the end of a text, and llama.cpp does not.
    texts = [text.replace("▁", "") for text in cases.random_texts(kind, COUNT)]
    for row, text in zip(tokenized(tmp_path / "model.gguf", texts), texts, strict=True):
        # Its sums in f32 break a tie between two orders of the same tokens at random.
        order = sorted if kind == "t5" else list
        assert order(row["ids"]) == order(judge(text)), (text, row["tokens"])


@pytest.mark.parametrize(
    "name",
    "bert-bge command-r falcon gemma-4 gpt-2 llama-bpe llama-spm mpt phi-3 qwen2 qwen35 refact starcoder".split(),
)
def test_the_expected_ids_of_llama_cpp(name):
    file = llama_cpp_peer.source() / "models" / f"ggml-vocab-{name}.gguf"
    mark = "\n__ggml_vocab_test__\n"
    texts = Path(f"{file}.inp").read_bytes().decode().removesuffix(mark).split(mark)
    lines = Path(f"{file}.out").read_text().splitlines()
    for row, text, line in zip(tokenized(file, texts, "--no-special"), texts, lines, strict=True):
        assert row["ids"] == [int(word) for word in line.split()], (text, row["tokens"])


def test_a_real_gguf_agrees_with_its_folder():
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    folder = Path(
        snapshot_download(name, allow_patterns=["*.json", "*.txt", "model.safetensors"], ignore_patterns=["*/*"])
    )
    check(llama_cpp_peer.gguf_of(folder), Tokenizer.from_file(str(folder / "tokenizer.json")), name)


def test_an_unknown_way_of_cutting_words_is_refused_by_name():
    file = llama_cpp_peer.source() / "models" / "ggml-vocab-deepseek-llm.gguf"
    assert "tokenizer.ggml.pre = 'deepseek-llm'" in run("tokenize", file, "--text", "a", status=2).stderr
