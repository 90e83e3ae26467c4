"""Tiny random models made by transformers, and checks that Emberscope agrees with transformers on a model."""

import functools
import json
import sys
import tempfile
from pathlib import Path

import llama_cpp_peer
import numpy as np
import tokenizers
import torch
import transformers
from emberscope import run
from running import run_cli, run_peer

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()

SHARE = 1e-3
SPECIAL_TOKENS = ["<|start|>", "<|end|>", "<|pad|>"]
VOCABULARY = 288
# What a config needs for `save(..., with_tokenizer=True)`.
TOKENS = {"vocab_size": VOCABULARY, "bos_token_id": 0, "eos_token_id": 1, "pad_token_id": 2}
CHAT_TEMPLATE = """\
{% for message in messages %}
<|start|>{{ message.role }}: {{ message.content | trim }}<|end|>
{% endfor %}
{% if add_generation_prompt %}<|start|>assistant:{% endif %}"""


def pick(random, *choices):
    return choices[random.integers(len(choices))]


def randomise(model, seed, gain=1.0):
    """Moves every weight far enough from its initial value that a mistake in its use shows.

    The values are exact in both f16 and bf16, so a file of either holds the same model.
    """
    generator = torch.Generator().manual_seed(seed)
    convolutions = {id(each.weight) for each in model.modules() if isinstance(each, torch.nn.modules.conv._ConvNd)}
    tables = {id(each.weight) for each in model.modules() if isinstance(each, torch.nn.Embedding)}
    statistics = [(name, each) for name, each in model.named_buffers() if name.endswith(("_mean", "_var"))]
    with torch.no_grad():
        for name, weight in [*model.named_parameters(), *statistics]:
            noise = torch.randn(weight.shape, generator=generator)
            if weight.ndim > 1:
                fan_in = weight[0].numel() if id(weight) in convolutions else weight.shape[-1]
                # A tied table that outweighs the layers makes a model repeat one token.
                values = noise * (0.3 if id(weight) in tables else gain) / fan_in**0.5
            else:
                values = (0.3 * noise).exp() if name.endswith("running_var") else weight + 0.3 * noise
                # On this grid, the 1 that llama.cpp adds to Gemma's norms is exact too.
                values = (values * 128).round() / 128
            weight.copy_(values.bfloat16().half())
    return model


def tiny(model_class, config, seed, gain=1.0):
    """A model of random weights. Eager attention is the only one that implements every setting."""
    torch.manual_seed(seed)
    config._attn_implementation = "eager"
    return randomise(model_class(config).float().eval(), seed, gain)


def load(folder, model_class=transformers.AutoModelForCausalLM):
    return model_class.from_pretrained(folder, dtype=torch.float32, attn_implementation="eager").eval()


@functools.cache
def tokenizer():
    """A byte-level BPE of VOCABULARY tokens, which splits text as GPT-2's does."""
    text = (
        "the little model reads the text and then it writes the next token. "
        "hello there, what is in the weights? the user asks and the assistant answers in the end. "
    )
    bytes_ = tokenizers.pre_tokenizers.ByteLevel
    made = tokenizers.Tokenizer(tokenizers.models.BPE())
    made.pre_tokenizer = bytes_(add_prefix_space=False)
    made.decoder = tokenizers.decoders.ByteLevel()
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=VOCABULARY, special_tokens=SPECIAL_TOKENS, initial_alphabet=bytes_.alphabet(), show_progress=False
    )
    made.train_from_iterator([text], trainer)
    return made


def save(model, folder, dtype=torch.float32, with_tokenizer=False, **options):
    """`options` are those of save_pretrained, such as max_shard_size."""
    folder = Path(folder)
    # Casting the model itself would round its buffers, such as RoPE's frequencies.
    weights = {name: each.data for name, each in model.named_parameters()}
    for each in model.parameters():
        each.data = each.data.to(dtype)
    model.save_pretrained(folder, **options)
    for name, each in model.named_parameters():
        each.data = weights[name]
    if with_tokenizer:
        tokenizer().save(str(folder / "tokenizer.json"), pretty=False)
        names = dict(zip(["bos_token", "eos_token", "pad_token"], SPECIAL_TOKENS, strict=True))
        write_json(folder / "tokenizer_config.json", {"tokenizer_class": "PreTrainedTokenizerFast"} | names)
        (folder / "chat_template.jinja").write_text(CHAT_TEMPLATE)
    return folder


def write_json(path, value):
    Path(path).write_text(json.dumps(value, indent=1) + "\n")


def edit_config(folder, without=(), **settings):
    """Changes config.json behind transformers' back, as for an older spelling."""
    path = Path(folder) / "config.json"
    config = {key: value for key, value in json.loads(path.read_text()).items() if key not in without}
    write_json(path, config | settings)


