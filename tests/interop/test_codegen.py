"""Real Burn compiles the code that Emberscope generates, rustfmt leaves it alone, and it agrees with onnxruntime."""

import functools
import itertools
import os
from pathlib import Path

import numpy as np
import onnx
import operator_cases
import pytest
import real_models
from codegen import cases, crates
from emberscope import run
from running import Builder, RefusedError, assert_close, run_peer

ROOT = Path(__file__).resolve().parents[2]
CORPUS = Path(os.environ.get("EMBERSCOPE_CORPUS") or ROOT.parent / "shared/corpus")
KINDS = """conv1d conv2d conv3d conv_transpose2d conv_transpose3d linear batch_norm layer_norm prelu max_pool1d
    max_pool2d avg_pool1d avg_pool2d global_avg_pool dropout resize constant constant_of_shape matmul arg_max clip
    concat expand gather gather_elements sum mean pad range reshape slice squeeze unsqueeze tile where random_uniform
    random_normal binary unary""".split()
UNARY = """Cos Sin Erf Exp Log Sqrt Neg Sign Reciprocal Not Relu LeakyRelu Sigmoid HardSigmoid Tanh Softmax LogSoftmax
    Gelu ReduceMax ReduceMin ReduceMean ReduceProd ReduceSum Cast Flatten Transpose Shape""".split()
DRAWN = """unary binary casts reductions ordering layout indexing products convolutions pooling normalisation resizing
    recurrent fused_layers fused_attention control_flow""".split()
DRAWN_FROM_0_21 = ["bits", "sampling", "attention", "quantisation", "signals"]
# Each is a case, with the precision of its record.
VARIANTS = {name: (name, "full") for name in cases.CASES} | {
    f"{name}_{precision}": (name, precision) for name in ("constant", "scopes") for precision in ("half", "double")
}
VARIANTS["layer_norm_half"] = ("layer_norm", "half")


def variants_of(release):
    return [variant for variant, (name, _) in VARIANTS.items() if release in cases.CASES[name][3]]


def at_least_vectors(arrays):
    """Burn holds a scalar as a vector of one element."""
    return [np.atleast_1d(array) for array in arrays]


def generate_case(folder, variant, release):
    name, precision = VARIANTS[variant]
    graph, model = cases.build(name)
    onnx.save(model, folder / f"{variant}.onnx")
    options = ["--burn-version", release, "--precision", precision]
    return crates.generate(
        folder / f"{variant}.onnx",
        folder / variant,
        *options,
        inputs=graph.inputs,
        tested_on_them=graph.needs_its_inputs,
    )


@pytest.fixture(scope="module")
def builds(tmp_path_factory):
    """Gives all the small cases of a release, which are built once."""

    @functools.cache
    def build(release):
        folder = tmp_path_factory.mktemp("burn")
        return crates.Build(folder, release, [generate_case(folder, each, release) for each in variants_of(release)])

    def built(release):
        if release in failed:
            pytest.fail(f"the cases did not build for Burn {release}")
        failed.add(release)
        result = build(release)
        failed.remove(release)
        return result

    failed = set()
    return built


def test_the_cases_cover_every_kind_and_every_operator_behind_binary_and_unary():
    assert len(set(KINDS)) == 39
    assert all(cases.CASES[kind][3] == cases.RELEASES for kind in KINDS)
    for prefix, operators, count in (("binary", cases.BINARY, 12), ("unary", UNARY, 27)):
        names = [name for name in cases.CASES if name.startswith(prefix)]
        assert (
            len(set(operators) & {node.op_type for name in names for node in cases.build(name)[1].graph.node}) == count
        )


@pytest.mark.parametrize("release", cases.RELEASES)
def test_neither_the_compiler_nor_rustfmt_complains(builds, release):
    small = builds(release)
    assert small.complaints == ""
    assert crates.unformatted(*(crate.folder / "src/lib.rs" for crate in small.crates.values())) == ""


@pytest.mark.parametrize(
    ("release", "variant"), [(each, variant) for each in cases.RELEASES for variant in variants_of(each)]
)
def test_a_case_agrees_with_onnxruntime(builds, release, variant):
    small = builds(release)
    name, precision = VARIANTS[variant]
    graph, model = cases.build(name)
    for part in cases.CASES[name][2]:
        text = part[min(release, "0.21")] if isinstance(part, dict) else part
        assert crates.spelled(text, release) in small.crates[variant].code
    ours, theirs = small.outputs(variant), at_least_vectors(run_peer(model, graph.inputs))
    if name == "random_bernoulli":
        # onnxruntime runs ONNX's function for it, which gives 0 with the probability that the text has for 1.
        theirs = [1 - theirs[0]]
    for output, got, wanted in zip(model.graph.output, ours, theirs, strict=True):
        if name.startswith("random"):
            # Both are samples of about 20,000, so these bounds are some six standard errors.
            assert got.shape == wanted.shape
            np.testing.assert_allclose([got.mean(), got.std()], [wanted.mean(), wanted.std()], atol=0.06 * wanted.std())
        else:
            assert_close([got], [wanted], 1e-2 if precision == "half" else 1e-5, output.name)
    assert small.crates[variant].report["has_test"]
    small.run_own_test(variant)


