"""Models that are ported between PyTorch and Burn give the same outputs in the real frameworks."""

import os
from pathlib import Path

import pytest
import safetensors.torch
import torch
from burn import judge
from emberscope import convert, run
from huggingface_hub import hf_hub_download
from torch_models import ExampleMnist, ResNet, Tagger, fixed_input

HERE = Path(__file__).resolve().parent
CORPUS = Path(os.environ.get("EMBERSCOPE_CORPUS", HERE.parents[2] / "shared" / "corpus"))
TWINS = {"example_mnist": ExampleMnist, "resnet": ResNet, "tagger": Tagger}


def in_burn(model, action, *files):
    answers = judge.ask("0.21", ["port", model, action], [[file] for file in files])
    assert all("outputs" in answer for answer in answers), answers
    return [torch.tensor(answer["outputs"]["output"]) for answer in answers]


def in_torch(model, file):
    twin = TWINS[model]().eval()
    state = (
        safetensors.torch.load_file(file)
        if file.suffix == ".safetensors"
        else torch.load(file, "cpu", weights_only=True)
    )
    twin.load_state_dict(state, strict=True)
    with torch.no_grad():
        return twin(fixed_input(*twin.input_shape)).flatten()


def torch_file(model, folder):
    if model == "resnet":
        return Path(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))
    if model == "example_mnist":
        if not CORPUS.exists():
            pytest.skip("set EMBERSCOPE_CORPUS to the folder of real model files")
        return CORPUS / "pytorch" / "mnist.pt"
    torch.manual_seed(1)
    torch.save(
        {name: torch.randn_like(value) / 2 for name, value in Tagger().state_dict().items()}, folder / "tagger.pt"
    )
    return folder / "tagger.pt"


def assert_close(found, wanted):
    print(f"largest difference {(found - wanted).abs().max():.1e}")
    torch.testing.assert_close(found, wanted, rtol=1e-5, atol=1e-6 * wanted.abs().max())


@pytest.mark.parametrize("model", TWINS)
def test_a_recipe_ports_to_burn(tmp_path, model):
    source = torch_file(model, tmp_path)
    recipe = HERE / "recipes" / f"{model}.json"
    files = [tmp_path / "ported.bpk", tmp_path / "ported.mpk"]
    run("edit", source, files[0], "--recipe", recipe)
    run("edit", source, files[1], "--recipe", recipe, "--template", judge.model_source(model), "--burn-version", "0.21")
    for found in in_burn(model, "load", *files):
        assert_close(found, in_torch(model, source))


@pytest.mark.parametrize("model", ["example_mnist", "tagger"])
@pytest.mark.parametrize("extension", ["mpk", "bpk"])
def test_a_match_ports_to_burn_with_no_help(tmp_path, model, extension):
    source = torch_file(model, tmp_path)
    target, ported = tmp_path / f"fresh.{extension}", tmp_path / f"ported.{extension}"
    in_burn(model, "save", target)
    run("edit", source, ported, "--match", target)
    assert_close(*in_burn(model, "load", ported), in_torch(model, source))


def test_a_wrong_role_is_found_out(tmp_path):
    source = torch_file("tagger", tmp_path)
    convert(source, tmp_path / "ported.bpk", "--layout", "burn", "--module", "mix=Embedding")
    assert not torch.allclose(
        *in_burn("tagger", "load", tmp_path / "ported.bpk"), in_torch("tagger", source), atol=1e-4
    )


@pytest.mark.parametrize("extension", ["pt", "safetensors"])
def test_a_burn_model_ports_to_pytorch(tmp_path, extension):
    [wanted] = in_burn("tagger", "save", tmp_path / "tagger.mpk")
    ported = tmp_path / f"ported.{extension}"
    run("edit", tmp_path / "tagger.mpk", ported, "--layout", "pytorch", "--rename", r"^head\.1=head.2")
    assert_close(in_torch("tagger", ported), wanted)


@pytest.mark.parametrize("model", ["example_mnist", "tagger"])
def test_a_match_ports_to_pytorch(tmp_path, model):
    [wanted] = in_burn(model, "save", tmp_path / "model.mpk")
    torch.save(TWINS[model]().state_dict(), tmp_path / "fresh.pt")
    run("edit", tmp_path / "model.mpk", tmp_path / "ported.pt", "--match", tmp_path / "fresh.pt")
    assert_close(in_torch(model, tmp_path / "ported.pt"), wanted)
