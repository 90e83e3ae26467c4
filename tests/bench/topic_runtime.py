"""`run` beside onnxruntime with all of its optimisations: warm latency, time to the first result, and memory."""

import json
import statistics
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from harness import Argument, Bench, Measurement, cli, proc_bytes, program, python

sys.path.append(str(Path(__file__).parents[1] / "interop"))
import real_models

#: The warm runs of one turn, and whether the model has targets.
MODELS = {
    "resnet-50": (10, True),
    "minilm": (25, True),
    "mobilenet-v2": (50, False),
    "vit": (2, False),
    "distilgpt2": (3, False),
}


def report_of(arguments: Sequence[Argument]) -> dict:
    done = subprocess.run(arguments, capture_output=True, text=True)
    if done.returncode > 1:
        raise SystemExit(done.stderr)
    return json.loads(done.stdout)


def peaks_of(arguments: Sequence[Argument]) -> list[int]:
    """Of the heap and of all resident pages, less what Python held before it made the session."""
    process = subprocess.Popen(arguments, stdout=subprocess.PIPE)
    heap = resident = 0
    while process.poll() is None:
        heap = max(heap, proc_bytes(f"/proc/{process.pid}/status", "RssAnon"))
        resident = max(resident, proc_bytes(f"/proc/{process.pid}/status", "VmHWM"))
        time.sleep(0.002)
    before = json.loads(process.communicate()[0]).get("before", {})
    return [heap - before.get("RssAnon", 0), resident - before.get("VmRSS", 0)]


def compare(bench: Bench, name: str) -> None:
    runs, has_targets = MODELS[name]
    target = 1.0 if has_targets else None
    model, file = real_models.path_of(name), bench.folder / f"{name}.npz"
    inputs = real_models.inputs_of(name)
    np.savez(file, **inputs)
    given = [argument for key in inputs for argument in ("--input", f"{key}={file}")]

    def commands(threads: int, count: int, *options: str) -> list[Sequence[Argument]]:
        ours = cli("run", model, *given, "--json", "--threads", str(threads), "--bench", str(count), *options)
        return [ours.arguments, python("onnxruntime_peer.py", model, file, str(threads), str(count)).arguments]

    def times(case: str, key: str, turns: list[list[dict]], at_most: float | None) -> None:
        ours, peer = (Measurement(statistics.median(turn[side][key] for turn in turns) / 1000) for side in (0, 1))
        bench.ratio(case, ours, "onnxruntime", peer, at_most)

    for threads in (1, 2) if has_targets else (2,):
        label = f"{name}, {threads} thread{'s' * (threads > 1)}"
        turns = [[report_of(each) for each in commands(threads, runs)] for _ in range(5 if has_targets else 3)]
        times(f"{label}: warm run", "median_ms", turns, target)
        times(f"{label}: first result", "first_ms", turns, target)
        if has_targets and report_of(commands(threads, 1, "--arithmetic", "bf16")[0])["arithmetic"] == "bf16":
            turns = [[report_of(each) for each in commands(threads, runs, "--arithmetic", "bf16")] for _ in range(5)]
            times(f"{label}: warm run in bf16", "median_ms", turns, 0.7)
        elif has_targets:
            bench.figure(f"{label}: warm run in bf16", "not measured: this processor has no bf16", "at most 0.7")

    for kind, ours, peer in zip(("heap", "resident memory"), *map(peaks_of, commands(2, 2)), strict=True):
        sizes = f"{ours / 1e6:.0f} MB", f"onnxruntime, {peer / 1e6:.0f} MB"
        aim = "at most 1" if has_targets else ""
        bench.figure(f"{name}: peak {kind}", f"{ours / peer:.3g} × the memory", aim, not aim or ours <= peer, *sizes)
    if has_targets:
        rounded = commands(2, 1, "--arithmetic", "bf16-simulated", "--against-arithmetic", "f32")[0]
        error = report_of(rounded)["comparison"]["values"][-1]["rel_l2"]
        bench.figure(f"{name}: error of simulated bf16 in the output", f"{error:.2g} of its L2 norm")


def new_lengths(bench: Bench) -> None:
    """Lengths that the session has not seen, around those of the other cases and around a short sentence's."""
    for threads, tokens, target in ((1, 128, 1.3), (2, 128, 1.3), (2, 32, None)):
        command = [program("bench_new_lengths"), real_models.path_of("minilm"), str(threads), str(tokens)]
        first, warm, repacked = subprocess.check_output(command, text=True).split()
        case = f"minilm, {threads} thread{'s' * (threads > 1)}: a new length near {tokens}"
        bench.ratio(case, Measurement(float(first)), "warm run", Measurement(float(warm)), target)
        bench.figure(f"{case}: weights repacked", repacked, "none", repacked == "0")


def run(bench: Bench) -> None:
    new_lengths(bench)
    for name, (_, has_targets) in MODELS.items():
        if has_targets or not bench.quick:
            compare(bench, name)
