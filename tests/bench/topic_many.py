"""Files of 100,000 small tensors, where the bookkeeping is the work."""

from harness import Bench, cli, measure, python
from weights import write_many

COUNT = 100_000


def run(bench: Bench) -> None:
    a = write_many(bench.folder / "a.safetensors", COUNT)
    b = write_many(bench.folder / "b.safetensors", COUNT, trained=True)
    renamed = write_many(bench.folder / "renamed.safetensors", COUNT, stem="blocks")
    stats, diff, renames, check = measure(
        cli("inspect", a, "--stats", "--json"),
        cli("diff", a, b, "--json", status=1),
        cli("diff", a, renamed, "--json", status=1),
        cli("check", a, "--json"),
        repeats=2,
    )
    numpy_stats, numpy_diff = measure(
        python("numpy_peer.py", "stats", a), python("numpy_peer.py", "diff", a, b), repeats=1
    )
    bench.speedup(f"`inspect --stats`, {COUNT:,} tensors", stats, "NumPy", numpy_stats)
    bench.speedup(f"`diff`, {COUNT:,} tensors", diff, "NumPy", numpy_diff)
    bench.ratio(f"`diff`, {COUNT:,} tensors, all renamed", renames, "none renamed", diff)
    bench.ratio(f"`check`, {COUNT:,} tensors", check, "`inspect --stats`", stats)
    for name, result in [("inspect --stats", stats), ("diff", diff)]:
        bench.figure(f"`{name}`, {COUNT:,} tensors: peak heap", f"{result.heap / 1e6:.0f} MB")
