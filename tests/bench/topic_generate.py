"""`generate` beside llama.cpp, built for this processor: speed, time to the first token, memory and accuracy.

llama.cpp runs with flash attention and without, and the better figure of the two counts.
"""

import itertools
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import gguf
import huggingface_hub
import numpy as np
import tokenizers
from harness import Argument, Bench, Measurement, cli, program, python

sys.path.append(str(Path(__file__).parents[1] / "interop"))
import llama_cpp_peer

MODELS = {"135m": "HuggingFaceTB/SmolLM2-135M-Instruct", "360m": "HuggingFaceTB/SmolLM2-360M-Instruct"}
KINDS = ("q8_0", "q4_0", "q4_k_m")
PROMPT_LENGTH = 512
REPLY_LENGTH = 64


@dataclass
class Run:
    prompt_rate: float
    reply_rate: float
    first_token: float
    #: The peak of all resident pages, as llama.cpp's weights are those of the mapped file.
    memory: int


def watch(arguments: Sequence[Argument]) -> tuple[dict, float, int]:
    """A command's JSON, its seconds, and its peak of resident memory."""
    with tempfile.NamedTemporaryFile("r") as peak:
        started = time.perf_counter()
        # A child of this process would start out with this one's peak.
        done = subprocess.run(["time", "-f", "%M", "-o", peak.name, *arguments], capture_output=True, text=True)
        seconds = time.perf_counter() - started
        if done.returncode != 0:
            raise SystemExit(done.stderr)
        return json.loads(done.stdout), seconds, int(peak.read()) * 1024


def run_ours(file: Path, threads: int, length: int, *prompt: Argument) -> Run:
    """The first token's time is that of the whole process, less the later tokens'."""
    options = ["--max-tokens", str(length), "--ignore-eos", "--threads", str(threads), "--json"]
    report, seconds, memory = watch(cli("generate", file, *prompt, *options).arguments)
    assert len(report["ids"]) == length
    rate = report["tokens_per_s"]
    return Run(report["prompt_tokens_per_s"], rate, seconds - (length - 1) / rate, memory)


def run_peer(file: Path, threads: int, length: int, prompt: Path, prompt_length: int, flash_attention: bool) -> Run:
    """The peer's time starts once its library is loaded, and Python's memory does not count."""
    options = map(str, (prompt_length, threads, length, int(flash_attention)))
    report, _, memory = watch(python("../interop/llama_cpp_peer.py", "time", file, prompt, *options).arguments)
    return Run(report["prompt_tokens_per_s"], report["tokens_per_s"], report["first_s"], memory - report["before"])


def best_of(runs: Sequence[Run]) -> Run:
    return Run(
        max(run.prompt_rate for run in runs),
        max(run.reply_rate for run in runs),
        min(run.first_token for run in runs),
        min(run.memory for run in runs),
    )


def race(bench: Bench, model: str, file: Path, threads: int, prompt_length: int, length: int) -> tuple[Run, Run]:
    prompt = bench.folder / "prompt.txt"
    prompt.write_text(text_of(model, prompt_length)[0])
    ours, peers = [], []
    for _ in range(1 if bench.quick else 2):
        for flash_attention in (False, True):
            peers.append(run_peer(file, threads, length, prompt, prompt_length, flash_attention))
        ours += [run_ours(file, threads, length, "--prompt-file", prompt) for _ in range(2)]
    return best_of(ours), best_of(peers)


@cache
def bandwidth(threads: int) -> float:
    return float(subprocess.check_output([program("bench_bandwidth"), str(threads)]))


@cache
def folder_of(model: str) -> Path:
    if model == "gpt2":
        return resaved_gpt2()
    patterns = ["*.json", "*.txt", "model.safetensors"]
    return Path(huggingface_hub.snapshot_download(MODELS[model], allow_patterns=patterns, ignore_patterns=["*/*"]))


