"""Prints the decoding rate of `generate` beside onnxruntime's, for each ONNX language model that is named."""

import json
import sys
import time

from emberscope import run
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
            options = ["--ids", ",".join(map(str, PROMPT)), "--max-tokens", COUNT, "--threads", threads]
            ours = json.loads(run("generate", path, *options, "--ignore-eos", "--json").stdout)
            ids, rate = peer_reply(session_of(path, threads))
            print(path, threads, f"{ours['tokens_per_s']:.1f} / {rate:.1f}", "same" if ids == ours["ids"] else "differ")
