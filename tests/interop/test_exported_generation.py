"""`generate` on ONNX language models, beside a greedy loop around onnxruntime."""

import json
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
import real_models
import soundfile
from emberscope import run
from exported_models import built_by_genai, greedy, peer_logits, run_genai_builder
from onnx import helper, numpy_helper
from running import run_cli

FIXTURES = Path(__file__).parents[1] / "fixtures"
LONG_PROMPT = np.random.default_rng(0).integers(3, 48, 200).tolist()


def reply_of(path, prompt, count, *options):
    ids = ",".join(map(str, prompt))
    done = run("generate", path, "--ids", ids, "--max-tokens", count, "--ignore-eos", "--tokens", "--json", *options)
    return json.loads(done.stdout)


def assert_agrees(path, prompt, tolerance=1e-3):
    ids, likeliest = greedy(peer_logits(path, prompt, 12))
    reply = reply_of(path, prompt, 12, "--look", "3")
    assert reply["ids"] == ids
    np.testing.assert_allclose([token["probability"] for token in reply["tokens"]], likeliest, rtol=tolerance)
    return reply


def in_hub_layout(name, folder):
    """The configs are one folder up."""
    shutil.copytree(FIXTURES / "hub" / name, folder / name, ignore=shutil.ignore_patterns("*.safetensors", "golden"))
    return shutil.copytree(FIXTURES / "exported" / name, folder / name / "onnx")


def changed(path, change):
    model = onnx.load(path)
    change(model)
    onnx.save(model, path)
    return path


@pytest.mark.parametrize("prompt", [[7], LONG_PROMPT], ids=len)
@pytest.mark.parametrize("file", ["llama/model.onnx", "t5/decoder_model_merged.onnx"])
def test_what_optimum_exports(file, prompt, tmp_path):
    reply = assert_agrees(in_hub_layout(Path(file).parent.name, tmp_path) / Path(file).name, prompt)
    assert (reply["look"]["attention"], reply["look"]["stages"]) == ([], [])
    assert "does not show its attention" in reply["notes"][-1]


def test_whisper_transcribes_as_its_checkpoint_does(tmp_path):
    soundfile.write(tmp_path / "noise.wav", np.random.default_rng(0).uniform(-0.5, 0.5, 8000), 16000)
    checkpoint = shutil.copytree(FIXTURES / "hub/whisper", tmp_path / "checkpoint")
    config = json.loads((checkpoint / "config.json").read_text()) | {"encoder_attention_heads": 4}  # As exported.
    (checkpoint / "config.json").write_text(json.dumps(config))
    replies = [
        json.loads(run("generate", model, "--input", tmp_path / "noise.wav", "--tokens", "--json").stdout)["tokens"]
        for model in (in_hub_layout("whisper", tmp_path) / "decoder_model_merged.onnx", checkpoint)
    ]
    assert len(replies[0]) > 2
    for ours, expected in zip(*replies, strict=True):
        assert (ours["id"], ours["probability"]) == (expected["id"], pytest.approx(expected["probability"], rel=1e-3))


@pytest.mark.parametrize(
    ("kind", "precision", "provider", "tolerance"),
    [("gemma2", "fp32", "cpu", 1e-3), ("qwen3", "int4", "cpu", 5e-2), ("qwen2", "fp16", "cuda", 5e-2)],
)
def test_what_genai_builds(kind, precision, provider, tolerance, tmp_path):
    path = built_by_genai(kind, precision, tmp_path, provider)
    for prompt in ([7], LONG_PROMPT):
        look = assert_agrees(path, prompt, tolerance)["look"]
        assert np.allclose(np.sum([layer["heads"] for layer in look["attention"]], -1), np.ones((2, 2)), atol=1e-5)


def test_a_single_run_starts_with_an_empty_cache():
    path = FIXTURES / "exported/gemma2/model.onnx"
    logits = run_cli(path, {"input_ids": np.array([LONG_PROMPT[:20]])})[0][0]
    np.testing.assert_allclose(logits[0, -1], peer_logits(path, LONG_PROMPT[:20], 1)[0], atol=1e-4)


def attention_nodes(model):
    return [node for node in model.graph.node if node.op_type == "GroupQueryAttention"]


def add_sinks(model):
    model.graph.initializer.append(numpy_helper.from_array(np.float32([1, 4]), "sinks"))
    for node in attention_nodes(model):
        node.input[11] = "sinks"


def add_bias_from_the_mask(model):
    model.graph.initializer.append(numpy_helper.from_array(np.int64([1, 2]), "axes"))
    model.graph.node.insert(0, helper.make_node("Unsqueeze", ["attention_mask", "axes"], ["rows"]))
    model.graph.node.insert(1, helper.make_node("Cast", ["rows"], ["bias"], to=onnx.TensorProto.FLOAT))
    attention_nodes(model)[1].input[10] = "bias"


@pytest.mark.parametrize(("change", "is_in_place"), [(add_sinks, True), (add_bias_from_the_mask, False)])
def test_other_forms_of_group_query_attention(change, is_in_place, tmp_path):
    path = changed(shutil.copytree(FIXTURES / "exported/gemma2", tmp_path / "model") / "model.onnx", change)
    assert bool(assert_agrees(path, [7])["look"]["attention"]) == is_in_place


def test_a_real_model_chats():
    from huggingface_hub import snapshot_download

    path = real_models.FOLDER / "smollm2-genai/model.onnx"
    if not path.with_name("tokenizer.json").exists():
        source = snapshot_download("HuggingFaceTB/SmolLM2-135M-Instruct", allow_patterns=["*.json", "*.safetensors"])
        run_genai_builder(source, path.parent, "fp32")
    reply = json.loads(run("generate", path, "--chat", "What is the capital of France?", "--json").stdout)
    assert "Paris" in reply["text"]
    assert reply["ending"] == "end_token"
    assert reply["ids"] == greedy(peer_logits(path, reply["prompt_ids"], len(reply["ids"]), head_size=64))[0]
