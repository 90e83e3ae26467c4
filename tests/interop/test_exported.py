"""What torch.export saves must agree with PyTorch in `run`, and as ONNX in onnxruntime, in both operator sets."""

import itertools

import numpy as np
import onnxruntime
import pytest
import torch
import transformers
from emberscope import assert_same, convert, inspect, run, tensors_of
from exported_cases import Counting, export, exported_cases, in_bf16, saved, tiny_transformer
from huggingface_hub import snapshot_download
from test_torchscript import assert_runs, shapes_of
from torch import nn
from torch.export import Dim
from torch.jit._script import script
from torch_cases import Calling, shared_cases

pytestmark = pytest.mark.filterwarnings("ignore")
both_sets = pytest.mark.parametrize("core", [False, True], ids=["training", "core"])


@pytest.fixture
def file(tmp_path):
    torch.manual_seed(0)
    return tmp_path / "model.pt2"


def outputs_of(file, x):
    np.save(file.with_name("x.npy"), x.numpy())
    run("run", file, "--input", f"x={file.with_name('x.npy')}", "--output", file.with_name("out.npz"), "--force")
    return {name: torch.from_numpy(array) for name, array in np.load(file.with_name("out.npz")).items()}


def assert_every_edge_has_a_shape(file):
    values = [value for node in inspect(file)["graph"]["nodes"] for value in node["output_types"]]
    assert values
    assert not [value for value in values if value["shape"] is None or None in value["shape"] or "?" in value["shape"]]


def passes_guards(program, x):
    try:
        program.module()(x.clone())
    except AssertionError:
        return False
    return True


def open_axes(name, core):
    """PyTorch fixes the others."""
    if name in ("recurrent", "projections") or (core and name == "states"):
        return ()
    only_batch = name in ("states", "pools 1d", "unpooling") or (core and name.startswith(("pools", "windows")))
    return (0,) if only_batch else (0, 2, 3)


@both_sets
@pytest.mark.parametrize("name", [*shared_cases(), *exported_cases()])
def test_operators(file, name, core):
    module = (shared_cases() | exported_cases())[name]
    axes = open_axes(name, core)
    x = torch.randn(2, 4, 6, 8)
    program = export(module, (x,), axes=axes)
    saved(program, file, core)
    # Pooling that rounds up is exported for some remainders only.
    others = (
        torch.randn([size + step * (axis in axes) for axis, size in enumerate(x.shape)]) for step in (1, 2, 6, 12)
    )
    other = next(each for each in others if passes_guards(program, each))
    assert not inspect(file)["warnings"]
    assert_runs(module, file, (x,), (-x,), (other,))


@both_sets
@pytest.mark.parametrize("name", ["llama", "gpt2", "vit"])
def test_tiny_transformers(file, name, core):
    model, axes, calls = tiny_transformer(name)
    saved(export(model, kwargs=calls[0], axes=axes), file, core)
    assert_runs(lambda call: model(**call), file, *calls)
    assert_every_edge_has_a_shape(file)


@both_sets
def test_resnet18(file, core):
    import timm

    folder = snapshot_download("timm/resnet18.a1_in1k", allow_patterns=["config.json", "model.safetensors"])
    model = timm.create_model(f"local-dir:{folder}", pretrained=True)
    saved(export(model, (torch.randn(2, 3, 224, 224),)), file, core)
    graph = assert_runs(model, file, (torch.randn(1, 3, 224, 224),))
    assert shapes_of(graph.output) == {"output": ["batch", 1000]}
    assert "/layer1/layer1.0/conv1/Conv" in [node.name for node in graph.node]
    assert_every_edge_has_a_shape(file)
    assert_same(tensors_of(file), model.state_dict())


