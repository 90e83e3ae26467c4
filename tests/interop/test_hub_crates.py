"""Burn 0.22 builds the crates of Hugging Face folders, passes their tests, and gives what their own libraries give."""

from pathlib import Path

import hub_models as hub
import numpy as np
import pytest
import torch
from codegen import crates
from huggingface_hub import snapshot_download

FIXTURES = Path(__file__).resolve().parents[1] / "fixtures/hub"
FAMILIES = sorted(folder.name for folder in FIXTURES.iterdir())


def with_implied(inputs):
    if (ids := inputs.get("input_ids")) is None:
        return inputs
    positions = np.tile(np.arange(ids.shape[-1]), (len(ids), 1))
    implied = {"attention_mask": ids * 0 + 1, "token_type_ids": ids * 0, "position_ids": positions}
    if (answer := inputs.get("decoder_input_ids")) is not None:
        implied["decoder_attention_mask"] = answer * 0 + 1
    return implied | inputs


def minilm(folder):
    from sentence_transformers import SentenceTransformer

    inputs = hub.text_inputs(0, 30000)
    with torch.no_grad():
        result = SentenceTransformer(folder)({name: torch.from_numpy(value) for name, value in inputs.items()})
    outputs = hub.outputs_of(hub.load(folder, hub.transformers.AutoModel), inputs)
    return inputs, outputs | {"sentence_embedding": result["sentence_embedding"].numpy()}


def resnet(folder):
    import timm

    pixels = np.random.default_rng(0).standard_normal((1, 3, 224, 224), np.float32)
    with torch.no_grad():
        logits = timm.create_model(f"local-dir:{folder}", pretrained=True).eval()(torch.from_numpy(pixels))
    return {"pixel_values": pixels}, {"logits": logits.numpy()}


def smollm(folder):
    inputs = hub.text_inputs(0, 49152, length=6)
    return inputs, hub.outputs_of(hub.load(folder), inputs)


REAL = {
    "minilm": ("sentence-transformers/all-MiniLM-L6-v2", minilm),
    "resnet_18": ("timm/resnet18.a1_in1k", resnet),
    "smollm2": ("HuggingFaceTB/SmolLM2-135M-Instruct", smollm),
}


def case_of(name):
    """Its folder, inputs and outputs."""
    if name in REAL:
        repository, compute = REAL[name]
        folder = snapshot_download(repository, allow_patterns=["*.json", "*.txt", "model.safetensors"])
        return folder, *compute(folder)
    return FIXTURES / name, *(dict(np.load(FIXTURES / name / f"golden/{part}.npz")) for part in ("inputs", "outputs"))


def built(root, names):
    cases = {name: case_of(name) for name in names}
    generated = [
        crates.generate(path, root / name, inputs=with_implied(given)) for name, (path, given, _) in cases.items()
    ]
    return crates.Build(root, "0.22", generated), cases


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    return built(tmp_path_factory.mktemp("real"), REAL)


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return built(tmp_path_factory.mktemp("tiny"), FAMILIES)


def check(build, cases, name):
    assert build.complaints == ""
    build.run_own_test(name)
    names = [port["name"] for port in build.crates[name].report["outputs"]]
    error = hub.assert_agree(dict(zip(names, build.outputs(name), strict=True)), cases[name][2])
    print(f"{name}: off by {error:.1e} of the largest value")


@pytest.mark.parametrize("name", REAL)
def test_the_crate_of_a_real_model(real, name):
    check(*real, name)


@pytest.mark.parametrize("name", FAMILIES)
def test_the_crate_of_a_family(tiny, name):
    check(*tiny, name)
