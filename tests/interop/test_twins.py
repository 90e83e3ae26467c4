"""`run --against` pairs the values of a model with those of the twins that onnxruntime's and PyTorch's tools make."""

import numpy as np
import onnx
import pytest
import torch
from onnxruntime import quantization
from onnxruntime.transformers.float16 import convert_float_to_float16
from running import run_cli
from torch import nn

pytestmark = pytest.mark.filterwarnings("ignore")


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU())
        self.body = nn.Sequential(nn.Conv2d(8, 8, 3, padding=1), nn.ReLU6(), nn.Conv2d(8, 8, 1))
        self.stem[1].running_var.uniform_(0.1, 0.5)

    def forward(self, x):
        x = self.stem(x)
        return (x + self.body(x)).relu().mean((2, 3))


class Attending(nn.Module):
    def forward(self, x, mask):
        hidden = (1 - mask[:, None].float()) * torch.finfo(torch.float32).min
        return (x @ x.transpose(1, 2) + hidden).softmax(-1) @ x


def exported(module, file, inputs, **options):
    example = tuple(torch.from_numpy(each) for each in inputs.values())
    torch.onnx.export(module.eval(), example, file, input_names=list(inputs), dynamo=False, **options)
    return file


def compared(first, second, inputs, *options):
    return run_cli(first, inputs, "--against", second, *options)[1]["comparison"]


@pytest.fixture
def picture():
    torch.manual_seed(0)
    return {"x": torch.randn(1, 3, 8, 8).numpy()}


def test_a_quantised_twin_differs_only_by_its_rounding(tmp_path, picture):
    class Reader(quantization.CalibrationDataReader):
        batches = iter([picture])

        def get_next(self):
            return next(self.batches, None)

    plain, twin = exported(Residual(), tmp_path / "plain.onnx", picture), tmp_path / "twin.onnx"
    quantization.quantize_static(plain, twin, Reader())
    assert "Relu" not in [node.op_type for node in onnx.load(twin).graph.node]
    for sides in (plain, twin), (twin, plain):
        values = compared(*sides, picture)["values"]
        assert len(values) >= 7
        assert max(value["rel_l2"] for value in values) < 0.05


def test_a_twin_with_folded_norms_agrees(tmp_path, picture):
    module = Residual()
    plain = exported(module, tmp_path / "plain.onnx", picture, do_constant_folding=False)
    assert "BatchNormalization" in [node.op_type for node in onnx.load(plain).graph.node]
    assert compared(plain, exported(module, tmp_path / "folded.onnx", picture), picture)["first_divergence"] is None


def test_a_half_precision_twin_agrees_in_spite_of_its_clamped_mask(tmp_path):
    inputs = {"x": np.random.default_rng(0).standard_normal((1, 4, 2), "float32"), "mask": np.array([[1, 1, 1, 0]])}
    plain = exported(Attending(), tmp_path / "plain.onnx", inputs)
    onnx.save(convert_float_to_float16(onnx.load(plain)), tmp_path / "half.onnx")
    comparison = compared(plain, tmp_path / "half.onnx", inputs, "--rtol", "0.01")
    assert comparison["first_divergence"] is None
    assert "/Add_output_0" in [value["name"] for value in comparison["values"]]
