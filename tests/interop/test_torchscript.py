"""Graphs lowered from TorchScript must pass onnx's checker, and agree with PyTorch in onnxruntime and in `run`."""

import re

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from emberscope import assert_same, convert, inspect, run, tensors_of
from torch import nn
from torch.jit._freeze import freeze
from torch.jit._script import script
from torch.jit._trace import trace
from torch.nn import functional as F
from torch_cases import SCRIPTED, Calling, each_of, flattened, shared_cases
from traced_models import bert_inputs, traced_bert, traced_resnet

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture
def file(tmp_path):
    torch.manual_seed(0)
    return tmp_path / "model.pt"


def traced(module, *example, gradients=True):
    for name, buffer in module.named_buffers():
        if "running" in name:
            buffer.uniform_(0.5, 2)
    with torch.no_grad():
        for parameter in module.parameters():
            parameter.add_(torch.randn_like(parameter) / 10)
    with torch.set_grad_enabled(gradients):
        return trace(module.eval(), example, check_trace=False)


def assert_agrees(module, file, *calls):
    module.save(file)
    return assert_runs(module, file, *calls)


def assert_runs(module, file, *calls):
    """Each call is a dict for a module that takes one, or else a tuple of tensors. Returns the ONNX graph."""
    target = file.with_suffix(".onnx")
    assert not [warning for warning in inspect(file)["warnings"] if "cannot be lowered" in warning]
    convert(file, target)
    onnx.checker.check_model(target, full_check=True)
    graph = onnx.load(target).graph
    session = onnxruntime.InferenceSession(target)
    for call in calls:
        given = call if isinstance(call, dict) else dict(zip([each.name for each in graph.input], call, strict=True))
        feed = {name: tensor.numpy().copy() for name, tensor in given.items()}
        with torch.no_grad():
            result = module(call) if isinstance(call, dict) else module(*call)
        names = list(result) if isinstance(result, dict) else [each.name for each in graph.output]
        np.savez(file.with_name("in.npz"), **feed)
        flags = [flag for name in feed for flag in ("--input", f"{name}={file.with_name('in.npz')}")]
        run("run", file, *flags, "--output", file.with_name("out.npz"), "--force")
        ours = np.load(file.with_name("out.npz"))
        for name, theirs, expected in zip(names, session.run(names, feed), flattened(result), strict=True):
            for who, actual in (("onnxruntime", theirs), ("run", ours[name])):
                np.testing.assert_allclose(
                    actual, expected.detach().numpy(), rtol=1e-4, atol=2e-5, strict=True, err_msg=f"{name} in {who}"
                )
    return graph


def shapes_of(values):
    return {each.name: [d.dim_param or d.dim_value for d in each.type.tensor_type.shape.dim] for each in values}


def test_resnet(file):
    module, inputs = traced_resnet()
    graph = assert_agrees(module, file, inputs, {"x": torch.randn(2, 3, 64, 96)})
    assert shapes_of(graph.input) == {"x": ["batch", 3, "height", "width"]}
    assert shapes_of(graph.output) == {"logits": ["batch", 1000]}
    assert "/model/layer1/layer1.0/conv1/Conv" in [node.name for node in graph.node]
    assert_same(tensors_of(file), module.state_dict())


@pytest.mark.parametrize("frozen", [False, True])
@pytest.mark.parametrize("attention", ["eager", "sdpa"])
def test_bert(file, attention, frozen):
    module, inputs = traced_bert(attention)
    blind = bert_inputs(2, 4) | {"attention_mask": torch.tensor([[1, 1, 1, 0], [0, 0, 0, 0]])}
    graph = assert_agrees(freeze(module) if frozen else module, file, inputs, bert_inputs(3, 13), blind)
    assert shapes_of(graph.input) == dict.fromkeys(inputs, ["batch", "sequence"])
    assert shapes_of(graph.output) == {"last_hidden_state": ["batch", "sequence", 32], "pooler_output": ["batch", 32]}
    assert ("guess" in " ".join(inspect(file)["warnings"])) == frozen


