"""Models that are ported between PyTorch and Burn give the same outputs in the real frameworks."""

import functools
import json
import os
import shutil
from pathlib import Path

import pytest
import safetensors.torch
import torch
import torch_models as twins
from burn import judge
from emberscope import convert, run
from huggingface_hub import hf_hub_download
from torch.nn.utils import parametrizations
from torch_models import fixed_input

HERE = Path(__file__).resolve().parent
CORPUS = Path(os.environ.get("EMBERSCOPE_CORPUS", HERE.parents[2] / "shared" / "corpus"))
TWINS = {
    "decoder": functools.partial(twins.Decoder, norm_first=False),
    "decoder_norm_first": functools.partial(twins.Decoder, norm_first=True),
    "encoder": functools.partial(twins.Encoder, norm_first=False),
    "encoder_norm_first": functools.partial(twins.Encoder, norm_first=True),
    "example_mnist": twins.ExampleMnist,
    "folded": twins.Folded,
    "layer_norm_first": functools.partial(twins.EncoderLayer, norm_first=True),
    "mnist": twins.BookMnist,
    "projections": twins.Projections,
    "resnet": twins.ResNet,
    "squares": twins.Squares,
    "squares_without_bias": functools.partial(twins.Squares, bias=False),
    "tagger": twins.Tagger,
}
TRANSFORMERS = ["encoder", "encoder_norm_first", "decoder", "decoder_norm_first", "layer_norm_first"]
PLAIN = ["squares", "squares_without_bias", "projections"]


def in_burn(model, action, *files):
    """A record goes to the last release that has recorders."""
    answers = judge.ask(
        "0.21" if any(file.suffix == ".mpk" for file in files) else "0.22",
        ["port", model, action],
        [[file] for file in files],
    )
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
    return output_of(twin)


def output_of(twin):
    with torch.no_grad():
        return twin.eval()(fixed_input(*twin.input_shape)).flatten()


def scrambled(twin):
    """No two norms are equal, so that a swap shows."""
    torch.manual_seed(1)
    for parameter in twin.parameters():
        parameter.data = torch.randn_like(parameter) / 2
    return twin


def saved(state, file):
    (safetensors.torch.save_file if file.suffix == ".safetensors" else torch.save)(state, file)
    return file


def refusal(*arguments):
    """The message of a command that must write nothing. Its second file is the output."""
    message = run(*arguments, status=2).stderr
    assert not arguments[2].exists()
    return message


def corpus_file(name):
    if not CORPUS.exists():
        pytest.skip("set EMBERSCOPE_CORPUS to the folder of real model files")
    return CORPUS / name


def torch_file(model, folder):
    if model == "resnet":
        return Path(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))
    if model == "example_mnist":
        return corpus_file("pytorch/mnist.pt")
    torch.manual_seed(1)
    torch.save(
        {name: torch.randn_like(value) / 2 for name, value in twins.Tagger().state_dict().items()}, folder / "tagger.pt"
    )
    return folder / "tagger.pt"


def assert_close(found, wanted):
    print(f"largest difference {(found - wanted).abs().max():.1e}")
    torch.testing.assert_close(found, wanted, rtol=1e-5, atol=1e-6 * wanted.abs().max())


@pytest.mark.parametrize("model", ["example_mnist", "resnet", "tagger"])
def test_a_recipe_ports_to_burn(tmp_path, model):
    source = torch_file(model, tmp_path)
    recipe = HERE / "recipes" / f"{model}.json"
    files = [tmp_path / "ported.bpk", tmp_path / "ported.mpk"]
    run("edit", source, files[0], "--recipe", recipe)
    run("edit", source, files[1], "--recipe", recipe, "--template", judge.model_source(model), "--burn-version", "0.21")
    for found in in_burn(model, "load", *files) + in_burn(model, "run", files[0]):
        assert_close(found, in_torch(model, source))


@pytest.mark.parametrize("model", ["example_mnist", "tagger"])
@pytest.mark.parametrize("extension", ["mpk", "bpk"])
def test_a_match_ports_to_burn(tmp_path, model, extension):
    source = torch_file(model, tmp_path)
    target, ported = tmp_path / f"fresh.{extension}", tmp_path / f"ported.{extension}"
    in_burn(model, "save", target)
    command = ["edit", source, ported, "--match", target, "--norm-first", "false"]
    if (model, extension) == ("tagger", "bpk"):
        # Only a record shows that this square matrix is a Linear's, by its absent bias.
        assert "mix" in refusal(*command)
        command += ["--module", "mix=Linear"]
    run(*command)
    assert_close(*in_burn(model, "load", ported), in_torch(model, source))


def test_a_wrong_role_is_found_out(tmp_path):
    source = torch_file("tagger", tmp_path)
    convert(source, tmp_path / "ported.bpk", "--norm-first", "false", "--module", "mix=Embedding")
    assert not torch.allclose(
        *in_burn("tagger", "load", tmp_path / "ported.bpk"), in_torch("tagger", source), atol=1e-4
    )


