"""Files past each limit, under a cap on memory, and the growth of time and memory below the limits."""

import gzip
import json
import struct
import subprocess
from collections.abc import Callable
from pathlib import Path

from harness import GIB, Bench, Command, Measurement, cli, format_seconds, measure
from transformer import write_transformer
from weights import header

RECORD = b"\x82\xa4item"
JSON_RECORD = b'{"metadata":{"float":"f32"},"item":'
OLD_TORCH = b"\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19.N.N."
#: Large models have one or two thousand tensors.
USUAL = 5_000


def gguf(tensors: int, keys: int) -> bytes:
    return b"GGUF" + struct.pack("<IQQ", 3, tensors, keys)


def varint(number: int) -> bytes:
    return bytes([number & 0x7F | 0x80]) + varint(number >> 7) if number > 0x7F else bytes([number])


def refusal(file: Path, megabytes: int) -> Measurement:
    """The cap is on the heap, and running out of it must not pass for a refusal."""
    arguments = ["prlimit", f"--data={megabytes}000000", *cli("inspect", file).arguments]
    errors = subprocess.run(arguments, capture_output=True, text=True, check=False).stderr
    if "than the limit" not in errors:
        raise SystemExit(f"{file.name} was not refused for a limit: {errors}")
    return measure(Command(arguments, status=2), repeats=1)[0]


def declared(bench: Bench) -> None:
    """Each file is long enough to hold what it declares."""
    starts = {
        "header.safetensors": struct.pack("<Q", GIB) + b"{",
        "header.bpk": b"NRUB\1\0" + struct.pack("<I", GIB),
        "header.npy": b"\x93NUMPY\2\0" + struct.pack("<I", GIB),
        "string.gguf": gguf(0, 1) + struct.pack("<Q", GIB),
        "tensors.gguf": gguf(10_000_000, 0),
        "rank.gguf": gguf(1, 0) + struct.pack("<QI", 0, 100_000_000),
        "list.mpk": RECORD + b"\xdd" + struct.pack(">I", GIB),
        "string.mpk": RECORD + b"\xdb" + struct.pack(">I", GIB),
    }
    results = []
    for name, start in starts.items():
        with (bench.folder / name).open("wb") as file:
            file.write(start)
            file.truncate(2 * GIB)
        results.append(refusal(bench.folder / name, 50))
    slowest = max(result.seconds for result in results)
    case = f"The slowest refusal of {len(starts)} declared sizes, under a cap of 50 MB"
    bench.figure(case, format_seconds(slowest), "under 1 s", slowest < 1)


def streams(bench: Bench) -> None:
    """A reader that stops where the limit is crossed takes no longer for a file that goes four times as far."""

    def onnx(nodes: int) -> bytes:
        return b"\x08\x08\x3a" + varint(2 * nodes) + b"\x0a\x00" * nodes

    makers: dict[str, Callable[[int], bytes]] = {
        "entries.json": lambda times: JSON_RECORD + b"[" + b"0," * (8_100_000 * times),
        "entries.pt": lambda times: OLD_TORCH + b"K\0" * (8_100_000 * times),
        "nodes.onnx": lambda times: onnx(2_100_000 * times),
        "blanks.json": lambda times: JSON_RECORD + b" " * (270_000_000 * times),
    }
    for name, make in makers.items():
        results = []
        for times in (1, 4):
            (bench.folder / name).write_bytes(make(times))
            results.append(refusal(bench.folder / name, 4000))
        (bench.folder / name).unlink()
        bench.ratio(f"`{name}`, four times past its limit", results[1], "just past it", results[0], at_most=1.5)
        bench.heap(f"`{name}`, under a cap of 4 GB", *results, megabytes=4000)


def write_gguf(path: Path, names: list[str]) -> None:
    index = gguf(len(names), 0) + b"".join(
        struct.pack("<Q", len(name)) + name.encode() + struct.pack("<IQIQ", 1, 8, 0, 32 * number)
        for number, name in enumerate(names)
    )
    path.write_bytes(index + bytes(-len(index) % 32 + 32 * len(names)))


def commands_for(folder: Path, count: int) -> dict[str, Command]:
    """In order, as the later ones read what the earlier ones write."""
    folder.mkdir()
    names = [f"layers.{index // 2}.{'bias' if index % 2 else 'weight'}" for index in range(count)]
    source = folder / "source.safetensors"
    source.write_bytes(header(names, "f32", [2, 2]) + struct.pack("<f", 0.5) * 4 * count)
    commands = {}
    for extension in ("safetensors", "bpk", "mpk", "json", "pt", "npz"):
        commands[f"Write `.{extension}`"] = cli("convert", source, folder / f"a.{extension}", "--force")
        commands[f"Read `.{extension}`"] = cli("inspect", folder / f"a.{extension}", "--json")

    (folder / "a.rs").write_text(
        "#[derive(Module)] struct Net<B: Backend> { layers: Vec<Layer<B>> }\n"
        "#[derive(Module)] struct Layer<B: Backend> { weight: Param<Tensor<B, 2>>, bias: Param<Tensor<B, 2>> }\n"
        + "".join(f"struct Other{index} {{ field: usize }}\n" for index in range(count))
    )
    commands["Write `.bin`"] = cli("convert", source, folder / "a.bin", "--template", folder / "a.rs", "--force")
    commands["Read `.bin`"] = cli("inspect", folder / "a.bin", "--json")
    commands["Read `.bin` by Rust source"] = cli("inspect", folder / "a.bin", "--template", folder / "a.rs", "--json")

    write_gguf(folder / "a.gguf", names)
    commands["Read `.gguf`"] = cli("inspect", folder / "a.gguf", "--json")
    (folder / "a.safetensors.gz").write_bytes(gzip.compress(source.read_bytes(), 1))
    commands["Read `.gz`"] = cli("inspect", folder / "a.safetensors.gz", "--json")
    graph = write_transformer(folder / "a.onnx", count)
    commands["Read `.onnx`"] = cli("inspect", graph, "--json")
    commands["Write `.carton`"] = cli("pack", graph, folder / "a.carton", "--force")
    commands["Read `.carton`"] = cli("inspect", folder / "a.carton", "--json")

    log = folder / "run/train/epoch-1/Loss.log"
    log.parent.mkdir(parents=True)
    log.write_text("0.123456,32\n" * (20 * count))
    commands["Read a metric log"] = cli("timeline", folder / "run", "--json")
    steps = [{"op": "scale", "match": "weight", "by": 2}, {"op": "rename_matching", "match": "layers", "to": "blocks"}]
    (folder / "recipe.json").write_text(json.dumps({"emberscope_recipe": 1, "steps": steps}))
    commands["Replay a recipe"] = cli("edit", source, folder / "b.bpk", "--recipe", folder / "recipe.json", "--force")
    return commands


def growth(bench: Bench) -> None:
    usual, large = (commands_for(bench.folder / str(count), count) for count in (USUAL, 10 * USUAL))
    for case in usual:
        small, big = measure(usual[case], large[case], repeats=2)
        time, heap = big.seconds / small.seconds, big.heap / max(small.heap, 1)
        bench.figure(
            f"{case}, ten times the size",
            f"{time:.1f} × the time, {heap:.1f} × the heap",
            "at most 15",
            max(time, heap) <= 15,
            f"{format_seconds(big.seconds)}, {big.heap / 1e6:.0f} MB",
            f"{USUAL:,} tensors or nodes, {format_seconds(small.seconds)}",
        )


def run(bench: Bench) -> None:
    declared(bench)
    streams(bench)
    growth(bench)
