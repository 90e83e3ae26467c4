"""Checkpoints that real Burn saved give Burn's outputs under a sketch, and under an ONNX graph from PyTorch."""

import json
import os
import re
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from burn import judge
from burn.workshop import encodings, native_extension
from emberscope import run
from torch_models import ExampleMnist, ResNet, Tagger, fixed_input

HERE = Path(__file__).resolve().parent
SKETCHES = HERE / "sketches"
SAMPLE = HERE.parents[1] / "resources" / "samples" / "fashion-mnist"
CORPUS = Path(os.environ.get("EMBERSCOPE_CORPUS", HERE.parents[2] / "shared" / "corpus"))
TWINS = {"example_mnist": ExampleMnist, "resnet": ResNet, "tagger": Tagger}


def in_burn(release, command, file):
    [answer] = judge.ask(release, command, [[file]])
    assert "outputs" in answer, answer
    return {name: np.array(values) for name, values in answer["outputs"].items()}


def fixed(*shape):
    return fixed_input(*shape).numpy()


def in_emberscope(folder, model, inputs, *options):
    for name, value in inputs.items():
        np.save(folder / f"{name}.npy", value)
        options += ("--input", f"{name}={folder / name}.npy")
    run("run", model, "--output", folder / "outputs.npz", "--force", *options)
    return dict(np.load(folder / "outputs.npz"))


def in_onnxruntime(folder, model, inputs, *options):
    run("convert", model, folder / "export.onnx", "--force", *options)
    onnx.checker.check_model(folder / "export.onnx", full_check=True)
    session = onnxruntime.InferenceSession(folder / "export.onnx")
    return dict(zip([output.name for output in session.get_outputs()], session.run(None, inputs), strict=True))


def differing(found, wanted):
    """The names of the outputs that are not Burn's. A lone output needs no name."""
    found = dict(zip(wanted, found.values(), strict=True)) if len(wanted) == 1 else found
    assert sorted(found) == sorted(wanted)
    errors = {
        name: np.abs(found[name].ravel() - values).max() / np.abs(values).max()
        if found[name].size == values.size
        else np.inf
        for name, values in wanted.items()
    }
    print(f"largest relative difference {max(errors.values()):.1e}")
    return [name for name, error in errors.items() if not error < 2e-5]


def assert_both_agree(folder, model, inputs, wanted, *options):
    assert differing(in_emberscope(folder, model, inputs, *options), wanted) == []
    assert differing(in_onnxruntime(folder, model, inputs, *options), wanted) == []


@pytest.mark.parametrize("release", judge.RELEASES)
def test_every_kind_of_module(tmp_path, release):
    judge.write(release, tmp_path)
    for name in ["zoo-half." + native_extension(release)] + [f"zoo-full.{each}" for each in encodings(release)]:
        if not name.endswith(".bin"):
            wanted = in_burn(release, ["forward", "zoo"], tmp_path / name)
            del wanted["gru"]  # quirks.sketch has it
            sketch = sketch_for(tmp_path, "zoo", release)
            assert_both_agree(tmp_path, tmp_path / name, {"x": fixed(1, 4, 4)}, wanted, "--sketch", sketch)


def sketch_for(folder, name, release):
    file = folder / f"{name}.sketch"
    file.write_text((SKETCHES / file.name).read_text().replace("sketch 1\n", f"sketch 1\nburn {release}\n"))
    return file


@pytest.mark.parametrize("release", judge.RELEASES)
def test_each_release_has_its_own_semantics(tmp_path, release):
    file = tmp_path / f"model.{native_extension(release)}"
    wanted = in_burn(release, ["seeded", "quirks"], file)
    inputs = {"x": fixed(2, 4, 6)}
    assert_both_agree(tmp_path, file, inputs, wanted, "--sketch", sketch_for(tmp_path, "quirks", release))
    if file.suffix == ".mpk":  # a record names its release
        assert differing(in_emberscope(tmp_path, file, inputs, "--sketch", SKETCHES / "quirks.sketch"), wanted) == []


def test_the_wrong_release_is_found_out(tmp_path):
    wanted = in_burn("0.21", ["seeded", "quirks"], tmp_path / "model.mpk")
    options = ("--sketch", sketch_for(tmp_path, "quirks", "0.13"))
    found = in_emberscope(tmp_path, tmp_path / "model.mpk", {"x": fixed(2, 4, 6)}, *options)
    assert differing(found, wanted) == list(wanted)


