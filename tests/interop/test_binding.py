"""A graph that is given a checkpoint's weights computes what PyTorch does with them, or asks what it cannot tell."""

import onnx
import pytest
import torch
from emberscope import run
from running import RefusedError, assert_close, run_cli
from torch import nn

pytestmark = pytest.mark.filterwarnings("ignore")


def trained(module, seed):
    """No two tensors are equal, as the exporter would merge those."""
    torch.manual_seed(seed)
    module.load_state_dict({name: torch.rand(value.shape) / 2 for name, value in module.state_dict().items()})
    return module.eval()


def exported(module, file, x, **options):
    torch.onnx.export(module, (x,), file, input_names=["x"], dynamo=False, **options)
    return file


def saved(weights, file):
    torch.save(weights, file)
    return file


def assert_binds(graph, checkpoint, module, x, *options):
    outputs, report = run_cli(graph, {"x": x.numpy()}, "--weights", checkpoint, *options)
    assert report["guesses"] == []
    assert_close(outputs, [module(x).detach().numpy()], 1e-5)


def test_the_epsilon_of_folded_norms_is_known_or_asked_for(tmp_path):
    module = trained(nn.Sequential(nn.Conv2d(2, 6, 3), nn.BatchNorm2d(6, eps=1e-3), nn.ReLU()), 0)
    x = torch.randn(1, 2, 5, 5)
    graph = exported(module, tmp_path / "graph.onnx", x)
    assert_binds(graph, saved(module.state_dict(), tmp_path / "same.pt"), module, x)

    later = saved(trained(module, 1).state_dict(), tmp_path / "later.pt")
    with pytest.raises(RefusedError, match="--epsilon"):
        assert_binds(graph, later, module, x)
    assert_binds(graph, later, module, x, "--epsilon", "1e-3")


@pytest.mark.parametrize("opset", [14, 17])
@pytest.mark.parametrize("norm_first", [False, True])
def test_the_graph_tells_the_order_of_a_burn_transformers_norms(tmp_path, norm_first, opset):
    module = trained(nn.Sequential(nn.TransformerEncoderLayer(8, 2, 16, norm_first=norm_first)), 0)
    x = torch.randn(3, 1, 8)
    graph = exported(module, tmp_path / "graph.onnx", x, opset_version=opset)
    later = saved(trained(module, 1).state_dict(), tmp_path / "later.pt")
    run("convert", later, tmp_path / "later.bpk", "--norm-first", str(norm_first).lower())
    assert_binds(graph, tmp_path / "later.bpk", module, x)


def test_weights_in_constant_nodes_are_replaced(tmp_path):
    module = trained(nn.Sequential(nn.Linear(4, 4), nn.Tanh(), nn.Linear(4, 2)), 0)
    x = torch.randn(2, 4)
    model = onnx.load(exported(module, tmp_path / "graph.onnx", x))
    for weight in model.graph.initializer:
        model.graph.node.insert(0, onnx.helper.make_node("Constant", [], [weight.name], value=weight))
    model.graph.ClearField("initializer")
    assert_binds(model, saved(trained(module, 1).state_dict(), tmp_path / "later.pt"), module, x)


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.input_layernorm = nn.LayerNorm(4)
        self.post_attention_layernorm = nn.LayerNorm(4)

    def forward(self, x):
        return self.post_attention_layernorm(x + self.input_layernorm(x).tanh())


def test_norms_under_other_names_are_paired_rightly_or_asked_about(tmp_path):
    module, x = trained(Block(), 0), torch.arange(4.0)[None]
    graph = exported(module, tmp_path / "graph.onnx", x, opset_version=17)
    weights = trained(module, 1).state_dict()

    def renamed(*norms):
        names = [f"{norm}.{field}" for norm in norms for field in ("weight", "bias")]
        return names, saved(dict(zip(names, weights.values(), strict=True)), tmp_path / "later.pt")

    _, as_in_llama_cpp = renamed("attn_norm", "ffn_norm")
    assert_binds(graph, as_in_llama_cpp, module, x)

    names, misleading = renamed("attention_start", "other")
    with pytest.raises(RefusedError, match="needs a guess"):
        assert_binds(graph, misleading, module, x)
    pairs = [word for pair in zip(weights, names, strict=True) for word in ("--pair", "=".join(pair))]
    assert_binds(graph, misleading, module, x, *pairs)
