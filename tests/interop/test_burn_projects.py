"""Public Burn projects run from their source with the outputs that real Burn gave, and so does their ONNX export.

The projects are read in place, from the folders below EMBERSCOPE_BURN_PROJECTS that have a case.json:

    {"checkpoint": "project/artifacts/model.mpk", "inputs": {"images": "images.npy"}, "outputs": ["scores.npy"],
     "settings": {"temperature": "0.7"}}

A null output is random in Burn. A case that needs a type to be chosen has "template". One that is to be refused has
"refusal", a part of the message.
"""

import json
import os
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from emberscope import run

ROOT = Path(os.environ.get("EMBERSCOPE_BURN_PROJECTS", Path(os.environ["EMBERSCOPE_CACHE"]) / "burn-projects"))
CASES = sorted(file.parent for pattern in ("*/case.json", "*/*/case.json") for file in ROOT.glob(pattern))


def assert_agree(found, folder, files):
    assert len(found) == len(files)
    for ours, file in zip(found, files, strict=True):
        if file is not None:
            burn = np.load(folder / file).astype(np.float64)
            assert ours.shape == burn.shape
            np.testing.assert_allclose(ours, burn, rtol=0, atol=1e-4 * np.abs(burn[np.isfinite(burn)]).max(initial=0))


@pytest.mark.parametrize("folder", CASES or [None], ids=lambda folder: folder and folder.name)
def test_a_project_gives_burns_outputs(folder, tmp_path):
    if folder is None:
        pytest.skip(f"no projects in {ROOT}")
    case = json.loads((folder / "case.json").read_text())
    model = [folder / case["checkpoint"], *(["--template", folder / case["template"]] if "template" in case else [])]
    model += [part for name, value in case.get("settings", {}).items() for part in ("--set", f"{name}={value}")]
    given = [part for name, file in case["inputs"].items() for part in ("--input", f"{name}={folder / file}")]
    if "refusal" in case:
        assert case["refusal"] in run("run", *model, *given, status=2).stderr
        return
    run("run", *model, *given, "--output", tmp_path / "outputs.npz")
    with np.load(tmp_path / "outputs.npz") as saved:
        assert_agree(list(saved.values()), folder, case["outputs"])

    # An export has no input to take the length of an unrolled loop from.
    inputs = {name: np.load(folder / file) for name, file in case["inputs"].items()}
    for setting in json.loads(run("sketch", *model, "--source", "--json").stdout)["settings"]:
        if setting["input"] in inputs:
            model += ["--set", f"{setting['name']}={inputs[setting['input']].shape[setting['axis']]}"]
    run("convert", model[0], tmp_path / "model.onnx", *model[1:])
    assert_agree(onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, inputs), folder, case["outputs"])
