"""Writes tests/fixtures/checkpoints: a checkpoint, and what it is after PyTorch has made pytorch_saves_test's edits."""

import collections
from pathlib import Path

import torch
from torch import nn
from torch.ao.quantization import MinMaxObserver


def checkpoint(edited):
    torch.manual_seed(0)
    layers = collections.OrderedDict([("head" if edited else "fc", nn.Linear(2, 2)), ("norm", nn.BatchNorm1d(2))])
    model = nn.Sequential(layers | {"observer": MinMaxObserver(eps=0.25)})
    values = torch.tensor([[0.0, 1, 0], [2, 0, 3]])
    conv = torch.arange(8.0).reshape(1, 2, 2, 2).to(memory_format=torch.channels_last)
    root = {
        "model": model.state_dict(),
        "scheduler": {"milestones": collections.Counter({30: 1, 10: 2}), "gamma": 0.5 if edited else 0.1},
        "keys": {7: (), "7": {1}, (1, 2): torch.Size([3])},
        "conv": nn.Parameter(conv * (2 if edited else 1)),
        "views": [values, values.t()[1:]],
        "negated": torch._neg_view(values.clone()),
        "conjugated": torch.tensor([1 + 2j]).conj(),
        "quantised": torch.quantize_per_tensor(values, 0.5, 3, torch.qint8),
        "coo": values.to_sparse(),
        "csr": values.to_sparse_csr(),
        "fp8": {"weight_scale": torch.tensor(0.5), "weight": (values * 2).to(torch.float8_e4m3fn)},
    }
    return root if edited else root | {"dropped": torch.ones(2)}


def module():
    made = nn.Linear(1, 1)
    made.register_buffer("cache", torch.ones(2), persistent=False)
    return made


if __name__ == "__main__":
    folder = Path(__file__).parents[1] / "fixtures/checkpoints"
    folder.mkdir(exist_ok=True)
    torch.save(checkpoint(edited=False), folder / "before.pt")
    torch.save(checkpoint(edited=True), folder / "after.pt")
    torch.save(module(), folder / "cached.pt")