def resaved_gpt2() -> Path:
    """The published file holds masks, at which llama.cpp's converter stops."""
    folder = llama_cpp_peer.FOLDER / "gpt2"
    if not (folder / "tokenizer.json").exists():
        import transformers

        for part in (transformers.AutoModelForCausalLM, transformers.AutoTokenizer):
            part.from_pretrained("openai-community/gpt2").save_pretrained(folder)
    return folder


def text_of(model: str, length: int) -> tuple[str, list[int]]:
    """The start of our licence, and its ids."""
    tokenizer = tokenizers.Tokenizer.from_file(str(folder_of(model) / "tokenizer.json"))
    whole = " ".join((Path(__file__).parents[2] / "LICENSE").read_text().split())
    text = whole[: tokenizer.encode(whole).offsets[length - 1][1]]
    ids = tokenizer.encode(text).ids
    assert len(ids) == length
    return text, ids


def speed(bench: Bench, case: str, model: str, file: Path, threads: int) -> None:
    def rates(what: str, our_rate: float, peer_rate: float, at_least: float, note: str = "") -> None:
        value = our_rate / peer_rate
        shown = f"{our_rate:.0f} tokens/s{note}", f"llama.cpp, {peer_rate:.0f} tokens/s"
        bench.figure(f"{case}: {what}", f"{value:.3g} × as fast", f"at least {at_least:g}", value >= at_least, *shown)

    ours, peer = race(bench, model, file, threads, PROMPT_LENGTH, REPLY_LENGTH)
    rates(f"prompt of {PROMPT_LENGTH}", ours.prompt_rate, peer.prompt_rate, 1.3)
    # The embedding is tied, so each token reads the whole file.
    share = file.stat().st_size * ours.reply_rate / bandwidth(threads)
    rates("decoding", ours.reply_rate, peer.reply_rate, 1, f", {share:.0%} of {bandwidth(threads) / 1e9:.1f} GB/s")
    bench.ratio(f"{case}: first token", Measurement(ours.first_token), "llama.cpp", Measurement(peer.first_token), 1)
    sizes = f"{ours.memory / 1e6:.0f} MB", f"llama.cpp, {peer.memory / 1e6:.0f} MB"
    share = ours.memory / peer.memory
    bench.figure(f"{case}: peak memory", f"{share:.3g} × the memory", "at most 1", share <= 1, *sizes)

    # After a short prompt, it is nearly all loading.
    if threads == 2:
        first = [Measurement(run.first_token) for run in race(bench, model, file, threads, 16, 2)]
        bench.ratio(f"{case}: first token after 16", first[0], "llama.cpp", first[1], 1)


def log_probabilities(logits: np.ndarray) -> np.ndarray:
    shifted = logits - logits.max(axis=1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True, dtype=np.float64)).astype(np.float32)


@cache
def reference(model: str) -> np.ndarray:
    ids = text_of(model, PROMPT_LENGTH)[1]
    return log_probabilities(llama_cpp_peer.logits(llama_cpp_peer.gguf_of(folder_of(model)), ids))


def divergence(model: str, logits: np.ndarray) -> float:
    """The mean over the positions of KL(f16 ‖ these), in nats."""
    wanted = reference(model)
    return float((np.exp(wanted) * (wanted - log_probabilities(logits))).sum(axis=1, dtype=np.float64).mean())


def accuracy(bench: Bench, case: str, model: str, file: Path) -> None:
    ids = text_of(model, PROMPT_LENGTH)[1]
    written = subprocess.check_output([program("bench_logits"), file, *map(str, ids)])
    ours = divergence(model, np.frombuffer(written, np.float32).reshape(len(ids), -1))
    peer = min(divergence(model, llama_cpp_peer.logits(file, ids, flash_attention=each)) for each in (False, True))
    shown = f"{ours:.3g}", f"llama.cpp, {peer:.3g}"
    bench.figure(case, f"{ours / peer:.3g} × the divergence", "at most 1.1", ours <= 1.1 * peer, *shown)


