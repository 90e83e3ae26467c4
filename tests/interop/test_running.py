"""`run` beside onnxruntime, and on the cases of the newest onnx package."""

import os
import re
import warnings
from pathlib import Path

import numpy as np
import onnx
import pytest
import real_models
from onnx import numpy_helper
from operator_cases import FAMILIES
from PIL import ExifTags, Image, ImageOps
from running import Builder, RefusedError, assert_close, run_cli, run_peer

CORPUS = Path(os.environ.get("EMBERSCOPE_CORPUS", Path(__file__).parents[3] / "shared/corpus"))
SEEDS = int(os.environ.get("EMBERSCOPE_SEEDS", "60"))


def failures_of(check, cases):
    """Goes on after a failure, so that one run shows them all."""
    failures = []
    for label, case in cases:
        try:
            check(case)
        except (AssertionError, RefusedError) as error:
            failures.append(f"{label}: {str(error)[:1500]}")
    return failures


@pytest.mark.parametrize("family", FAMILIES, ids=lambda family: family.__name__)
def test_random_cases_agree_with_onnxruntime(family):
    judged = []

    def check(builder):
        family(builder)
        model = builder.model()
        try:
            expected = run_peer(model, builder.inputs)
        except Exception:  # It lacks many dtypes, and its exceptions share no other base.
            return
        judged.append(builder)
        for options in [[], ["--no-fuse"]] if family.__name__.startswith("fused") else [[]]:
            assert_close(run_cli(model, builder.inputs, *options)[0], expected, label=str(builder))

    failures = failures_of(check, [(seed, Builder(seed)) for seed in range(SEEDS)])
    assert not failures, f"{len(failures)} differ:\n" + "\n".join(failures[:3])
    assert len(judged) >= 0.75 * SEEDS


@pytest.mark.parametrize("name", real_models.NAMES)
def test_real_models_agree_fused_and_unfused(name):
    path, inputs = real_models.path_of(name), real_models.inputs_of(name)
    expected = run_peer(path, inputs)
    fused, report = run_cli(path, inputs, "--profile", "--bench", "1")
    unfused, _ = run_cli(path, inputs, "--no-fuse")
    assert_close(fused, expected)
    assert_close(unfused, expected)
    assert_close(fused, unfused)
    operations = {step["operation"] for step in report["profile"]}
    assert not operations & {"Relu", "Clip", "Erf", "Tanh", "Softmax", "ReduceMean", "BatchNormalization"}


@pytest.mark.skipif(not CORPUS.is_dir(), reason="the corpus is absent; set EMBERSCOPE_CORPUS")
def test_the_graphs_of_the_corpus_agree():
    paths = sorted(CORPUS.glob("onnx/*.onnx"))
    assert paths
    for path in paths:
        graph, builder = onnx.load(path).graph, Builder(0)
        weights = {tensor.name for tensor in graph.initializer}
        inputs = {
            value.name: builder.values([axis.dim_value or 2 for axis in value.type.tensor_type.shape.dim])
            for value in graph.input
            if value.name not in weights
        }
        assert_close(run_cli(path, inputs)[0], run_peer(path, inputs), label=path.name)


#: The cases of the onnx package that are not expected to pass, by a pattern for their names.
EXCUSED = {
    "bernoulli": "They expect NumPy's draws.",
    "image_decoder": "It decodes pictures.",
    "cast(like)?_FLOAT(16)?_to_U?INT[24]": "They cast values out of range, which the standard leaves undefined.",
    "dft_inverse(_opset19)?$": "They expect their own rounding error of 2e-7 where the result is 0.",
    "attention_4d_causal_fp16_expanded": "Two elements differ by two steps of f16, as we sum in f32.",
    "averagepool_3d_dilations_large.*is_1.*True": "It counts what lies beyond the padding, unlike onnxruntime.",
    "logsoftmax_small_log_probability.*expanded": "They expect more digits than Log(ReduceSum(Exp(x))) keeps.",
}


def newest_cases():
    """Those on tensors, in the default domain and in ai.onnx.ml."""
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        cases = collect_testcases(None)
    for case in cases:
        values = [*case.model.graph.input, *case.model.graph.output]
        is_on_tensors = all(value.type.tensor_type.elem_type != 0 for value in values)
        if is_on_tensors and all(opset.domain in ("", "ai.onnx.ml") for opset in case.model.opset_import):
            yield case


