"""Seeded random texts, and small tokenizers of every kind, trained here."""

import functools
import io
import json
import os
import random
import subprocess
import sys
import tempfile
import unicodedata
from pathlib import Path

import gguf
import sentencepiece
from sentencepiece import sentencepiece_model_pb2
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, processors, trainers
from tokenizers import pre_tokenizers as pre

CORPUS = [
    "The keeper of the lighthouse doesn't sleep; she's counting 1234 ships, and they'll count her.",
    "Then the little model reads the text, and writes the next token: 56.78 in all!",
    "Ça va très bien, naïve café. Über die Straße. ΟΔΟΣ οδός. Привет, мир. 東京の灯台 한국어",
    "for (i = 0; i < 10; i++) {\n\tprint(i);\r\n}   aaaa aaaaaa ....",
]
FRAGMENTS = [
    *" ".join(CORPUS).split(),
    *[" ", "  ", "   ", "\n", "\n\n", "\r\n", "\t", " \n", "\u00a0", "\u2003", "\u3000", "\u200b", "\u0085", "\0"],
    *["'S", "'re", " n't", " ' ", " do not", "İ", "ſ", "ẞ", "ǅ", "ﬁ", "ﷺ", "㍿", "Ａ１", "½", "²", "٣", "Å", "\ufffd"],
    *[
        "e\u0301",
        "a\u0323\u0307",
        "q\u0307\u0323",
        "\u1100\u1161\u11a8",
        "\u0344",
        "क्षि",
        "\u0f73",
        "ｶﾞ",
        "\u2581",
        "##",
    ],
    *["👩‍👩‍👧", "🇳🇿", "❤️", "🫠", "\u00ad", "\ufeff", "\x04", "\x7f", "\ue000", "_", "<0x41>", "z" * 101],
]
# The peers' tables of Unicode differ from ours in what has been added since this Python's.
CHARACTERS = [
    [chr(code) for code in range(*span) if unicodedata.category(chr(code)) not in ("Cn", "Cs")]
    for span in [(32, 127), (0, 0x250), (0x250, 0x700), (0x700, 0x3400), (0x3400, 0xA000), (0xA000, 0x1FB00)]
]


def random_texts(seed, count, specials=(), longest=24):
    generator = random.Random(seed)

    def fragment():
        draw = generator.random()
        if draw < 0.08 and specials:
            return generator.choice(specials)
        if draw < 0.35:
            return "".join(generator.choices(generator.choice(CHARACTERS), k=generator.randint(1, 4)))
        return generator.choice(FRAGMENTS) if draw < 0.8 else " "

    texts = ["".join(fragment() for _ in range(generator.randint(1, longest))) for _ in range(count)]
    return ["", " ", *texts]


def trained(model, trainer, normalizer=None, pre_tokenizer=None, decoder=None, processor=None):
    made = Tokenizer(model)
    made.normalizer, made.pre_tokenizer = normalizer, pre_tokenizer
    made.train_from_iterator(CORPUS, trainer)
    made.decoder, made.post_processor = decoder, processor
    return made


def bpe_trainer(size, specials, **options):
    return trainers.BpeTrainer(vocab_size=size, special_tokens=specials, show_progress=False, **options)


@functools.cache
def sentence_piece(kind):
    """A model of SentencePiece's own, with a few rules of normalisation for Unigram."""
    written = io.BytesIO()
    with tempfile.NamedTemporaryFile("w", suffix=".tsv") as rules:
        rules.write("FB01\t66 69\nFF21\t41\nA0\t20\n9\t20\nA\t20\nAD\t\n65 301\tE9\n337F\t682A 5F0F\n")
        rules.flush()
        options = {
            "bpe": {"vocab_size": 380, "byte_fallback": True, "remove_extra_whitespaces": False},
            "unigram": {"vocab_size": 120, "normalization_rule_tsv": rules.name, "unk_id": 2, "eos_id": 1, "bos_id": 0},
        }[kind]
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(CORPUS),
            model_writer=written,
            model_type=kind,
            normalization_rule_name="identity",
            hard_vocab_limit=False,
            num_threads=1,
            minloglevel=2,
            **options,
        )
    return sentencepiece_model_pb2.ModelProto.FromString(written.getvalue())


