"""ggml's own block codecs, from the library that llama-cpp-python installs."""

import ctypes
import functools
import importlib.util
from pathlib import Path
from typing import NamedTuple

import numpy as np

ENCODED = ["q8_0", "q4_0", "q4_1", "q5_0", "q5_1", "q2_k", "q3_k", "q4_k", "q5_k", "q6_k", "iq4_nl", "iq4_xs"]


class Traits(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("length", ctypes.c_int64),
        ("interleave", ctypes.c_int64),
        ("size", ctypes.c_size_t),
        ("is_quantized", ctypes.c_bool),
        ("to_float", ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64)),
    )


class BlockType(NamedTuple):
    id: int
    length: int
    size: int


@functools.cache
def library():
    ggml = ctypes.CDLL(Path(importlib.util.find_spec("llama_cpp").origin).parent / "lib/libggml-base.so")
    ggml.ggml_get_type_traits.restype = ctypes.POINTER(Traits)
    ggml.ggml_quantize_chunk.argtypes = [ctypes.c_int, *[ctypes.c_void_p] * 2, *[ctypes.c_int64] * 3, ctypes.c_void_p]
    return ggml


@functools.cache
def block_types():
    """Those with several elements to a block, by name. ggml aborts on an id beyond its last."""
    count = 44
    every = [library().ggml_get_type_traits(number).contents for number in range(count)]
    return {
        t.name.decode().lower(): BlockType(number, t.length, t.size) for number, t in enumerate(every) if t.length > 1
    }


def type_named(name):
    return block_types()[name]


def decode(name, blocks):
    kind = type_named(name)
    blocks = np.ascontiguousarray(blocks).reshape(-1, kind.size)
    if name == "q8_1":  # ggml only multiplies with it: it is Q8_0 with a sum after the scale
        return decode("q8_0", np.delete(blocks, [2, 3], axis=1))
    values = np.empty(len(blocks) * kind.length, np.float32)
    pointers = ctypes.c_void_p(blocks.ctypes.data), ctypes.c_void_p(values.ctypes.data), ctypes.c_int64(values.size)
    (library().dequantize_row_q8_K if name == "q8_k" else library().ggml_get_type_traits(kind.id)[0].to_float)(
        *pointers
    )
    return values


def encode(name, matrix, importance=None):
    kind = type_named(name)
    assert all(a is None or (a.dtype == np.float32 and a.flags.c_contiguous) for a in (matrix, importance))
    blocks = np.empty(matrix.size // kind.length * kind.size, np.uint8)
    weights = None if importance is None else importance.ctypes.data
    library().ggml_quantize_chunk(kind.id, matrix.ctypes.data, blocks.ctypes.data, 0, *matrix.shape, weights)
    return blocks


def finite_blocks(name, count, random):
    """Random bytes, a block in each row."""
    blocks = random.integers(0, 256, (count * 2 + 8, type_named(name).size), dtype=np.uint8)
    return blocks[np.isfinite(decode(name, blocks).reshape(len(blocks), -1)).all(axis=1)][:count]


def add_blocks(writer, path, name, rows):
    """Also for a type that is newer than the `gguf` package, which takes the shape of int8 as it is."""
    kind = type_named(name)
    shape = (len(rows), rows.shape[1] // kind.size * kind.length)
    writer.add_tensor(path, rows.view(np.int8), raw_shape=shape, raw_dtype=kind.id)


def finish(writer):
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