@functools.cache
def converter():
    """llama.cpp's package `conversion`, on the `gguf` that comes with it. Other tests keep the released `gguf`."""

    def take_gguf():
        return {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] == "gguf"}

    released, paths = take_gguf(), sys.path.copy()
    sys.path[:0] = [str(llama_cpp_peer.source()), str(llama_cpp_peer.source() / "gguf-py")]
    try:
        import conversion
    finally:
        take_gguf()
        sys.modules.update(released)
        sys.path[:] = paths
    conversion.logger.setLevel("ERROR")
    return conversion


def to_gguf(folder, target, kind="f16", change=None, **members):
    """Runs llama.cpp's converter in this process. A real model goes through llama_cpp_peer.gguf_of instead.

    The vocabulary is that of `save`, or none. `change` gets the GGUFWriter before the file is written, and `members`
    override those of the converter's class.
    """
    conversion, folder = converter(), Path(folder)
    settings = conversion.ModelBase.load_hparams(folder, False)
    family = conversion.get_model_class(conversion.get_model_architecture(settings, conversion.ModelType.TEXT))

    def set_vocab(self):
        if (folder / "tokenizer.json").exists():
            self._set_vocab_gpt2()
        else:
            self._set_vocab_none()
        if change:
            change(self.gguf_writer)

    own = {"model_arch": family.model_arch, "set_vocab": set_vocab, "get_vocab_base_pre": lambda *_: "gpt-2"}
    file_type = conversion.base.gguf.LlamaFileType["ALL_F32" if kind == "f32" else f"MOSTLY_{kind.upper()}"]
    with torch.inference_mode():
        type("Converter", (family,), own | members)(
            folder, file_type, Path(target), eager=True, model_name="tiny"
        ).write()
    return Path(target)


def text_inputs(seed, vocabulary, length=12, rows=2, side="right"):
    """Ids and a mask. Each row after the first is padded on that side."""
    random = np.random.default_rng(seed)
    lengths = np.array([length, *random.integers(1, length, rows - 1)])
    mask = (np.arange(length) < lengths[:, None]).astype(np.int64)
    inputs = {"input_ids": random.integers(3, vocabulary, (rows, length)), "attention_mask": mask}
    if side == "left":
        mask = np.ascontiguousarray(mask[:, ::-1])
        inputs |= {"attention_mask": mask, "position_ids": np.maximum(mask.cumsum(1) - 1, 0)}
    return inputs


def outputs_of(model, inputs):
    """transformers' outputs by name. Those at padded positions mean nothing, and are NaN."""
    with torch.no_grad():
        result = model(**{name: torch.from_numpy(value) for name, value in inputs.items()})
    outputs = {name: value.numpy().copy() for name, value in result.items() if isinstance(value, torch.Tensor)}
    mask = inputs.get("attention_mask")
    for name, value in outputs.items():
        is_per_token = value.ndim > 2 or name in ("start_logits", "end_logits")
        is_decoded = "decoder_input_ids" in inputs and not name.startswith("encoder_")
        if mask is not None and is_per_token and not is_decoded and value.shape[:2] == mask.shape:
            value[mask == 0] = np.nan
    return outputs


def assert_agree(actual, expected, share=SHARE):
    """Each of our outputs is within `share` of the largest value of its namesake. Gives the largest such share."""
    assert actual and set(actual) <= set(expected), f"we give {list(actual)}, and transformers {list(expected)}"
    worst = 0.0
    for name, ours in actual.items():
        theirs = expected[name]
        assert ours.shape == theirs.shape, name
        assert np.isfinite(ours).all(), name
        error = float(np.nanmax(np.abs(ours - theirs)) / np.nanmax(np.abs(theirs)))
        assert error <= share, f"{name} is off by {error:.2g} of its largest value"
        worst = max(worst, error)
    return worst


def run_model(path, inputs, *options):
    """Our outputs by name, and the report."""
    values, report = run_cli(path, inputs, *options)
    return {output["name"]: value for output, value in zip(report["outputs"], values, strict=True)}, report


def check_run(path, inputs, expected, *options, share=SHARE):
    """`path` is a folder or a GGUF, and `expected` comes from `outputs_of`. No setting may be reported as unknown."""
    actual, report = run_model(path, inputs, *options)
    assert not [note for note in report.get("notes", []) if "The config has" in str(note)], report["notes"]
    return assert_agree(actual, expected, share)


def check_export(path, inputs, expected, share=SHARE):
    """Runs our ONNX export in onnxruntime."""
    import onnx

    with tempfile.TemporaryDirectory() as folder:
        run("convert", path, target := Path(folder) / "model.onnx")
        onnx.checker.check_model(target, full_check=True)
        graph = onnx.load(target, load_external_data=False).graph
        given = dict(inputs)
        if (ids := inputs.get("input_ids")) is not None:
            positions = np.tile(np.arange(ids.shape[1]), (len(ids), 1))
            given = {"attention_mask": ids * 0 + 1, "token_type_ids": ids * 0, "position_ids": positions} | given
        values = run_peer(target, {each.name: given[each.name] for each in graph.input})
    return assert_agree({each.name: value for each, value in zip(graph.output, values, strict=True)}, expected, share)


