"""`run` beside onnxruntime and OpenVINO: warm latency, time to the first result, and memory."""

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from harness import Argument, Bench, Measurement, cli, proc_bytes, program, python

sys.path.append(str(Path(__file__).parents[1] / "interop"))
import real_models


@dataclass(frozen=True)
class Plan:
    #: The most that a warm run may take of onnxruntime's time.
    target: float | None
    #: The warm runs of one turn.
    runs: int
    turns: int = 5
    #: Whether the first result and the memory have targets too, and bf16 is measured.
    is_thorough: bool = False


MODELS = {
    "resnet-50": Plan(0.9, 5, is_thorough=True),
    "minilm": Plan(0.9, 9, is_thorough=True),
    "vit": Plan(0.9, 3, turns=3, is_thorough=True),
    "mobilenet-v2": Plan(0.9, 31, is_thorough=True),
    "whisper-encoder": Plan(1.0, 3, turns=3),
    "piper": Plan(1.0, 3, turns=3),
    "kokoro": Plan(1.0, 1, turns=3),
    "lstm": Plan(1.0, 21),
    "minilm-int8": Plan(1.0, 11),
    "minilm-q4": Plan(1.0, 9),
    "resnet-18-qdq": Plan(1.0, 11),
    "distilgpt2": Plan(None, 1, turns=3),
}
#: It holds oneDNN, our own kernels and OpenVINO. onnxruntime's MLAS has no such setting.
HELD_TO_AVX2 = {"ONEDNN_MAX_CPU_ISA": "AVX2"}


def processor_has(*flags: str) -> bool:
    return not set(flags).isdisjoint(Path("/proc/cpuinfo").read_text().split())


def median_of(reports: Sequence[dict], key: str) -> Measurement:
    return Measurement(statistics.median(report[key] for report in reports) / 1000)


class Peer:
    """Keeps its session between turns. `first` is None where it cannot run the model."""

    def __init__(self, arguments: Sequence[Argument], environment: dict[str, str] | None = None) -> None:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = subprocess.Popen(arguments, text=True, env=os.environ | (environment or {}), **pipes)
        self.first = self.answer()

    def answer(self) -> dict | None:
        report = json.loads(self.process.stdout.readline() or "null")
        # Its threads spin for a while, and would slow the next turn.
        time.sleep(0.05)
        return report

    def warm(self, runs: int) -> dict:
        print(runs, file=self.process.stdin, flush=True)
        return self.answer()

    def __enter__(self) -> "Peer":
        return self

    def __exit__(self, *_) -> None:
        self.process.communicate()


def peaks_of(arguments: Sequence[Argument]) -> list[int]:
    """Of the heap and of all resident pages over three runs, less what Python held before it made the session."""
    process = subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    process.stdin.write("2\n")
    process.stdin.close()
    heap = resident = 0
    while process.poll() is None:
        heap = max(heap, proc_bytes(f"/proc/{process.pid}/status", "RssAnon"))
        resident = max(resident, proc_bytes(f"/proc/{process.pid}/status", "VmHWM"))
        time.sleep(0.002)
    before = json.JSONDecoder().raw_decode(process.stdout.read())[0].get("before", {})
    return [heap - before.get("RssAnon", 0), resident - before.get("VmRSS", 0)]


