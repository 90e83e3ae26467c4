"""Merging two large models, against the least that it takes: a durable copy of one and a read of the other."""

from harness import Bench, Command, Measurement, bare_read, cli, measure
from weights import relabel, write_large


def run(bench: Bench) -> None:
    size = bench.gibibytes(4)
    base = write_large(bench.folder / "base.safetensors", size)
    tuned = write_large(bench.folder / "tuned.safetensors", size, trained=True)
    for file in base, tuned:
        relabel(file, "bf16", size)
    target = bench.folder / "merged.safetensors"
    methods = {"linear": 1.5, "slerp": 1.5, "ties": None, "dare": None}
    copy, read, *merges = measure(
        Command(["dd", f"if={base}", f"of={target}", "bs=4M", "conv=fsync"], outputs=[target]),
        bare_read(tuned),
        *(cli("merge", base, tuned, "--method", name, "--output", target, outputs=[target]) for name in methods),
        repeats=2,
    )
    least = Measurement(copy.seconds + read.seconds)
    for (name, at_most), ours in zip(methods.items(), merges, strict=True):
        bench.ratio(f"`{name}`, two of {size} GiB in bf16", ours, "`dd conv=fsync` and a bare read", least, at_most)
    bench.heap("Any method", *merges, megabytes=500)
