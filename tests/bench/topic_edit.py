"""Renaming every tensor of a large model."""

import subprocess

from harness import Bench, Measurement, bare_read, measure, program
from weights import write_large


def run(bench: Bench) -> None:
    size = bench.gibibytes(4)
    file = write_large(bench.folder / "model.safetensors", size)
    seconds, touched = subprocess.check_output([program("bench_rename"), file], text=True).split()
    case = f"Renaming every tensor, {size} GiB"
    bench.ratio(case, Measurement(float(seconds)), "bare read", *measure(bare_read(file), repeats=2))
    bench.figure(f"{case}: tensor data read", f"{touched} bytes", "none", touched == "0")