def test_the_newest_cases_of_onnx_pass():
    passed = []

    def check(case):
        inputs, outputs = case.data_sets[0]
        names = [value.name for value in case.model.graph.input]
        actual, _ = run_cli(case.model, dict(zip(names, inputs, strict=True)))
        for ours, theirs in zip(actual, outputs, strict=True):
            theirs = numpy_helper.to_array(theirs) if isinstance(theirs, onnx.TensorProto) else np.asarray(theirs)
            assert ours.shape == theirs.shape
            if theirs.dtype.kind in "OU":
                assert ours.tolist() == theirs.tolist()
                continue
            rtol = 2**-6 if theirs.dtype.name == "bfloat16" else case.rtol
            np.testing.assert_allclose(ours.astype("float64"), theirs.astype("float64"), rtol, case.atol)
        passed.append(case)

    cases = list(newest_cases())
    judged = [(case.name, case) for case in cases if not re.search("|".join(EXCUSED), case.name)]
    failures = failures_of(check, judged)
    print(f"Of {len(cases)}, {len(passed)} pass and {len(cases) - len(judged)} are excused.")
    assert not failures, "\n".join(" ".join(failure.split())[:300] for failure in failures)
    assert len(passed) > 1500


def test_a_picture_becomes_what_pillow_and_numpy_make_of_it(tmp_path):
    builder = Builder(0)
    builder.node("Identity", builder.input([1, 3, 24, 32]))
    picture = Image.fromarray(builder.random.integers(0, 256, (9, 12, 3), dtype="uint8")).resize((101, 67))
    for file in tmp_path / "picture.png", tmp_path / "picture.jpg":
        picture.save(file)
        pixels = np.asarray(Image.open(file).resize((32, 24), Image.Resampling.BILINEAR)) / 255
        expected = ((pixels - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).transpose(2, 0, 1)
        (actual,), _ = run_cli(builder.model(), {}, "--input", file, "--normalise", "imagenet")
        np.testing.assert_allclose(actual[0], expected, atol=1e-6)


@pytest.mark.parametrize("seed", range(12))
def test_a_photo_is_turned_and_fitted_as_by_pillow(tmp_path, seed):
    random = np.random.default_rng(seed)
    rows, columns, width, height = random.integers(5, 90, 4).tolist()
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = seed % 8 + 1
    file = tmp_path / f"photo.{['jpg', 'png', 'webp', 'tif'][seed % 4]}"
    Image.fromarray(random.integers(0, 256, (rows, columns, 3), dtype="uint8")).save(file, exif=exif)
    builder = Builder(0)
    builder.node("Identity", builder.input([1, 3, height, width]))
    for fit, resize in ("stretch", Image.Image.resize), ("crop", ImageOps.fit), ("pad", ImageOps.pad):
        upright = ImageOps.exif_transpose(Image.open(file))
        expected = np.asarray(resize(upright, (width, height), Image.Resampling.BILINEAR)).transpose(2, 0, 1)
        (actual,), _ = run_cli(builder.model(), {}, "--input", file, "--normalise", "raw", "--fit", fit)
        np.testing.assert_allclose(actual[0], expected, atol=1e-3, err_msg=fit)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "uint16"])
def test_nan_is_quantised_as_in_onnxruntime(dtype):
    builder = Builder(0)
    x = builder.given(np.array([np.nan, np.inf, -np.inf, 2] * 5, "float32"))
    builder.node("QuantizeLinear", x, builder.fixed(0.5, "float32"), builder.fixed(3, dtype))
    assert_close(run_cli(builder.model(), builder.inputs)[0], run_peer(builder.model(), builder.inputs))


@pytest.mark.parametrize("seed", range(8))
def test_gemm_ignores_c_where_beta_is_zero(seed):
    builder = Builder(seed)
    c = builder.either(np.full(builder.pick([], [4], [2, 4]), np.nan), "float32")
    product = builder.node(
        "Gemm", builder.input([2, 3]), builder.either(builder.values([3, 4])), c, alpha=-2.0, beta=0.0
    )
    builder.node("Tanh", product)
    assert_close(run_cli(builder.model(), builder.inputs)[0], run_peer(builder.model(), builder.inputs))


def test_the_activations_of_pytorch_show_the_layer_that_differs(tmp_path):
    import torch

    def block():
        return torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.GELU())

    torch.manual_seed(0)
    model, x, saved = torch.nn.ModuleDict({"body": torch.nn.Sequential(block(), block())}), torch.randn(2, 8), {}
    model.forward = lambda x: model["body"](x)
    torch.onnx.export(model, (x,), tmp_path / "model.onnx", input_names=["x"], dynamo=False)
    for name, module in model.named_modules():
        module.register_forward_hook(lambda _, __, out, name=name: saved.update({name: out.detach().numpy().copy()}))

    def comparison():
        model["body"](x)
        np.savez(tmp_path / "torch.npz", **saved)
        return run_cli(tmp_path / "model.onnx", {"x": x.numpy()}, "--against", tmp_path / "torch.npz")[1]["comparison"]

    assert (comparison()["first_divergence"], comparison()["unmatched"]) == (None, [])
    model["body"][1][0].bias.data += 0.1
    assert comparison()["first_divergence"] == "/body/body.1/body.1.0/Gemm"
