"""`convert --quantize` and `--target-size` beside llama.cpp's converter and quantiser: time, size and KL.

llama.cpp measures the KL against f16 on our licence, which no calibration sees.
"""

import sys
import time
from functools import cache
from pathlib import Path

from harness import Bench, Measurement, cli, measure
from topic_generate import folder_of

sys.path.append(str(Path(__file__).parents[1] / "interop"))
import llama_cpp_peer
from quantizing import MIXES, Judge, quantise_with_importances


@cache
def judge(model: str) -> Judge:
    text = " ".join((Path(__file__).parents[2] / "LICENSE").read_text().split())
    return Judge(llama_cpp_peer.gguf_of(folder_of(model)), text, 4, 256)


def compare(bench: Bench, case: str, model: str, ours: Path, theirs: Path, at_most: float | None) -> None:
    divergences = judge(model)(ours), judge(model)(theirs)
    sizes = ours.stat().st_size, theirs.stat().st_size
    shown = [f"{kl:.3g} in {size / 1e6:.2f} MB" for kl, size in zip(divergences, sizes, strict=True)]
    share = divergences[0] / divergences[1]
    met = at_most is None or (share <= at_most and sizes[0] <= sizes[1])
    target = "" if at_most is None else f"at most {at_most:g}, and no larger"
    bench.figure(case, f"{share:.3g} × the divergence", target, met, shown[0], f"llama.cpp, {shown[1]}")


def speed(bench: Bench, case: str) -> None:
    ours, plain, theirs = (bench.folder / f"{name}.gguf" for name in ("timed", "plain", "theirs"))
    folder = folder_of("135m")
    llama_cpp_peer.library()
    llama_cpp_peer.source()
    [measured] = measure(cli("convert", folder, ours, "--quantize", "q4_k_m", outputs=[ours]), repeats=2)
    started = time.perf_counter()
    llama_cpp_peer.convert(folder, plain)
    llama_cpp_peer.quantise(plain, theirs, "q4_k_m")
    bench.ratio(case, measured, "llama.cpp", Measurement(time.perf_counter() - started), 0.5)


def target_size(bench: Bench, case: str, model: str) -> None:
    ours, imatrix, weighted = (bench.folder / f"{name}.gguf" for name in ("sized", "imatrix", "weighted"))
    folder = folder_of(model)
    theirs = llama_cpp_peer.gguf_of(folder, "q4_k_m")
    options = ["--target-size", str(theirs.stat().st_size), "--save-imatrix", str(imatrix)]
    [measured] = measure(cli("convert", folder, ours, *options, outputs=[ours, imatrix]), repeats=1)
    result = f"{measured.seconds:.3g} s, {measured.heap / 1e6:.0f} MB of heap"
    bench.figure(f"{case}: time", result, "at most 180 s", measured.seconds <= 180)
    compare(bench, f"{case}: KL", model, ours, theirs, 0.6 if model == "135m" else None)
    quantise_with_importances(llama_cpp_peer.gguf_of(folder), weighted, "q4_k_m", imatrix)
    compare(bench, f"{case}: KL, the peer with our importance matrix", model, ours, weighted, None)


def run(bench: Bench) -> None:
    if bench.wants(case := "135m, folder to q4_k_m"):
        speed(bench, case)
    for model in ("135m", "gpt2"):
        if bench.wants(case := f"{model} at the size of q4_k_m"):
            target_size(bench, case, model)
        for mix in ["q4_k_m"] if bench.quick else [each for each in MIXES if "q" in each]:
            if bench.wants(case := f"{model} {mix}: KL against f16"):
                ours, theirs = bench.folder / "ours.gguf", bench.folder / "theirs.gguf"
                measure(cli("convert", folder_of(model), ours, "--quantize", mix, outputs=[ours]), repeats=1)
                llama_cpp_peer.quantise(llama_cpp_peer.gguf_of(folder_of(model)), theirs, mix)
                compare(bench, case, model, ours, theirs, 1.1)
