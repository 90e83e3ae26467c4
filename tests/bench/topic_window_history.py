"""What a long edit history costs in the window, with its views and its crash journal."""

import subprocess

from harness import Bench, format_seconds, program
from weights import write_many

COUNT = 9_000
FEW, MANY = 50, 500
MOST_MEGABYTES = 50


def run(bench: Bench) -> None:
    file = write_many(bench.folder / "many.safetensors", COUNT)
    times = {}
    for steps in (FEW, MANY):
        printed = subprocess.check_output([program("bench_window_history"), file, str(steps)], text=True)
        times[steps], heap, journal = map(float, printed.split())
        case = f"{steps} deletes on {COUNT:,} tensors"
        result = f"{heap / 1e6:.1f} MB of heap, {journal / 1e3:.0f} kB of journal"
        met = heap / 1e6 < MOST_MEGABYTES
        bench.figure(case, result, f"under {MOST_MEGABYTES} MB", met, format_seconds(times[steps]))
    ratio = times[MANY] / times[FEW]
    bench.figure(f"{MANY} deletes against {FEW}", f"{ratio:.1f} × the time", "at most 15", ratio <= 15)
