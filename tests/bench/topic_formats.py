"""Listing large files of the other frameworks' formats, written by their own packages."""

from collections.abc import Callable
from pathlib import Path

import gguf
import numpy as np
import onnx
import torch
from harness import GIB, Bench, Command, cli, measure
from weights import ROWS, TENSOR_BYTES, noise, write_large

Arrays = dict[str, np.ndarray]


def pytorch(path: Path, arrays: Arrays, *, zipped: bool = True) -> None:
    tensors = {name: torch.from_numpy(array) for name, array in arrays.items()}
    torch.save(tensors, path, _use_new_zipfile_serialization=zipped)


def npy(path: Path, arrays: Arrays) -> None:
    with path.open("wb") as file:
        shape = (len(arrays), *next(iter(arrays.values())).shape)
        np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": shape})
        file.writelines(array.data for array in arrays.values())


def write_gguf(path: Path, arrays: Arrays) -> None:
    writer = gguf.GGUFWriter(path, "bench")
    writer.add_token_list([f"token{index}" for index in range(32_000)])
    for name, array in arrays.items():
        writer.add_tensor(name, array)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def write_onnx(path: Path, arrays: Arrays) -> None:
    graph = onnx.helper.make_graph([], "bench", [], [])
    with path.with_suffix(".data").open("wb") as data:
        for name, array in arrays.items():
            tensor = graph.initializer.add(name=name, dims=array.shape, data_type=onnx.TensorProto.FLOAT)
            tensor.data_location = onnx.TensorProto.EXTERNAL
            for key, value in {"location": "model.data", "offset": data.tell(), "length": array.nbytes}.items():
                tensor.external_data.add(key=key, value=str(value))
            data.write(array.data)
            graph.node.append(onnx.helper.make_node("Neg", [name], [f"{name}.out"]))
    onnx.save(onnx.helper.make_model(graph), path)


WRITERS: list[tuple[str, str, Callable[[Path, Arrays], None]]] = [
    ("PyTorch zip", "model.pt", pytorch),
    ("PyTorch's old container", "model.pt", lambda path, arrays: pytorch(path, arrays, zipped=False)),
    ("ONNX with external data", "model.onnx", write_onnx),
    ("`.npz`", "model.npz", lambda path, arrays: np.savez(path, **arrays)),
    ("`.npy`", "model.npy", npy),
    ("GGUF with 32,000 tokens", "model.gguf", write_gguf),
]


def list_and_delete(bench: Bench, case: str, model: Path) -> None:
    files = sorted(bench.folder.iterdir())
    read, ours = measure(Command(["cat", *files]), cli("inspect", model), repeats=3)
    bench.ratio(f"`inspect`, {case}", ours, "`cat`", read, at_most=0.1)
    for file in files:
        file.unlink()


def run(bench: Bench) -> None:
    size = bench.gibibytes(4)
    block = np.frombuffer(bytearray(noise(TENSOR_BYTES, trained=False)), np.float32).reshape(ROWS, -1)
    # PyTorch would save one storage for tensors that start at one address.
    count = size * GIB // TENSOR_BYTES
    room = np.resize(block, block.size + count)
    arrays = {f"layers.{at}.weight": room[at : at + block.size].reshape(block.shape) for at in range(count)}
    for title, name, write in WRITERS:
        write(bench.folder / name, arrays)
        list_and_delete(bench, f"{size} GiB of {title}", bench.folder / name)

    whole = write_large(bench.folder / "whole.safetensors", size)
    (ours,) = measure(cli("convert", whole, bench.folder / "model.safetensors", "--shard-size", "500MB"), repeats=1)
    bench.heap(f"{size} GiB `.safetensors` to shards", ours)
    whole.unlink()
    list_and_delete(bench, f"{size} GiB of safetensors shards", bench.folder)
