"""`diff --text-file` against transformers and llama.cpp, and quantised ONNX models against onnxruntime."""

import copy
import json

import hub_models as hub
import llama_cpp_peer
import numpy as np
import onnx
import onnxruntime
import pytest
import torch
import transformers
from emberscope import convert, run
from onnx import helper, numpy_helper
from running import Builder, assert_close, run_cli, run_peer

TEXT = "hello there, the little model reads what is in the weights. Größe 😀 and then it answers the user in the end."
SIZES = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 4, "num_attention_heads": 4}
FAMILIES = {
    "llama": lambda: (transformers.LlamaForCausalLM, transformers.LlamaConfig(**SIZES, **hub.TOKENS)),
    "gemma2": lambda: (
        transformers.Gemma2ForCausalLM,
        transformers.Gemma2Config(**SIZES, **hub.TOKENS, num_key_value_heads=2, head_dim=8, query_pre_attn_scalar=8),
    ),
    "gpt2": lambda: (
        transformers.GPT2LMHeadModel,
        transformers.GPT2Config(n_embd=32, n_layer=4, n_head=4, n_positions=128, n_ctx=128, **hub.TOKENS),
    ),
}


def behaviour(a, b, folder, *options, text=TEXT):
    (folder / "text.txt").write_text(text)
    done = run("diff", a, b, "--text-file", folder / "text.txt", "--json", *options, status=None)
    return json.loads(done.stdout)["behaviour"]


def figures(a, b, ids):
    """From the logits at the positions before `ids`."""
    a, b = (torch.as_tensor(each).double().log_softmax(-1) for each in (a, b))
    each = (a.exp() * (a - b)).sum(-1)
    return each.tolist(), {
        "kl": float(each.mean()),
        "top1": float((a.argmax(-1) == b.argmax(-1)).double().mean()),
        "perplexity_a": float((-a[range(len(ids)), ids].mean()).exp()),
        "perplexity_b": float((-b[range(len(ids)), ids].mean()).exp()),
    }


def layers_of(model):
    return model.transformer.h if hasattr(model, "transformer") else model.model.layers


def damaged(model, layer):
    other = copy.deepcopy(model)
    with torch.no_grad():
        for weight in layers_of(other)[layer].mlp.parameters():
            weight[..., ::3] = 0
    return other