@pytest.mark.parametrize("extension", ["pt", "safetensors"])
def test_a_burn_model_ports_to_pytorch(tmp_path, extension):
    [wanted] = in_burn("tagger", "save", tmp_path / "tagger.mpk")
    ported = tmp_path / f"ported.{extension}"
    run(
        "edit",
        tmp_path / "tagger.mpk",
        ported,
        "--layout",
        "pytorch",
        "--norm-first",
        "false",
        "--rename",
        r"^head\.1=head.2",
    )
    assert_close(in_torch("tagger", ported), wanted)


@pytest.mark.parametrize("model", ["example_mnist", "tagger"])
def test_a_match_ports_to_pytorch(tmp_path, model):
    [wanted] = in_burn(model, "save", tmp_path / "model.mpk")
    torch.save(TWINS[model]().state_dict(), tmp_path / "fresh.pt")
    run(
        "edit",
        tmp_path / "model.mpk",
        tmp_path / "ported.pt",
        "--match",
        tmp_path / "fresh.pt",
        "--norm-first",
        "false",
    )
    assert_close(in_torch(model, tmp_path / "ported.pt"), wanted)


@pytest.mark.parametrize("model", PLAIN)
@pytest.mark.parametrize("source", ["m.pt", "m.safetensors"])
@pytest.mark.parametrize("target", ["m.bpk", "m.mpk"])
def test_a_plain_model_goes_to_burn_with_no_flag(tmp_path, model, source, target):
    twin = scrambled(TWINS[model]())
    run("convert", saved(twin.state_dict(), tmp_path / source), tmp_path / target)
    assert_close(*in_burn(model, "run", tmp_path / target), output_of(twin))


@pytest.mark.parametrize("model", PLAIN)
@pytest.mark.parametrize("source", ["m.bpk", "m.mpk", "m.safetensors"])
def test_a_plain_model_goes_to_pytorch_with_no_flag(tmp_path, model, source):
    [wanted] = in_burn(model, "save", tmp_path / source)
    run("convert", tmp_path / source, tmp_path / "m.pt")
    assert_close(in_torch(model, tmp_path / "m.pt"), wanted)


@pytest.mark.parametrize("model", PLAIN)
@pytest.mark.parametrize("carrier", ["carrier.safetensors", "carrier.npz"])
def test_a_format_of_both_worlds_records_the_layout(tmp_path, model, carrier):
    [wanted] = in_burn(model, "save", tmp_path / "m.bpk")
    run("convert", tmp_path / "m.bpk", tmp_path / carrier)
    run("convert", tmp_path / carrier, tmp_path / "back.bpk")
    run("convert", tmp_path / carrier, tmp_path / "m.pt")
    assert_close(*in_burn(model, "run", tmp_path / "back.bpk"), wanted)
    assert_close(in_torch(model, tmp_path / "m.pt"), wanted)


def test_the_raw_copy_loads_and_computes_something_else(tmp_path):
    twin = scrambled(twins.Squares())
    source = saved(twin.state_dict(), tmp_path / "m.pt")
    run("convert", source, tmp_path / "raw.bpk", "--layout", "keep")
    assert not torch.allclose(*in_burn("squares", "run", tmp_path / "raw.bpk"), output_of(twin), atol=0.1)
    in_burn("squares", "save", tmp_path / "fresh.bpk")
    run("check", tmp_path / "raw.bpk", "--against", tmp_path / "fresh.bpk", status=1)


def test_a_stated_layout_overrules_the_evidence(tmp_path):
    [wanted] = in_burn("squares", "save", tmp_path / "m.safetensors")
    bare = saved(safetensors.torch.load_file(tmp_path / "m.safetensors"), tmp_path / "bare.safetensors")
    run("convert", bare, tmp_path / "m.bpk", "--source-layout", "burn")
    run("convert", bare, tmp_path / "m.pt", "--source-layout", "burn")
    assert_close(*in_burn("squares", "run", tmp_path / "m.bpk"), wanted)
    assert_close(in_torch("squares", tmp_path / "m.pt"), wanted)


def test_a_match_turns_every_matrix_of_burn_stores_safetensors(tmp_path):
    [wanted] = in_burn("projections", "save", tmp_path / "m.safetensors")
    fresh = saved(twins.Projections().state_dict(), tmp_path / "fresh.pt")
    run("edit", tmp_path / "m.safetensors", tmp_path / "m.pt", "--match", fresh)
    assert_close(in_torch("projections", tmp_path / "m.pt"), wanted)

    in_burn("projections", "save", tmp_path / "fresh.bpk")
    run("edit", tmp_path / "m.safetensors", tmp_path / "m.bpk", "--match", tmp_path / "fresh.bpk")
    assert_close(*in_burn("projections", "run", tmp_path / "m.bpk"), wanted)


