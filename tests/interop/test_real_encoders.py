"""Published encoders of text, pictures and sound, against the libraries that they are published for."""

import json
import shutil
import subprocess
from pathlib import Path

import hub_models as hub
import llama_cpp_peer
import numpy as np
import pytest
import torch
import transformers
from emberscope import inspect, run
from huggingface_hub import snapshot_download
from test_encoders import embeddings_of
from test_preprocessing import heard, picture

TEXTS = ["The lighthouse keeper rowed to Hamburg on Tuesday, and bought nine lamps.", "Ça va très bien."]


def folder_of(name):
    wanted = ["*.json", "*.txt", "*.model", "model.safetensors"]
    return Path(snapshot_download(name, allow_patterns=wanted, ignore_patterns=["onnx/*", "openvino/*", "coreml/*"]))


def load(folder):
    return hub.load(folder, getattr(transformers, json.loads((folder / "config.json").read_text())["architectures"][0]))


def encoded(folder, texts=TEXTS):
    return dict(transformers.AutoTokenizer.from_pretrained(folder)(texts, padding=True, return_tensors="np"))


def check(path, inputs, expected, *options, given=None):
    """`given` takes the place of `inputs` where `options` name a file for them."""
    share = hub.check_run(path, inputs if given is None else given, expected, *options)
    exported = hub.check_export(path, inputs, expected)
    print(f"off by {share:.1e} of the largest output, and in onnxruntime by {exported:.1e}")


@pytest.mark.parametrize("name", ["all-MiniLM-L6-v2", "all-mpnet-base-v2", "paraphrase-multilingual-MiniLM-L12-v2"])
def test_sentence_embeddings(name):
    from sentence_transformers import SentenceTransformer

    folder = folder_of("sentence-transformers/" + name)
    inputs = encoded(folder)
    expected = embeddings_of(SentenceTransformer(str(folder), device="cpu").eval(), inputs)
    check(folder, inputs, expected)
    if name == "all-MiniLM-L6-v2":
        hub.check_run(llama_cpp_peer.gguf_of(folder, "f32"), inputs, expected)


@pytest.mark.parametrize(
    "name",
    [
        "google-bert/bert-base-uncased",
        "dslim/bert-base-NER",
        "cross-encoder/ms-marco-MiniLM-L6-v2",
        "distilbert/distilbert-base-uncased-finetuned-sst-2-english",
        "distilbert/distilbert-base-cased-distilled-squad",
        "FacebookAI/roberta-base",
        "FacebookAI/xlm-roberta-base",
    ],
)
def test_text_encoder(name):
    folder = folder_of(name)
    inputs = encoded(folder)
    if name.startswith("distilbert/"):
        inputs.pop("token_type_ids", None)
    check(folder, inputs, hub.outputs_of(load(folder), inputs))


@pytest.mark.parametrize("name", ["google/vit-base-patch16-224", "facebook/dinov2-small", "microsoft/resnet-50"])
def test_vision_model(name, tmp_path):
    folder = folder_of(name)
    processor = transformers.AutoImageProcessor.from_pretrained(folder, backend="pil")
    inputs = dict(processor(picture(tmp_path / "a.jpg", 403, 301), return_tensors="np"))
    check(folder, inputs, hub.outputs_of(load(folder), inputs), "--input", tmp_path / "a.jpg", given={})


def test_timm_resnet(tmp_path):
    import timm

    folder = folder_of("timm/resnet18.a1_in1k")
    model = timm.create_model(f"local-dir:{folder}", pretrained=True).eval()
    transform = timm.data.create_transform(**timm.data.resolve_data_config(model=model))
    pixels = transform(picture(tmp_path / "a.png", 301, 403))[None]
    expected = {"logits": model(pixels).detach().numpy()}
    check(folder, {"pixel_values": pixels.numpy()}, expected, "--input", tmp_path / "a.png", given={})


STORY = (
    "translate English to German: When the keeper of the lighthouse rowed to the town on Tuesday, because the last "
    "lamp had broken in the storm, he bought nine new lamps, a loaf of bread, two bottles of oil, a warm coat and a "
    "map of the coast, but on the way back the wind rose again, so that he had to wait on a small island until a "
    "fishing boat found him the next morning."
)


@pytest.mark.parametrize("name", ["google-t5/t5-small", "google/flan-t5-small"])
def test_t5(name):
    folder = folder_of(name)
    model, inputs = load(folder), encoded(folder)
    inputs["decoder_input_ids"] = np.array([[0, 644, 4598], [0, 3, 9]])
    check(folder, inputs, hub.outputs_of(model, inputs))
    prompt = encoded(folder, [STORY])["input_ids"]
    ids = model.generate(torch.from_numpy(prompt), do_sample=False, num_beams=1, max_new_tokens=64)[0, 1:].tolist()
    assert len(ids) == 64
    text = transformers.AutoTokenizer.from_pretrained(folder).decode(ids, skip_special_tokens=True)
    for path in folder, llama_cpp_peer.gguf_of(folder):
        report = json.loads(run("generate", path, "--prompt", STORY, "--max-tokens", 64, "--json").stdout)
        assert report["ids"] == ids, path
        assert report["text"].strip() == text.strip(), path


@pytest.mark.skipif(not shutil.which("espeak-ng"), reason="espeak-ng is not installed")
def test_whisper(tmp_path):
    folder, file = folder_of("openai/whisper-tiny"), tmp_path / "story.wav"
    subprocess.run(["espeak-ng", "-v", "en-us", "-s", "160", "-w", file, STORY.partition(": ")[2]], check=True)
    model, processor = load(folder), transformers.AutoProcessor.from_pretrained(folder)
    inputs = dict(processor(heard(file), sampling_rate=16000, return_tensors="np"))
    given = {"decoder_input_ids": np.array([[50258, 50259, 50359, 50363, 440]])}
    expected = hub.outputs_of(model, inputs | given)
    check(folder, inputs | given, expected, "--input", f"input_features={file}", given=given)
    ids = model.generate(torch.from_numpy(inputs["input_features"]), max_new_tokens=64)[0].tolist()
    assert len(ids) == 64
    report = json.loads(run("generate", folder, "--input", file, "--max-tokens", 64, "--json").stdout)
    assert report["ids"] == ids
    assert report["text"].strip() == processor.decode(ids, skip_special_tokens=True).strip()


def test_an_unknown_architecture_opens_and_says_so():
    folder = folder_of("facebook/detr-resnet-50")
    assert len(inspect(folder)["tensors"]) > 500
    assert "'detr' is not known" in run("inspect", folder).stdout
    assert "'detr' is not known" in hub.refusal("run", folder)
