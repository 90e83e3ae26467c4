"""Writes tests/fixtures/{peers,torchscript} with the real packages, so that `./dev test` needs no Python."""

import argparse
import collections
import sys
import zipfile
from pathlib import Path

import gguf
import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import nn
from torch.jit._freeze import freeze
from torch.jit._script import script  # PyTorch no longer exports TorchScript, but its files are still about
from torch.jit._trace import trace
from traced_models import traced_with_dicts

BLOCK_TYPES = ["Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q8_0", "Q2_K", "Q3_K", "Q4_K", "Q5_K", "Q6_K", "IQ4_NL", "IQ4_XS"]


def counting(*shape):
    return torch.arange(int(np.prod(shape)), dtype=torch.float32).reshape(shape)


class TwoLayers(nn.Module):
    def __init__(self):
        super().__init__()
        self.first = nn.Linear(3, 4)
        self.rest = nn.Sequential(nn.ReLU(), nn.Linear(4, 2, bias=False))
        self.register_buffer("steps", torch.tensor(7))

    def forward(self, x):
        return self.rest(self.first(x))


class Printer:
    def __reduce__(self):
        return print, ("this must never be printed",)


def layers():
    return nn.ModuleDict(
        {
            "linear": nn.Linear(3, 2),
            "embedding": nn.Embedding(20, 2),
            "conv": nn.Conv2d(1, 2, 3),
            "up": nn.ConvTranspose1d(2, 3, 2),
            "batch": nn.BatchNorm2d(2),
            "layer": nn.LayerNorm(2),
            "rms": nn.RMSNorm(2),
            "lstm": nn.LSTM(3, 2, num_layers=2, bidirectional=True),
            "gru": nn.GRUCell(3, 2),
            "encoder": nn.TransformerEncoder(nn.TransformerEncoderLayer(2, 1, 4), 1, enable_nested_tensor=False),
        }
    )


def write_pytorch(folder):
    torch.manual_seed(0)
    conv = counting(2, 3, 3, 3).to(memory_format=torch.channels_last)
    assert conv.stride() == (27, 1, 9, 3)
    torch.save({"f32": conv, "u8": conv.to(torch.uint8), "i64": conv.long()}, folder / "channels-last.pt")

    storage, tied = counting(32), nn.Parameter(counting(2, 2))
    views = {"plain": storage.view(4, 8), "permuted": storage[5:29].view(2, 3, 4).permute(2, 0, 1)}
    torch.save(views | {"embed": tied.detach(), "head": tied.detach()}, folder / "shared.pt")

    model = TwoLayers()
    torch.save(model.state_dict(), folder / "state.pt")
    torch.save(model.state_dict(), folder / "state-old.pt", _use_new_zipfile_serialization=False)
    torch.save(model.state_dict(), folder / "state-protocol4.pt", pickle_protocol=4)
    torch.save(model, folder / "module.pt")
    script(nn.Sequential(collections.OrderedDict(first=model.first))).save(folder / "script.pt")

    optimizer = {"state": {0: {"exp_avg": counting(2)}, 1: {"exp_avg": counting(3)}}, "betas": (0.9, 0.999)}
    extras = {"args": argparse.Namespace(lr=0.1), "hook": Printer(), "best": np.float32(0.25), "seed": 2**64 - 1}
    torch.save(
        {"model": {"fc.weight": counting(2, 2)}, "optimizer": optimizer, "epoch": 3} | extras, folder / "run.ckpt"
    )
    torch.save(layers().state_dict(), folder / "layers.pt")
    torch.save({"w": torch.quantize_per_tensor(counting(2, 3), 0.5, 3, torch.qint8)}, folder / "quantised.pt")


def remove_source_paths(archive):
    """TorchScript's debug records name the files of the machine that wrote them."""
    with zipfile.ZipFile(archive) as source:
        kept = [(entry, source.read(entry)) for entry in source.infolist() if not entry.filename.endswith(".debug_pkl")]
    with zipfile.ZipFile(archive, "w") as target:
        for entry, content in kept:
            target.writestr(entry, content)


class Encoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(10, 4)
        self.stack = nn.TransformerEncoder(nn.TransformerEncoderLayer(4, 2, 6, batch_first=True), 1)

    def forward(self, ids):
        return self.stack(self.embed(ids) * 2)


class Scaled(nn.Module):
    def forward(self, x, extras):
        return x * extras["scale"]


class Resizing(nn.Module):
    def forward(self, x):
        resize = nn.functional.interpolate
        return (
            resize(x, (16, 46)),
            resize(x, (4, 16), mode="nearest-exact"),
            resize(x, scale_factor=0.7),
            resize(x, scale_factor=1.3, mode="bilinear"),
            resize(x, (5, 9), mode="bicubic", align_corners=True),
            resize(x, scale_factor=0.5, mode="bilinear", antialias=True),
        )


def write_resizing(folder):
    x = torch.randn(1, 1, 14, 14, generator=torch.Generator().manual_seed(0))
    trace(Resizing(), x).save(folder / "resizing.pt")
    remove_source_paths(folder / "resizing.pt")
    np.savez(folder / "resizing.npz", x=x, **{f"output_{index}": y for index, y in enumerate(Resizing()(x))})