def test_a_half_record_becomes_the_model_that_its_recorder_loaded(tmp_path):
    source = corpus_file("learner/mnist-0.16.1-half/model.mpk")
    [wanted] = in_burn("mnist", "run", source)
    run("convert", source, tmp_path / "m.pt")
    run("convert", source, tmp_path / "m.bpk")
    assert_close(in_torch("mnist", tmp_path / "m.pt"), wanted)
    assert_close(*in_burn("mnist", "run", tmp_path / "m.bpk"), wanted)

    run("convert", source, tmp_path / "f16.bpk", "--precision", "half")
    [answer] = judge.ask("0.22", ["port", "mnist", "run"], [[tmp_path / "f16.bpk"]])
    assert "panic" in answer["error"]
    in_burn("mnist", "save", tmp_path / "fresh.bpk")
    run("check", tmp_path / "m.bpk", "--against", tmp_path / "fresh.bpk")
    run("check", tmp_path / "f16.bpk", "--against", tmp_path / "fresh.bpk", status=1)


@pytest.mark.parametrize("model", TRANSFORMERS)
def test_the_order_of_the_norms_is_asked_on_the_way_to_burn(tmp_path, model):
    twin = scrambled(TWINS[model]())
    files = saved(twin.state_dict(), tmp_path / "m.pt"), tmp_path / "m.bpk"
    assert "--norm-first" in refusal("convert", *files)
    run("convert", *files, "--norm-first", json.dumps("norm_first" in model))
    assert_close(*in_burn(model, "run", files[1]), output_of(twin))


@pytest.mark.parametrize("model", TRANSFORMERS)
def test_the_order_of_the_norms_is_asked_on_the_way_to_pytorch(tmp_path, model):
    files = tmp_path / "m.bpk", tmp_path / "m.pt"
    [wanted] = in_burn(model, "save", files[0])
    assert "--norm-first" in refusal("convert", *files)
    run("convert", *files, "--norm-first", json.dumps("norm_first" in model))
    assert_close(in_torch(model, files[1]), wanted)


def test_a_config_tells_the_order_of_the_norms(tmp_path):
    twin = scrambled(twins.Decoder(norm_first=True))
    (tmp_path / "config.json").write_text('{"model": {"norm_first": true}}')
    run("convert", saved(twin.state_dict(), tmp_path / "m.pt"), tmp_path / "m.bpk")
    assert_close(*in_burn("decoder_norm_first", "run", tmp_path / "m.bpk"), output_of(twin))


@pytest.mark.parametrize("release", ["0.13", "0.16"])
@pytest.mark.parametrize("target", ["m.pt", "m.bpk", "m.safetensors"])
def test_a_gru_that_resets_before_the_product_is_refused(tmp_path, release, target):
    [answer] = judge.ask(release, ["seeded", "quirks"], [[tmp_path / "m.mpk"]])
    assert "outputs" in answer
    assert "reset gate" in refusal("convert", tmp_path / "m.mpk", tmp_path / target)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("utils", [parametrizations, torch.nn.utils], ids=["parametrizations", "hooks"])
def test_reparametrised_weights_are_folded(tmp_path, utils):
    twin = scrambled(twins.Folded(utils))
    twin(fixed_input(*twin.input_shape))  # a step of spectral norm's power iteration
    run("convert", saved(twin.state_dict(), tmp_path / "m.pt"), tmp_path / "m.bpk")
    assert_close(*in_burn("folded", "run", tmp_path / "m.bpk"), output_of(twin))
    run("convert", tmp_path / "m.bpk", tmp_path / "back.pt")
    assert_close(in_torch("folded", tmp_path / "back.pt"), output_of(twin))


@pytest.mark.parametrize(("name", "block"), [("weight_scale", 16), ("weight_scale_inv", 8)])
def test_fp8_codes_go_to_burn_with_their_scales(tmp_path, name, block):
    twin = scrambled(twins.Squares())
    state = {}
    for path, layer in twin.named_children():
        blocks = layer.weight.data.reshape(16 // block, block, 16 // block, block)
        scales = blocks.abs().amax((1, 3), keepdim=True) / 448
        codes = (blocks / scales).to(torch.float8_e4m3fn)
        layer.weight.data = (codes.float() * scales).reshape(16, 16)
        state |= {
            f"{path}.weight": codes.reshape(16, 16),
            f"{path}.{name}": scales.squeeze(),
            f"{path}.bias": layer.bias.data,
        }
    run("convert", saved(state, tmp_path / "m.safetensors"), tmp_path / "m.bpk")
    assert_close(*in_burn("squares", "run", tmp_path / "m.bpk"), output_of(twin))


def test_a_weight_beyond_half_is_not_written_for_burn(tmp_path):
    twin = scrambled(twins.Squares())
    twin.fc3.weight.data[0, 0] = 70000
    source = saved(twin.state_dict(), tmp_path / "m.pt")
    assert "fc3.weight" in refusal("convert", source, tmp_path / "m.bpk", "--precision", "half")


def test_bincode_goes_to_pytorch_by_the_source_at_hand(tmp_path):
    [answer] = judge.ask("0.21", ["port", "projections", "save"], [[tmp_path / "m.bin"]])
    assert "--template" in refusal("convert", tmp_path / "m.bin", tmp_path / "m.pt")
    shutil.copy(judge.model_source("projections"), tmp_path)
    run("convert", tmp_path / "m.bin", tmp_path / "m.pt")
    assert_close(in_torch("projections", tmp_path / "m.pt"), torch.tensor(answer["outputs"]["output"]))
