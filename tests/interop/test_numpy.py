"""NumPy's files and CSV, in both directions."""

import zipfile

import numpy as np
import pytest
import torch
from emberscope import assert_same, convert, inspect, run, tensors_of

CODES = ["f8", "f4", "f2", "i8", "i4", "i2", "i1", "u8", "u4", "u2", "u1", "b1"]


def arrays():
    values = np.random.default_rng(0).random((2, 3, 4)) * 100
    spellings = [(end + code, order) for code in CODES for end in "<>" for order in "CF"]
    every = {f"{code}{order}": values.astype(code, order=order) for code, order in spellings}
    return every | {"scalar": np.array(2.5), "empty": np.zeros((0, 2)), "größe": np.arange(3)}


def native(array):
    return array.astype(array.dtype.newbyteorder("="), order="C")


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_archives_in_every_dtype_order_and_endianness(tmp_path, save):
    save(tmp_path / "in.npz", **arrays())
    assert_same(tensors_of(tmp_path / "in.npz"), {name: torch.from_numpy(native(x)) for name, x in arrays().items()})
    convert(tmp_path / "in.npz", tmp_path / "out.npz")
    assert zipfile.ZipFile(tmp_path / "out.npz").testzip() is None
    written = np.load(tmp_path / "out.npz")
    assert list(written) == list(arrays())
    for name, array in arrays().items():
        np.testing.assert_array_equal(written[name], native(array), strict=True)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_arrays_of_every_version(tmp_path, version):
    array = arrays()[">f4F"]
    with open(tmp_path / "in.npy", "wb") as file:
        np.lib.format.write_array(file, array, version)
    convert(tmp_path / "in.npy", tmp_path / "out.npy")
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy", mmap_mode="r"), native(array))


def test_passes_on_arrays_that_are_not_numbers(tmp_path):
    odd = {"string": np.array(["a", "bc"]), "c64": np.ones(2, "c8"), "structured": np.ones(3, [("a,)", "f4", 2)])}
    np.savez(tmp_path / "in.npz", **odd)
    assert [each["dtype"] for each in inspect(tmp_path / "in.npz")["tensors"]] == list(odd)
    convert(tmp_path / "in.npz", tmp_path / "out.npz")
    for name, array in np.load(tmp_path / "out.npz").items():
        np.testing.assert_array_equal(array, odd[name], strict=True)


def test_more_members_than_a_plain_zip_can_count(tmp_path):
    np.savez(tmp_path / "in.npz", **{f"a{index}": np.int32(index) for index in range(66_000)})
    convert(tmp_path / "in.npz", tmp_path / "out.npz")
    written = np.load(tmp_path / "out.npz")
    assert (len(written), written["a65999"]) == (66_000, 65_999)


def test_one_tensor_to_npy_and_csv(tmp_path):
    values = torch.randn(2, 3, 4)
    values[0, 0, :3] = torch.tensor([torch.nan, torch.inf, -torch.inf])
    tensors = {"a.full": values, "a.brain": values.bfloat16(), "flags": values > 0}
    torch.save(tensors, tmp_path / "in.pt")
    for name, tensor in tensors.items():
        convert(tmp_path / "in.pt", tmp_path / "out.npy", "--tensor", name)
        np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), tensor.float().numpy())
        assert "flattened" in convert(tmp_path / "in.pt", tmp_path / "out.csv", "--tensor", name)
        table = np.loadtxt(tmp_path / "out.csv", np.float32, delimiter=",")
        np.testing.assert_array_equal(table, tensor.float().reshape(6, 4).numpy())
    assert "--tensor" in run("convert", tmp_path / "in.pt", tmp_path / "all.npy", status=2).stderr
