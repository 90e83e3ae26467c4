"""What `run` says of its outputs, against transformers' pipelines and sentence-transformers, on real models."""

import json
from pathlib import Path

import hub_models as hub
import numpy as np
import pytest
import soundfile
import torch
import transformers
from emberscope import run
from huggingface_hub import snapshot_download
from test_preprocessing import picture

TEXTS = ["The lighthouse keeper Åsa Lindqvist rowed to Hamburg on Tuesday, and loved it.", "What a dull day."]


def folder_of(name, *more):
    wanted = ["*.json", "*.txt", "*.model", *(more or ["model.safetensors"])]
    return Path(snapshot_download(name, allow_patterns=wanted, ignore_patterns=["openvino/*", "coreml/*"]))


def report_of(model, texts, *options):
    return json.loads(run("run", model, "--json", *(f"--text={text}" for text in texts), *options).stdout)


def meaning_of(model, texts, kind, *options):
    (meaning,) = report_of(model, texts, *options)["meanings"]
    assert meaning["kind"] == kind
    return meaning


def pipeline(task, folder, **options):
    return transformers.pipeline(task, str(folder), dtype=torch.float32, device="cpu", **options)


def assert_scores(ours, theirs, key="label", their_key="label"):
    assert [score[key] for score in ours] == [score[their_key] for score in theirs]
    assert [score["probability"] for score in ours] == pytest.approx([score["score"] for score in theirs], abs=1e-3)


def test_labels():
    folder = folder_of("distilbert/distilbert-base-uncased-finetuned-sst-2-english")
    expected = pipeline("text-classification", folder, top_k=None)(TEXTS)
    for ours, theirs in zip(meaning_of(folder, TEXTS, "labels")["rows"], expected, strict=True):
        assert_scores(ours, theirs)


def test_a_reranker_scores_each_passage_for_one_query():
    folder, query = folder_of("cross-encoder/ms-marco-MiniLM-L6-v2"), "Who rowed to Hamburg?"
    expected = pipeline("text-classification", folder, top_k=None)([{"text": query, "text_pair": t} for t in TEXTS])
    meaning = meaning_of(folder, [query], "labels", *(f"--text-pair={text}" for text in TEXTS))
    for ours, theirs in zip(meaning["rows"], expected, strict=True):
        assert_scores(ours, theirs)


def test_labels_of_a_picture(tmp_path):
    folder = folder_of("microsoft/resnet-50")
    picture(tmp_path / "picture.png", 300, 260)
    processor = transformers.AutoImageProcessor.from_pretrained(folder, backend="pil")
    expected = pipeline("image-classification", folder, image_processor=processor)(str(tmp_path / "picture.png"))
    assert_scores(meaning_of(folder, [], "labels", "--input", tmp_path / "picture.png")["rows"][0], expected)


@pytest.mark.parametrize(
    ("name", "mask"), [("google-bert/bert-base-uncased", "[MASK]"), ("FacebookAI/roberta-base", "<mask>")]
)
def test_filled_masks(name, mask):
    folder, texts = (
        folder_of(name),
        [f"The capital of France is {mask}.", f"She {mask} the boat all the way to the shore."],
    )
    expected = pipeline("fill-mask", folder)(texts)
    for ours, theirs in zip(meaning_of(folder, texts, "filled_masks")["places"], expected, strict=True):
        assert_scores(ours["top"], theirs, "index", "token")


def test_token_labels():
    folder = folder_of("dslim/bert-base-NER")
    expected = pipeline("token-classification", folder, ignore_labels=[])(TEXTS)
    for ours, theirs in zip(meaning_of(folder, TEXTS, "token_labels")["rows"], expected, strict=True):
        assert_scores(ours, theirs, "label", "entity")
        assert [token["offsets"] for token in ours] == [[token["start"], token["end"]] for token in theirs]


def test_answers():
    """transformers has dropped this pipeline, so the judge is its model."""
    folder = folder_of("distilbert/distilbert-base-cased-distilled-squad")
    questions = {"Who rowed?": "Åsa Lindqvist", "Where did she go?": "Hamburg"}
    rows = meaning_of(folder, questions, "answers", *[f"--text-pair={TEXTS[0]}"] * 2)["rows"]
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model = hub.load(folder, transformers.AutoModelForQuestionAnswering)
    for row, (question, answer) in zip(rows, questions.items(), strict=True):
        encoded = tokenizer(question, TEXTS[0], return_tensors="pt", return_token_type_ids=False)
        counts = torch.tensor([index == 0 or text == 1 for index, text in enumerate(encoded.sequence_ids())])
        with torch.no_grad():
            starts, ends = (logits[0][counts].softmax(0).max() for logits in model(**encoded).values())
        assert row["text"] == answer == TEXTS[0][slice(*row["offsets"])]
        assert row["probability"] == pytest.approx(float(starts * ends), abs=1e-3)


