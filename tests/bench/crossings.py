"""Counts where the edges of a drawing cross, in the same way for ours and for dot's."""

import re
from collections import defaultdict
from itertools import combinations, pairwise
from pathlib import Path

import onnx

Point = tuple[float, float]


def dot_source(model: Path) -> str:
    """The boxes that we draw with every block open: weights and constants are folded into their readers."""
    graph = onnx.load(model).graph
    constants = {each.name for each in graph.initializer}
    producers = {each.name: f"i{index}" for index, each in enumerate(graph.input) if each.name not in constants}
    lines = []
    for index, node in enumerate(graph.node):
        if node.op_type == "Constant" or (node.op_type == "Identity" and node.input[0] not in producers):
            continue
        lines.append(f"n{index} [label={node.op_type}]")
        lines += [f"{producers[name]} -> n{index}" for name in dict.fromkeys(node.input) if name in producers]
        producers |= dict.fromkeys(node.output, f"n{index}")
    lines += [f"{producers[each.name]} -> o{index}" for index, each in enumerate(graph.output)]
    return "digraph {\nnode [shape=box]\n" + "\n".join(lines) + "\n}\n"


def polyline(path: str) -> list[Point]:
    points: list[Point] = []
    for command, text in re.findall(r"([MVC])([^MVC]*)", path):
        numbers = [float(each) for each in re.findall(r"-?[\d.]+", text)]
        if command == "M":
            points.append((numbers[0], numbers[1]))
        elif command == "V":
            points.append((points[-1][0], numbers[0]))
        for first in range(0, len(numbers) if command == "C" else 0, 6):
            corners = [complex(*points[-1]), *(complex(*numbers[first + k : first + k + 2]) for k in (0, 2, 4))]
            for t in (step / 7 for step in range(1, 8)):
                weights = (1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t * t * (1 - t), t**3
                place = sum(weight * corner for weight, corner in zip(weights, corners, strict=True))
                points.append((place.real, place.imag))
    return points


def side(a: Point, b: Point, c: Point) -> float:
    return round((b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0]), 6)


def count_crossings(svg: Path) -> int:
    """Two lines that cross count once."""
    tags = [tag for tag in re.findall(r"<path [^>]*>", svg.read_text()) if 'fill="none"' in tag]
    bands = defaultdict(list)
    for line, tag in enumerate(tags):
        for a, b in pairwise(polyline(re.search(r' d="([^"]*)"', tag)[1])):
            for band in range(int(min(a[1], b[1]) // 40), int(max(a[1], b[1]) // 40) + 1):
                bands[band].append((line, a, b))
    return len(
        {
            (one, other)
            for pieces in bands.values()
            for (one, a, b), (other, c, d) in combinations(pieces, 2)
            if one != other and side(a, b, c) * side(a, b, d) < 0 and side(c, d, a) * side(c, d, b) < 0
        }
    )
