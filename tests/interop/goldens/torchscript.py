"""The modules of test_torchscript.py, on smaller inputs, with PyTorch's outputs."""

import re

import test_torchscript as cases
import torch
from emberscope import inspect
from goldens.suite import from_root
from make_fixtures import remove_source_paths
from test_torchscript import small_cnn, traced
from torch import nn
from torch.jit._freeze import freeze
from torch.jit._script import script
from torch.nn import functional as F
from torch_cases import Calling, flattened
from traced_models import bert_inputs, traced_bert


def saved(suite, name, module):
    file = suite.folder / f"{name}.pt"
    module.save(file)
    remove_source_paths(file)
    return file


def add(suite, name, module, *calls):
    """Each call is a dict for a module that takes one, or else a tensor."""
    file = saved(suite, name, module)
    graph = inspect(file)["graph"]
    runs = []
    for call in calls:
        given = call if isinstance(call, dict) else {graph["inputs"][0]["name"]: call}
        inputs = {key: tensor.numpy().copy() for key, tensor in given.items()}
        with torch.no_grad():
            result = module(call)
        names = list(result) if isinstance(result, dict) else [each["name"] for each in graph["outputs"]]
        runs.append((inputs, {key: each.detach().numpy() for key, each in zip(names, flattened(result), strict=True)}))
    shapes = {each["name"]: each["shape"] for each in graph["inputs"]}
    suite.add_runs(name, file, runs, input_shapes=shapes, also_exported=True)


def operators(suite):
    for name, module in cases.CASES.items():
        # Their weights were drawn on import, before the seed was set.
        for layer in module.modules():
            if hasattr(layer, "reset_parameters"):
                layer.reset_parameters()
        calls = torch.randn(2, 4, 5, 3), torch.randn(1, 4, 6, 7)
        add(suite, name.replace(" ", "_"), traced(module, torch.randn(2, 4, 5, 3)), *calls)


def interpolation(suite):
    def resizing(axes, key, amounts):
        modes = [(mode, options) for mode, count, options in cases.INTERPOLATIONS if count == axes]
        return Calling(
            lambda x: tuple(
                F.interpolate(x, mode=mode, **options, **{key: each}) for mode, options in modes for each in amounts
            )
        )

    for axes in (1, 2, 3):
        first, second = torch.randn(1, 1, *(6, 4, 3)[:axes]), torch.randn(1, 1, *(2, 7, 2)[:axes])
        sizes = [1, 5] if axes == 3 else [1, 2, 9]
        add(suite, f"to_size_{axes}d", traced(resizing(axes, "size", sizes), first), first, second)
        add(suite, f"by_factor_{axes}d", traced(resizing(axes, "scale_factor", [0.75, 1.5]), first), first, second)
        # These fix the sizes of the example.
        factors = [0.7, 1.2, (1.05, 1.3, 1.05)[:axes], (2.05, 0.5, 2.05)[:axes]]
        add(suite, f"by_odd_factor_{axes}d", traced(resizing(axes, "scale_factor", factors), first), first)
    module = traced(Calling(lambda x: x + F.interpolate(x[..., ::3, 2:], size=x.shape[-2:])), torch.randn(1, 2, 9, 5))
    add(suite, "to_size_of_another", module, torch.randn(1, 2, 9, 5), torch.randn(2, 2, 4, 7))


def encoder(suite, name, mask, gradients, **options):
    """Without gradients, PyTorch traces its fused operators."""
    layer = nn.TransformerEncoderLayer(8, 2, 16, **{"batch_first": True} | options)

    def encode(x, layers):
        rows = x if layer.self_attn.batch_first else x.transpose(0, 1)
        padding = rows[..., 0].cumsum(1) - rows[:, :1, 0] > 0.5 if mask in ("padding", "both") else None
        future = torch.ones(rows.size(1), rows.size(1)).triu(1).bool() if mask in ("causal", "both") else None
        return layers(x, future, padding, is_causal=False)

    module = Calling(encode, nn.TransformerEncoder(layer, 1, enable_nested_tensor=False))
    module = traced(module, torch.randn(2, 5, 8), gradients=gradients)
    add(suite, name, module, torch.randn(2, 5, 8), torch.randn(3, 7, 8))


def attention(suite):
    encoder(suite, "encoder_masked", "both", True)
    encoder(suite, "encoder_sequence_first", "padding", True, batch_first=False, norm_first=True)
    encoder(suite, "encoder_fused", "none", False)
    encoder(suite, "encoder_fused_causal", "causal", False, norm_first=True, activation="gelu")
    encoder(suite, "encoder_fused_masked", "both", False)

    def rows(*lengths):
        x = torch.randn(len(lengths), 6, 8)
        x[..., 0] = torch.arange(6) >= torch.tensor(lengths)[:, None]
        return x

    stack = nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 16, batch_first=True), 2)
    module = Calling(lambda x, layers: layers(x, src_key_padding_mask=x[..., 0] > 0), stack)
    add(suite, "encoder_nested", traced(module, rows(6, 3), gradients=False), rows(6, 2, 4), rows(1, 3))

    for name, gradients in (("attention", True), ("attention_fused", False)):
        module = Calling(lambda x, attend: attend(x, x, x), nn.MultiheadAttention(8, 2, batch_first=True))
        module = traced(module, torch.randn(2, 5, 8), gradients=gradients)
        add(suite, name, module, torch.randn(2, 5, 8), torch.randn(3, 4, 8))

    blind = bert_inputs(2, 4) | {"attention_mask": torch.tensor([[1, 1, 1, 0], [0, 0, 0, 0]])}
    add(suite, "bert_sdpa", traced_bert("sdpa")[0], bert_inputs(3, 7), blind)
    add(suite, "bert_eager_frozen", freeze(traced_bert("eager")[0]), bert_inputs(3, 7), blind)


def input_shapes(suite):
    example, images = torch.randn(2, 1, 8, 8), torch.randn(3, 1, 8, 8)
    add(suite, "fixed_by_linear", traced(small_cnn(), example), images)
    add(suite, "fixed_by_pool", traced(nn.AdaptiveAvgPool2d((2, 4)), example), images)
    add(suite, "fixed_by_constant", traced(nn.Sequential(Calling(lambda x: x + torch.ones(8, 8))), example), images)
    add(suite, "scripted", script(small_cnn()), images)
    add(suite, "frozen", freeze(traced(small_cnn(), example)), images)
    add(suite, "script_around_trace", script(cases.Wrapper().eval()), {"image": images, "offset": torch.randn(3, 4)})


def refusals(suite):
    for reason, make in cases.REFUSED.items():
        module = make()
        module = traced(module, torch.randn(2, 3)) if isinstance(module, Calling) else module
        name = "refused_" + "_".join(re.findall("[a-z]+", reason.lower())[:2])
        suite.cases[name] = {"model": from_root(saved(suite, name, module)), "refusal": reason}
        suite.keep(name, {key: tensor.numpy() for key, tensor in module.state_dict().items()})


def write(suite):
    for group in (operators, interpolation, attention, input_shapes, refusals):
        torch.manual_seed(0)
        group(suite)
