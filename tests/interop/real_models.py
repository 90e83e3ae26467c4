"""Real networks as ONNX files, with inputs for them. Each is fetched or exported once, into Emberscope's cache."""

import json
import os
import sys
from pathlib import Path

import numpy as np
import quantised_models

FOLDER = Path(os.environ["EMBERSCOPE_CACHE"]) / "models"
NAMES = ["resnet-50", "mobilenet-v2", "minilm", "vit", "distilgpt2"]
#: Voices, whose lengths depend on the data, and recurrent layers.
SEQUENCE_NAMES = ["piper", "kokoro", "lstm"]
VOICES = {
    "piper": ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"),
    "kokoro": ("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx"),
}
PHONEMES = "ðə kwˈɪk bɹˈaʊn fˈɑːks dʒˈʌmps."  # noqa: RUF001 - "The quick brown fox jumps."


def voice_inputs(name, random):
    """Piper gets no noise, which would change its length. Kokoro gets a random style in place of a voice."""
    from huggingface_hub import hf_hub_download

    repository, file = VOICES[name]
    listing = f"{file}.json" if name == "piper" else "tokenizer.json"
    config = json.loads(Path(hf_hub_download(repository, listing)).read_text())
    if name == "piper":
        ids = [config["phoneme_id_map"][letter][0] for letter in "_".join(f"^{PHONEMES}$")]
        return {"input": np.int64([ids]), "input_lengths": np.int64([len(ids)]), "scales": np.float32([0, 1, 0])}
    ids = [config["model"]["vocab"][letter] for letter in f"${PHONEMES}$"]
    style = random.standard_normal((1, 256), dtype=np.float32) / 10
    return {"input_ids": np.int64([ids]), "style": style, "speed": np.float32([1])}


def export_lstm(target):
    import torch

    torch.manual_seed(0)
    model = torch.nn.LSTM(128, 256, num_layers=2, bidirectional=True, batch_first=True).eval()
    partial = target.with_suffix(".partial")
    example = torch.from_numpy(inputs_of("lstm")["steps"])
    names = {"input_names": ["steps"], "output_names": ["states", "last_state", "last_cell"]}
    torch.onnx.export(model, (example,), partial, opset_version=17, dynamo=False, **names)
    partial.rename(target)


def export_whisper_encoder(target):
    import torch
    import transformers

    model = transformers.WhisperModel.from_pretrained("openai/whisper-tiny", dtype=torch.float32).encoder.eval()
    partial = target.with_suffix(".partial")
    example = torch.from_numpy(inputs_of("whisper-encoder")["input_features"])
    names = {"input_names": ["input_features"], "output_names": ["last_hidden_state"]}
    torch.onnx.export(model, (example,), partial, opset_version=17, dynamo=False, **names)
    partial.rename(target)


def inputs_of(name, tokens=128):
    random = np.random.default_rng(0)
    name = quantised_models.INPUTS_LIKE.get(name, name)
    if name in VOICES:
        return voice_inputs(name, random)
    if name == "whisper-encoder":
        return {"input_features": random.standard_normal((1, 80, 3000), dtype=np.float32) / 2}
    if name == "lstm":
        return {"steps": random.standard_normal((1, tokens, 128), dtype=np.float32)}
    if name in ("resnet-50", "mobilenet-v2", "vit"):
        return {"pixel_values": random.standard_normal((1, 3, 224, 224), dtype=np.float32)}
    ids = random.integers(1000, 20000, (1, tokens))
    mask = (np.arange(tokens) < tokens - 5).astype(np.int64)[None]
    extra = {"token_type_ids": np.zeros_like(ids)} if name == "minilm" else {}
    return {"input_ids": ids, "attention_mask": mask} | extra


def untrained_mobilenet():
    """Random weights, with BatchNorm statistics that keep the activations at a real network's scale."""
    import torch
    import transformers

    torch.manual_seed(0)
    model = transformers.MobileNetV2ForImageClassification(transformers.MobileNetV2Config(num_labels=1000))
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
    with torch.no_grad():
        model.train()(torch.randn(4, 3, 224, 224))
    return model


def export(name, target):
    if name == "lstm":
        return export_lstm(target)
    if name == "whisper-encoder":
        return export_whisper_encoder(target)
    import torch
    import transformers

    classifier = transformers.AutoModelForImageClassification.from_pretrained
    model = {
        "resnet-50": lambda: classifier("microsoft/resnet-50"),
        "mobilenet-v2": untrained_mobilenet,
        "vit": lambda: classifier("google/vit-base-patch16-224"),
        "distilgpt2": lambda: transformers.AutoModelForCausalLM.from_pretrained(
            "distilbert/distilgpt2", use_cache=False
        ),
    }[name]()
    inputs = inputs_of(name)

    class Logits(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.model = model

        def forward(self, *values):
            return self.model(**dict(zip(inputs, values, strict=True))).logits

    examples = tuple(map(torch.from_numpy, inputs.values()))
    partial = target.with_suffix(".partial")
    torch.onnx.export(
        Logits().eval(),
        examples,
        partial,
        input_names=list(inputs),
        output_names=["logits"],
        opset_version=17,
        dynamo=False,
    )
    partial.rename(target)


def path_of(name):
    if name in quantised_models.INPUTS_LIKE:
        return quantised_models.path_of(name, FOLDER, path_of)
    if name in VOICES:
        from huggingface_hub import hf_hub_download

        return Path(hf_hub_download(*VOICES[name]))
    if name == "minilm":
        from huggingface_hub import hf_hub_download

        return Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    target = FOLDER / f"{name}.onnx"
    if not target.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        export(name, target)
    return target


if __name__ == "__main__":
    for each in sys.argv[1:] or NAMES:
        print(path_of(each))