@both_sets
def test_minilm(file, core):
    folder = snapshot_download(
        "sentence-transformers/all-MiniLM-L6-v2", allow_patterns=["*.json", "*.txt", "model.safetensors"]
    )
    model, tokenizer = (
        transformers.AutoModel.from_pretrained(folder),
        transformers.AutoTokenizer.from_pretrained(folder),
    )
    texts = ["The keeper rowed to the town.", "Lamps", "He bought nine lamps, a loaf of bread and a map of the coast."]
    calls = [dict(tokenizer(some, padding=True, return_tensors="pt")) for some in (texts[:2], texts, texts[1:2])]
    saved(export(model, kwargs=calls[0], axes=(0, 1)), file, core)
    graph = assert_runs(lambda call: model(**call), file, *calls)
    assert shapes_of(graph.input)["input_ids"] == ["batch", "sequence"]
    assert shapes_of(graph.output) == {"last_hidden_state": ["batch", "sequence", 384], "pooler_output": ["batch", 384]}
    assert_every_edge_has_a_shape(file)


@both_sets
def test_changed_buffers_are_outputs(file, core):
    module, x = Counting(), torch.randn(2, 4, 3, 3)
    saved(export(module, (x,)), file, core)
    assert_same(tensors_of(file), {"calls": module.calls, "cache": module.cache, "offset": module.offset})
    assert "calls.updated" in inspect(file)["warnings"][0]
    result = module(x)
    expected = {"scaled": result["scaled"], "sums_0": result["sums"][0]}
    expected |= {"calls.updated": module.calls, "cache.updated": module.cache}
    torch.testing.assert_close(outputs_of(file, x), expected)


@both_sets
def test_autocast(file, core):
    module, x = Calling(in_bf16, nn.Linear(4, 4)), torch.randn(2, 4, 3, 3)
    saved(export(module, (x,)), file, core)
    ours = outputs_of(file, x)["output"]
    assert torch.equal(ours, ours.bfloat16().float())
    torch.testing.assert_close(ours, module(x), rtol=0, atol=2**-6)


def test_weights_keep_their_strides_and_types(file):
    module = Calling(lambda x, conv, _: conv(x), nn.Conv2d(4, 2, 2), nn.Embedding(3, 2).bfloat16())
    module.to(memory_format=torch.channels_last)
    module.layers[0].register_buffer("part", torch.arange(12).view(3, 4)[1:, ::2])
    x = torch.randn(2, 4, 3, 3)
    saved(export(module, (x,)), file, False)
    assert_same(tensors_of(file), module.state_dict())
    torch.testing.assert_close(outputs_of(file, x)["output"], module(x))


def test_an_operator_without_a_rule_names_itself(file):
    module = Calling(lambda x, linear: linear(x).lgamma().cummax(0)[0], nn.Linear(3, 3))
    saved(export(module, (torch.randn(2, 3),)), file, False)
    (warning,) = inspect(file)["warnings"]
    assert "Missing operators: aten.cummax.default" in warning and "aten.lgamma.default" in warning
    assert_same(tensors_of(file), module.state_dict())
    assert "aten.cummax.default" in run("convert", file, file.with_suffix(".onnx"), status=2).stderr


class Pair(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x, y):
        return self.function(x, y)


def assert_accepts_as(judge, file, calls):
    """In `run`, and as ONNX in `run` and onnxruntime. Returns our errors."""
    target, given, out = file.with_suffix(".onnx"), file.with_name("in.npz"), file.with_name("out.npz")
    convert(file, target)
    session, errors = onnxruntime.InferenceSession(target), []
    for x, y in calls:
        feed = {"x": x.numpy(), "y": y.numpy()}
        np.savez(given, **feed)
        flags = ["--input", f"x={given}", "--input", f"y={given}", "--output", out, "--force"]
        try:
            expected = judge(x, y)
        except (AssertionError, RuntimeError, torch.jit.Error):
            errors += [run("run", model, *flags, status=2).stderr for model in (file, target)]
            with pytest.raises(Exception, match="Gather"):
                session.run(None, feed)
            continue
        run("run", file, *flags)
        for actual in (np.load(out)["output"], session.run(None, feed)[0]):
            np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-6, err_msg=f"{x.shape}, {y.shape}")
    assert 0 < len(errors) < 2 * len(calls)
    return errors


