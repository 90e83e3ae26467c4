"""runtime_peer.py onnxruntime|OpenVINO MODEL INPUTS.npz THREADS: times a peer as `run --bench RUNS --json` times us.

It prints a line of JSON for its first result, and then one for each number of warm runs that it reads from its input.
"""

import json
import os
import statistics
import sys
import time

import numpy as np
from harness import proc_bytes

# With this, OpenVINO sends no telemetry.
os.environ["CI"] = "true"


def onnxruntime_opener():
    import onnxruntime

    def opened(model: str, threads: int):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        return lambda inputs: session.run(None, inputs)

    return opened


def openvino_opener():
    import openvino

    def opened(model: str, threads: int):
        settings = {"INFERENCE_NUM_THREADS": threads, "PERFORMANCE_HINT": "LATENCY", "INFERENCE_PRECISION_HINT": "f32"}
        return openvino.Core().compile_model(model, "CPU", settings).create_infer_request().infer

    return opened


def milliseconds_of(work) -> float:
    started = time.perf_counter()
    work()
    return 1000 * (time.perf_counter() - started)


def main(peer: str, model: str, inputs_file: str, threads: str) -> None:
    opened = {"onnxruntime": onnxruntime_opener, "OpenVINO": openvino_opener}[peer]()
    inputs = dict(np.load(inputs_file))
    before = {key: proc_bytes("/proc/self/status", key) for key in ("RssAnon", "VmRSS")}
    started = time.perf_counter()
    run = opened(model, int(threads))
    run(inputs)
    print(json.dumps({"first_ms": 1000 * (time.perf_counter() - started), "before": before}), flush=True)
    for line in sys.stdin:
        times = [milliseconds_of(lambda: run(inputs)) for _ in range(int(line))]
        print(json.dumps({"median_ms": statistics.median(times)}), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
