"""Packs the sample network as resources/samples/fashion-mnist.carton. It needs EMBERSCOPE_CLI."""

import struct
import tempfile
import zlib
from pathlib import Path

import numpy as np
import onnx
import torch
from burn import judge
from emberscope import run, tensors_of
from onnx import helper, numpy_helper
from torch_models import fixed_input

SAMPLES = Path(__file__).resolve().parents[2] / "resources" / "samples"
CHECKPOINT = SAMPLES / "fashion-mnist" / "model.mpk"
LABELS = "T-shirt/top\nTrouser\nPullover\nDress\nCoat\nSandal\nShirt\nSneaker\nBag\nAnkle boot\n"
#: Each drawing is a few boxes: top, bottom, left, right.
DRAWINGS = {"trousers": [(1, 9, 9, 19), (9, 27, 9, 13), (9, 27, 15, 19)], "top": [(2, 27, 7, 21), (3, 11, 2, 26)]}
MANIFEST = '''spec_version = 1
model_name = "Fashion-MNIST CNN"
short_description = "Sorts small grey pictures of clothes into ten classes."
license = "GPL-3.0-or-later"
model_description = """
A network of two convolution blocks that **Burn** trained for six epochs. It takes light clothes on black, such as these
drawings:

![Trousers and a top](@misc/drawings.png)

The self-test expects what Burn 0.21 computes. The training data is
[Fashion-MNIST](https://github.com/zalandoresearch/fashion-mnist) by Zalando Research (MIT licence).
"""
'''


def write_png(path, pixels):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = b"IHDR" + struct.pack(">IIBBBBB", pixels.shape[1], pixels.shape[0], 8, 0, 0, 0, 0)
    rows = zlib.compress(b"".join(b"\0" + row.tobytes() for row in pixels))
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + chunk(header) + chunk(b"IDAT" + rows) + chunk(b"IEND"))


def network():
    """The graph of the sample's src/model.rs."""
    nodes = []

    def add(scope, op, *weights, **attributes):
        name = f"/{scope}/{op}" if scope else f"/{op}"
        nodes.append(helper.make_node(op, [nodes[-1].name if nodes else "image", *weights], [name], name, **attributes))

    for block in ("blocks.0", "blocks.1"):
        add(block, "Conv", f"{block}.conv.weight", f"{block}.conv.bias")
        add(block, "MaxPool", kernel_shape=[2, 2], strides=[2, 2])
        add(
            block,
            "BatchNormalization",
            *(f"{block}.norm.{f}" for f in ("gamma", "beta", "running_mean", "running_var")),
        )
        add(block, "Relu")
    add("", "Flatten")
    add("hidden", "Gemm", "hidden.weight", "hidden.bias")
    add("", "Relu")
    add("classifier", "Gemm", "classifier.weight", "classifier.bias")
    nodes[-1].output[0] = "scores"
    image = helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, ["batch", 1, 28, 28])
    scores = helper.make_tensor_value_info("scores", onnx.TensorProto.FLOAT, ["batch", 10])
    weights = [numpy_helper.from_array(value.numpy(), name) for name, value in tensors_of(CHECKPOINT).items()]
    graph = helper.make_graph(nodes, "fashion", [image], [scores], weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def pack(folder):
    onnx.save(network(), folder / "model.onnx")
    (folder / "carton.toml").write_text(MANIFEST)
    (folder / "misc").mkdir()
    (folder / "misc" / "labels.txt").write_text(LABELS)
    options, pictures = [], []
    for name, boxes in DRAWINGS.items():
        pictures.append(np.zeros((28, 28), np.uint8))
        for top, bottom, left, right in boxes:
            pictures[-1][top:bottom, left:right] = 200
        write_png(folder / f"{name}.png", pictures[-1])
        options += ["--example", f"image={folder / name}.png"]
    write_png(folder / "misc" / "drawings.png", np.hstack(pictures).repeat(3, 0).repeat(3, 1))
    [in_burn] = judge.ask("0.21", ["forward", "fashion"], [[CHECKPOINT]])
    np.save(folder / "image.npy", fixed_input(2, 1, 28, 28))
    np.save(folder / "scores.npy", torch.tensor(in_burn["outputs"]["output"]).reshape(2, 10))
    options += ["--self-test", f"image={folder}/image.npy", "--expect", f"scores={folder}/scores.npy", "--force"]
    run("pack", folder / "model.onnx", SAMPLES / "fashion-mnist.carton", "--manifest", folder / "carton.toml", *options)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        pack(Path(scratch))
