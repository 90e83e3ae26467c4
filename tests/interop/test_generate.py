"""`generate` writes what transformers writes, and what it shows of the inside is what PyTorch holds there."""

import json
import shutil
import subprocess

import hub_models as hub
import llama_cpp_peer
import numpy as np
import pytest
import soundfile
import torch
import transformers
from emberscope import run
from test_preprocessing import heard
from test_real_encoders import folder_of

PROMPT = [184, 148, 79, 90, 14, 24, 148, 79]
STORY = [{"role": "system", "content": "You tell stories."}, {"role": "user", "content": "Tell me about a lighthouse."}]


def generate(path, *options):
    return json.loads(run("generate", path, "--json", *options).stdout)


def listed(ids):
    return ",".join(map(str, ids))


def tiny_llama():
    sizes = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 3, "num_attention_heads": 4}
    config = transformers.LlamaConfig(**sizes, num_key_value_heads=2, **hub.TOKENS)
    return hub.tiny(transformers.LlamaForCausalLM, config, seed=3)


def tiny_t5():
    sizes = {"d_model": 16, "d_kv": 4, "d_ff": 24, "num_layers": 2, "num_heads": 4, "vocab_size": 288}
    config = transformers.T5Config(**sizes, decoder_start_token_id=0)
    return hub.tiny(transformers.T5ForConditionalGeneration, config, seed=3)


@pytest.fixture(scope="module")
def smol():
    folder = folder_of("HuggingFaceTB/SmolLM2-135M-Instruct")
    return folder, hub.load(folder), transformers.AutoTokenizer.from_pretrained(folder)


def assert_candidates(candidates, logits):
    """They are the likeliest in order, but for near ties, and have the right probabilities."""
    expected = logits.softmax(-1)
    ours = [each["probability"] for each in candidates]
    np.testing.assert_allclose(ours, expected[[each["id"] for each in candidates]], rtol=2e-3, atol=1e-6)
    np.testing.assert_allclose(ours, expected.topk(len(ours)).values, rtol=2e-3, atol=1e-6)


def assert_attention(look, layers, is_cross=False):
    ours = [rows["heads"] for rows in look["attention"] if rows["cross"] == is_cross]
    np.testing.assert_allclose(ours, torch.stack(layers)[:, 0, :, -1], atol=2e-4)


@torch.no_grad()
def assert_inside(model, report):
    """For a Llama. Its last hidden state is normed, so the stream is read where it enters the norm."""
    look, ids = report["look"], report["prompt_ids"] + report["ids"]
    last = []
    with model.model.norm.register_forward_pre_hook(lambda _, given: last.append(given[0])):
        seen = model(torch.tensor([ids[: look["position"] + 1]]), output_attentions=True, output_hidden_states=True)
    assert_attention(look, seen.attentions)
    for stage, state in zip(look["stages"], [*seen.hidden_states[:-1], *last], strict=True):
        logits = model.lm_head(model.model.norm(state[0, -1]))
        assert stage["norm"] == pytest.approx(float(state[0, -1].norm()), rel=1e-3)
        assert_candidates(stage["predictions"], logits)
        if stage["next"]:
            assert stage["next"]["id"] == ids[look["position"] + 1]
            assert stage["next"]["probability"] == pytest.approx(
                float(logits.softmax(0)[stage["next"]["id"]]), 5e-3, 1e-9
            )


def test_a_chat_equals_transformers_from_the_folder_and_its_gguf(smol):
    folder, model, tokenizer = smol
    prompt = tokenizer.apply_chat_template(STORY, add_generation_prompt=True, return_tensors="pt")
    result = model.generate(
        **prompt, do_sample=False, max_new_tokens=64, output_logits=True, return_dict_in_generate=True
    )
    ids = result.sequences[0, -64:].tolist()
    assert len(result.logits) == 64
    options = ["--system", STORY[0]["content"], "--chat", STORY[1]["content"], "--max-tokens", 64]
    for path in (llama_cpp_peer.gguf_of(folder), folder):
        report = generate(path, *options, "--tokens", "--look", 40)
        assert (report["prompt_ids"], report["ids"]) == (prompt["input_ids"][0].tolist(), ids)
        assert report["text"] == tokenizer.decode(ids) == "".join(token["text"] for token in report["tokens"])
    for token, logits in zip(report["tokens"], result.logits, strict=True):
        assert_candidates(token["rivals"], logits[0])
    assert_inside(model, report)


def test_a_chat_ends_with_its_turn(smol):
    for path in (smol[0], llama_cpp_peer.gguf_of(smol[0])):
        report = generate(path, "--chat", "What is the capital of France?")
        assert (report["ending"], report["ids"][-1]) == ("end_token", smol[2].eos_token_id)
        assert report["text"] == "The capital of France is Paris."


