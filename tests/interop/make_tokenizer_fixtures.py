"""Writes tests/fixtures/tokenizers: small trained tokenizers, each with what its peer makes of some random texts."""

import json
import shutil
from pathlib import Path

import tokenizer_cases as cases
import transformers
from test_tokenizers import loses_count

FOLDER = Path(__file__).parents[1] / "fixtures" / "tokenizers"
COUNT = 14


def texts_for(name, specials=()):
    return [cases.CORPUS[0], *cases.random_texts(name, COUNT, specials, longest=9)]


def write_golden(folder, rows):
    lines = ",\n".join(json.dumps(row, separators=(",", ":")) for row in rows)
    (folder / "golden.json").write_text(f"[\n{lines}\n]\n")


def write_rows(folder, tokenizer):
    texts = [text for text in texts_for(folder.name, cases.specials_of(tokenizer)) if not loses_count(tokenizer, text)]
    rows = [{"text": text} | cases.expected_of(tokenizer, text) for text in texts]
    write_golden(
        folder, [*rows, {"text": "The end", "pair": " of it"} | cases.expected_of(tokenizer, "The end", " of it")]
    )


def new_folder(name):
    (FOLDER / name).mkdir(parents=True)
    return FOLDER / name


def main():
    shutil.rmtree(FOLDER, ignore_errors=True)
    for name, make in cases.KINDS.items():
        tokenizer, folder = make(), new_folder(name)
        tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
        write_rows(folder, tokenizer)
        if name in ("byte_level", "byte_fallback", "unigram"):
            newer, texts = new_folder(name + "_v2"), texts_for(name, cases.specials_of(tokenizer))
            rows = cases.in_version_2(folder / "tokenizer.json", newer / "tokenizer.json", texts)
            write_golden(newer, [{"text": text, "ids": ids} for text, ids in zip(texts, rows, strict=True)])
    for name, tokenizer, settings in [
        ("vocab_txt", cases.word_piece(), {"tokenizer_class": "BertTokenizer", "strip_accents": False}),
        ("merges_txt", cases.split_byte_level(), {"tokenizer_class": "Qwen2Tokenizer", "eos_token": "<s>"}),
    ]:
        folder = new_folder(name)
        tokenizer.model.save(str(folder))
        (folder / "tokenizer_config.json").write_text(json.dumps(settings) + "\n")
        peer = transformers.AutoTokenizer.from_pretrained(
            folder, **({} if name == "vocab_txt" else dict.fromkeys(["unk_token", "pad_token"]))
        )
        write_rows(folder, peer.backend_tokenizer)
    for kind in ["llama", "t5", "bert"]:
        folder = new_folder("gguf_" + kind)
        judge = cases.write_gguf(kind, folder / "model.gguf")
        write_golden(folder, [{"text": text, "ids": judge(text)} for text in texts_for(kind)])


if __name__ == "__main__":
    main()