def greedy(model, prompt, count, forced=None):
    """transformers' greedy ids, past any end token, and its logits at each step. With `forced` it follows those ids."""
    steps = []

    def watch(_, scores):
        steps.append(scores[0].clone())
        if forced is None:
            return scores
        return torch.full_like(scores, -torch.inf).index_fill(1, torch.tensor([forced[len(steps) - 1]]), 0)

    ids = torch.tensor([list(prompt)])
    result = model.generate(
        ids,
        attention_mask=torch.ones_like(ids),
        logits_processor=[watch],
        do_sample=False,
        max_new_tokens=count,
        eos_token_id=None,
    )
    assert len(steps) == count
    return result[0, -count:].tolist(), torch.stack(steps)


def generate(path, prompt, count, *options):
    """The report of `generate` for a list of ids."""
    ids = ",".join(map(str, prompt))
    arguments = ["--ids", ids, "--max-tokens", count, "--ignore-eos", "--tokens", "--json", *options]
    return json.loads(run("generate", path, *arguments).stdout)


def check_greedy(paths, model, prompt, count=64, share=SHARE):
    """Our greedy reply from each path is transformers' own, with its probabilities. Gives the number of near ties.

    Two logits that may each be off by `share` can swap places. There our choice may be the runner-up, once in a reply,
    and transformers goes on from our token.
    """
    logits_after = functools.cache(lambda ids: greedy(model, prompt, count, ids)[1])
    ties = 0
    for path in paths if isinstance(paths, list) else [paths]:
        report = generate(path, prompt, count)
        ids = tuple(report["ids"])
        assert len(ids) == count, path
        logits = logits_after(ids)
        slack = 2 * share * logits.abs().amax(1)
        gaps = logits.amax(1) - logits[range(count), ids]
        assert (gaps <= slack).all(), f"{path} leaves transformers' reply at token {int((gaps > slack).int().argmax())}"
        assert (gaps > 0).sum() <= 1, f"{path} takes the runner-up at tokens {gaps.nonzero().flatten().tolist()}"
        ours = torch.tensor([token["probability"] for token in report["tokens"]]).log()
        errors = (ours - logits.log_softmax(1)[range(count), ids]).abs() / slack
        assert errors.max() <= 1, f"{path}: the probability of token {int(errors.argmax())} is {errors.max():.2g}x off"
        ties += int((gaps > 0).sum())
    return ties


def check_decoder(model, folder, seed, with_gguf=True, with_export=True, count=64, **saving):
    """Everything for a causal language model: runs, padded on either side, the export, and greedy replies."""
    vocabulary = model.config.get_text_config().vocab_size
    paths = [save(model, Path(folder) / "model", **saving)]
    if with_gguf:
        paths.append(to_gguf(paths[0], Path(folder) / "model.gguf"))
    inputs = text_inputs(seed, vocabulary, side="left" if seed % 2 else "right")
    expected = outputs_of(model, inputs)
    for path in paths:
        check_run(path, inputs, expected)
    if with_export:
        check_export(paths[seed // 2 % len(paths)], inputs, expected)
    check_greedy(paths, model, inputs["input_ids"][0].tolist(), count)


def refusal(*arguments):
    """What a command that has to fail says."""
    return run(*arguments, status=2).stderr


def telling_reply(model, prompt, count=16):
    """The greedy reply up to its first near tie, or None where that is short or repeats a few tokens."""
    ids, logits = greedy(model, prompt, count)
    best = logits.topk(2).values
    is_clear = (best[:, 0] - best[:, 1] > 4 * SHARE * logits.abs().amax(1)).tolist()
    ids = ids[: [*is_clear, False].index(False)]
    return ids if len(ids) >= count // 2 and len(set(ids)) > 4 else None


def write_golden(folder, inputs, outputs, model=None, prompt=None, with_gguf=False, count=16):
    """Adds golden/ to a saved model, for tests/core/architectures_test.cpp.

    With a `prompt` it has the greedy reply of `model`, up to the first near tie.
    """
    golden = Path(folder) / "golden"
    if with_gguf:
        with tempfile.TemporaryDirectory() as scratch:
            data = to_gguf(folder, Path(scratch) / "model.gguf").read_bytes()
    golden.mkdir(exist_ok=True)
    if with_gguf:
        (golden / "model.gguf").write_bytes(data)
    np.savez(golden / "inputs.npz", **inputs)
    np.savez(golden / "outputs.npz", **outputs)
    if prompt is not None:
        ids = telling_reply(model, prompt, count)
        assert ids, "the reply would show little; take another seed"
        (golden / "greedy.json").write_text(json.dumps({"prompt": list(prompt), "ids": ids}) + "\n")