def write_torchscript(folder):
    """Traced modules, and what PyTorch computes for other batch and sequence sizes than those of the trace."""
    folder.mkdir(exist_ok=True)
    write_resizing(folder)
    torch.manual_seed(0)
    features = nn.Sequential(nn.Conv2d(1, 2, 3), nn.BatchNorm2d(2), nn.ReLU(True), nn.MaxPool2d(2))
    cnn = nn.Sequential(collections.OrderedDict(features=features, flat=nn.Flatten(), fc=nn.Linear(8, 3)))
    cnn = trace(cnn.eval(), torch.ones(1, 1, 6, 6))
    encoder, _ = traced_with_dicts(Encoder(), lambda y: {"hidden": y}, {"ids": torch.ones(2, 3, dtype=torch.int64)})
    scaled = trace(Scaled().eval(), (torch.ones(2, 3), {"scale": torch.ones(2, 1, dtype=torch.int32)}))
    for name, module in {"cnn": cnn, "frozen": freeze(cnn), "encoder": encoder, "scaled": scaled}.items():
        module.save(folder / f"{name}.pt")
        remove_source_paths(folder / f"{name}.pt")
    image, ids = torch.randn(3, 1, 6, 6), torch.randint(10, (3, 5))
    with torch.no_grad():
        np.savez(folder / "runs.npz", input=image, output=cnn(image), ids=ids, hidden=encoder({"ids": ids})["hidden"])


def onnx_model():
    """y = relu(x @ fc.weight) + fc.bias or - fc.bias, through a function and an If."""

    def floats(name, shape):
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)

    def branch(op):
        node = helper.make_node(op, ["active", "fc.bias"], [f"{op}_out"])
        return helper.make_graph([node], op, [], [floats(f"{op}_out", ["batch", 2])])

    leaky = helper.make_node("LeakyRelu", ["a"], ["b"])
    leaky.attribute.append(helper.make_attribute_ref("alpha", onnx.AttributeProto.FLOAT))
    opsets = [helper.make_opsetid("", 18), helper.make_opsetid("local", 1)]
    nodes = [
        helper.make_node("MatMul", ["x", "fc.weight"], ["product"], name="fc"),
        helper.make_node("Act", ["product"], ["active"], domain="local", alpha=0.001),
        helper.make_node("If", ["flag"], ["y"], then_branch=branch("Add"), else_branch=branch("Sub")),
    ]
    initializers = [
        numpy_helper.from_array(counting(3, 2).numpy(), "fc.weight"),
        helper.make_tensor("fc.bias", TensorProto.FLOAT, [2], [0.5, 1.5]),
        helper.make_tensor("flag", TensorProto.BOOL, [], [False]),
        helper.make_tensor("minus_one", TensorProto.INT64, [], [-1]),
        helper.make_tensor("small", TensorProto.FLOAT, [], [0.001]),
        helper.make_tensor("nibbles", TensorProto.INT4, [3], [-8, 7, -1]),
    ]
    graph = helper.make_graph(nodes, "main", [floats("x", ["batch", 3])], [floats("y", ["batch", 2])], initializers)
    values = numpy_helper.from_array(np.array([5, 6], np.float32), "sparse")
    graph.sparse_initializer.append(
        helper.make_sparse_tensor(values, numpy_helper.from_array(np.array([1, 5])), [2, 3])
    )
    function = helper.make_function("local", "Act", ["a"], ["b"], [leaky], opsets[:1], ["alpha"])
    model = helper.make_model(graph, opset_imports=opsets, functions=[function], producer_name="fixtures")
    helper.set_model_props(model, {"licence": "none", "domain": "a property"})
    return model


def write_onnx(folder):
    onnx.save(onnx_model(), folder / "model.onnx")
    (folder / "external.data").unlink(missing_ok=True)
    onnx.save(
        onnx_model(), folder / "external.onnx", save_as_external_data=True, location="external.data", size_threshold=0
    )
    onnx.save_tensor(numpy_helper.from_array(counting(2, 3).numpy(), "input"), folder / "tensor.pb")


def write_numpy(folder):
    array = counting(2, 3, 4).numpy()
    arrays = {"c": array, "fortran": np.asfortranarray(array), "big": np.asfortranarray(array.astype(">i2"))}
    np.savez(folder / "stored.npz", **arrays)
    np.savez_compressed(folder / "deflated.npz", **arrays, words=np.array(["a", "bc"]))
    np.save(folder / "not-finite.npy", np.array([1, np.nan, np.inf, -np.inf], np.float32))


def random_blocks(name, rows, random):
    """Random but for one bit of each f16 scale, which keeps it finite."""
    length, size = gguf.GGML_QUANT_SIZES[gguf.GGMLQuantizationType[name]]
    blocks = random.integers(0, 256, (rows * 256 // length, size), dtype=np.uint8)
    scales = {"Q2_K": [81, 83], "Q3_K": [109], "Q6_K": [209]}.get(name, [1, 3])
    blocks[:, scales] &= 0xBF
    return blocks.reshape(rows, -1)


def finish(writer):
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def write_gguf(folder):
    random = np.random.default_rng(0)
    writer = gguf.GGUFWriter(folder / "blocks.gguf", "test")
    writer.add_array("tokens", ["a", "b"])
    writer.add_float32("epsilon", 1e-5)
    for name in [*BLOCK_TYPES, "IQ2_XXS"]:
        blocks, kind = random_blocks(name, 2, random), gguf.GGMLQuantizationType[name]
        writer.add_tensor(f"{name.lower()}.stored", blocks, raw_dtype=kind)
        if name in BLOCK_TYPES:
            writer.add_tensor(f"{name.lower()}.expected", gguf.dequantize(blocks, kind))
    finish(writer)


if __name__ == "__main__":
    target = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parents[1] / "fixtures/peers"
    target.mkdir(exist_ok=True)
    for write in (write_pytorch, write_onnx, write_numpy, write_gguf):
        write(target)
    remove_source_paths(target / "script.pt")
    write_torchscript(target.parent / "torchscript")