class Contest:
    """The cases of one model."""

    def __init__(self, bench: Bench, name: str) -> None:
        self.bench = bench
        self.name = name
        self.plan = MODELS[name]
        self.file = bench.folder / f"{name}.npz"

    @cached_property
    def given(self) -> list[Argument]:
        """The model and its inputs, which are made only if a case is wanted."""
        inputs = real_models.inputs_of(self.name)
        np.savez(self.file, **inputs)
        flags = [argument for key in inputs for argument in ("--input", f"{key}={self.file}")]
        return [real_models.path_of(self.name), *flags]

    def our_command(self, threads: int, runs: int, *options: str) -> Sequence[Argument]:
        return cli("run", *self.given, "--json", "--threads", str(threads), "--bench", str(runs), *options).arguments

    def peer_command(self, peer: str, threads: int) -> Sequence[Argument]:
        return python("runtime_peer.py", peer, self.given[0], self.file, str(threads)).arguments

    def ours(self, threads: int, runs: int, *options: str, environment: dict[str, str] | None = None) -> dict:
        command = self.our_command(threads, runs, *options)
        done = subprocess.run(command, capture_output=True, text=True, env=os.environ | (environment or {}))
        if done.returncode > 1:
            raise SystemExit(done.stderr)
        return json.loads(done.stdout)

    def warm(
        self,
        case: str,
        threads: int,
        peers: dict[str, float | None],
        *options: str,
        environment: dict[str, str] | None = None,
    ) -> None:
        """`peers` has a target for each. We take turns with the first, and the others follow."""
        ours = []
        for name, target in peers.items():
            with Peer(self.peer_command(name, threads), environment) as peer:
                if peer.first is None:
                    self.bench.figure(case, "not measured", met=target is None, peer=f"{name} cannot run it")
                    continue
                theirs = []
                for _ in range(2 if ours else self.plan.turns):
                    if len(ours) < self.plan.turns:
                        ours.append(self.ours(threads, self.plan.runs, *options, environment=environment))
                    theirs.append(peer.warm(self.plan.runs))
            self.bench.ratio(case, median_of(ours, "median_ms"), name, median_of(theirs, "median_ms"), target)

    def first_result(self, case: str, threads: int) -> None:
        ours, theirs = [], []
        for _ in range(3):
            ours.append(self.ours(threads, 1))
            with Peer(self.peer_command("onnxruntime", threads)) as peer:
                theirs.append(peer.first)
        target = 1.0 if self.plan.is_thorough else None
        self.bench.ratio(case, median_of(ours, "first_ms"), "onnxruntime", median_of(theirs, "first_ms"), target)

    def times(self, threads: int) -> None:
        bench, label = self.bench, f"{self.name}, {threads} thread{'s' * (threads > 1)}"
        if bench.wants(case := f"{label}: warm run"):
            self.warm(case, threads, {"onnxruntime": self.plan.target, "OpenVINO": None})
        if processor_has("avx512f", "avx_vnni") and bench.wants(case := f"{label}: warm run held to AVX2"):
            self.warm(case, threads, {"OpenVINO": None}, environment=HELD_TO_AVX2)
            bench.figure(case, "not measured", peer="onnxruntime cannot be held")
        if self.plan.is_thorough and bench.wants(case := f"{label}: warm run in bf16"):
            if processor_has("avx512_bf16"):
                self.warm(case, threads, {"onnxruntime": 0.7}, "--arithmetic", "bf16")
            else:
                bench.figure(case, "not measured: this processor has no bf16", "at most 0.7")
        if bench.wants(case := f"{label}: first result"):
            self.first_result(case, threads)

    def memory(self) -> None:
        peaks = map(peaks_of, (self.our_command(2, 2), self.peer_command("onnxruntime", 2)))
        for kind, ours, peer in zip(("heap", "resident"), *peaks, strict=True):
            sizes = f"{ours / 1e6:.0f} MB", f"onnxruntime, {peer / 1e6:.0f} MB"
            aim = "at most 1" if self.plan.is_thorough else ""
            case = f"{self.name}: peak memory, {kind}"
            self.bench.figure(case, f"{ours / peer:.3g} × the memory", aim, not aim or ours <= peer, *sizes)

    def run(self) -> None:
        for threads in (1, 2):
            self.times(threads)
        if self.bench.wants(f"{self.name}: peak memory"):
            self.memory()
        if self.plan.is_thorough and self.bench.wants(case := f"{self.name}: error of simulated bf16 in the output"):
            report = self.ours(2, 1, "--arithmetic", "bf16-simulated", "--against-arithmetic", "f32")
            self.bench.figure(case, f"{report['comparison']['values'][-1]['rel_l2']:.2g} of its L2 norm")


def new_lengths(bench: Bench) -> None:
    """Lengths that the session has not seen, around those of the other cases and around a short sentence's."""
    for threads, tokens, target in ((1, 128, 1.3), (2, 128, 1.3), (2, 32, None)):
        if not bench.wants(case := f"minilm, {threads} thread{'s' * (threads > 1)}: a new length near {tokens}"):
            continue
        command = [program("bench_new_lengths"), real_models.path_of("minilm"), str(threads), str(tokens)]
        first, warm, repacked = subprocess.check_output(command, text=True).split()
        bench.ratio(case, Measurement(float(first)), "warm run", Measurement(float(warm)), target)
        bench.figure(f"{case}: weights repacked", repacked, "none", repacked == "0")


def run(bench: Bench) -> None:
    new_lengths(bench)
    for name in ("resnet-50", "minilm") if bench.quick else MODELS:
        Contest(bench, name).run()