@pytest.mark.parametrize("extension", ["mpk", "bpk"])
@pytest.mark.parametrize(
    ("model", "inputs"),
    [
        ("resnet", {"images": fixed(1, 3, 64, 64)}),
        ("tagger", {"features": fixed(1, 5, 8), "tokens": np.array([[3, 1, 4, 1, 5]])}),
        ("settings", {"x": fixed(2, 8, 6)}),
    ],
)
def test_a_whole_model(tmp_path, model, inputs, extension):
    file = tmp_path / f"model.{extension}"
    wanted = in_burn("0.21", ["port", model, "save"], file)
    assert_both_agree(tmp_path, file, inputs, wanted, "--sketch", SKETCHES / f"{model}.sketch")


@pytest.mark.parametrize("name", ["model.mpk", "checkpoint/model-2.mpk"])
def test_the_sample_finds_its_source(tmp_path, name):
    wanted = in_burn("0.21", ["forward", "fashion"], SAMPLE / name)
    assert_both_agree(tmp_path, SAMPLE / name, {"images": fixed(2, 1, 28, 28)}, wanted)


def reviewed_draft(checkpoint):
    return re.sub(" *# guess.*", "", run("sketch", checkpoint).stdout)


def test_the_draft_of_a_residual_network_needs_no_change(tmp_path):
    wanted = in_burn("0.21", ["port", "resnet", "save"], tmp_path / "model.mpk")
    draft = reviewed_draft(tmp_path / "model.mpk")
    (tmp_path / "model.sketch").write_text(draft.replace("224", "64"))
    assert_both_agree(tmp_path, tmp_path / "model.mpk", {"images": fixed(1, 3, 64, 64)}, wanted)


def test_the_draft_of_the_burn_books_model_needs_one_change(tmp_path):
    file = CORPUS / "learner" / "mnist-0.16.1-half" / "model.mpk"
    if not file.exists():
        pytest.skip("set EMBERSCOPE_CORPUS to the folder of real model files")
    (tmp_path / "model.sketch").write_text(reviewed_draft(file).replace("relu(conv1(images))", "conv1(images)"))
    wanted = in_burn("0.16", ["forward", "mnist"], file)
    assert_both_agree(tmp_path, file, {"images": fixed(2, 1, 28, 28)}, wanted, "--sketch", tmp_path / "model.sketch")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("extension", ["mpk", "bpk"])
@pytest.mark.parametrize("model", TWINS)
def test_a_checkpoint_binds_to_pytorchs_export(tmp_path, model, extension):
    file = tmp_path / f"model.{extension}"
    wanted = in_burn("0.21", ["port", model, "save"], file)
    torch.manual_seed(0)
    twin = TWINS[model]().eval()
    # The exporter merges equal tensors, such as the ones and zeros of fresh norms.
    twin.load_state_dict({name: value + torch.rand(value.shape) for name, value in twin.state_dict().items()})
    inputs = {"x": fixed(*twin.input_shape)}
    graph = tmp_path / "graph.onnx"
    torch.onnx.export(twin, (torch.tensor(inputs["x"]),), graph, input_names=["x"], dynamo=False)
    assert differing(in_emberscope(tmp_path, graph, inputs), wanted) == ["output"]
    options = ["--weights", file]
    if model == "resnet":
        # Its norms are folded, and its blocks have other names in Burn.
        assert "needs a guess" in run("run", graph, "--random", *options, status=2).stderr
        options += ["--epsilon", "1e-5"]
        rows = json.loads(run("run", graph, "--random", "--accept-loss", "--json", *options).stdout)["weights"]
        options += [word for row in rows for word in ("--pair", f"{row['weight']}={row['tensor']}")]
    assert_both_agree(tmp_path, graph, inputs, wanted, *options)


def test_another_epoch_binds_to_the_export_of_a_sketch(tmp_path):
    run("convert", SAMPLE / "model.mpk", tmp_path / "graph.onnx")
    epoch = SAMPLE / "checkpoint" / "model-1.mpk"
    rows = json.loads(run("run", tmp_path / "graph.onnx", "--weights", epoch, "--random", "--json").stdout)["weights"]
    assert {row["by"] for row in rows} == {"path"}
    wanted = in_burn("0.21", ["forward", "fashion"], epoch)
    assert_both_agree(tmp_path, tmp_path / "graph.onnx", {"images": fixed(2, 1, 28, 28)}, wanted, "--weights", epoch)
