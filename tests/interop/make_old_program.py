"""Run under an older PyTorch, this adds its .pt2 and its results to tests/fixtures/pt2."""

import json
import warnings
import zipfile
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch_cases import flattened


class M(nn.Module):
    def __init__(self):
        super().__init__()
        self.f = nn.Sequential(nn.Conv2d(4, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(2))
        self.att, self.n = nn.MultiheadAttention(4, 2, batch_first=True), nn.LayerNorm(4)
        self.register_buffer("b", torch.randn(4), persistent=False)
        self.c = torch.randn(4)

    def forward(self, x):
        y = self.f(x).flatten(2).transpose(1, 2)
        y = self.n(self.att(y, y, y, need_weights=False)[0] + self.b) * self.c
        z = y.clone()
        z[:, 0] = 1
        chosen = torch.cond(x.sum() > 0, lambda t: t + 1, lambda t: t * 2, (y,))
        return {"a": z.mean(1), "b": (y.masked_fill(y > 1, float("-inf")).softmax(1), chosen)}


def without_origins(file):
    """The stack traces name the files of the machine that wrote them."""

    def kept(pairs):
        return {key: value for key, value in pairs if key not in ("stack_trace", "from_node", "torch_fn")}

    with zipfile.ZipFile(file) as source:
        entries = {name: source.read(name) for name in source.namelist()}
    with zipfile.ZipFile(file, "w") as target:
        for name, content in entries.items():
            if name.endswith(("/model.json", "program.json")):
                target.writestr(name, json.dumps(json.loads(content, object_pairs_hook=kept)), zipfile.ZIP_DEFLATED)
            else:
                target.writestr(name, content)
    return file


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    stem = Path(__file__).parents[1] / "fixtures/pt2" / ".".join(torch.__version__.split(".")[:2])
    module, x = M().eval(), torch.randn(3, 4, 6, 8)
    program = torch.export.export(module, (x[:2],), dynamic_shapes=({0: torch.export.Dim("b", max=99)},))
    torch.export.save(program, f"{stem}.pt2")
    without_origins(f"{stem}.pt2")
    results = [each.detach().numpy() for each in flattened(program.module()(x))]
    np.savez(f"{stem}.npz", x=x.numpy(), **dict(zip(("a", "b_0", "b_1"), results, strict=True)))
