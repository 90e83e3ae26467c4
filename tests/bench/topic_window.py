"""How long the window's event loop stands still while a person works with a very large model."""

import subprocess
from pathlib import Path

from harness import Bench, program
from weights import write_large, write_many

COUNT = 100_000
TABS = 50
MOST_MILLISECONDS = 50
REPEATS = 2


def stalls(*arguments: Path | str) -> dict[str, tuple[float, float]]:
    """For each step, its longest stall in milliseconds: by the clock, and in the UI thread's own work."""
    run = subprocess.run([program("bench_window_stalls"), *arguments], check=True, stdout=subprocess.PIPE, text=True)
    longest: dict[str, tuple[float, float]] = {}
    for step, wall, work in (line.split("\t") for line in run.stdout.splitlines()):
        longest[step] = max(longest.get(step, (0.0, 0.0)), (float(wall), float(work)))
    return longest


def report(bench: Bench, case: str, *arguments: Path | str) -> None:
    runs = [stalls(*arguments) for _ in range(REPEATS)]
    for step in runs[0]:
        wall, work = min(each[step] for each in runs)
        target = f"at most {MOST_MILLISECONDS} ms"
        bench.figure(f"{case}: {step}", f"{wall:.0f} ms", target, wall <= MOST_MILLISECONDS, f"{work:.0f} ms of work")


def run(bench: Bench) -> None:
    a = write_many(bench.folder / "a.safetensors", COUNT)
    b = write_many(bench.folder / "b.safetensors", COUNT, trained=True)
    report(bench, f"Longest stall, {COUNT:,} tensors", a, b)
    report(bench, f"Longest stall, {TABS} tabs", "--tabs", str(TABS))
    size = bench.gibibytes(10)
    report(bench, f"Longest stall, {size} GiB", write_large(bench.folder / "large.safetensors", size))
