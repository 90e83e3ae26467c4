"""ONNX to Rust, and back through the reader of Rust source, gives what onnxruntime gives for the original."""

import os

import numpy as np
import onnx
import operator_cases
import pytest
from codegen import cases, crates
from emberscope import run
from running import RefusedError, assert_close, run_peer
from test_codegen import DRAWN, REAL, at_least_vectors, drawn

RELEASES = sorted({release for case in cases.CASES.values() for release in case[3]})

# Their Rust branches on a tensor's values, or makes a float of one, which no plain graph can follow.
DECIDED_BY_VALUES = """if loop functions slice resize_on_ties resize_at_run_time non_max_suppression""".split()
BY_VALUES = "a tensor's values"


def read_back(crate):
    """The outputs of the crate's source on its own record. Burn has no narrow dtypes and no scalars."""
    options = []
    fields = crate.code.split("pub struct Model")[1].split("}")[0]
    for port in crate.report["inputs"]:
        file = crate.folder / f"{port['identifier']}.npy"
        np.save(file, np.atleast_1d(crate.inputs[port["name"]]).astype(crates.DTYPES[port["kind"]]))
        # An input gives way to a weight of its name.
        name = port["identifier"] + ("_input" if f" {port['identifier']}: Param<" in fields else "")
        options += ["--input", f"{name}={file}"]
    run("run", next(crate.folder.glob("model.?pk")), "--output", crate.folder / "outputs.npz", *options)
    return list(np.load(crate.folder / "outputs.npz").values())


def assert_reads_back(crate, wanted, tolerance=1e-5):
    found = read_back(crate)
    assert_close([got.astype(each.dtype) for got, each in zip(found, wanted, strict=True)], wanted, tolerance)


@pytest.mark.parametrize(
    ("release", "name"), [(release, name) for name, case in cases.CASES.items() for release in case[3]]
)
def test_a_case(tmp_path, release, name):
    graph, model = cases.build(name)
    onnx.save(model, tmp_path / "model.onnx")
    crate = crates.generate(
        tmp_path / "model.onnx",
        tmp_path / "crate",
        "--burn-version",
        release,
        inputs=graph.inputs,
        tested_on_them=graph.needs_its_inputs,
    )
    wanted = at_least_vectors(run_peer(model, graph.inputs))
    if name == "random_bernoulli":
        # onnxruntime draws the opposite of what ONNX describes.
        wanted = [1 - wanted[0]]
    if name in DECIDED_BY_VALUES:
        with pytest.raises(AssertionError, match=rf"model\.rs, line \d+.*{BY_VALUES}"):
            read_back(crate)
    elif name.startswith("random"):
        for got, each in zip(read_back(crate), wanted, strict=True):
            # Both are samples of about 20,000, so these bounds are some six standard errors.
            assert got.shape == each.shape
            np.testing.assert_allclose([got.mean(), got.std()], [each.mean(), each.std()], atol=0.06 * each.std())
    else:
        assert_reads_back(crate, wanted)


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize("family", DRAWN)
def test_random_graphs(tmp_path, family, release):
    first, end = map(int, os.environ.get("EMBERSCOPE_CODEGEN_SEEDS", "0-16").split("-"))
    failures = []
    for seed in range(first, end):
        if not (case := drawn(getattr(operator_cases, family), seed)):
            continue
        model, inputs, wanted = case
        onnx.save(model, tmp_path / f"{seed}.onnx")
        options = ["--burn-version", release]
        try:
            crate = crates.generate(
                tmp_path / f"{seed}.onnx", tmp_path / f"seed_{seed}", *options, inputs=inputs, tested_on_them=True
            )
            assert_reads_back(crate, wanted, 1e-4)
        except RefusedError:
            continue
        except AssertionError as failure:
            if BY_VALUES not in str(failure):
                failures.append(f"seed {seed}: {' '.join(str(failure).split())[:500]}")
    assert not failures, "\n".join(failures)


@pytest.mark.parametrize("name", REAL)
def test_a_real_model(tmp_path, name):
    find, inputs = REAL[name]
    path = find(tmp_path)
    if not path.exists():
        pytest.skip("the corpus of real models is absent; set EMBERSCOPE_CORPUS")
    assert_reads_back(crates.generate(path, tmp_path / "crate", inputs=inputs), run_peer(path, inputs), 1e-4)
