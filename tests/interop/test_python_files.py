"""Distributed checkpoints, Keras, HDF5, archives and pickles against their writers; and what loading would run."""

import argparse
import gzip
import json
import pickle
import pickletools
import tarfile
import zipfile

import h5py
import joblib
import numpy as np
import pytest
import python_files as files
import torch
import torch.distributed.checkpoint as dcp
from emberscope import assert_same, convert, every_dtype, inspect, run, tensors_of
from python_files import counting


def as_tensors(arrays):
    return {name: torch.from_numpy(np.array(x, x.dtype.newbyteorder("="), order="C")) for name, x in arrays.items()}


def code_of(path, status=0):
    return json.loads(run("check", path, "--json", status=status).stdout)["code"]


def imports_of(code, *risks):
    return {use["name"] for use in code["uses"] if use["kind"] == "import" and (not risks or use["risk"] in risks)}


def test_a_checkpoint_of_four_ranks_is_whole(tmp_path):
    files.save_on_four_ranks(tmp_path / "run")
    expected = {f"model.{name}": whole for name, whole in files.whole_tensors().items()}
    assert_same(tensors_of(tmp_path / "run/.metadata"), expected | {"step": torch.tensor(7)})
    assert inspect(tmp_path / "run")["scalars"] == [{"path": "epoch", "value": 3}]
    assert code_of(tmp_path / "run")["verdict"] == "data"


def test_a_checkpoint_of_every_dtype(tmp_path):
    tensors = every_dtype() | {"turned": torch.rand(3, 4).T}
    dcp.save(tensors, storage_writer=dcp.FileSystemWriter(tmp_path, thread_count=2), no_dist=True)
    assert_same(tensors_of(tmp_path), tensors)


@pytest.mark.parametrize("form", ["m.keras", "folder", "m.h5", "m.weights.h5", "m.weights.json", "sharded.keras"])
def test_keras_weights_have_their_names(tmp_path, form):
    model, path = files.keras_model(), tmp_path / form
    options = {"max_shard_size": 600 / 2**30} if form in ("m.weights.json", "sharded.keras") else {}
    if ".weights." in form:
        model.save_weights(path, **options)
    elif form == "sharded.keras":
        model.save_weights(tmp_path / "model.weights.json", **options)
        model.save(tmp_path / "whole.keras")
        with zipfile.ZipFile(tmp_path / "whole.keras") as whole, zipfile.ZipFile(path, "w") as archive:
            for name in ("metadata.json", "config.json"):
                archive.writestr(name, whole.read(name))
            for part in tmp_path.glob("model*.weights.*"):
                archive.write(part, part.name)
    else:
        model.save(path, **({"zipped": False} if form == "folder" else {}))
    read = tensors_of(path)
    assert len(read) == len(model.weights)
    for layer in model.layers:
        for weight in layer.weights:
            [name] = [name for name, x in read.items() if torch.equal(x, weight.value.detach())]
            assert name.startswith(f"{layer.name}.")
            # Without a config, a norm's one affine weight could be either.
            is_open = ".weights." in form and layer.name in ("norm", "last_norm")
            assert name.split(".")[-1] == (
                str([id(each) for each in layer.weights].index(id(weight))) if is_open else weight.name
            )
    for target in ("out.pt", "out.bpk"):
        assert "Keras's layout" in run("convert", path, tmp_path / target, status=2).stderr


def test_keras_in_bfloat16_quantised_and_trained(tmp_path):
    import keras

    half = keras.layers.Dense(2, dtype="bfloat16", name="half")
    codes = keras.layers.Dense(2, use_bias=False, name="codes")
    model = files.randomised(keras.Sequential([keras.Input((3,)), half, codes]))
    model.compile("adam", "mse")
    model.optimizer.build(model.trainable_weights)
    model.save(tmp_path / "trained.keras")
    assert inspect(tmp_path / "trained.keras")["parameters"] == model.count_params()
    codes.quantize("int8")
    model.save_weights(tmp_path / "m.weights.h5")
    read = tensors_of(tmp_path / "m.weights.h5")
    assert torch.equal(read["half.kernel"], half.kernel.value)
    assert "codes.bias" not in read and read["codes.0"].dtype == torch.int8


