"""ONNX graphs that hold a Linear's matrix either way round, with the weights that PyTorch and Burn need of them."""

import numpy as np
import onnx
import torch
from burn import judge
from emberscope import tensors_of
from goldens.suite import from_root
from onnx import numpy_helper
from torch import nn
from torch_models import fixed_input


class Network(nn.Module):
    """PyTorch exports a Linear as MatMul where its input has three axes, and as Gemm where it has two."""

    def __init__(self):
        super().__init__()
        self.square, self.norm, self.wide, self.head = (
            nn.Linear(4, 4),
            nn.LayerNorm(4),
            nn.Linear(4, 6),
            nn.Linear(6, 6),
        )
        for parameter in self.parameters():
            nn.init.normal_(parameter)

    def forward(self, x):
        return self.head(self.wide(self.norm(self.square(x))).mean(1))


class Squares(nn.Module):
    """The twin of burn/src/models/squares.rs."""

    def __init__(self):
        super().__init__()
        self.fc1, self.fc2, self.fc3 = (nn.Linear(16, 16) for _ in range(3))

    def forward(self, x):
        return self.fc3(self.fc2(self.fc1(x[None]).tanh()[0]).tanh())


def exported(suite, name, module, example, names):
    """`names` maps a Linear to the name of its matrix in the graph. The exporter only numbers those of MatMul."""
    file = suite.folder / f"{name}.onnx"
    torch.onnx.export(module, (example,), file, dynamo=False)
    model, renamed = onnx.load(file), {}
    for layer, new in names.items():
        weight = module.get_submodule(layer).weight.detach().numpy()
        for tensor in model.graph.initializer:
            if any(np.array_equal(numpy_helper.to_array(tensor), each) for each in (weight, weight.T)):
                renamed[tensor.name], tensor.name = new, new
    assert len(renamed) == len(names)
    for node in model.graph.node:
        node.input[:] = [renamed.get(each, each) for each in node.input]
    onnx.save(model, file)
    return from_root(file)


def add(suite, name, command, source, extension, options, weights):
    suite.cases[name] = {"command": command, "model": source, "extension": extension, "options": options}
    suite.keep(name, {key: tensor.numpy() for key, tensor in weights.items()})


def matching(target, names):
    pairs = [word for layer, name in names.items() for word in ("--pair", f"{layer}.weight={name}")]
    return ["--match", from_root(target), *pairs]


def write(suite):
    torch.manual_seed(0)
    module, example = Network().eval(), torch.randn(2, 3, 4)
    weights, target = module.state_dict(), suite.folder / "fresh.pt"
    torch.save(Network().state_dict(), target)

    named = exported(suite, "named", module, example, {"square": "square.weight", "wide": "wide.weight"})
    add(suite, "matmul_to_pytorch", "convert", named, "pt", [], weights)
    add(suite, "matmul_to_pytorchs_layout", "convert", named, "safetensors", ["--layout", "pytorch"], weights)
    raw = weights | {key: weights[key].T for key in ("square.weight", "wide.weight")}
    add(suite, "matmul_kept_as_it_is", "convert", named, "pt", ["--layout", "keep"], raw)
    add(suite, "named_matmul_matched_to_pytorch", "edit", named, "pt", matching(target, {}), weights)

    names = {"square": "onnx::MatMul_1", "wide": "onnx::MatMul_2"}
    numbered = exported(suite, "numbered", module, example, names)
    # A square matrix that stays as it is beside turned ones has to be confirmed.
    options = matching(target, names | {"head": "head.weight"})
    add(suite, "numbered_matmul_matched_to_pytorch", "edit", numbered, "pt", options, weights)

    module, example, target = Squares().eval(), fixed_input(3, 16), suite.folder / "fresh.mpk"
    judge.ask("0.21", ["port", "squares", "save"], [[target]])
    assert tensors_of(target).keys() == module.state_dict().keys()
    in_burn = {key: tensor.t() for key, tensor in module.state_dict().items()}
    names = {"fc1": "onnx::MatMul_1", "fc2": "onnx::Gemm_2"}
    squares = exported(suite, "squares", module, example, names)
    add(suite, "matmul_and_gemm_matched_to_burn", "edit", squares, "mpk", matching(target, names), in_burn)
