"""Statistics, comparison and conversion to f16, beside a bare read and beside NumPy."""

from dataclasses import dataclass
from pathlib import Path

from harness import GIB, Bench, Measurement, bare_read, cli, measure, proc_bytes, python
from weights import relabel, write_large

#: f32 comes last, for NumPy.
DTYPES = ["f16", "bf16", "f32"]


@dataclass
class Sized:
    gibibytes: int
    result: Measurement


def repeats_at(gibibytes: int) -> tuple[int, int]:
    """For fast commands and for slow ones."""
    return (9, 2) if gibibytes == 1 else (3, 1)


def statistics(bench: Bench, file: Path, size: int) -> Sized:
    fast, slow = repeats_at(size)
    results = []
    for dtype in DTYPES:
        relabel(file, dtype, size)
        ours, floor = measure(cli("inspect", file, "--stats", "--json"), bare_read(file), repeats=fast)
        bench.ratio(f"`inspect --stats`, {size} GiB of {dtype}", ours, "bare read", floor, at_most=1.2)
        results.append(ours)
    (numpy,) = measure(python("numpy_peer.py", "stats", file), repeats=slow)
    bench.speedup(f"`inspect --stats`, {size} GiB of f32", ours, "NumPy", numpy, at_least=6)
    bench.heap(f"`inspect --stats`, {size} GiB", *results)
    return Sized(size, ours)


def conversion(bench: Bench, file: Path, size: int) -> Sized:
    target = bench.folder / "half.safetensors"
    ours, numpy = measure(
        cli("convert", file, target, "--precision", "half", outputs=[target]),
        python("numpy_peer.py", "half", file, target, outputs=[target]),
        repeats=repeats_at(size)[1],
    )
    target.unlink()
    bench.speedup(f"`convert` to f16, {size} GiB of f32", ours, "NumPy", numpy, at_least=1.5)
    bench.heap(f"`convert` to f16, {size} GiB", ours)
    return Sized(size, ours)


def comparison(bench: Bench, a: Path, size: int) -> Sized:
    # Unless both files fit the cache, this would measure the disk.
    size = max(1, min(size, (proc_bytes("/proc/meminfo", "MemAvailable") - 2 * GIB) // (2 * GIB)))
    fast, slow = repeats_at(size)
    relabel(a, "f32", size)
    b = write_large(bench.folder / "b.safetensors", size, trained=True)
    results = []
    for dtype in DTYPES:
        relabel(a, dtype, size)
        relabel(b, dtype, size)
        ours, floor = measure(cli("diff", a, b, "--json", status=1), bare_read(a, b), repeats=fast)
        bench.ratio(f"`diff`, 2 × {size} GiB of {dtype}", ours, "bare read", floor, at_most=1.2)
        results.append(ours)
    (numpy,) = measure(python("numpy_peer.py", "diff", a, b), repeats=slow)
    bench.speedup(f"`diff`, 2 × {size} GiB of f32", ours, "NumPy", numpy, at_least=2.5)
    bench.heap(f"`diff`, 2 × {size} GiB", *results)
    b.unlink()
    return Sized(size, ours)


def run(bench: Bench) -> None:
    runs = []
    for size in sorted({1, bench.gibibytes(10)}):
        file = write_large(bench.folder / "a.safetensors", size)
        runs.append([case(bench, file, size) for case in (statistics, conversion, comparison)])
        file.unlink()
    for name, small, large in zip(["inspect --stats", "convert", "diff"], runs[0], runs[-1], strict=True):
        if large.gibibytes > small.gibibytes:
            per_gibibyte = Measurement(large.result.seconds / large.gibibytes)
            bench.ratio(f"`{name}`, each of {large.gibibytes} GiB", per_gibibyte, "1 GiB", small.result, at_most=1.5)