@pytest.mark.parametrize("options", [{}, {"libver": "latest"}, {"userblock_size": 512}])
def test_hdf5_datasets(tmp_path, options):
    codes = "f2 f4 f8 i1 i2 i4 i8 u1 u2 u4 u8 ?".split()
    if "libver" in options:
        codes.remove("?")  # libhdf5 1.10 does not know the newest encoding of enums
    ways = {"plain": {}, "chunks": {"chunks": (2, 3)}, "gzip": {"compression": "gzip", "fletcher32": True}}
    expected = {"scalar": np.float32(1.5), "empty": np.zeros((0, 2), "f4"), "unwritten": np.full(3, 7, "i4")}
    with h5py.File(tmp_path / "m.h5", "w", **options) as file:
        file["scalar"], file["empty"] = expected["scalar"], expected["empty"]
        file.create_dataset("unwritten", (3,), "i4", fillvalue=7)
        for way, settings in ways.items():
            for code in codes:
                for order, name in ("<", "little"), (">", "big"):
                    expected[f"{way}.{name}.{code}"] = array = counting(5, 7, dtype=order + code)
                    file.create_dataset(f"{way}/{name}/{code}", data=array, **settings)
    assert_same(tensors_of(tmp_path / "m.h5"), as_tensors(expected))


def test_an_hdf5_dataset_of_several_slabs(tmp_path):
    array = counting(3001, 3000, dtype="i4")
    with h5py.File(tmp_path / "m.h5", "w") as file:
        file.create_dataset("large", data=array, chunks=(700, 512))
    assert_same(tensors_of(tmp_path / "m.h5"), as_tensors({"large": array}))


def test_stable_baselines(tmp_path):
    from stable_baselines3 import PPO

    agent = PPO("MlpPolicy", "CartPole-v1", n_steps=8, batch_size=8, n_epochs=1, learning_rate=lambda _: 1e-3).learn(8)
    agent.save(tmp_path / "agent.zip")
    read = tensors_of(tmp_path / "agent.zip")
    policy = {name.removeprefix("policy."): x for name, x in read.items() if name.startswith("policy.")}
    assert_same(policy, agent.policy.state_dict())
    state = agent.policy.optimizer.state_dict()["state"]
    assert torch.equal(read["policy_optimizer.state.0.exp_avg"], state[0]["exp_avg"])
    code = code_of(tmp_path / "agent.zip")
    assert code["verdict"] == "runs" and "cloudpickle.cloudpickle._make_function" in imports_of(code, "code")