@pytest.mark.parametrize("gradients", [True, False])
@pytest.mark.parametrize("options", [{}, {"norm_first": True, "activation": "gelu"}, {"batch_first": False}])
@pytest.mark.parametrize("mask", ["none", "padding", "causal", "both"])
def test_transformer_encoder(file, gradients, options, mask):
    layer = nn.TransformerEncoderLayer(8, 2, 16, **{"batch_first": True} | options)

    def encode(x, encoder):
        rows = x if layer.self_attn.batch_first else x.transpose(0, 1)
        padding = rows[..., 0].cumsum(1) - rows[:, :1, 0] > 0.5 if mask in ("padding", "both") else None
        future = torch.ones(rows.size(1), rows.size(1)).triu(1).bool() if mask in ("causal", "both") else None
        return encoder(x, future, padding, is_causal=False)

    module = traced(
        Calling(encode, nn.TransformerEncoder(layer, 2, enable_nested_tensor=False)),
        torch.randn(2, 5, 8),
        gradients=gradients,
    )
    assert_agrees(module, file, (torch.randn(2, 5, 8),), (torch.randn(3, 7, 8),))


def test_transformer_encoder_on_nested_tensors(file):
    def rows(*lengths):
        x = torch.randn(len(lengths), 6, 8)
        x[..., 0] = torch.arange(6) >= torch.tensor(lengths)[:, None]
        return x

    encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 16, batch_first=True), 2)
    module = Calling(lambda x, layers: layers(x, src_key_padding_mask=x[..., 0] > 0), encoder)
    module = traced(module, rows(6, 3), gradients=False)
    assert "_nested_tensor_from_mask" in str(module.inlined_graph)
    assert_agrees(module, file, (rows(6, 2, 4),), (rows(1, 3),))


def changed_in_place(x):
    y = x * 2
    same = y
    y += 1
    return same.relu_().clamp_(max=2).masked_fill_(x > 1, -3), y


# fmt: off
CASES = {
    "arithmetic": Calling(lambda x: (x + 1, 2 - x, torch.sub(x, x[0], alpha=3), x / 3, 1 / x, -x, x**2, 2**x,
        x.square(), torch.maximum(x, -x), x.min(x[0]), x / x.size(-1) ** 0.5, x * x.numel())),
    "integers": Calling(lambda x: ((n := (x * 9).long()) // 4, n % -4, torch.div(n, 4, rounding_mode="trunc"), n / 2,
        -n, n & 5, ~n, n.int() + n.sum(), n.relu(), n.sqrt().isnan(), n + x, x.double() + x, n.to(x), x.type_as(n))),
    "logic": Calling(lambda x: ((a := x > 0) & (b := x <= 1), a | b, a ^ b, ~a, a != b, a + b, a * b, a < b, a.any(1),
        b.all(), torch.logical_and(x, b), torch.where(a, x, 0), torch.where(a, 1, 2.5), torch.where(a, b, a),
        a.sum())),
    "functions": Calling(lambda x: (x.exp(), x.abs().log(), x.abs().rsqrt(), x.erf(), x.sin(), x.cos(), x.floor(),
        x.ceil(), x.clamp(-1, 0.5), x.clamp(min=0), x.clamp_max(0), x.softmax(1), x.log_softmax(-1))),
    "activations": Calling(each_of, nn.ReLU6(), nn.GELU(), nn.GELU("tanh"), nn.SiLU(), nn.Mish(), nn.Hardswish(),
        nn.Hardsigmoid(), nn.Hardtanh(), nn.LeakyReLU(), nn.ELU(0.5), nn.SELU(), nn.PReLU(4), nn.Softplus(2, 1),
        nn.Tanh(), nn.Sigmoid(), nn.Dropout(), nn.Dropout2d(), nn.Identity()),
    "in place": Calling(changed_in_place),
    "reductions": Calling(lambda x: (x.sum(), x.sum((1, -1), True), x.mean(2), x.amax((2, 3)), x.max(), *x.min(1),
        x.argmax(), x.argmin(-1, True), x.cumsum(2), F.normalize(x), x.norm(1, -1))),
    "views": Calling(lambda x: (x.view(x.size(0), -1), x.flatten(), x.flatten(2), x.flatten(1, 2),
        x.unflatten(1, (2, -1)), x.permute(0, 2, 3, 1), x[0, 0].t(), x[:, None].squeeze(1), x[:, :1].squeeze(1),
        x[..., 1:-1:2], x[:, -1], x.narrow(2, -3, 2), x[:, :1].expand(2, -1, 3, -1, -1), x[0].expand_as(x),
        x.repeat(2, 1, 2, 1, 1))),
    "parts": Calling(lambda x: (*x.chunk(3, 1), *x.split(3, 1), *x.split([1, 3], 1), *x.unbind(1),
        torch.cat([x, x > 0], -1), torch.stack([x, -x], -1), x.tril(), x.triu(1))),
    "indexing": Calling(lambda x: (x[:, (i := torch.tensor([3, -1, 0]))], x[torch.zeros(2, 1).long(), i],
        x.index_select(2, i.abs()), x.gather(1, x.argmax(1, True)))),
    "generators": Calling(lambda x: (torch.arange(x.size(0)), torch.arange(1, x.size(2), 2), torch.arange(0, 1, 0.3),
        torch.zeros(x.size(0), 2), torch.ones_like(x, dtype=torch.int32), x.new_full((2,), 7),
        torch.full(x.shape, 1.5))),
    "products": Calling(lambda x: (x @ x.transpose(2, 3), x @ x[0, 0, 0], torch.bmm(x[0], (y := x[0].transpose(1, 2))),
        torch.baddbmm(x[0, 0, 0, 0], x[0], y, beta=2, alpha=0.5),
        F.scaled_dot_product_attention(x, x, x, is_causal=True))),
    "convolutions": Calling(each_of, nn.Conv2d(4, 6, (3, 2), 2, (1, 0), (1, 2), 2), nn.Conv2d(4, 2, 4, padding="same"),
        nn.ConvTranspose2d(4, 6, 3, 2, 1, 1, 2), nn.Conv2d(4, 2, 3, padding=1, padding_mode="reflect"),
        nn.Sequential(nn.Flatten(2), nn.Conv1d(4, 2, 3), nn.MaxPool1d(2), nn.AdaptiveAvgPool1d(1))),
    "pools": Calling(each_of, nn.MaxPool2d(3, 2, 1), nn.MaxPool2d(2, 2, 1, ceil_mode=True), nn.MaxPool2d(2, dilation=2),
        nn.AvgPool2d(3, 2, 1), nn.AvgPool2d(3, 2, 1, count_include_pad=False), nn.AvgPool2d(3, 2, ceil_mode=True)),
    "resizing": Calling(each_of, nn.Upsample(scale_factor=2), nn.Upsample((5, 11)),
        nn.Upsample(scale_factor=3, mode="bilinear"), nn.Upsample((4, 9), mode="bilinear", align_corners=True),
        nn.ConstantPad2d((1, 2, -1, 0), 3.0), nn.ReplicationPad2d(2)),
    "norms": Calling(each_of, nn.BatchNorm2d(4), nn.BatchNorm2d(4, affine=False), nn.InstanceNorm2d(4),
        nn.GroupNorm(2, 4),
        nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.LayerNorm(4, elementwise_affine=False), nn.RMSNorm(4))),
}
# fmt: on


