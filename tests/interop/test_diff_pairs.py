"""`diff` pairs a weight however it is stored. The figures are NumPy's, of weights that the peers decode."""

import json
from pathlib import Path

import gguf
import hub_models
import llama_cpp_peer
import numpy as np
import onnx
import onnxruntime
import peft
import pytest
import safetensors.numpy
import safetensors.torch
import torch
import transformers
from emberscope import run
from huggingface_hub import snapshot_download
from onnx import TensorProto, helper, numpy_helper
from onnxruntime import quantization

FIXTURES = Path(__file__).parents[1] / "fixtures" / "hub"
UNPAIRED = ("added", "removed", "reshaped")


def diff(a, b, *options):
    return json.loads(run("diff", a, b, "--json", *options, status=None).stdout)


def having(report, *statuses):
    return sorted(row["path"] for row in report["tensors"] if row["status"] in statuses)


def weights_of(folder):
    tensors = safetensors.torch.load_file(Path(folder) / "model.safetensors")
    return {name: tensor.double().numpy() for name, tensor in tensors.items()}


def change(a, b):
    return np.linalg.norm(b - a) / np.linalg.norm(a)


def check_changes(report, before, after):
    rows = {row["path"]: row for row in report["tensors"]}
    for name, values in after.items():
        assert rows[name]["rel_l2"] == pytest.approx(change(before[name], values), rel=1e-4, abs=1e-7), name


def check_spectrum(spectrum, matrix):
    values = np.linalg.svd(matrix, compute_uv=False)
    shares = values[values > 1e-7 * values[0]] / values.sum()
    np.testing.assert_allclose(spectrum["singular_values"], values, atol=1e-6 * values[0])
    assert spectrum["effective_rank"] == pytest.approx(np.exp(-(shares * np.log(shares)).sum()), rel=1e-4)
    assert spectrum["stable_rank"] == pytest.approx((values**2).sum() / values[0] ** 2, rel=1e-6)
    assert spectrum["rank_90"] == 1 + np.searchsorted(np.cumsum(values**2), 0.9 * (values**2).sum())


def real(name, *patterns):
    return Path(snapshot_download(name, allow_patterns=["*.json", *(patterns or ["model.safetensors"])]))


def test_a_quantised_gguf_has_the_errors_that_its_decoder_gives():
    folder = FIXTURES / "llama"
    config = json.loads((folder / "config.json").read_text())
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    stored = {
        each.name: gguf.dequantize(each.data, each.tensor_type)
        for each in gguf.GGUFReader(folder / "golden/q4_0.gguf").tensors
    }
    before, after = weights_of(folder), {}
    for name, values in before.items():
        after[name] = stored[names.get_name(name, try_suffixes=[".weight", ".bias"])]
        heads = {"q_proj": "num_attention_heads", "k_proj": "num_key_value_heads"}.get(name.split(".")[-2])
        if heads:
            halves = after[name].reshape(config[heads], -1, 2, *values.shape[1:])
            after[name] = halves.swapaxes(1, 2).reshape(values.shape)
    report = diff(folder, folder / "golden/q4_0.gguf")
    assert not having(report, *UNPAIRED)
    check_changes(report, before, after)


def test_norm_offsets_leave_no_rounding_behind(tmp_path):
    config = transformers.GemmaConfig(
        hidden_size=32, intermediate_size=32, num_hidden_layers=2, num_attention_heads=2, num_key_value_heads=2
    )
    config.update({"head_dim": 16, **hub_models.TOKENS})
    model = hub_models.tiny(transformers.GemmaForCausalLM, config, 0)
    model.model.norm.weight.data = torch.randn(32) * 1e-3
    folder = hub_models.save(model, tmp_path / "folder")
    converted = hub_models.to_gguf(folder, tmp_path / "m.gguf", "f32")
    run("diff", folder, converted)
    model.model.norm.weight.data[3] += 1e-6
    report = diff(converted, hub_models.save(model, tmp_path / "moved"))
    assert [(row["path"], row["changed"]) for row in report["tensors"] if row["changed"]] == [("output_norm.weight", 1)]


def test_stacked_experts_pair_with_single_ones(tmp_path):
    folder = FIXTURES / "mixtral"
    stacked = {name: each.contiguous() for name, each in hub_models.load(folder).state_dict().items()}
    stacked["model.layers.1.mlp.experts.gate_up_proj"][2, -1, 0] += 1
    safetensors.torch.save_file(stacked, tmp_path / "stacked.safetensors", {"format": "pt"})
    report = diff(folder, tmp_path / "stacked.safetensors")
    assert having(report, "changed", *UNPAIRED) == ["model.layers.1.block_sparse_moe.experts.2.w3.weight"]


