"""onnxruntime_peer.py MODEL INPUTS.npz THREADS RUNS: times onnxruntime as `run --bench RUNS --json` times us."""

import json
import statistics
import sys
import time

import numpy as np
import onnxruntime
from harness import proc_bytes


def resident() -> dict[str, int]:
    return {key: proc_bytes("/proc/self/status", key) for key in ("RssAnon", "VmRSS")}


def main(model: str, inputs_file: str, threads: str, runs: str) -> None:
    inputs = dict(np.load(inputs_file))
    before = resident()
    started = time.perf_counter()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = int(threads)
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    times = []
    for _ in range(int(runs) + 1):
        session.run(None, inputs)
        times.append(1000 * (time.perf_counter() - started))
        started = time.perf_counter()
    warm = {"median_ms": statistics.median(times[1:]), "min_ms": min(times[1:])}
    print(json.dumps({"first_ms": times[0], **warm, "before": before}))


if __name__ == "__main__":
    main(*sys.argv[1:])