@pytest.mark.parametrize("name", CASES)
def test_operators(file, name):
    module = traced(CASES[name], torch.randn(2, 4, 6, 8))
    assert_agrees(module, file, (torch.randn(2, 4, 6, 8),), (torch.randn(3, 4, 9, 7),))


@pytest.mark.parametrize("name", shared_cases())
def test_operators_shared_with_export(file, name):
    module = traced(shared_cases()[name], torch.randn(2, 4, 6, 8))
    # Adaptive pooling fixes the sizes of the example.
    other = torch.randn(3, 4, 6, 8) if "pools" in name else torch.randn(3, 4, 9, 7)
    assert_agrees(module, file, (torch.randn(2, 4, 6, 8),), (other,))


@pytest.mark.parametrize("kind", SCRIPTED)
def test_control_flow(file, kind):
    x = torch.randn(2, 4, 6, 8)
    graph = assert_agrees(script(kind().eval()), file, (x,), (-x,), (torch.randn(3, 4, 9, 7),), (x[:1, :, :2] / 99,))
    assert "Loop" in [node.op_type for node in graph.node]


INTERPOLATIONS = [
    *((mode, axes, {}) for mode in ("nearest", "nearest-exact") for axes in (1, 2, 3)),
    *(
        (mode, axes, {"align_corners": corners})
        for mode, axes in (("linear", 1), ("bilinear", 2), ("bicubic", 2), ("trilinear", 3))
        for corners in (False, True)
    ),
    *((mode, 2, {"antialias": True}) for mode in ("bilinear", "bicubic")),
]