def layer_output(model, layer, ids):
    seen = []
    hook = layers_of(model)[layer].register_forward_hook(lambda _, __, output: seen.append(output))
    model(torch.tensor([ids]))
    hook.remove()
    return seen[0][0] if isinstance(seen[0], tuple) else seen[0]


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("window", [512, 20])
@torch.no_grad()
def test_figures_are_those_of_transformers(family, window, tmp_path):
    a = hub.tiny(*FAMILIES[family](), seed=1)
    b = damaged(a, 1)
    first, second = (hub.save(model, tmp_path / name, with_tokenizer=True) for model, name in ((a, "a"), (b, "b")))
    if window == 20:
        second = hub.to_gguf(second, tmp_path / "b.gguf", "f32")
    ours = behaviour(first, second, tmp_path, "--window", window, "--max-tokens", 8)

    ids = hub.tokenizer().encode(TEXT).ids
    windows = [ids[:-1][start : start + window] for start in range(0, len(ids) - 1, window)]
    logits = (torch.cat([model(torch.tensor([each])).logits[0] for each in windows]) for model in (a, b))
    each, expected = figures(*logits, ids[1:])
    assert {key: ours[key] for key in expected} == pytest.approx(expected, rel=1e-3)
    assert [token["kl"] for token in ours["tokens"][1:]] == pytest.approx(each, rel=1e-2, abs=1e-6)
    assert "".join(token["text"] for token in ours["tokens"]) == TEXT

    worst, *others = ours["layers"]
    last = len(windows) - 1
    ranked = [each for at, each in enumerate(windows) if at == 0 or at * 7 // last != (at - 1) * 7 // last]
    of_a, of_b = (torch.cat([layer_output(model, 1, each) for each in ranked], dim=1) for model in (a, b))
    error = float(((of_b - of_a).norm(dim=-1) / of_a.norm(dim=-1)).square().mean().sqrt())
    assert (worst["layer"], worst["error"]) == (1, pytest.approx(error, rel=1e-3))
    assert len(others) == 5 and max(layer["error"] for layer in others) < 1e-5
    assert all(layer["accumulated"] > 0.01 for layer in others if layer["name"] in ("layer 2", "layer 3", "head"))

    for side, model in (("a", a), ("b", b)):
        reply = [*hub.greedy(model, ids[:16], 8)[0], 1]
        assert ours["replies"][side] == hub.tokenizer().decode(reply[: reply.index(1)])


def test_a_quantised_gguf_diverges_as_in_llama_cpp(tmp_path):
    folder = hub.save(hub.tiny(*FAMILIES["llama"](), seed=2), tmp_path / "a", with_tokenizer=True)
    full, small, decoded = hub.to_gguf(folder, tmp_path / "a.gguf", "f32"), tmp_path / "b.gguf", tmp_path / "c.gguf"
    llama_cpp_peer.quantise(full, small, "q4_0")
    llama_cpp_peer.quantise(small, decoded, "f32")
    ids = hub.tokenizer().encode(TEXT).ids
    ours = behaviour(folder, small, tmp_path)
    # With quantised weights, llama.cpp also rounds the activations.
    for path, share in ((decoded, 0.01), (small, 0.1)):
        _, expected = figures(*(llama_cpp_peer.logits(each, ids[:-1]) for each in (full, path)), ids[1:])
        assert {key: ours[key] for key in expected} == pytest.approx(expected, rel=share)


def with_typed_outputs(model):
    return onnx.shape_inference.infer_shapes(model, strict_mode=True)


def old_network(opset):
    """With the operators whose attributes have become inputs."""
    graph = Builder(opset, opset)

    def since(version, op, x, **moved):
        if opset < version:
            return graph.node(op, x, **moved)
        given = [graph.fixed(each, "float32" if isinstance(each, float) else "int64") for each in moved.values()]
        return graph.node(op, x, *given)

    x = since(11, "Pad", graph.input([2, 3, 6, 6]), pads=[0, 0, 1, 1, 0, 0, 1, 1])
    x = since(11, "Clip", graph.node("Conv", x, graph.weight([34, 3, 3, 3])), min=-1.0, max=6.0)
    x = graph.node("Conv", x, graph.weight([40, 34, 1, 1]))
    x = since(13, "Squeeze", since(18, "ReduceMean", x, axes=[2, 3]), axes=[2, 3])
    x = graph.node("Gemm", x, graph.weight([66, 40]), graph.weight([66]), transB=1, alpha=0.01)
    x = graph.node("Split", x, outputs=2, axis=1, **({"num_outputs": 2} if opset >= 18 else {}))
    x = since(10, "Slice", graph.node("MatMul", x, graph.weight([33, 9])), starts=[0], ends=[8], axes=[1])
    graph.node("LogSoftmax", x)
    model = with_typed_outputs(graph.model())
    model.ir_version = 4 if opset < 13 else 8
    return model, graph.inputs


def relative_error(actual, expected):
    return float(np.linalg.norm((actual - expected).astype("float64")) / np.linalg.norm(expected.astype("float64")))


def check_quantised(source, target, inputs, kind, bound, *options):
    """Gives what `convert` says."""
    notes = convert(source, target, "--quantize", kind, *options)
    onnx.checker.check_model(target, full_check=True)
    theirs = run_peer(target, inputs)
    assert_close(run_cli(target, inputs)[0], theirs)
    optimised = onnxruntime.InferenceSession(target, providers=["CPUExecutionProvider"]).run(None, inputs)
    assert relative_error(optimised[0], theirs[0]) < 0.05
    return notes, theirs[0] if bound is None else relative_error(theirs[0], run_peer(source, inputs)[0]) / bound


@pytest.mark.parametrize("opset", [9, 12, 17, 21])
@pytest.mark.parametrize(("kind", "bound", "needed"), [("int8", 0.02, 13), ("int4", 0.25, 21)])
def test_onnxruntime_runs_a_quantised_graph(opset, kind, bound, needed, tmp_path):
    model, inputs = old_network(opset)
    onnx.save(model, source := tmp_path / "a.onnx")
    _, share = check_quantised(source, target := tmp_path / "b.onnx", inputs, kind, bound)
    assert 0.01 < share < 1
    assert onnx.load(target).opset_import[0].version == max(opset, needed)
    assert target.stat().st_size < 0.6 * source.stat().st_size


@pytest.mark.parametrize(("kind", "bound"), [("int8", 0.05), ("int4", 0.5)])
def test_a_folder_becomes_a_quantised_graph(kind, bound, tmp_path):
    folder = hub.save(hub.tiny(*FAMILIES["gemma2"](), seed=3), tmp_path / "a", torch.bfloat16, with_tokenizer=True)
    convert(folder, plain := tmp_path / "a.onnx", "--precision", "full")
    ids = np.array([hub.tokenizer().encode(TEXT).ids[:12]])
    inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "position_ids": np.arange(12)[None]}
    (text := tmp_path / "text.txt").write_text(TEXT)
    notes, logits = check_quantised(folder, tmp_path / "b.onnx", inputs, kind, None, "--calibration", text)
    assert "On the given inputs" in notes
    codes = {each.data_type for each in onnx.load(tmp_path / "b.onnx").graph.initializer if "_quantized" in each.name}
    assert codes == {getattr(onnx.TensorProto, kind.upper())}
    assert 0 < relative_error(logits, run_peer(plain, inputs)[0]) < bound