@pytest.mark.parametrize("family", ["llama", "gpt2", "bert", "t5"])
def test_a_folder_equals_our_export_of_it(family, tmp_path):
    run("convert", FIXTURES / family, tmp_path / "m.onnx")
    report = diff(FIXTURES / family, tmp_path / "m.onnx")
    assert not having(report, "changed", "reshaped")
    assert len(having(report, "same")) > 10


@pytest.mark.parametrize("dora", [False, True])
def test_an_adapter_is_compared_as_its_merged_model(dora, tmp_path):
    folder, name = FIXTURES / "llama", "model.layers.1.self_attn.q_proj.weight"
    torch.manual_seed(0)
    config = peft.LoraConfig(r=2, target_modules=["q_proj", "down_proj"], init_lora_weights=False, use_dora=dora)
    model = peft.get_peft_model(hub_models.load(folder), config)
    model.save_pretrained(tmp_path)
    before, merged = weights_of(folder), model.merge_and_unload().state_dict()
    after = {name: merged[name].double().numpy() for name in before}
    report = diff(folder, tmp_path, "--spectrum", name)
    check_changes(report, before, after)
    assert having(diff(tmp_path, folder), "changed") == having(report, "changed")
    if not dora:
        assert 1 < report["spectra"][0]["change"]["effective_rank"] < 2.001
    run("diff", FIXTURES / "phi3", tmp_path, status=2)


