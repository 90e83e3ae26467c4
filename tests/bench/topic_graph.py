"""The graph view beside Netron, its layout beside dot, and how both grow with the graph."""

import json
import shutil
import subprocess
import time
from pathlib import Path

from crossings import count_crossings, dot_source
from harness import Bench, Command, Measurement, cli, format_seconds, measure, program
from huggingface_hub import hf_hub_download
from netron_peer import time_to_draw
from transformer import write_transformer

#: A peer is stopped after this many seconds, and the ratio is then a lower bound.
PATIENCE = 40


def beside_netron(bench: Bench, name: str, model: Path, at_least: float, repeats: int) -> None:
    (ours,) = measure(Command([program("bench_graph_window"), "draw", model]), repeats=5)
    launch, page, drawn = min(time_to_draw(model, PATIENCE) for _ in range(repeats))
    note = "" if drawn else " (stopped unfinished)"
    bench.speedup(f"{name}: launch to the drawn graph", ours, f"Netron{note}", Measurement(launch), at_least)
    bench.speedup(f"{name}: the same", ours, f"Netron in a running browser{note}", Measurement(page))


def draw_open(model: Path, svg: Path) -> Command:
    return cli("graph", model, "--blocks", "open", "--output", svg, "--force", "--json")


def beside_dot(bench: Bench, name: str, model: Path) -> None:
    source, ours_svg, theirs_svg = (bench.folder / file for file in ("graph.dot", "ours.svg", "dot.svg"))
    source.write_text(dot_source(model))
    (ours,) = measure(draw_open(model, ours_svg), repeats=3)
    started = time.perf_counter()
    try:
        subprocess.run(["dot", "-Tsvg", source, "-o", theirs_svg], check=True, timeout=PATIENCE)
    except subprocess.TimeoutExpired:
        bench.speedup(f"{name}: SVG, all open", ours, "dot (stopped unfinished)", Measurement(PATIENCE))
        return
    bench.speedup(f"{name}: SVG, all open", ours, "dot", Measurement(time.perf_counter() - started))
    counts = count_crossings(ours_svg), count_crossings(theirs_svg)
    bench.figure(f"{name}: crossings", f"{counts[0] - counts[1]:+}", ours=str(counts[0]), peer=f"dot, {counts[1]}")


def growth(bench: Bench, name: str, models: dict[int, Path]) -> None:
    per_node = {}
    for nodes, model in models.items():
        command = draw_open(model, bench.folder / "open.svg").arguments
        seconds = min(json.loads(subprocess.check_output(command))["layout_ms"] for _ in range(3)) / 1000
        per_node[nodes] = seconds / nodes
        case = f"Layout of {nodes:,} nodes, {name}, all open"
        bench.figure(case, f"{per_node[nodes] * 1e6:.1f} µs a node", ours=format_seconds(seconds))
    ratio = per_node[100_000] / per_node[10_000]
    bench.figure(f"Time a node at 100,000 over that at 10,000, {name}", f"{ratio:.2f}", "at most 2", ratio <= 2)


def panning(bench: Bench, model: Path) -> None:
    output = subprocess.check_output([program("bench_graph_window"), "pan", model], text=True)
    for zoom, median, slow in (map(float, line.split()) for line in output.splitlines()):
        case = f"A frame while panning 100,000 open nodes at {zoom:.0%}"
        bench.figure(case, f"99 in 100 within {slow:.1f} ms", "under 16 ms", slow < 16, f"median {median:.1f} ms")


def run(bench: Bench) -> None:
    # Netron's server does not follow the links of Hugging Face's cache.
    minilm = Path(shutil.copy(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), bench.folder))
    sizes = (1_000, 10_000, 100_000)
    scoped = {nodes: write_transformer(bench.folder / f"scoped-{nodes}.onnx", nodes) for nodes in sizes}
    flat = {nodes: write_transformer(bench.folder / f"flat-{nodes}.onnx", nodes, scoped=False) for nodes in sizes}
    beside_netron(bench, "MiniLM", minilm, 5, repeats=3)
    beside_netron(bench, "Transformer of 10,000 nodes", scoped[10_000], 20, repeats=1)
    beside_dot(bench, "MiniLM", minilm)
    beside_dot(bench, "Transformer of 300 nodes", write_transformer(bench.folder / "small.onnx", 300))
    beside_dot(bench, "Transformer of 1,000 nodes", scoped[1_000])
    growth(bench, "with scopes", scoped)
    growth(bench, "without scopes", flat)
    panning(bench, scoped[100_000])
