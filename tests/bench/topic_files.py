"""Large files of each main format: listing them, and converting them."""

from pathlib import Path

from harness import Bench, Command, cli, measure
from weights import write_large


def listing(bench: Bench, file: Path, size: int) -> None:
    (read,) = measure(Command(["cat", file]), repeats=2)
    (ours,) = measure(cli("inspect", file), repeats=5)
    bench.ratio(f"`inspect`, {size} GiB `{file.suffix}`", ours, "`cat`", read, at_most=0.1)


def conversion(source: Path, target: Path) -> Command:
    if target.suffix != ".bin":
        return cli("convert", source, target, outputs=[target])
    template = target.with_suffix(".rs")
    template.write_text("#[derive(Module)] struct Model<B: Backend> { layers: Vec<Embedding<B>> }")
    return cli("convert", source, target, "--template", template, outputs=[target])


def convert_once(bench: Bench, source: Path, suffix: str, size: int) -> Path:
    """Replaces `source` by its conversion."""
    target = source.with_suffix(suffix)
    bench.heap(f"{size} GiB `{source.suffix}` to `{suffix}`", *measure(conversion(source, target), repeats=1))
    source.unlink()
    return target


def against_copy(bench: Bench, source: Path, size: int) -> Path:
    """Replaces `source` by a burnpack."""
    target = source.with_suffix(".bpk")
    copy = Command(["dd", f"if={source}", f"of={target}", "bs=4M", "conv=fsync"], outputs=[target])
    peer, ours = measure(copy, conversion(source, target), repeats=2)
    case = f"{size} GiB `{source.suffix}` to `.bpk`"
    bench.ratio(case, ours, "`dd conv=fsync`", peer, at_most=1.3)
    bench.heap(case, ours)
    source.unlink()
    return target


def run(bench: Bench) -> None:
    size = bench.gibibytes(4)
    file = write_large(bench.folder / "model.safetensors", size)
    listing(bench, file, size)
    file = convert_once(bench, file, ".mpk", size)
    listing(bench, file, size)
    file = against_copy(bench, file, size)
    listing(bench, file, size)
    against_copy(bench, convert_once(bench, file, ".bin", size), size)