@pytest.mark.parametrize("position", [0, 5, 12, -1])
def test_the_inside_at_any_position(tmp_path, position):
    model = tiny_llama()
    assert_inside(model, hub.generate(hub.save(model, tmp_path), PROMPT, 12, "--look", position))


@pytest.mark.parametrize(("heads", "layers"), [([(1, 2)], []), ([], [0]), ([(0, 0), (2, 3)], [1]), ([], [2])])
def test_edits_equal_the_same_surgery(tmp_path, heads, layers):
    model = tiny_llama()
    hub.save(model, tmp_path)
    untouched = hub.greedy(model, PROMPT, 16)[0]
    for layer, head in heads:
        model.model.layers[layer].self_attn.o_proj.weight.data[:, 8 * head : 8 * head + 8] = 0
    for layer in layers:
        model.model.layers[layer].register_forward_hook(lambda _, given, __: given[0])
    ids, logits = hub.greedy(model, PROMPT, 16)
    options = [f"--zero-head={layer}.{head}" for layer, head in heads] + [f"--drop-layer={each}" for each in layers]
    report = hub.generate(tmp_path, PROMPT, 16, *options, "--look", -1)
    assert report["ids"] == ids != untouched
    for token, row in zip(report["tokens"], logits, strict=True):
        assert_candidates(token["rivals"], row)
    kept = [each for each in range(3) if each not in layers]
    assert [rows["layer"] for rows in report["look"]["attention"]] == kept
    assert [stage["layer"] for stage in report["look"]["stages"]] == [None, *kept]


def settings_that_change(ids):
    """Each changes the greedy reply `ids`."""
    return [
        {"eos_token_id": [1, ids[5]]},
        {"eos_token_id": ids[2], "min_new_tokens": 6},
        {"eos_token_id": ids[2], "min_length": 14},
        {"max_new_tokens": None, "max_length": 13},
        {"repetition_penalty": 0.6},
        {"repetition_penalty": 1.8, "sequence_bias": [[[ids[0]], 1.5]]},
        {"no_repeat_ngram_size": 1},
        {"no_repeat_ngram_size": 3, "sequence_bias": [[[79], 9.0], [[79, 148], 20.0]]},
        {"bad_words_ids": [ids[3:5], [ids[8]]]},
        {"suppress_tokens": ids[1:3]},
        {"begin_suppress_tokens": ids[:2]},
        {"forced_eos_token_id": 7},
    ]


@pytest.mark.parametrize("make", [tiny_llama, tiny_t5])
def test_generation_configs_are_honoured(tmp_path, make):
    model = make()
    hub.save(model, tmp_path)
    start = 1 if model.config.is_encoder_decoder else len(PROMPT)
    base = {"decoder_start_token_id": 0, "pad_token_id": 2, "max_new_tokens": 40}

    def reply(settings):
        hub.write_json(tmp_path / "generation_config.json", base | settings)
        model.generation_config = transformers.GenerationConfig.from_pretrained(tmp_path)
        expected = model.generate(torch.tensor([PROMPT]))[0, start:].tolist()
        assert generate(tmp_path, "--ids", listed(PROMPT))["ids"] == expected, settings
        return expected

    plain = reply({})
    for settings in settings_that_change(plain):
        assert reply(settings) != plain, settings
    reply({"forced_bos_token_id": 9, "begin_suppress_tokens": reply({"forced_bos_token_id": 9})[1:2]})


@pytest.mark.parametrize(
    ("temperature", "settings"),
    [(1, {"top_k": 0}), (0.6, {}), (1.5, {"top_k": 5}), (1, {"top_k": 0, "top_p": 0.8}), (1, {"min_p": 0.3})],
)
def test_sampling_has_the_distribution_of_transformers(tmp_path, temperature, settings):
    model, count = tiny_llama(), 1500
    hub.write_json(hub.save(model, tmp_path) / "generation_config.json", settings)
    options = ["--temperature", temperature, "--seed"]
    ids = hub.generate(tmp_path, PROMPT, count, *options, 7)["ids"]
    assert hub.generate(tmp_path, PROMPT, 30, *options, 7, "--threads", 1)["ids"] == ids[:30]
    assert hub.generate(tmp_path, PROMPT, 30, *options, 8)["ids"] != ids[:30]

    with torch.no_grad():
        scores = model(torch.tensor([PROMPT + ids[:-1]])).logits[0, -count:] / temperature
    scores = transformers.TopKLogitsWarper(settings.get("top_k", 50) or hub.VOCABULARY)(None, scores)
    scores = transformers.TopPLogitsWarper(settings.get("top_p", 1.0))(None, scores)
    shares = transformers.MinPLogitsWarper(settings.get("min_p", 0.0))(None, scores).softmax(1)
    chosen = shares[range(count), ids]
    assert (chosen == 0).sum() <= 1, "only a near tie at the cut can let another token in"
    # The share of the likelier tokens, with a random part of the token's own, is uniform. The bound is Kolmogorov's.
    places = (shares * (shares > chosen[:, None])).sum(1) + chosen * torch.rand(count)
    distance = float((places.sort().values - torch.linspace(0, 1, count)).abs().max())
    assert distance < 1.95 / count**0.5