def summed(x, y):
    return (x + 1 if x.shape[0] > 4 else x * 2).sum() + y.sum()


def by_parity(x, y):
    return x.sum() - y.sum() if x.shape[0] % 3 == 0 and y.shape[0] // 2 != x.shape[0] else y.sum()


def sized_cases():
    """The function, the example's sizes, the dynamic ones, and words of the error."""
    n, wide = Dim("n", max=4), Dim("wide", min=3, max=5)
    return {
        "maximum": (summed, (3, 2), (n, Dim.AUTO), "at most 4 on axis 0 of the input 'x'"),
        "range": (summed, (3, 4), (n, wide), "from 3 to 5 on axis 0 of the input 'y'"),
        "shared": (summed, (3, 3), (n, n), "axis 0 of the input 'y' must equal axis 0 of the input 'x'"),
        "derived": (summed, (3, 6), (n, 2 * n), "axis 0 of the input 'y' must be 2"),
        "no root": (lambda x, y: x.sum() + y.sum(), (3, 4), (n + 1, 2 * n), "axis 0 of the input 'y' must be 2"),
        "guards": (by_parity, (3, 4), (Dim.AUTO, Dim.AUTO), "x.size()[0] % 3"),
    }


@pytest.mark.parametrize("name", sized_cases())
def test_sizes_are_refused_as_by_pytorch(file, name):
    function, example, dims, words = sized_cases()[name]
    inputs = tuple(torch.randn(size, 2) for size in example)
    saved(torch.export.export(Pair(function), inputs, dynamic_shapes=[{0: dim} for dim in dims]), file, False)
    assert not inspect(file)["warnings"]
    assert_every_edge_has_a_shape(file)
    sizes = itertools.product((0, 1, 3, 5), (0, 1, 4, 6))
    calls = [(torch.randn(a, 2), torch.randn(b, 2)) for a, b in sizes]
    errors = assert_accepts_as(torch.export.load(file).module(), file, calls)
    assert any(words in error for error in errors), errors
    simple = file.with_name("simple.onnx")
    done = run("edit", file, simple, "--simplify")
    assert "on made-up inputs" in done.stdout + done.stderr
    for model in (file, file.with_suffix(".onnx"), simple):
        run("run", model, "--random")
        run("check", model)
    run("run", simple, "--random", "--size", "batch=7", status=2)


def asserting(x, y):
    torch._assert_async((x > -5).all(), "x is too low")
    count = y.sum().long().item()
    torch._check(count <= 3)
    return x + count


@both_sets
def test_assertions_on_values(file, core):
    one = torch.ones(2)
    saved(export(Pair(asserting), (one, one.clone())), file, core)
    errors = assert_accepts_as(torch.export.load(file).module(), file, [(one, one), (-9 * one, one), (one, 2 * one)])
    assert "x is too low" in errors[1] and "<= 3" in errors[3]


class Raising(nn.Module):
    def forward(self, x, y):
        assert x.size(0) >= 3, f"{x.size(0)} rows are too few"
        if y.size(0) > 1:  # noqa: SIM102
            if bool(y.sum() < -50):
                raise ValueError("y is negative")
        for row in range(x.size(0)):
            if bool(x[row].sum() > 50):
                raise ValueError("a row is too large")
        return x.sum() + y.sum()


def test_torchscript_raises(file):
    module, file, one = script(Raising()), file.with_suffix(".pt"), torch.ones(3, 2)
    module.save(file)
    calls = [(one, one), (one, -99 * one[:1]), (one[:2], one), (one, -99 * one), (one * 99, one)]
    errors = assert_accepts_as(module, file, calls)
    for error, words in zip(errors[1::2], ("rows are too few", "y is negative", "a row is too large"), strict=True):
        assert words in error
    run("run", file, "--random")