def byte_level():
    made = trained(
        models.BPE(),
        bpe_trainer(300, ["<s>", "</s>"], initial_alphabet=pre.ByteLevel.alphabet()),
        pre_tokenizer=pre.ByteLevel(add_prefix_space=True),
        decoder=decoders.ByteLevel(),
        processor=processors.RobertaProcessing(("</s>", 1), ("<s>", 0)),
    )
    made.add_special_tokens([AddedToken("<mask>", lstrip=True, special=True)])
    made.add_tokens([AddedToken("the", single_word=True), AddedToken("<end>", rstrip=True), "<end>s"])
    return made


def split_byte_level():
    words = r"(?i:'s|'re)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
    start = processors.TemplateProcessing("<s> $A", "<s> $A <s>:1 $B:1", special_tokens=[("<s>", 0)])
    return trained(
        models.BPE(ignore_merges=True),
        bpe_trainer(300, ["<s>"], initial_alphabet=pre.ByteLevel.alphabet()),
        normalizers.NFC(),
        pre.Sequence([pre.Split(Regex(words), "isolated"), pre.ByteLevel(add_prefix_space=False, use_regex=False)]),
        decoders.ByteLevel(),
        processors.Sequence([processors.ByteLevel(trim_offsets=False), start]),
    )


def byte_fallback(is_legacy=False):
    pieces = [piece.piece for piece in sentence_piece("bpe").pieces]
    halves = [(piece[:cut], piece[cut:]) for piece in pieces[259:] for cut in range(1, len(piece))]
    merges = [pair for pair in halves if set(pair) <= set(pieces)]
    vocabulary = {piece: index for index, piece in enumerate(pieces)}
    made = Tokenizer(models.BPE(vocabulary, merges, unk_token="<unk>", fuse_unk=True, byte_fallback=True))
    if is_legacy:
        made.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    else:
        made.pre_tokenizer = pre.Metaspace(prepend_scheme="first", split=False)
    steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", 1)]
    made.decoder = decoders.Sequence(steps)
    made.add_special_tokens(pieces[:3])
    made.post_processor = processors.TemplateProcessing("<s> $A", "<s> $A <s>:1 $B:1", special_tokens=[("<s>", 1)])
    return made


def end_of_word():
    return trained(
        models.BPE(unk_token="<unk>", end_of_word_suffix="</w>"),
        bpe_trainer(170, ["<unk>"], end_of_word_suffix="</w>"),
        normalizers.Sequence([normalizers.NFKC(), normalizers.Replace(Regex(r"\s+"), " "), normalizers.Lowercase()]),
        pre.Whitespace(),
        decoders.BPEDecoder(),
    )


def word_piece():
    specials = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    made = trained(
        models.WordPiece(unk_token="[UNK]"),
        trainers.WordPieceTrainer(vocab_size=170, special_tokens=specials, show_progress=False),
        normalizers.BertNormalizer(),
        pre.BertPreTokenizer(),
        decoders.WordPiece(),
        processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2)),
    )
    made.add_tokens(["très bien"])
    return made


def word_level():
    return trained(
        models.WordLevel(unk_token="<unk>"),
        trainers.WordLevelTrainer(special_tokens=["<unk>"], show_progress=False),
        normalizers.Sequence([normalizers.Nmt(), normalizers.NFKD(), normalizers.StripAccents(), normalizers.Strip()]),
        pre.Sequence([pre.CharDelimiterSplit(" "), pre.Punctuation("merged_with_previous"), pre.Digits()]),
    )