def test_t5_translates_and_shows_both_kinds_of_attention():
    folder, text = folder_of("google-t5/t5-small"), "translate English to German: The small house is very old."
    model = hub.load(folder, transformers.AutoModelForSeq2SeqLM)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    prompt = tokenizer(text, return_tensors="pt").input_ids
    ids = model.generate(prompt, max_new_tokens=64)
    report = generate(folder, "--prompt", text, "--look", 3)
    assert (report["encoder_ids"], report["prompt_ids"] + report["ids"]) == (prompt[0].tolist(), ids[0].tolist())
    assert report["text"] == tokenizer.decode(ids[0], skip_special_tokens=True)
    with torch.no_grad():
        seen = model(prompt, decoder_input_ids=ids[:, :4], output_attentions=True)
    assert_attention(report["look"], seen.decoder_attentions)
    assert_attention(report["look"], seen.cross_attentions, is_cross=True)
    assert_candidates(report["look"]["stages"][-1]["predictions"], seen.logits[0, -1])


def speak(path, text, voice):
    """Writes speech at Whisper's rate, and gives its samples."""
    if not shutil.which("espeak-ng"):
        pytest.skip("espeak-ng is not installed")
    subprocess.run(["espeak-ng", "-v", voice, "-s", "130", "-w", path, text], check=True)
    soundfile.write(path, samples := heard(path), 16000, "FLOAT")
    return samples


@pytest.fixture(scope="module")
def whisper():
    folder = folder_of("openai/whisper-tiny")
    return (
        folder,
        hub.load(folder, transformers.AutoModelForSpeechSeq2Seq),
        transformers.AutoProcessor.from_pretrained(folder),
    )


@pytest.mark.parametrize(
    ("text", "voice", "language"),
    [
        ("The weather is very good today.", "en-us", None),
        ("Guten Morgen, wie geht es Ihnen heute?", "de", None),
        ("Guten Morgen.", "de", "french"),
    ],
)
def test_whisper_chooses_the_language_and_the_words_of_transformers(tmp_path, whisper, text, voice, language):
    folder, model, processor = whisper
    features = processor(
        speak(tmp_path / "a.wav", text, voice), sampling_rate=16000, return_tensors="pt"
    ).input_features
    ids = (
        model.generate(features, language=language, max_new_tokens=24, return_dict_in_generate=True)
        .sequences[0]
        .tolist()
    )
    report = generate(
        folder, "--input", tmp_path / "a.wav", "--max-tokens", 24, *(["--language", language] if language else [])
    )
    assert report["prompt_ids"] + report["ids"] == ids
    assert report["text"].strip() == processor.decode(ids, skip_special_tokens=True).strip()


def test_whisper_hears_all_of_a_long_sound(tmp_path, whisper):
    """transformers pads the last window's features with zeros, and we its sound with silence. So it gets each window
    as a short sound, and its own rule says where the next one starts."""
    folder, model, processor = whisper
    things = "garden window morning river mountain kitchen summer table yellow station".split()
    text = " ".join(f"Now we are going to talk about the word {thing}." for thing in things) + " Thank you very much."
    samples = speak(tmp_path / "a.wav", text, "en-us")
    assert len(samples) > 35 * 16000
    expected, zero = [], model.generation_config.no_timestamps_token_id + 1
    while len(samples) > 0:
        features = processor(samples, sampling_rate=16000, return_tensors="pt").input_features
        ids = model.generate(features, language="en", return_timestamps=True, force_unique_generate_call=True)[0]
        segments, frames = model._retrieve_segment(
            ids[3:-1], [None], [0], zero, [3000], 0.02, 0.01, 2, 0, 0, False, ids[None, :3]
        )
        expected += [int(token) for segment in segments for token in segment["tokens"]]
        samples = samples[160 * frames :]
    report = generate(folder, "--input", tmp_path / "a.wav", "--look", -1)
    assert (report["ids"], report["ending"]) == (expected, "end_token")
    assert all(word in report["text"] for word in [*things, "very much"])
    own = next(rows for rows in report["look"]["attention"] if not rows["cross"])
    assert len(own["heads"][0]) == len(report["prompt_ids"] + report["ids"])
