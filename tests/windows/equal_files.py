"""Gives the command lines of Linux and Windows the same jobs, and compares the files that they write byte for byte.

Usage: equal_files.py LINUX_CLI WINDOWS_COMMAND...
"""

import io
import json
import math
import os
import random
import re
import shlex
import shutil
import struct
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# Outside every legacy code page, partly outside UTF-16's first plane, and longer than MAX_PATH.
FOLDER = "/".join(["modèle 模型 😀", *["long name " * 9 + "end"] * 3])

INPUTS = {
    "fashion": "resources/samples/fashion-mnist",
    "fashion.carton": "resources/samples/fashion-mnist.carton",
    "zoo.bin": "tests/fixtures/burn/0.21/zoo-full.bin",
    "llama": "tests/fixtures/hub/llama",
    "wide": "tests/fixtures/hub/llama",
    "merge": "tests/fixtures/merge",
    "peers": "tests/fixtures/peers",
}
RECORD = "IN/fashion/model.mpk"
MODELS = "IN/merge/model0.safetensors IN/merge/model1.safetensors"
FORMATS = "bpk mpk mpk.gz json json.gz safetensors pt npz gguf onnx".split()
BLOCKS = "q8_0 q6_k q5_k q5_1 q5_0 q4_k q4_1 q4_0 iq4_nl iq4_xs q3_k q2_k".split()
MATRICES = [f"{layer}.{name}" for layer in "01" for name in "attn_q attn_k attn_v ffn_up ffn_gate ffn_down".split()]
JOBS = [
    *(f"convert {RECORD} OUT/réseau.{extension} --accept-loss" for extension in FORMATS),
    *(f"convert {RECORD} OUT/bias.{extension} --tensor hidden.bias" for extension in ("npy", "csv", "pb")),
    *(f"convert {RECORD} OUT/{name}.safetensors --precision {name}" for name in ("half", "bf16", "double")),
    "convert IN/zoo.bin OUT/zoo.bin",
    "convert IN/zoo.bin OUT/zoo.bin.gz",
    "convert IN/peers/state.pt OUT/ported.bpk --accept-loss",
    "convert IN/peers/external.onnx OUT/données.onnx",
    f"convert {RECORD} OUT/éclats.safetensors --shard-size 20KB",
    "convert IN/fashion/checkpoint OUT/epochs",
    "convert IN/llama OUT/llama.gguf",
    "convert IN/llama OUT/split.gguf --shard-size 40KB",
    "convert IN/wide OUT/mix.gguf --quantize q4_k_m",
    "convert OUT/llama.gguf OUT/llama --format huggingface",
    "convert IN/wide OUT/blocks.gguf --quantize bf16 "
    + " ".join(f"--tensor-type {matrix}={block}" for matrix, block in zip(MATRICES, BLOCKS, strict=True)),
    *(f"convert OUT/réseau.onnx OUT/{name}.onnx --quantize {name}" for name in ("int8", "int4")),
    f"edit {RECORD} OUT/edited.mpk --rename hidden=隠れ --cast bias=f16 --save-recipe OUT/recipe.json",
    "edit OUT/llama.gguf OUT/llama.gguf --force --set-metadata general.name=Modèle",
    "edit OUT/réseau.onnx OUT/simple.onnx --simplify",
    *(
        f"merge {MODELS} --method {name} --output OUT/{name}.safetensors"
        for name in ("linear", "slerp", "ties", "dare", "dare_ties")
    ),
    "merge IN/llama IN/merge/llama --output OUT/adapted",
    "merge IN/llama OUT/adapted --extract-rank 2 --output OUT/adapter",
    "pack IN/peers/model.onnx OUT/model.carton",
    "unpack IN/fashion.carton OUT/unpacked",
    f"codegen {RECORD} OUT/crate",
    f"sketch {RECORD} --output OUT/model.sketch",
    "graph IN/peers/model.onnx --output OUT/graph.svg",
    f"diff {MODELS} --html OUT/report.html",
    "run IN/fashion.carton --example top --output OUT/outputs.npz",
]