class Branches(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.square, self.narrow = torch.nn.Linear(80, 80), torch.nn.Linear(80, 24, bias=False)

    def forward(self, x):
        return self.square(x), self.narrow(x)


EYE = np.eye(80, dtype=np.float32)[None]


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exported")
    torch.manual_seed(0)
    model = Branches()
    safetensors.torch.save_file(model.state_dict(), folder / "model.safetensors", {"format": "pt"})
    torch.onnx.export(model, torch.from_numpy(EYE), folder / "m.onnx", input_names=["x"], dynamo=False)
    return folder


class Samples(quantization.CalibrationDataReader):
    def __init__(self):
        self.feeds = iter([{"x": EYE}])

    def get_next(self):
        return next(self.feeds, None)


def dequantised(path):
    stored = {each.name: numpy_helper.to_array(each).astype(np.float64) for each in onnx.load(path).graph.initializer}
    stems = [name.removesuffix("_quantized") for name in stored if name.endswith("_quantized")]
    return {
        stem: (stored[stem + "_quantized"] - stored[stem + "_zero_point"]) * stored[stem + "_scale"] for stem in stems
    }


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize("form", ["dynamic", "QDQ", "QOperator"])
def test_onnxruntimes_int8(exported, form, per_channel, tmp_path):
    target = tmp_path / "q.onnx"
    if form == "dynamic":
        quantization.quantize_dynamic(
            exported / "m.onnx", target, per_channel=per_channel, weight_type=quantization.QuantType.QUInt8
        )
    else:
        quantization.quantize_static(
            exported / "m.onnx", target, Samples(), quantization.QuantFormat[form], ["MatMul"], per_channel=per_channel
        )
    before = weights_of(exported)
    matrices = {values.shape[1]: values.T for values in dequantised(target).values() if values.ndim == 2}
    after = {"square.weight": matrices[80], "narrow.weight": matrices[24]}
    check_changes(diff(exported / "model.safetensors", target), before, after)
    errors = [row["rel_l2"] for row in diff(exported / "m.onnx", target)["tensors"] if row["status"] == "changed"]
    assert sorted(errors) == pytest.approx(sorted(change(before[name], after[name]) for name in after), rel=1e-4)


def in_blocks(form, bits, symmetric):
    """The narrow matrix as random codes. Its 80 inputs leave the last of three blocks half empty."""
    random = np.random.default_rng(0)
    scales = random.random((24, 3), dtype=np.float32)
    inputs = ["codes", "scales"] + ([] if symmetric else ["zeros"])
    if form == "MatMulNBits":
        codes = random.integers(0, 256, (24, 3, 4 * bits), np.uint8)
        zeros = random.integers(0, 256, (24, -(-3 * bits // 8)), np.uint8)
        stored = [
            numpy_helper.from_array(values, name) for name, values in zip(inputs, [codes, scales, zeros], strict=False)
        ]
        settings = {"domain": "com.microsoft", "K": 80, "N": 24, "bits": bits, "block_size": 32}
        return [helper.make_node(form, ["x", *inputs], ["y"], "/narrow/MatMul_Q4", **settings)], stored
    stored = [
        helper.make_tensor("codes", TensorProto.INT4, [80, 24], random.integers(-8, 8, 80 * 24)),
        numpy_helper.from_array(scales.T.copy(), "scales"),
        helper.make_tensor("zeros", TensorProto.INT4, [3, 24], random.integers(-8, 8, 3 * 24)),
    ]
    nodes = [
        helper.make_node(form, inputs, ["w"], axis=0, block_size=32),
        helper.make_node("MatMul", ["x", "w"], ["y"], "/narrow/MatMul"),
    ]
    return nodes, stored[: len(inputs)]


@pytest.mark.parametrize("symmetric", [False, True])
@pytest.mark.parametrize(("form", "bits"), [("MatMulNBits", 4), ("MatMulNBits", 8), ("DequantizeLinear", 4)])
def test_blocks_are_decoded_as_onnxruntime_multiplies_them(form, bits, symmetric, tmp_path):
    nodes, stored = in_blocks(form, bits, symmetric)
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in "xy")
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(helper.make_graph(nodes, "g", [x], [y], stored), opset_imports=opsets, ir_version=10)
    onnx.save(model, tmp_path / "q.onnx")
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    matrix = onnxruntime.InferenceSession(tmp_path / "q.onnx", options).run(None, {"x": EYE})[0][0].T
    safetensors.numpy.save_file({"narrow.weight": matrix.copy()}, tmp_path / "m.safetensors", {"format": "pt"})
    for sides in [("m.safetensors", "q.onnx"), ("q.onnx", "m.safetensors")]:
        report = diff(*(tmp_path / side for side in sides), "--atol", "1e-4")
        assert [row["status"] for row in report["tensors"]] == ["same"]


def test_a_weight_that_nothing_names_pairs_by_likeness_alone(exported, tmp_path):
    model = onnx.load(exported / "m.onnx")
    for number, node in enumerate(model.graph.node):
        node.name = f"n{number}"
    onnx.save(model, tmp_path / "plain.onnx")
    quantization.quantize_dynamic(tmp_path / "plain.onnx", tmp_path / "q.onnx")
    rows = {row["path"]: row for row in diff(exported / "model.safetensors", tmp_path / "q.onnx")["tensors"]}
    assert "likeness" in rows["narrow.weight"]["note"]
    other = {"narrow.weight": np.random.default_rng(0).standard_normal((24, 80), dtype=np.float32)}
    safetensors.numpy.save_file(other, tmp_path / "other.safetensors", {"format": "pt"})
    assert having(diff(tmp_path / "other.safetensors", tmp_path / "q.onnx"), "removed") == ["narrow.weight"]


def test_a_folder_that_transformers_saves_anew_is_the_same_until_a_setting_changes(tmp_path):
    folder = FIXTURES / "llama"
    model = transformers.AutoModelForCausalLM.from_pretrained(folder)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    assert diff(folder, tmp_path)["fields"] == []
    run("diff", folder, tmp_path)

    model.config.rms_norm_eps = 0.25
    model.config.save_pretrained(tmp_path)
    tokenizer.add_tokens(["<new>"])
    tokenizer.chat_template = "{{ messages[0].content }}"
    tokenizer.save_pretrained(tmp_path)
    fields = {field["path"]: field["b"] for field in diff(folder, tmp_path)["fields"]}
    assert fields["config.rms_norm_eps"] == "0.25"
    assert fields[f"tokenizer.vocabulary.{len(tokenizer) - 1}"] == "<new>"
    assert fields["chat_template"] == tokenizer.chat_template
    assert "other fields differ" in run("diff", folder, tmp_path, status=1).stdout


def test_a_large_matrix_gets_estimates(tmp_path):
    random = np.random.default_rng(0)
    before = random.standard_normal((1600, 1540), dtype=np.float32)
    left, right = random.standard_normal((1600, 8)), random.standard_normal((8, 1540))
    for name, values in {"a": before, "b": before + left @ right}.items():
        safetensors.numpy.save_file({"w": values}, tmp_path / f"{name}.safetensors")
    spectra = diff(tmp_path / "a.safetensors", tmp_path / "b.safetensors", "--spectrum", "w")["spectra"][0]
    low = np.linalg.svd(np.linalg.qr(left)[1] @ right, compute_uv=False)
    np.testing.assert_allclose(spectra["change"]["singular_values"][:8], low, rtol=1e-6)
    assert 7.9 < spectra["change"]["effective_rank"] < 8.001
    full = np.linalg.svd(before, compute_uv=False)
    ratios = spectra["a"]["singular_values"] / full[:64]
    assert not spectra["a"]["exact"]
    assert 0.8 < ratios.min() <= ratios.max() <= 1
    assert 1 <= spectra["a"]["effective_rank"] / np.exp(-(full / full.sum() * np.log(full / full.sum())).sum()) < 1.3


def test_real_minilm_against_its_onnx_files():
    folder = real("sentence-transformers/all-MiniLM-L6-v2")
    files = real("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx", "onnx/model_quantized.onnx") / "onnx"
    absent = ["embeddings.position_ids", "pooler.dense.bias", "pooler.dense.weight"]
    plain = diff(folder, files / "model.onnx")
    assert set(having(plain, "changed", "renamed", "reshaped", "removed")) <= set(absent)
    report = diff(folder, files / "model_quantized.onnx")
    assert set(having(report, "reshaped", "removed")) <= set(absent)
    stored, before = dequantised(files / "model_quantized.onnx"), weights_of(folder)
    # The export's float weights are the folder's, which tells whose each made-up name is.
    floats = {each.name: numpy_helper.to_array(each) for each in onnx.load(files / "model.onnx").graph.initializer}
    owners = {values.flat[:8].tobytes(): name for name, values in before.items() if values.ndim == 2}
    after = {}
    for stem, values in stored.items():
        turn = np.transpose if stem.startswith("onnx::") else np.asarray
        after[owners[turn(floats[stem]).flat[:8].astype(np.float64).tobytes()]] = turn(values)
    assert len(after) == 39
    check_changes(report, before, after)


def test_real_smollm2_equals_its_ggufs(tmp_path):
    folder = real("HuggingFaceTB/SmolLM2-135M-Instruct")
    run("convert", folder, tmp_path / "lossless.gguf")
    # f16 rounds the smallest values of bf16, by half of its smallest step at most.
    for report in [
        diff(folder, tmp_path / "lossless.gguf"),
        diff(llama_cpp_peer.gguf_of(folder), folder, "--atol", 3e-8),
    ]:
        assert report["summary"]["same"] == len(report["tensors"]) == 272
        assert [field for field in report["fields"] if field["part"] == "scalar"] == []


def test_real_smollm2_against_its_fine_tune():
    base, tuned = real("HuggingFaceTB/SmolLM2-135M"), real("HuggingFaceTB/SmolLM2-135M-Instruct")
    name, table = "model.layers.7.mlp.down_proj.weight", "model.embed_tokens.weight"
    report = diff(base, tuned, "--spectrum", name)
    files = [safetensors.safe_open(folder / "model.safetensors", "pt") for folder in (base, tuned)]

    def both(path):
        return [file.get_tensor(path).double().numpy() for file in files]

    grid = report["grid"]
    assert (len(grid["layers"]), grid["kinds"]) == (30, ["q", "k", "v", "o", "gate", "up", "down", "norm"])
    for kind, cell in zip(grid["kinds"], grid["cells"][17], strict=True):
        assert cell["path"].startswith("model.layers.17.")
        assert cell["path"].endswith("norm.weight" if kind == "norm" else f".{kind}_proj.weight")
        assert cell["rel_l2"] == pytest.approx(change(*both(cell["path"])), rel=1e-5)

    before, after = both(table)
    moved = np.linalg.norm(after - before, axis=1)
    listed = report["tokens"][0]["largest"]
    assert [each["id"] for each in listed] == list(np.argsort(-moved)[:10])
    assert [each["l2"] for each in listed] == pytest.approx(np.sort(moved)[::-1][:10])
    tokenizer = transformers.AutoTokenizer.from_pretrained(base)
    assert listed[0]["token"] == tokenizer.decode([listed[0]["id"]])

    before, after = both(name)
    for side, matrix in {"a": before, "b": after, "change": after - before}.items():
        check_spectrum(report["spectra"][0][side], matrix)
