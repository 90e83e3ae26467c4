"""Times whole commands beside their peers.

A topic is a module `topic_NAME.py` with a function `run(bench: Bench)`. It makes its files in `bench.folder`, which is
deleted afterwards, measures with `measure`, and prints rows with `bench.ratio`, `bench.speedup` and `bench.figure`.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

GIB = 1 << 30
BUILD = Path(os.environ["EMBERSCOPE_BUILD"])

Argument = str | Path


@dataclass
class Command:
    arguments: Sequence[Argument]
    status: int = 0
    #: Files that the command writes. They are deleted, off the clock, before each run.
    outputs: Sequence[Path] = field(default_factory=tuple)


@dataclass
class Measurement:
    seconds: float
    #: The peak of anonymous memory in bytes. Pages of mapped files are the system's cache, and do not count.
    heap: int = 0


def cli(*arguments: Argument, status: int = 0, outputs: Sequence[Path] = ()) -> Command:
    return Command([os.environ["EMBERSCOPE_CLI"], *arguments], status, outputs)


def python(script: str, *arguments: Argument, outputs: Sequence[Path] = ()) -> Command:
    """Runs a script of this folder."""
    return Command([sys.executable, Path(__file__).parent / script, *arguments], outputs=outputs)


@cache
def program(target: str) -> Path:
    """Builds one of the helper programs that tests/CMakeLists.txt declares."""
    subprocess.run(["cmake", "--build", BUILD, "--target", target], check=True, stdout=subprocess.DEVNULL)
    return BUILD / "tests/bin" / target


def bare_read(*files: Path) -> Command:
    return Command([program("bench_bare_read"), *files])


def proc_bytes(file: str, key: str) -> int:
    """An amount from a file such as /proc/meminfo, or zero where it is not listed."""
    found = re.search(rf"^{key}:\s*(\d+) kB", Path(file).read_text(), re.MULTILINE)
    return int(found[1]) * 1024 if found else 0


def run_once(command: Command, *, watch_heap: bool) -> Measurement:
    for output in command.outputs:
        output.unlink(missing_ok=True)
    heap = 0
    with tempfile.TemporaryFile() as errors:
        started = time.perf_counter()
        process = subprocess.Popen(command.arguments, stdout=subprocess.DEVNULL, stderr=errors)
        while watch_heap and process.poll() is None:
            heap = max(heap, proc_bytes(f"/proc/{process.pid}/status", "RssAnon"))
            time.sleep(0.002 if time.perf_counter() - started < 1 else 0.01)
        status = process.wait()
        seconds = time.perf_counter() - started
        if status != command.status:
            errors.seek(0)
            line = " ".join(map(str, command.arguments))
            raise SystemExit(f"{line} ended with status {status}:\n{errors.read().decode(errors='replace')}")
    return Measurement(seconds, heap)


def measure(*commands: Command, repeats: int) -> list[Measurement]:
    """The least time of each command. They take turns, so that a disturbance hits all alike."""
    best = [run_once(command, watch_heap=True) for command in commands]
    for _ in range(repeats - 1):
        for result, command in zip(best, commands, strict=True):
            result.seconds = min(result.seconds, run_once(command, watch_heap=False).seconds)
    return best


def format_seconds(seconds: float) -> str:
    return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def describe_machine() -> str:
    processor = Path("/proc/cpuinfo").read_text()
    name = re.search(r"^model name\s*: (.*)", processor, re.MULTILINE)
    simd = next((label for flag, label in [("avx512f", "AVX-512"), ("avx2", "AVX2")] if flag in processor), "no AVX")
    memory = proc_bytes("/proc/meminfo", "MemTotal") / GIB
    return (
        f"{name[1] if name else os.uname().machine}, {len(os.sched_getaffinity(0))} cores, {simd}, "
        f"{memory:.0f} GiB of memory, load {os.getloadavg()[0]:.1f} at the start."
    )


class Bench:
    """One topic's folder and table."""

    def __init__(self, folder: Path, *, quick: bool, only: str = "") -> None:
        self.folder = folder
        self.quick = quick
        self.only = only
        self.missed = 0

    def wants(self, case: str) -> bool:
        return re.search(self.only, case) is not None

    def gibibytes(self, wanted: int) -> int:
        return 1 if self.quick else wanted

    def print_heading(self, name: str) -> None:
        print(f"\n### {name}\n\n| Case | Emberscope | Peer | Result | Target |\n|---|--:|---|--:|---|", flush=True)

    def figure(
        self, case: str, result: str, target: str = "", met: bool = True, ours: str = "", peer: str = ""
    ) -> None:
        """Prints any row."""
        self.missed += not met
        print(f"| {case} | {ours} | {peer} | {result} | {target}{'' if met else ', **missed**'} |", flush=True)

    def ratio(self, case: str, ours: Measurement, name: str, peer: Measurement, at_most: float | None = None) -> None:
        """Our time as a multiple of the peer's."""
        value = ours.seconds / peer.seconds
        target = "" if at_most is None else f"at most {at_most:g}"
        met = at_most is None or value <= at_most
        times = format_seconds(ours.seconds), f"{name}, {format_seconds(peer.seconds)}"
        self.figure(case, f"{value:.3g} × the time", target, met, *times)

    def speedup(
        self, case: str, ours: Measurement, name: str, peer: Measurement, at_least: float | None = None
    ) -> None:
        value = peer.seconds / ours.seconds
        target = "" if at_least is None else f"at least {at_least:g}"
        met = at_least is None or value >= at_least
        times = format_seconds(ours.seconds), f"{name}, {format_seconds(peer.seconds)}"
        self.figure(case, f"{value:.3g} × as fast", target, met, *times)

    def heap(self, case: str, *ours: Measurement, megabytes: int = 300) -> None:
        peak = max(each.heap for each in ours) / 1e6
        self.figure(f"{case}: peak heap", f"{peak:.1f} MB", f"under {megabytes} MB", peak < megabytes)