def chain(dtype="float32"):
    """The third matrix has huge rows for inputs that are always zero, which leave no precision for the others."""
    graph = Builder(0, 17)
    x = graph.input([4, 64], dtype)
    for layer in range(6):
        weight = graph.values([64, 64]) / 8
        if layer == 1:
            weight[:, ::16] = 0
        if layer == 2:
            weight[::16] *= 300
        x = graph.node("Tanh", graph.node("MatMul", x, graph.fixed(weight, dtype)))
    return with_typed_outputs(graph.model()), graph.inputs


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_the_layer_that_hurts_most_stays_in_float(dtype, tmp_path):
    model, inputs = chain(dtype)
    onnx.save(model, source := tmp_path / "a.onnx")
    np.savez(given := tmp_path / "inputs.npz", **inputs)
    notes, share = check_quantised(source, target := tmp_path / "b.onnx", inputs, "int8", 0.03, "--calibration", given)
    matrices = [each for each in onnx.load(target).graph.initializer if len(each.dims) == 2]
    assert [each.name for each in matrices if each.data_type != onnx.TensorProto.INT8] == ["weight2"]
    assert share < 1
    assert float(notes.partition("off by ")[2].partition("%")[0]) == pytest.approx(3 * share, rel=0.05)


def test_a_weight_that_only_a_branch_reads_is_quantised(tmp_path):
    graph = Builder(0, 11)
    x, weight = graph.input([1, 3, 40]), graph.weight([40, 8])
    nodes = [helper.make_node("MatMul", [x, weight], ["p"]), helper.make_node("Squeeze", ["p"], ["y"], axes=[0])]
    body = helper.make_graph(nodes, "body", [], [helper.make_tensor_value_info("y", 1, [3, 8])])
    graph.node("If", graph.given(True), then_branch=body, else_branch=body)
    onnx.save(with_typed_outputs(graph.model()), source := tmp_path / "a.onnx")
    notes, share = check_quantised(source, tmp_path / "b.onnx", graph.inputs, "int4", 0.2)
    assert 0 < share < 1 and "without being measured" in notes


def test_the_ranking_of_nodes_is_that_of_numpy(tmp_path):
    model, inputs = chain()
    onnx.save(model, reference := tmp_path / "a.onnx")
    weights = [numpy_helper.to_array(each) for each in model.graph.initializer]
    model.graph.initializer[3].CopyFrom(numpy_helper.from_array(rounded := weights[3].round(1), "weight3"))
    x = inputs["input0"]
    for weight in weights[:3]:
        x = np.tanh(x @ weight)
    worst, *others = run_cli(model, inputs, "--against", reference)[1]["comparison"]["ranking"]
    assert worst["name"] == "MatMul6_0"
    assert worst["error"] == pytest.approx(relative_error(x @ rounded, x @ weights[3]), rel=1e-3)
    assert len(others) == 11 and max(each["error"] for each in others) < 1e-5
    outputs = run_cli(model, inputs, "--against", reference, "--outputs-only")[1]["comparison"]["values"]
    assert [(each["name"], each["diverges"]) for each in outputs] == [("Tanh11_0", True)]