def drawn(family, seed):
    """The model, its inputs and onnxruntime's outputs. None where Burn's types could not agree with those."""
    builder = Builder(seed)
    family(builder)
    model = builder.model()
    for value in model.graph.input if seed % 2 else []:
        for index, axis in enumerate(value.type.tensor_type.shape.dim):
            if value.type.tensor_type.elem_type == onnx.TensorProto.FLOAT and builder.pick(True, False):
                axis.dim_param = f"{value.name}_axis{index}"
    try:
        expected = at_least_vectors(run_peer(model, builder.inputs))
    except Exception:  # It lacks many dtypes, and its exceptions share no other base.
        return None
    for array in [*builder.inputs.values(), *expected]:
        if array.dtype not in ("float32", "int32", "int64", "bool") or not array.size or not (abs(array) < 2**31).all():
            return None
    return model, builder.inputs, expected


@pytest.mark.parametrize("release", cases.RELEASES)
def test_random_graphs_are_refused_or_agree_with_onnxruntime(tmp_path, release):
    """The graphs are those that the runtime is tested on, and half of them have open axes."""
    first, end = map(int, os.environ.get("EMBERSCOPE_CODEGEN_SEEDS", "0-16").split("-"))
    generated, expected, refused = [], {}, 0
    families = DRAWN + (DRAWN_FROM_0_21 if release in cases.MODERN else [])
    for family, seed in itertools.product(families, range(first, end)):
        name = f"{family}_{seed}"
        if case := drawn(getattr(operator_cases, family), seed):
            model, inputs, expected[name] = case
            onnx.save(model, tmp_path / f"{name}.onnx")
            try:
                generated.append(
                    crates.generate(
                        tmp_path / f"{name}.onnx",
                        tmp_path / name,
                        "--burn-version",
                        release,
                        inputs=inputs,
                        tested_on_them=True,
                    )
                )
            except RefusedError as refusal:
                print(name, str(refusal).splitlines()[0])
                refused += 1
    print(f"{len(generated)} were generated, and {refused} refused")
    assert len(generated) > refused
    build = crates.Build(tmp_path, release, generated)
    assert build.complaints == ""
    assert crates.unformatted(*(crate.folder / "src/lib.rs" for crate in generated)) == ""
    failures = []
    for name in build.crates:
        try:
            ours = build.outputs(name)
            assert_close(
                [got.astype(wanted.dtype) for got, wanted in zip(ours, expected[name], strict=True)], expected[name]
            )
        except AssertionError as failure:
            failures.append(f"{name}: {' '.join(str(failure).split())[:500]}")
    assert not failures, "\n".join(failures)


def resnet_18():
    """With BatchNorm left in, and for pictures of any size."""
    target = real_models.FOLDER / "resnet-18-unfolded.onnx"
    if not target.exists():
        import safetensors.torch
        import torch
        from huggingface_hub import hf_hub_download
        from torch_models import ResNet

        model = ResNet().eval()
        model.load_state_dict(
            safetensors.torch.load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))
        )
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = target.with_suffix(".partial")
        names = {"input_names": ["image"], "output_names": ["logits"]}
        axes = {"image": {0: "batch", 2: "height", 3: "width"}}
        example = (torch.zeros(1, 3, 64, 64),)
        torch.onnx.export(model, example, partial, **names, dynamic_axes=axes, do_constant_folding=False, dynamo=False)
        partial.rename(target)
    return target


def picture(*shape):
    return np.random.default_rng(0).standard_normal(shape, dtype=np.float32)


def resnet_50(folder):
    """For small pictures, since Burn is built without optimisation here."""
    model = onnx.load(real_models.path_of("resnet-50"))
    for axis in model.graph.input[0].type.tensor_type.shape.dim[2:]:
        axis.dim_value = 32
    onnx.save(model, folder / "resnet-50.onnx")
    return folder / "resnet-50.onnx"


REAL = {
    "mnist": (lambda _: CORPUS / "onnx/mnist-pytorch-opset16.onnx", {"input.1": picture(1, 1, 28, 28)}),
    "mnist_cntk": (lambda _: CORPUS / "onnx/mnist-8-cntk.onnx", {"Input3": picture(1, 1, 28, 28)}),
    "resnet_18": (lambda _: resnet_18(), {"image": picture(1, 3, 64, 48)}),
    "resnet_50": (resnet_50, {"pixel_values": picture(1, 3, 32, 32)}),
    "minilm": (lambda _: real_models.path_of("minilm"), real_models.inputs_of("minilm", tokens=12)),
}