def write_7b(file: Path) -> int:
    """Llama 2's shapes in random Q4_K, with Q6_K for the output. Gives the bytes that a token has in a cache of f16."""
    width, hidden, layers, heads, vocabulary = 4096, 11008, 32, 32, 32000
    shapes = {"token_embd": (vocabulary, width), "output_norm": (width,), "output": (vocabulary, width)}
    for layer in range(layers):
        parts = dict.fromkeys(("attn_norm", "ffn_norm"), (width,))
        parts |= dict.fromkeys(("attn_q", "attn_k", "attn_v", "attn_output"), (width, width))
        parts |= {"ffn_gate": (hidden, width), "ffn_up": (hidden, width), "ffn_down": (width, hidden)}
        shapes |= {f"blk.{layer}.{name}": shape for name, shape in parts.items()}

    @cache
    def contents(shape: tuple[int, ...], is_output: bool) -> tuple[np.ndarray, gguf.GGMLQuantizationType]:
        if len(shape) == 1:
            return np.ones(shape, np.float32), gguf.GGMLQuantizationType.F32
        kind = gguf.GGMLQuantizationType.Q6_K if is_output else gguf.GGMLQuantizationType.Q4_K
        length, size = gguf.GGML_QUANT_SIZES[kind]
        blocks = np.random.default_rng(0).integers(0, 256, (shape[0] * shape[1] // length, size), np.uint8)
        halves = blocks.view(np.float16)
        if is_output:
            halves[:, -1] = 1e-5
        else:
            halves[:, :2] = 1e-4, 7.5e-4
        return blocks.reshape(shape[0], -1), kind

    writer = gguf.GGUFWriter(file, "llama")
    writer.add_context_length(4096)
    writer.add_embedding_length(width)
    writer.add_feed_forward_length(hidden)
    writer.add_block_count(layers)
    writer.add_head_count(heads)
    writer.add_head_count_kv(heads)
    writer.add_layer_norm_rms_eps(1e-5)
    letters = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
    pairs = list(itertools.product(letters, letters))[: vocabulary - len(letters)]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("gpt-2")
    writer.add_token_list(letters + ["".join(pair) for pair in pairs])
    writer.add_token_merges([" ".join(pair) for pair in pairs])
    for name, shape in shapes.items():
        data, kind = contents(shape, name == "output")
        writer.add_tensor(f"{name}.weight", data, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return layers * 2 * width * 2


def large_model(bench: Bench, case: str) -> None:
    file, prompt, reply = bench.folder / "7b.gguf", 64, 8
    cached = write_7b(file) * (prompt + reply)
    size = file.stat().st_size
    ours = run_ours(file, 2, reply, "--ids", ",".join(map(str, range(100, 100 + prompt))))
    share = (ours.memory - cached) / size
    sizes = f"{ours.memory / 1e6:.0f} MB", f"the file, {size / 1e6:.0f} MB, and a cache of {cached / 1e6:.0f} MB"
    bench.figure(f"{case}: peak memory less the cache", f"{share:.3g} × the file", "at most 1.2", share <= 1.2, *sizes)
    bench.figure(f"{case}: prompt of {prompt}", f"{ours.prompt_rate:.3g} tokens/s")
    bench.figure(f"{case}: decoding", f"{ours.reply_rate:.3g} tokens/s")
    bench.figure(f"{case}: first token", f"{ours.first_token:.3g} s")


def run(bench: Bench) -> None:
    for model in MODELS:
        for kind in KINDS:
            for threads in (1, 2):
                if bench.wants(case := f"{model} {kind}, {threads} thread{'s' * (threads > 1)}"):
                    speed(bench, case, model, llama_cpp_peer.gguf_of(folder_of(model), kind), threads)
            if bench.wants(case := f"{model} {kind}: KL against f16"):
                accuracy(bench, case, model, llama_cpp_peer.gguf_of(folder_of(model), kind))
    # SmolLM2's rows are too short for most K blocks.
    if bench.wants(case := "gpt2 q4_k_m: KL against f16"):
        accuracy(bench, case, "gpt2", llama_cpp_peer.gguf_of(folder_of("gpt2"), "q4_k_m"))
    if bench.wants(case := "7b q4_k, 2 threads") and not bench.quick:
        large_model(bench, case)
