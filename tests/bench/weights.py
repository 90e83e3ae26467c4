"""Makes safetensors files of any size at the speed of the disk."""

import json
import os
import struct
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from harness import GIB

TENSOR_BYTES = 16 << 20
ROWS = 2048
ELEMENT_BYTES = {"f32": 4, "f16": 2, "bf16": 2}
#: Fixed, so that a file can be given another header without moving its data.
HEADER_BYTES = 1 << 17


def header(names: Iterable[str], dtype: str, shape: list[int]) -> bytes:
    size = int(np.prod(shape)) * ELEMENT_BYTES[dtype]
    entries = {
        name: {"dtype": dtype.upper(), "shape": shape, "data_offsets": [index * size, (index + 1) * size]}
        for index, name in enumerate(names)
    }
    text = json.dumps(entries).encode()
    text = text.ljust(max(HEADER_BYTES - 8, len(text) + -len(text) % 8))
    return struct.pack("<Q", len(text)) + text


def noise(size: int, *, trained: bool) -> bytes:
    """Bytes that are normal weights as f32 and as bf16, and lie around ±1 as f16. `trained` nudges most of them."""
    random = np.random.default_rng(1)
    words = (random.normal(0, 0.02, size // 2).astype(np.float32).view(np.uint32) >> 16).astype(np.uint16)
    if trained:
        words ^= random.integers(0, 4, words.size, dtype=np.uint16)
    return words.tobytes()


def relabel(path: Path, dtype: str, gibibytes: int) -> None:
    """Makes a file of `write_large` one of another dtype, and cuts it down to the size."""
    count = gibibytes * GIB // TENSOR_BYTES
    shape = [ROWS, TENSOR_BYTES // ROWS // ELEMENT_BYTES[dtype]]
    with path.open("r+b") as file:
        file.write(header((f"layers.{index}.weight" for index in range(count)), dtype, shape))
        file.truncate(HEADER_BYTES + gibibytes * GIB)


def write_large(path: Path, gibibytes: int, *, trained: bool = False) -> Path:
    """f32 matrices of 16 MiB. The file is on the disk and in the cache afterwards."""
    block = noise(TENSOR_BYTES, trained=trained)
    with path.open("wb") as file:
        file.seek(HEADER_BYTES)
        for _ in range(gibibytes * GIB // TENSOR_BYTES):
            file.write(block)
        file.flush()
        os.fsync(file.fileno())
    relabel(path, "f32", gibibytes)
    return path


def write_many(path: Path, count: int, *, stem: str = "layers", trained: bool = False) -> Path:
    """f32 matrices of 16 × 16."""
    names = (f"{stem}.{index // 10}.part{index % 10}.weight" for index in range(count))
    path.write_bytes(header(names, "f32", [16, 16]) + noise(count * 1024, trained=trained))
    return path
