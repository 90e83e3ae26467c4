"""Renaming every tensor of a large model, and what a long history costs in the window."""

import subprocess
from pathlib import Path

from harness import Bench, Measurement, bare_read, measure, program
from weights import header, noise, write_large, write_many

FEW, MANY = 50, 500
#: Ten times the steps may cost ten times as much, with room for noise. Quadratic growth would give 100.
MOST_GROWTH = 15


def history(file: Path, op: str, steps: int) -> Measurement:
    seconds, heap = subprocess.check_output([program("bench_history"), file, op, str(steps)], text=True).split()
    return Measurement(float(seconds), int(heap))


def run_history(bench: Bench, tensors: int = 9000, side: int = 512) -> None:
    nested = write_many(bench.folder / "nested.safetensors", tensors)
    flat = bench.folder / "flat.safetensors"
    flat.write_bytes(
        header((f"onnx::MatMul_{index}" for index in range(tensors)), "f32", [16, 16])
        + noise(tensors * 1024, trained=False)
    )
    one = bench.folder / "one.safetensors"
    one.write_bytes(header(["weight"], "f32", [side, side]) + noise(4 * side * side, trained=False))
    for case, file, op, megabytes in [
        (f"{MANY} deletes on {tensors:,} tensors in modules", nested, "delete", 30),
        (f"{MANY} deletes on {tensors:,} tensors in one group", flat, "delete", 30),
        (f"{MANY} scalings of a {side} × {side} tensor", one, "scale", 150),
    ]:
        few, many = history(file, op, FEW), history(file, op, MANY)
        bench.ratio(case, many, f"{FEW} steps", few, at_most=MOST_GROWTH)
        bench.figure(
            f"{case}: heap kept",
            f"{many.heap / max(few.heap, 1):.3g} × the memory",
            f"under {megabytes} MB",
            many.heap < megabytes * 1e6,
            f"{many.heap / 1e6:.1f} MB",
            f"{FEW} steps, {few.heap / 1e6:.1f} MB",
        )


def run(bench: Bench) -> None:
    size = bench.gibibytes(4)
    file = write_large(bench.folder / "model.safetensors", size)
    seconds, touched = subprocess.check_output([program("bench_rename"), file], text=True).split()
    case = f"Renaming every tensor, {size} GiB"
    bench.ratio(case, Measurement(float(seconds)), "bare read", *measure(bare_read(file), repeats=2))
    bench.figure(f"{case}: tensor data read", f"{touched} bytes", "none", touched == "0")
    run_history(bench)