def test_next_tokens():
    folder = folder_of("distilbert/distilgpt2")
    tokenizer, model = transformers.AutoTokenizer.from_pretrained(folder), hub.load(folder)
    for place, text in zip(meaning_of(folder, TEXTS, "next_tokens")["places"], TEXTS, strict=True):
        with torch.no_grad():
            top = model(**tokenizer(text, return_tensors="pt")).logits[0, -1].softmax(0).topk(5)
        expected = [{"index": int(index), "score": float(share)} for share, index in zip(*top, strict=True)]
        assert_scores(place["top"], expected, "index", "index")
        assert place["top"][0]["label"] == tokenizer.decode(top.indices[:1])


def test_similarities_of_a_folder_and_of_its_export():
    from sentence_transformers import SentenceTransformer

    folder, texts = folder_of("sentence-transformers/all-MiniLM-L6-v2"), [*TEXTS, "A boat goes north. " * 60]
    expected = SentenceTransformer(str(folder), device="cpu").encode(texts)
    report = report_of(folder, texts)
    assert "first 256 tokens" in " ".join(report["notes"])
    np.testing.assert_allclose(report["meanings"][0]["embeddings"], expected, atol=1e-4)
    export = folder_of("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx") / "onnx" / "model.onnx"
    cosines = meaning_of(export, TEXTS, "similarities")["cosines"]
    np.testing.assert_allclose(cosines, expected[:2] @ expected[:2].T, atol=1e-4)


def test_the_transcript_of_an_export_for_ctc(tmp_path):
    letters = {token: index for index, token in enumerate(["<pad>", "<s>", "</s>", "<unk>", "|", *"ABCDE'"])}
    hub.write_json(tmp_path / "vocab.json", letters)
    tokenizer = transformers.Wav2Vec2CTCTokenizer(tmp_path / "vocab.json")
    extractor = transformers.Wav2Vec2FeatureExtractor()
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    convolutions = {
        "conv_dim": [8, 8],
        "conv_stride": [5, 4],
        "conv_kernel": [10, 4],
        "num_conv_pos_embedding_groups": 2,
    }
    config = transformers.Wav2Vec2Config(
        vocab_size=len(letters), architectures=["Wav2Vec2ForCTC"], **sizes, **convolutions
    )
    model = hub.tiny(transformers.Wav2Vec2ForCTC, config, 1)
    with torch.no_grad():
        model.lm_head.bias[1:4] = -20
    for part in (tokenizer, extractor, config):
        part.save_pretrained(tmp_path)
    sound = np.random.default_rng(0).uniform(-0.5, 0.5, 2000).astype(np.float32)
    soundfile.write(tmp_path / "sound.wav", sound, 16000, "FLOAT")
    values = extractor(sound, sampling_rate=16000, return_tensors="pt").input_values
    torch.onnx.export(
        model, (values,), tmp_path / "model.onnx", input_names=["input_values"], output_names=["logits"], dynamo=False
    )
    with torch.no_grad():
        expected = tokenizer.batch_decode(model(values).logits.argmax(-1))
    assert len(set(expected[0])) > 3
    assert meaning_of(tmp_path / "model.onnx", [], "transcripts", "--input", tmp_path / "sound.wav")["rows"] == expected


def test_an_export_with_a_cache_starts_with_an_empty_one(tmp_path):
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    model = hub.tiny(transformers.LlamaForCausalLM, transformers.LlamaConfig(**sizes, **hub.TOKENS), 1)

    class WithCache(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.model = model

        def forward(self, ids, mask, positions, key, value):
            cache = transformers.DynamicCache()
            cache.update(key, value, 0)
            hidden = (torch.arange(mask.shape[1]) > positions[:, None, :, None]) | (mask[:, None, None] == 0)
            return self.model(ids, hidden * -1e9, positions, cache).logits

    past = {0: "batch", 2: "past"}
    axes = {
        "input_ids": {0: "batch", 1: "length"},
        "attention_mask": {0: "batch", 1: "total"},
        "position_ids": {0: "batch", 1: "length"},
        "past_key_values.0.key": past,
        "past_key_values.0.value": past,
    }
    positions = torch.arange(4, 7).repeat(2, 1)
    example = (positions + 9, torch.ones(2, 7).long(), positions, *torch.zeros(2, 2, 2, 4, 8))
    file = hub.save(model, tmp_path, with_tokenizer=True) / "model.onnx"
    torch.onnx.export(
        WithCache(), example, file, input_names=list(axes), output_names=["logits"], dynamic_axes=axes, dynamo=False
    )
    for place, text in zip(meaning_of(file, TEXTS, "next_tokens")["places"], TEXTS, strict=True):
        with torch.no_grad():
            top = model(torch.tensor([hub.tokenizer().encode(text).ids])).logits[0, -1].topk(5)
        assert [score["index"] for score in place["top"]] == top.indices.tolist()
        assert [score["value"] for score in place["top"]] == pytest.approx(top.values.tolist(), abs=1e-4)