def widen_llama(folder: Path) -> None:
    """Makes it eight times as wide, with random weights: most block types need rows of 256, which no fixture has."""
    config = json.loads((folder / "config.json").read_text())
    config |= {key: 8 * config[key] for key in ("hidden_size", "intermediate_size", "head_dim")}
    (folder / "config.json").write_text(json.dumps(config))
    numbers = random.Random(0)
    pool = b"".join(struct.pack("<e", numbers.gauss(0, 0.1)) for _ in range(4099)) * 32
    old = (folder / "model.safetensors").read_bytes()
    tensors = json.loads(old[8 : 8 + int.from_bytes(old[:8], "little")])
    del tensors["__metadata__"]
    values = b""
    for tensor in tensors.values():
        tensor["shape"] = [size if size == config["vocab_size"] else 8 * size for size in tensor["shape"]]
        size = 2 * math.prod(tensor["shape"])
        tensor["data_offsets"] = [len(values), len(values) + size]
        values += pool[:size]
    header = json.dumps(tensors).encode()
    (folder / "model.safetensors").write_bytes(struct.pack("<Q", len(header)) + header + values)


def files_written_by(command: list[str], work: Path, failures: list[str]) -> dict[Path, bytes]:
    inputs, outputs = work / FOLDER / "in", work / FOLDER / "out"
    inputs.mkdir(parents=True)
    outputs.mkdir()
    for name, source in INPUTS.items():
        if (ROOT / source).is_dir():
            shutil.copytree(ROOT / source, inputs / name)
        else:
            shutil.copy(ROOT / source, inputs / name)
    widen_llama(inputs / "wide")
    # Linux may have a rustfmt that Windows lacks.
    environment = os.environ | {"PATH": str(work)} if len(command) == 1 else os.environ
    for job in JOBS:
        words = [word.replace("IN/", f"{FOLDER}/in/").replace("OUT/", f"{FOLDER}/out/") for word in shlex.split(job)]
        run = subprocess.run(command + words, cwd=work, env=environment, capture_output=True, timeout=300)
        if run.returncode != (1 if job.startswith("diff") else 0):
            errors = (run.stderr or run.stdout).decode(errors="replace").replace("\\", "/").replace(FOLDER, "…")
            failures.append(f"{work.name}: `{job}` ended with status {run.returncode}: {errors}")
    # An adapter names its base by the absolute path.
    base = re.compile(rb'"base_model_name_or_path": ".*llama"')
    return {
        file.relative_to(outputs): base.sub(b"", file.read_bytes()) for file in outputs.rglob("*") if file.is_file()
    }


def results_in(name: Path, content: bytes) -> list[float] | None:
    """The numbers that running a model gave. Their last bits depend on oneDNN's version, on Linux too."""
    if name.name == "output.bin":
        return [value for (value,) in struct.iter_unpack("<d", content)]
    if name.name == "outputs.npz":
        array = zipfile.ZipFile(io.BytesIO(content)).read("scores.npy")
        return [value for (value,) in struct.iter_unpack("<f", array[array.index(b"\n") + 1 :])]
    return None


def agree(name: Path, linux: bytes | None, windows: bytes | None) -> bool:
    if linux is None or windows is None or len(linux) != len(windows) or not (expected := results_in(name, linux)):
        return linux == windows
    found = results_in(name, windows) or []
    return all(math.isclose(a, b, rel_tol=1e-5, abs_tol=1e-5) for a, b in zip(expected, found, strict=True))


def difference(linux: bytes | None, windows: bytes | None) -> str:
    if linux is None or windows is None:
        return f"only {'Windows' if linux is None else 'Linux'} wrote it"
    start = len(os.path.commonprefix([linux, windows]))
    near = slice(max(start - 30, 0), start + 30)
    return f"differs from byte {start}: {linux[near]!r} on Linux, {windows[near]!r} on Windows"


def main() -> int:
    failures: list[str] = []
    with tempfile.TemporaryDirectory() as folder:
        linux = files_written_by(sys.argv[1:2], Path(folder, "Linux"), failures)
        windows = files_written_by(sys.argv[2:], Path(folder, "Windows"), failures)
    for name in sorted(linux.keys() | windows.keys()):
        if not agree(name, linux.get(name), windows.get(name)):
            failures.append(f"{name}: {difference(linux.get(name), windows.get(name))}")
    print(*failures, f"{len(JOBS)} jobs wrote {len(linux)} files, with {len(failures)} failures", sep="\n")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
