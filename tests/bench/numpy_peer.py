"""The scripts that people write instead: `stats FILE`, `diff A B` and `half IN OUT`, with NumPy and safetensors."""

import os
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
from safetensors import safe_open
from safetensors.numpy import save_file


def tensors(path: str) -> Iterator[tuple[str, Any]]:
    with safe_open(path, framework="numpy") as file:
        for name in file.offset_keys():
            yield name, file.get_tensor(name)


def stats(path: str) -> None:
    for name, x in tensors(path):
        counts = np.count_nonzero(np.isnan(x)), np.count_nonzero(np.isinf(x)), np.count_nonzero(x == 0)
        total = x.sum()
        print(name, x.min(), x.max(), total / x.size, x.std(), total, np.abs(x).sum(), *counts)


def diff(path_a: str, path_b: str) -> None:
    for (name, a), (_, b) in zip(tensors(path_a), tensors(path_b), strict=True):
        delta = b - a
        norm, norm_a, norm_b = np.linalg.norm(delta), np.linalg.norm(a), np.linalg.norm(b)
        cosine = np.vdot(a, b) / (norm_a * norm_b)
        print(name, np.abs(delta).max(), norm / a.size**0.5, norm / norm_a, cosine, np.count_nonzero(a != b))


def half(source: str, target: str) -> None:
    save_file({name: x.astype(np.float16) for name, x in tensors(source)}, target)
    with open(target, "rb") as file:  # Emberscope's saves are durable, too
        os.fsync(file.fileno())


if __name__ == "__main__":
    scripts: dict[str, Any] = {"stats": stats, "diff": diff, "half": half}
    scripts[sys.argv[1]](*sys.argv[2:])
