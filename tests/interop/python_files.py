"""Files that Python's packages write: distributed checkpoints, Keras, archives and pickles.

Run as a script, it writes the small ones of tests/fixtures/python. No pickle that is spelt out here is ever loaded.
"""

import argparse
import io
import os
import pickle
import shutil
import tarfile
import tempfile
import zipfile
from pathlib import Path

import h5py
import joblib
import numpy as np
import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from torch.distributed.tensor import Replicate, Shard, distribute_tensor, init_device_mesh

os.environ["KERAS_BACKEND"] = "torch"


def counting(*shape, dtype="f4"):
    return np.arange(np.prod(shape, dtype=int)).reshape(shape).astype(dtype)


def whole_tensors():
    return {
        "rows": torch.from_numpy(counting(5, 3)),
        "blocks": torch.from_numpy(counting(3, 2, 5)),
        "copied": torch.from_numpy(counting(4)).bfloat16(),
    }


def _save_rank(rank, store, folder):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    dist.init_process_group("gloo", init_method=f"file://{store}", rank=rank, world_size=4)
    mesh = init_device_mesh("cpu", (2, 2))
    places = {"rows": [Shard(0), Shard(0)], "blocks": [Shard(0), Shard(2)], "copied": [Replicate(), Replicate()]}
    model = {name: distribute_tensor(whole, mesh, places[name]) for name, whole in whole_tensors().items()}
    dcp.save({"model": model, "step": torch.tensor(7), "epoch": 3}, checkpoint_id=folder)
    dist.destroy_process_group()


def save_on_four_ranks(folder, start_method="spawn"):
    with tempfile.TemporaryDirectory() as scratch:
        arguments = (f"{scratch}/store", str(folder))
        torch.multiprocessing.start_processes(_save_rank, arguments, nprocs=4, start_method=start_method)


def randomised(model):
    random = np.random.default_rng(0)
    for weight in model.weights:
        if "float" in weight.dtype:
            weight.assign(random.uniform(0.5, 1.5, weight.shape).astype("f4"))
    return model


def keras_model():
    import keras
    from keras import layers

    pictures, words = keras.Input((6, 6, 2)), keras.Input((4,), dtype="int32")
    x = layers.Conv2D(3, 3, name="stem")(pictures)
    x = layers.BatchNormalization(scale=False, name="norm")(x)
    x = layers.SeparableConv2D(2, 1, use_bias=False, name="separable")(x)
    x = layers.PReLU(name="prelu")(layers.Conv2DTranspose(2, 1, name="up")(x))
    x = keras.Sequential([layers.Flatten(), layers.Dense(4, name="hidden")], name="block")(x)
    y = layers.Embedding(9, 4, name="table")(words)
    y = layers.MultiHeadAttention(2, 2, name="attention")(y, y)
    y = layers.Bidirectional(layers.GRU(2, return_sequences=True), name="both")(y)
    y = layers.LayerNormalization(center=False, name="last_norm")(layers.LSTM(4, name="memory")(y))
    return randomised(keras.Model([pictures, words], layers.Dense(2, name="head")(layers.Add()([x + 1, y]))))


def small_keras_model(*more):
    import keras
    from keras import layers

    dense = layers.Dense(3, name="first")
    model = keras.Sequential([keras.Input((2,)), dense, layers.BatchNormalization(center=False, name="norm"), *more])
    dense.kernel.assign(counting(2, 3))
    return model


def write_hdf5(path):
    with h5py.File(path, "w") as file:
        file.attrs["title"] = "größe"
        file["group/plain"] = counting(2, 3)
        file["group"].attrs["rate"] = 0.5
        file.create_dataset("packed", data=counting(5, 4, dtype=">i2"), chunks=(2, 3), compression="gzip", shuffle=True)
        file["flags"] = np.array([True, False])
        file["name"] = "a text"


def write_hdf5_with_outside(path):
    """Each refers to plain.h5 beside it."""
    with h5py.File(path, "w") as file:
        file["inside"] = counting(2)
        file["linked"] = h5py.ExternalLink("plain.h5", "/group")
        file["soft"] = h5py.SoftLink("/linked/plain")
        file.create_dataset("stored", (4,), "u1", external=[("plain.h5", 0, 4)])
        layout = h5py.VirtualLayout((2, 3), "f4")
        layout[:] = h5py.VirtualSource("plain.h5", "group/plain", (2, 3))
        file.create_virtual_dataset("virtual", layout)
        file.create_dataset("plugin", data=counting(64), compression="lzf")
        file["loop"] = file["/"]


def saved(value):
    stream = io.BytesIO()
    torch.save(value, stream)
    return stream.getvalue()


def write_tar(path, members, mode="w", **options):
    with tarfile.open(path, mode, **options) as archive:
        for name, content in members.items():
            info = tarfile.TarInfo(name)
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))


def write_fixtures(folder):
    import keras
    from sklearn.tree import DecisionTreeClassifier

    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    os.chdir(folder)  # a checkpoint records the path that it was given
    save_on_four_ranks("distributed", "fork")
    small_keras_model().save("small.keras")
    small_keras_model().save("legacy.h5")
    small_keras_model(keras.layers.Lambda(keras.ops.abs)).save("lambda.keras")
    small_keras_model().save_weights("small.weights.json", max_shard_size=48 / 2**30)
    write_hdf5("plain.h5")
    write_hdf5_with_outside("outside.h5")

    weights = {"fc.weight": torch.from_numpy(counting(2, 3))}
    torch.save(weights | {"args": argparse.Namespace(lr=0.1)}, "namespace.pt")
    members = {"./model_config.yaml": b"rate: 16000\n", "./model_weights.ckpt": saved(weights)}
    write_tar("model.nemo", members)
    with zipfile.ZipFile("agent.zip", "w") as archive:
        # The pickle is of the class collections.deque.
        data = '{"gamma": 0.5, "buffer": {":type:": "deque", ":serialized:": "gAJjY29sbGVjdGlvbnMKZGVxdWUKLg=="}}'
        archive.writestr("data", data)
        archive.writestr("policy.pth", saved(weights))
        archive.writestr("policy.optimizer.pth", saved({"state": {0: {"exp_avg": torch.ones(2)}}}))
        archive.writestr("_stable_baselines3_version", "2.9.2")

    mixed = {
        "array": np.asfortranarray(counting(2, 3)),
        "tensor": weights["fc.weight"].T,
        "name": "größe €",
        "rate": 0.5,
    }
    for protocol in (0, 2, 5):
        Path(f"protocol-{protocol}.pkl").write_bytes(pickle.dumps(mixed, protocol))
    tree = DecisionTreeClassifier().fit([[0], [1]], ["no", "yes"])
    joblib.dump(tree, "tree.joblib")
    joblib.dump(tree, "tree-zlib.joblib", compress=3)
    np.save("dict.npy", {"conv": {"W": counting(2, 3)}, "epoch": 3})
    np.savez("dict.npz", plain=counting(2), state={"W": counting(2, 3)})


if __name__ == "__main__":
    write_fixtures(Path(__file__).resolve().parents[1] / "fixtures" / "python")