@pytest.mark.parametrize(("mode", "axes", "options"), INTERPOLATIONS)
def test_interpolation(file, mode, axes, options):
    def inputs(*sides):
        return (torch.randn(1, 2, *sides[:axes]),)

    def module(key, amounts):
        resize = Calling(lambda x: tuple(F.interpolate(x, mode=mode, **options, **{key: each}) for each in amounts))
        return traced(resize, *inputs(14, 10, 3))

    calls = inputs(14, 10, 3), inputs(26, 6, 7), inputs(2, 47, 5)
    assert_agrees(module("size", [1, 2, 7, 16, 22, 46 if axes < 3 else 12]), file, *calls)
    assert_agrees(module("scale_factor", [0.5, 0.75, 1.5, 2, 3]), file, *calls)
    # These fix the sizes of the example.
    keeping = [(1.05, 1.3, 1.05)[:axes], (2.05, 0.5, 2.05)[:axes], (1.05, 13.5, 1)[:axes]]
    assert_agrees(module("scale_factor", [1 / 3, 0.7, 8 / 7, 1.25, 2.1, *keeping]), file, calls[0])


def test_interpolation_to_the_size_of_another_tensor(file):
    module = Calling(lambda x: x + F.interpolate(x[..., ::3, 2:], size=x.shape[-2:]))
    assert_agrees(traced(module, torch.randn(1, 2, 9, 16)), file, (torch.randn(2, 2, 46, 16),))


@pytest.mark.parametrize("gradients", [True, False])
def test_multi_head_attention(file, gradients):
    module = Calling(lambda x, attend: attend(x, x, x), nn.MultiheadAttention(8, 2, batch_first=True))
    assert_agrees(traced(module, torch.randn(2, 5, 8), gradients=gradients), file, (torch.randn(3, 4, 8),))


def small_cnn():
    layers = nn.Conv2d(1, 2, 3), nn.BatchNorm2d(2), nn.ReLU(True), nn.MaxPool2d(2), nn.Flatten(), nn.Dropout()
    return nn.Sequential(*layers, nn.Linear(18, 3)).eval()


@pytest.mark.parametrize(
    "layers", [small_cnn(), nn.AdaptiveAvgPool2d((2, 4)), nn.Sequential(Calling(lambda x: x + torch.ones(8, 8)))]
)
def test_sizes_that_the_code_relies_on_are_fixed(file, layers):
    graph = assert_agrees(traced(layers, torch.randn(2, 1, 8, 8)), file, (torch.randn(5, 1, 8, 8),))
    assert shapes_of(graph.input)["input"][::2] == ["batch", 8]


@pytest.mark.parametrize("make", [script, lambda model: freeze(traced(model, torch.randn(2, 1, 8, 8)))])
def test_inputs_without_an_example_are_guessed(file, make):
    assert_agrees(make(small_cnn()), file, (torch.randn(5, 1, 8, 8),))
    assert "guess" in inspect(file)["warnings"][0]


class Wrapper(nn.Module):
    def __init__(self):
        super().__init__()
        self.inner = traced(small_cnn(), torch.randn(2, 1, 8, 8))

    def forward(self, inputs: dict[str, torch.Tensor]):
        outputs = {"scores": self.inner(inputs["image"]).softmax(dim=-1)}
        outputs["größe"] = inputs["offset"][:, 1:] * 2 + inputs["image"].shape[0]
        return outputs


def test_script_around_a_trace(file):
    assert_agrees(script(Wrapper().eval()), file, {"image": torch.randn(3, 1, 8, 8), "offset": torch.randn(3, 4)})


def doubled(_module, inputs: tuple[torch.Tensor]) -> tuple[torch.Tensor]:
    return (inputs[0] * 2,)


def hooked():
    module = nn.Linear(3, 3)
    module.register_forward_pre_hook(doubled)
    return script(module)


REFUSED = {
    "forward hooks": hooked,
    "Missing operators: torch.fft_fft .*torch.sort": lambda: Calling(lambda x: torch.fft.fft(x.sort()[0])),
    "training mode": lambda: trace(nn.BatchNorm1d(3, track_running_stats=False), torch.randn(2, 3)),
    "weight is changed": lambda: Calling(lambda x, norm: x + norm.running_mean.add_(1), nn.BatchNorm1d(3)),
}


@pytest.mark.parametrize("reason", REFUSED)
def test_what_cannot_be_lowered_opens_with_its_weights(file, reason):
    module = REFUSED[reason]()
    module = traced(module, torch.randn(2, 3)) if isinstance(module, Calling) else module
    module.save(file)
    (warning,) = inspect(file)["warnings"]
    assert re.match(rf"The TorchScript code cannot be lowered: code/__torch__.*\.py, line \d+: .*{reason}", warning)
    if module.state_dict():
        assert_same(tensors_of(file), module.state_dict())
    refusal = run("convert", file, file.with_suffix(".onnx"), status=2).stderr
    assert re.search(rf"gives no graph.*{reason}", refusal)