def unigram():
    model = sentence_piece("unigram")
    made = Tokenizer(models.Unigram([(piece.piece, piece.score) for piece in model.pieces], unk_id=2))
    made.normalizer = normalizers.Precompiled(model.normalizer_spec.precompiled_charsmap)
    made.pre_tokenizer = pre.Sequence([pre.WhitespaceSplit(), pre.Metaspace()])
    made.decoder = decoders.Metaspace()
    made.add_special_tokens(["<s>", "</s>", "<unk>"])
    made.post_processor = processors.TemplateProcessing("$A </s>", "$A </s> $B </s>", special_tokens=[("</s>", 1)])
    return made


KINDS = {
    "byte_level": byte_level,
    "split_byte_level": split_byte_level,
    "byte_fallback": byte_fallback,
    "legacy_byte_fallback": functools.partial(byte_fallback, is_legacy=True),
    "end_of_word": end_of_word,
    "word_piece": word_piece,
    "word_level": word_level,
    "unigram": unigram,
}


def specials_of(tokenizer):
    return [token.content for _, token in sorted(tokenizer.get_added_tokens_decoder().items())][:12]


def expected_of(tokenizer, text, pair=None):
    """What `tokenize --json` has to say, by the `tokenizers` package."""
    encoded = tokenizer.encode(text, pair)
    is_added = encoded.special_tokens_mask
    return {
        "ids": encoded.ids,
        "type_ids": encoded.type_ids,
        "offsets": [None if added else list(span) for span, added in zip(encoded.offsets, is_added, strict=True)],
        "decoded": tokenizer.decode(encoded.ids),
    }


def write_gguf(kind, file):
    """A GGUF with only a vocabulary, as llama.cpp's converter writes it. Gives its judge, from a text to ids."""
    writer = gguf.GGUFWriter(file, {"llama": "llama", "t5": "t5", "bert": "bert"}[kind])
    writer.add_tokenizer_model(kind)
    if kind == "bert":
        made = Tokenizer.from_str(json.dumps(json.loads(word_piece().to_str()) | {"added_tokens": []}))
        tokens = sorted(made.get_vocab(), key=made.token_to_id)
        marked = [token[2:] if token.startswith("##") else "▁" + token for token in tokens[5:]]
        writer.add_token_list(tokens[:5] + marked)
        writer.add_token_types([3] * 5 + [1] * len(marked))
        writer.add_unk_token_id(1)
        writer.add_bos_token_id(2)
        writer.add_sep_token_id(3)

        def judge(text):
            return made.encode(text).ids
    else:
        model = sentence_piece("bpe" if kind == "llama" else "unigram")
        writer.add_token_list([piece.piece for piece in model.pieces])
        writer.add_token_scores([piece.score for piece in model.pieces])
        writer.add_token_types([piece.type for piece in model.pieces])
        if kind == "t5":
            writer.add_add_space_prefix(True)
            writer.add_remove_extra_whitespaces(True)
            writer.add_precompiled_charsmap(model.normalizer_spec.precompiled_charsmap)
        processor = sentencepiece.SentencePieceProcessor(model_proto=model.SerializeToString())
        judge = functools.partial(processor.encode, add_bos=kind == "llama", add_eos=kind == "t5")
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    return judge


def in_version_2(source, target, texts):
    """Has tokenizers 1.0 save a file anew, and gives its ids. It cannot be installed beside transformers' release."""
    folder = Path(os.environ["EMBERSCOPE_CACHE"]) / "tokenizers-1.0.1"
    if not folder.exists():
        install = ["install", "--quiet", "--no-deps", "--target", folder, "tokenizers==1.0.1"]
        subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    program = """if True:
        import json, pathlib, sys, tokenizers
        pathlib.Path(sys.argv[2]).write_text(tokenizers.Tokenizer.from_file(sys.argv[1]).to_str())
        saved = tokenizers.Tokenizer.from_file(sys.argv[2]).compile()
        print(json.dumps([list(saved.encode(text).ids) for text in json.load(sys.stdin)]))"""
    done = subprocess.run(
        [sys.executable, "-c", program, source, target],
        input=json.dumps(texts),
        env=os.environ | {"PYTHONPATH": str(folder)},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    assert json.loads(Path(target).read_text())["version"] == "2.0"
    return json.loads(done.stdout)
