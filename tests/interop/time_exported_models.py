"""Prints the decoding rate of `generate` beside onnxruntime's, for each ONNX language model that is named."""

import json
import os
import subprocess
import sys
import time

from exported_models import peer_steps, session_of

PROMPT = list(range(1000, 1064))
COUNT = 32


def peer_reply(session):
    steps = peer_steps(session, PROMPT, head_size=64)
    ids = [int(next(steps).argmax())]
    began = time.perf_counter()
    ids += [int(next(steps).argmax()) for _ in range(COUNT - 1)]
    return ids, (COUNT - 1) / (time.perf_counter() - began)


if __name__ == "__main__":
    for path in sys.argv[1:]:
        for threads in (1, 2):
            command = [os.environ["EMBERSCOPE_CLI"], "generate", path, "--ids", ",".join(map(str, PROMPT)), "--json"]
            command += ["--max-tokens", str(COUNT), "--threads", str(threads), "--ignore-eos"]
            ours = json.loads(subprocess.check_output(command))
            ids, rate = peer_reply(session_of(path, threads))
            print(path, threads, f"{ours['tokens_per_s']:.1f} / {rate:.1f}", "same" if ids == ours["ids"] else "differ")
