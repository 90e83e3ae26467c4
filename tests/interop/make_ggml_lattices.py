"""Writes core/tensor/quant/ggml_lattices.h, by having ggml decode a block for each point of each lattice."""

import textwrap
from pathlib import Path

import numpy as np
from ggml_peer import decode, type_named

HEADER = Path(__file__).resolve().parents[2] / "core/tensor/quant/ggml_lattices.h"
# The type, its number of points and their length, the bytes with the low and the high bits of a block's first index,
# and the factor and offset that the first point gets when the block's scale is one and all its other bits are zero.
PROBES = [
    ("iq2_xxs", 256, 8, 2, 3, 1 / 8, 0),
    ("iq2_xs", 512, 8, 2, 3, 1 / 8, 0),
    ("iq2_s", 1024, 8, 2, 66, 1 / 8, 0),
    ("iq3_xxs", 256, 4, 2, 3, 1 / 4, 0),
    ("iq3_s", 512, 4, 2, 66, 1, 0),
    ("iq1_s", 2048, 8, 2, 34, 1, 1 / 8),
]
OPENING = """\
#pragma once

#include <cstdint>
#include <string_view>

// Written by tests/interop/make_ggml_lattices.py.
namespace ember::gguf {

/// The points that the indices of an IQ type stand for. Each is four hexadecimal digits, which its coordinates share
/// equally from the lowest bit up. Their bits choose among the levels.
struct PackedLattice {
    std::int8_t levels[8];
    std::string_view points;
};

// clang-format off
"""


def lattice(name, count, length, low, high, factor, offset):
    blocks = np.zeros((count, type_named(name).size), np.uint8)
    blocks[:, :2] = np.ones(1, np.float16).view(np.uint8)
    blocks[:, low], blocks[:, high] = np.arange(count) & 255, np.arange(count) >> 8
    points = decode(name, blocks).reshape(count, -1)[:, :length] / factor - offset
    levels = np.unique(points)
    assert (levels == levels.round()).all()
    assert len(np.unique(points, axis=0)) == count
    packed = (np.searchsorted(levels, points) << np.arange(0, 16, 16 // length)).sum(axis=1)
    lines = "\n".join(f'    "{line}"' for line in textwrap.wrap("".join(f"{point:04x}" for point in packed), 112))
    listed = ", ".join(str(int(level)) for level in levels)
    variable = name.title().replace("_", "").replace("Iq", "iq")
    return f"inline constexpr PackedLattice {variable}Points{{{{{listed}}},\n{lines}}};\n"


def header():
    tables = "\n".join(lattice(*probe) for probe in PROBES)
    return f"{OPENING}{tables}// clang-format on\n\n}}  // namespace ember::gguf\n"


if __name__ == "__main__":
    HEADER.write_text(header())
