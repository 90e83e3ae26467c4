"""Sizes past what 32 bits can count. These need about 10 GB of disk."""

import zipfile

import numpy as np
import onnx
import pytest
import torch
from emberscope import convert, inspect
from onnx import TensorProto, helper


@pytest.fixture
def folder(tmp_path):
    yield tmp_path
    for file in tmp_path.iterdir():
        file.unlink()


def test_zip64(folder):
    size = 2**32 + 64
    large = np.lib.format.open_memmap(folder / "large.npy", "w+", np.uint8, (size,))
    large[-1] = 7
    torch.save({"large": torch.from_numpy(large), "after": torch.arange(3)}, folder / "theirs.pt")
    convert(folder / "theirs.pt", folder / "ours.pt")
    assert zipfile.ZipFile(folder / "ours.pt").testzip() is None
    loaded = torch.load(folder / "ours.pt", weights_only=True, mmap=True)
    assert (len(loaded["large"]), loaded["large"][-1], loaded["after"].tolist()) == (size, 7, [0, 1, 2])


def test_an_onnx_model_that_outgrows_protobuf_moves_its_weights_out(folder):
    count = 2**28 + 1
    values = np.zeros(count, np.float16)
    values[-1] = 3
    output = helper.make_tensor_value_info("y", TensorProto.FLOAT16, [count])
    graph = helper.make_graph([helper.make_node("Neg", ["w"], ["y"])], "main", [], [output])
    model = helper.make_model(graph)
    model.graph.initializer.add(name="w", data_type=TensorProto.FLOAT16, dims=[count], raw_data=values.tobytes())
    onnx.save(model, folder / "in.onnx")
    convert(folder / "in.onnx", folder / "out.onnx", "--precision", "double")
    onnx.checker.check_model(folder / "out.onnx")
    assert inspect(folder / "out.onnx")["bytes"] == 8 * count
    assert np.memmap(folder / "out.onnx.data", np.float64, "r")[-1] == 3