@pytest.fixture(scope="module", params=cases.MODERN)
def real(tmp_path_factory, request):
    folder = tmp_path_factory.mktemp("real")
    paths = {name: path for name, (find, _) in REAL.items() if (path := find(folder)).exists()}
    options = ["--burn-version", request.param]
    generated = [crates.generate(path, folder / name, *options, inputs=REAL[name][1]) for name, path in paths.items()]
    return crates.Build(folder, request.param, generated), paths


@pytest.mark.parametrize("name", REAL)
def test_a_real_model_agrees_with_onnxruntime(real, name):
    build, paths = real
    if name not in paths:
        pytest.skip("the corpus of real models is absent; set EMBERSCOPE_CORPUS")
    assert build.complaints == ""
    assert crates.unformatted(build.crates[name].folder / "src/lib.rs") == ""
    ours, theirs = build.outputs(name), run_peer(paths[name], REAL[name][1])
    print(f"{name}: off by {np.abs(ours[0] - theirs[0]).max() / np.abs(theirs[0]).max():.1e} of the largest value")
    assert_close(ours, theirs, 1e-4)
    build.run_own_test(name)


def test_a_sketched_checkpoint_agrees_with_onnxruntime(tmp_path):
    fixtures, sketches = ROOT / "tests/fixtures", ROOT / "tests/interop/sketches"
    models = {
        "sample": (ROOT / "resources/samples/fashion-mnist/model.mpk", [], {"images": picture(2, 1, 28, 28)}),
        "zoo": (fixtures / "burn/0.21/zoo-half.mpk", ["--sketch", sketches / "zoo.sketch"], {"x": picture(1, 4, 4)}),
        "tagger": (
            fixtures / "port/fresh.mpk",
            ["--sketch", sketches / "tagger.sketch"],
            {"features": picture(2, 3, 8), "tokens": np.array([[3, 1, 4], [1, 5, 2]])},
        ),
    }
    generated = [
        crates.generate(file, tmp_path / name, *options, inputs=inputs)
        for name, (file, options, inputs) in models.items()
    ]
    build = crates.Build(tmp_path, "0.22", generated)
    assert build.complaints == ""
    assert crates.unformatted(*(crate.folder / "src/lib.rs" for crate in generated)) == ""
    for name, (file, options, inputs) in models.items():
        run("convert", file, tmp_path / f"{name}.onnx", *options)
        assert_close(build.outputs(name), at_least_vectors(run_peer(tmp_path / f"{name}.onnx", inputs)), 1e-4)
        build.run_own_test(name)


@pytest.mark.parametrize("release", cases.RELEASES)
def test_cargo_test_passes_in_a_crate_as_it_is_written(tmp_path, release):
    crate = generate_case(tmp_path, "scopes", release)
    done = crates.cargo(crate.folder, release, "test")
    assert done.returncode == 0, done.stdout + done.stderr
    assert "1 passed" in done.stdout
    assert "warning" not in done.stderr

    # The test has teeth.
    expected = crate.folder / "testdata/outputs" / f"{crate.report['outputs'][0]['identifier']}.bin"
    (np.fromfile(expected) * 1.01).tofile(expected)
    assert "1 failed" in crates.cargo(crate.folder, release, "test").stdout


@pytest.mark.parametrize("release", cases.RELEASES)
def test_a_crate_is_formatted_by_rustfmt_for_names_of_any_length(tmp_path, release):
    random = np.random.default_rng(0)

    def name(most):
        return "".join(random.choice(list("uvwxyz"), random.integers(1, most)))

    def rename(node):
        for values in (node.input, node.output):
            values[:] = [names.get(value, value) for value in values]
        for attribute in node.attribute:
            for inner in attribute.g.node:
                rename(inner)

    roots = []
    for case in variants_of(release):
        for turn in range(int(os.environ.get("EMBERSCOPE_TURNS", 3)) if case in cases.CASES else 0):
            graph, model = cases.build(case)
            names = {value: name(26) + str(index) + "z" for index, value in enumerate(graph.inputs)}
            for index, node in enumerate(model.graph.node):
                node.name = node.name or f"/{name(44)}/{node.op_type}"
                names |= {value: f"{name(24)}{index}{'abc'[place]}" for place, value in enumerate(node.output)}
                rename(node)
            for value in (*model.graph.input, *model.graph.output):
                value.name = names[value.name]
            onnx.save(model, tmp_path / "model.onnx")
            crate = crates.generate(tmp_path / "model.onnx", tmp_path / f"{case}{turn}", "--burn-version", release)
            roots.append(crate.folder / "src/lib.rs")
    assert crates.unformatted(*roots) == ""
