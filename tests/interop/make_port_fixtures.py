"""Writes tests/fixtures/port with real PyTorch and Burn. The weights are random."""

from pathlib import Path

import numpy as np
import torch
from burn import judge
from torch import nn
from torch.nn.utils import parametrizations, prune
from torch_models import Tagger


def write_tagger(folder):
    """The two ends of the walk-through in docs/porting.md."""
    torch.manual_seed(0)
    torch.save({f"module.{name}": value for name, value in Tagger().state_dict().items()}, folder / "tagger.pt")
    judge.ask("0.21", ["port", "tagger", "save"], [[folder / "fresh.mpk"]])


def write_reparametrised(folder):
    """Layers whose weight is computed from parts, and the weights that PyTorch computes."""
    torch.manual_seed(0)
    model = nn.ModuleDict(
        {
            "normed": parametrizations.weight_norm(nn.Conv1d(2, 3, 2)),
            "normed_across": parametrizations.weight_norm(nn.Conv1d(2, 3, 4), dim=2),
            "old_normed": nn.utils.weight_norm(nn.Conv1d(2, 3, 2)),
            "spectral": parametrizations.spectral_norm(nn.Conv1d(2, 3, 2)),
            "old_spectral": nn.utils.spectral_norm(nn.Conv1d(2, 3, 2)),
            "pruned": prune.l1_unstructured(nn.Conv1d(2, 3, 2), "weight", 0.5),
        }
    )
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.mul_(torch.rand_like(parameter) + 0.5)
        for layer in model.eval().values():
            layer(torch.zeros(1, 2, 4))
        np.savez(folder / "folded.npz", **{name: layer.weight.numpy() for name, layer in model.items()})
    torch.save(model.state_dict(), folder / "reparametrised.pt")


def write_encoder(folder):
    torch.manual_seed(0)
    layer = nn.TransformerEncoderLayer(4, 2, 8, norm_first=True)
    for parameter in layer.parameters():
        nn.init.normal_(parameter)
    torch.save(layer.state_dict(), folder / "encoder.pt")


if __name__ == "__main__":
    for write in (write_tagger, write_reparametrised, write_encoder):
        write(Path(__file__).parents[1] / "fixtures/port")