@pytest.mark.parametrize("kind", [tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT, "gz", "zip"])
def test_an_archive_with_shards_inside(tmp_path, kind):
    tensors = {"a.weight": torch.rand(4, 4), "b.weight": torch.rand(4, 4)}
    torch.save(tensors, tmp_path / "whole.pt")
    (tmp_path / "in").mkdir()
    convert(tmp_path / "whole.pt", tmp_path / "in/model.safetensors", "--shard-size", "64")
    members = {f"{'größe' * 12}/{part.name}": part.read_bytes() for part in (tmp_path / "in").iterdir()}
    if kind == "zip":
        with zipfile.ZipFile(tmp_path / "m.nemo", "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in members.items():
                archive.writestr(name, content)
    else:
        files.write_tar(tmp_path / "m.nemo", members, **({"mode": "w:gz"} if kind == "gz" else {"format": kind}))
    assert len(members) == 3
    assert_same(tensors_of(tmp_path / "m.nemo"), tensors)


def arrays_of_every_order():
    cube = counting(2, 3, 4)
    return {"c": cube, "f": np.asfortranarray(cube), "k": cube.transpose(1, 0, 2), "big": cube.astype(">i8")[:, ::2]}


@pytest.mark.parametrize("protocol", range(6))
def test_a_pickle_of_arrays_and_tensors(tmp_path, protocol):
    tensors = {"half": torch.rand(3, 2).bfloat16().T, "learnt": torch.nn.Parameter(torch.rand(2))}
    others = {"text": "a\\b\n€😀", "number": -1.5e-7, "flag": True}
    (tmp_path / "m.pkl").write_bytes(content := pickle.dumps(arrays_of_every_order() | tensors | others, protocol))
    assert_same(tensors_of(tmp_path / "m.pkl"), as_tensors(arrays_of_every_order()) | tensors)
    assert {each["path"]: each["value"] for each in inspect(tmp_path / "m.pkl")["scalars"]} == others
    code = code_of(tmp_path / "m.pkl")
    assert code["verdict"] == "data"
    assert imports_of(code) >= {
        name.replace(" ", ".") for op, name, _ in pickletools.genops(content) if op.name == "GLOBAL"
    }


@pytest.mark.parametrize("way", ["pickle", "gzip", "joblib", "joblib-zlib"])
def test_a_scikit_learn_pipeline(tmp_path, way):
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    x = np.random.default_rng(0).normal(size=(40, 3))
    labels = np.where(x[:, 0] > x[:, 1], "más", "less").astype(object if way == "joblib" else str)
    pipeline = make_pipeline(StandardScaler(), RandomForestClassifier(2, random_state=0)).fit(x, labels)
    path = tmp_path / "m.pkl"
    if way.startswith("joblib"):
        joblib.dump(pipeline, path, compress=3 * way.endswith("zlib"))
    else:
        path.write_bytes((gzip.compress if way == "gzip" else bytes)(pickle.dumps(pipeline, 5)))
    read, tree = tensors_of(path), pipeline[1].estimators_[1].tree_
    assert np.array_equal(read["steps.0.1.mean_"], pipeline[0].mean_)
    assert np.array_equal(read["steps.1.1.estimators_.1.tree_.nodes.threshold"], tree.threshold)
    assert np.array_equal(read["steps.1.1.estimators_.1.tree_.values"], tree.value)
    assert {"path": "steps.1.1.classes_.1", "value": "más"} in inspect(path)["scalars"]
    assert "sklearn.pipeline.Pipeline" in imports_of(code_of(path), "code")


def test_pickled_dicts_in_numpy_files(tmp_path):
    state = {"conv": [counting(2, 3), counting(3)], "epoch": 3}
    expected = as_tensors({"conv.0": state["conv"][0], "conv.1": state["conv"][1]})
    np.save(tmp_path / "m.npy", state)
    assert_same(tensors_of(tmp_path / "m.npy"), expected)
    np.savez_compressed(tmp_path / "m.npz", state=state)
    assert_same(tensors_of(tmp_path / "m.npz"), {f"state.{name}": x for name, x in expected.items()})
    convert(tmp_path / "m.npz", tmp_path / "again.npz")
    assert np.load(tmp_path / "again.npz", allow_pickle=True)["state"].item()["epoch"] == 3
    assert code_of(tmp_path / "m.npz")["verdict"] == "data"


def test_the_allow_list_is_that_of_weights_only(tmp_path):
    from torch._weights_only_unpickler import _get_allowed_globals

    theirs = set(_get_allowed_globals())
    lines = "".join("c{}\n{}\n".format(*name.rsplit(".", 1)) for name in sorted(theirs))
    (tmp_path / "m.pkl").write_bytes(b"\x80\x02(" + lines.encode() + b"l.")
    assert imports_of(code_of(tmp_path / "m.pkl"), "allowed") == theirs


def test_the_imports_are_those_that_pytorch_finds(tmp_path):
    path = tmp_path / "m.pt"
    torch.save({"model": torch.nn.Linear(2, 2), "args": argparse.Namespace(), "array": counting(2)}, path)
    found = imports_of(code_of(path), "data", "code")
    assert found == set(torch.serialization.get_unsafe_globals_in_checkpoint(path))
