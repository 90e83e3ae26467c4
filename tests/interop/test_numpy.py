"""NumPy's files and CSV, in both directions."""

import json
import random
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
        np.testing.assert_array_equal(written[name], array, strict=True)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_arrays_of_every_version(tmp_path, version):
    array = arrays()[">f4F"]
    with open(tmp_path / "in.npy", "wb") as file:
        np.lib.format.write_array(file, array, version)
    convert(tmp_path / "in.npy", tmp_path / "out.npy")
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy", mmap_mode="r"), array, strict=True)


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


def random_array(choose):
    shape = choose.choice([(), (0, 2), (3,), (2, 3), (2, 1, 4)])
    values = np.arange(np.prod(shape, dtype=int)).reshape(shape)
    others = ["<c8", "<U3", "S2", "<M8[s]", "O", [("a", "<f4"), ("b", ">i2", 2)], np.longdouble]
    dtype = choose.choice("<>") + choose.choice(CODES) if choose.random() < 0.7 else choose.choice(others)
    return values.astype(dtype, order=choose.choice("CF"))


def edited(choose, arrays):
    """Steps of a recipe, and the arrays after them."""
    steps, after = [], {}
    for index, (name, array) in enumerate(arrays.items()):
        op = choose.choice(["scale", "delete", "rename", None]) if index > 0 else "scale"
        if op == "scale" and array.dtype.str[1:] in ("f2", "f4", "f8"):
            steps.append({"op": op, "path": name, "by": 2})
            array = np.multiply(array, 2, out=array.copy("K"))
        elif op == "rename":
            steps.append({"op": op, "path": name, "to": f"{name}_new"})
            name += "_new"
        elif op == "delete":
            steps.append({"op": op, "path": name})
            continue
        after[name] = array
    return steps, after


def edit(source, target, steps):
    recipe = source.with_suffix(".json")
    recipe.write_text(json.dumps({"emberscope_recipe": 1, "steps": steps}))
    run("edit", source, target, "--force", *(["--recipe", recipe] if steps else []))


def facts(array):
    return array.dtype, array.shape, np.isfortran(array), repr(array.tolist())


def members(path):
    with zipfile.ZipFile(path) as archive:
        return [(each.filename, each.compress_type, archive.read(each)) for each in archive.infolist()], archive.comment


@pytest.mark.parametrize("seed", range(25))
def test_a_saved_archive_keeps_all_that_was_not_edited(tmp_path, seed):
    choose = random.Random(seed)
    names = choose.sample(["z", "b.10", "a", "b.2", "c/d", "größe", "e.weight", "7", "b.x"], choose.randint(1, 9))
    arrays = {"first": np.ones((2, 3), ">f4", "F")} | {name: random_array(choose) for name in names}
    source, target = tmp_path / "in.npz", tmp_path / "out.npz"
    choose.choice([np.savez, np.savez_compressed])(source, **arrays)
    with zipfile.ZipFile(source, "a") as archive:
        archive.comment = b"a comment"
        archive.writestr("notes.txt", "no array")
    convert(source, target)
    assert members(target) == members(source)

    steps, expected = edited(choose, arrays)
    edit(source, target, steps)
    written = np.load(target, allow_pickle=True)
    assert list(written) == [*expected, "notes.txt"], steps
    assert {name: facts(written[name]) for name in expected} == {name: facts(x) for name, x in expected.items()}
    assert (written["notes.txt"], members(target)[1]) == (b"no array", b"a comment")
    assert members(target)[0][0][1] == members(source)[0][0][1]


@pytest.mark.parametrize("seed", range(15))
def test_a_saved_array_keeps_all_that_was_not_edited(tmp_path, seed):
    choose = random.Random(seed)
    array = random_array(choose) if seed % 2 else np.ones((2, 3), choose.choice(["<f2", ">f8"]), choose.choice("CF"))
    source, target = tmp_path / "in.npy", tmp_path / "out.npy"
    np.save(source, array)
    convert(source, target)
    assert target.read_bytes() == source.read_bytes()
    steps, after = edited(choose, {"tensor": array})
    edit(source, target, steps)
    assert facts(np.load(target, allow_pickle=True)) == facts(after["tensor"])


def test_arrays_saved_one_after_the_other_are_all_read(tmp_path):
    with open(tmp_path / "in.npy", "wb") as file:
        np.save(file, np.arange(2))
        np.save(file, np.arange(3))
    assert_same(tensors_of(tmp_path / "in.npy"), {"tensor": torch.arange(2), "tensor_1": torch.arange(3)})
    with open(tmp_path / "in.npy", "ab") as file:
        file.write(b"more")
    assert "bytes after" in run("convert", tmp_path / "in.npy", tmp_path / "out.npz", status=2).stderr


def test_an_archive_records_its_layout(tmp_path):
    torch.save(torch.nn.Sequential(torch.nn.Linear(2, 2)).state_dict(), tmp_path / "in.pt")
    for layout in ("pytorch", "burn"):
        convert(tmp_path / "in.pt", tmp_path / "out.npz", "--layout", layout)
        assert inspect(tmp_path / "out.npz")["layout"] == {"name": layout, "guessed": False}
        assert len(np.load(tmp_path / "out.npz")) == 2
