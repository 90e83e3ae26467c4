"""Graphs with onnxruntime's outputs: draws of each operator family, the fusions, and a small BERT."""

import collections
import itertools

import onnx
import torch
from onnx import AttributeProto, helper
from operator_cases import FAMILIES
from running import Builder, run_cli, run_peer
from traced_models import bert_inputs

SEEDS = 300
# The bytes of tensors that a family may take.
BUDGETS = {"convolutions": 70_000, "fused_layers": 90_000, "fused_wide_convolutions": 220_000}
BUDGETS |= dict.fromkeys(["pooling", "resizing", "attention", "fused_attention"], 55_000)
USUAL_BUDGET = 28_000


def newer_operators(b):
    """Those that neither ONNX 1.12 nor another family has."""
    b.opset = 24
    match b.pick("Col2Im", "CenterCropPad", "DeformConv", "RotaryEmbedding", "TensorScatter", "Swish", "BitwiseNot"):
        case "Col2Im":
            b.node("Col2Im", b.input([1, 8, 6]), b.either([4, 4]), b.either([2, 2]), strides=[1, 2])
        case "CenterCropPad":
            b.node("CenterCropPad", b.input([2, 5, 4]), b.either([2, 7]), axes=[1, 2])
        case "DeformConv":
            operands = b.input([1, 2, 4, 3]), b.weight([3, 2, 2, 2]), b.input([1, 8, 3, 2]), b.weight([3])
            b.node("DeformConv", *operands, b.pick("", b.input([1, 4, 3, 2])))
        case "RotaryEmbedding":
            operands = b.input([1, 2, 3, 4]), b.weight([5, 2]), b.weight([5, 2]), b.given([[4, 0, 2]])
            b.node("RotaryEmbedding", *operands, interleaved=b.pick(0, 1))
        case "TensorScatter":
            mode = b.pick("linear", "circular")
            starts = b.given([1, 2 if mode == "linear" else 3])
            b.node("TensorScatter", b.input([2, 4, 3]), b.input([2, 2, 3]), starts, mode=mode)
        case "Swish":
            b.node("Swish", b.input([7]), alpha=0.7)
        case op:
            b.node(op, b.input([7], b.pick("int32", "uint8")))


def traits_of(builder):
    """What may send a draw down another path of a kernel."""
    operands = {name: ("input", array.dtype.name, array.ndim > 0) for name, array in builder.inputs.items()}
    operands |= {each.name: ("weight", each.data_type, bool(each.dims)) for each in builder.weights}
    operands |= {name: node.op_type for node in builder.nodes for name in node.output}
    traits = set()
    for node in builder.nodes:
        op = (node.op_type, builder.opset)
        traits |= {(op, place, operands.get(name)) for place, name in enumerate(node.input)}
        traits.add((op, len(node.output)))
        settings = []
        for attribute in node.attribute:
            kinds = {
                AttributeProto.STRING: attribute.s if attribute.name != "equation" else attribute.s.count(b","),
                AttributeProto.INT: attribute.i if attribute.name == "to" else max(-1, min(attribute.i, 2)),
                AttributeProto.INTS: (len(attribute.ints), min(max(attribute.ints, default=0), 2)),
                AttributeProto.GRAPH: len(attribute.g.node),
            }
            settings.append((op, attribute.name, kinds.get(attribute.type)))
        traits |= {*settings, *itertools.combinations(settings, 2)}
        traits |= {(setting, operands.get(node.input[0])) for setting in settings}
    return traits


Draw = collections.namedtuple("Draw", "seed builder outputs traits size")


def draws_of(family, budget):
    for seed in range(40 if family.__name__ == "fused_wide_convolutions" else SEEDS):
        builder = Builder(seed)
        family(builder)
        size = sum(each.nbytes for each in builder.inputs.values()) + sum(each.ByteSize() for each in builder.weights)
        if size > budget:
            continue
        try:
            outputs = run_peer(builder.model(), builder.inputs)
        except Exception:  # It lacks many dtypes, and its exceptions share no other base.
            continue
        # The seed's remainder makes a family with few traits keep a dozen draws.
        traits = traits_of(builder) | {seed % 12}
        yield Draw(seed, builder, outputs, traits, size + sum(each.nbytes for each in outputs))


def varied(draws, budget):
    """Takes the draw with the most new traits for its size, for as long as one fits."""
    # With fewer bytes than this, a wrong kernel may be right by chance.
    draws = [draw for draw in draws if draw.size >= 32]
    chosen, seen = [], set()
    while draws := [draw for draw in draws if draw.size <= budget and draw.traits - seen]:
        best = max(draws, key=lambda draw: len(draw.traits - seen) / max(draw.size, 1000))
        chosen.append(best)
        seen |= best.traits
        budget -= best.size
    return sorted(chosen, key=lambda draw: draw.seed)


def add_prefix(graph, prefix):
    for value in (*graph.input, *graph.output, *graph.initializer):
        value.name = prefix + value.name
    for node in graph.node:
        for names in (node.input, node.output):
            names[:] = [name and prefix + name for name in names]
        for attribute in node.attribute:
            if attribute.type == AttributeProto.GRAPH:
                add_prefix(attribute.g, prefix)


def side_by_side(draws):
    """One model for all the draws, as a process for each would be slow. Names start with the seed."""
    whole, inputs, outputs = helper.make_graph([], "draws", [], []), {}, {}
    for draw in draws:
        graph, prefix = draw.builder.model().graph, f"s{draw.seed}_"
        add_prefix(graph, prefix)
        whole.MergeFrom(graph)
        inputs |= {prefix + name: array for name, array in draw.builder.inputs.items()}
        outputs |= {value.name: array for value, array in zip(graph.output, draw.outputs, strict=True)}
    opsets = [helper.make_opsetid("", draws[0].builder.opset)]
    return helper.make_model(whole, opset_imports=opsets, ir_version=10), inputs, outputs


def add(suite, name, model, calls, fuses):
    file = suite.folder / f"{name}.onnx"
    onnx.save(model, file)
    settings = {}
    if fuses:
        profiles = [run_cli(file, inputs, "--profile", "--bench", "1")[1]["profile"] for inputs, _ in calls]
        settings["fused_nodes"] = [sum(len(step["nodes"]) - 1 for step in steps) for steps in profiles]
        settings["winograd_steps"] = [sum("Winograd" in step["implementation"] for step in steps) for steps in profiles]
        settings |= {"also_unfused": True, "also_packed": len(calls) > 1}
    suite.add_runs(name, file, calls, **settings)


def add_judged(suite, name, model, feeds):
    names = [value.name for value in model.graph.output]
    add(suite, name, model, [(feed, dict(zip(names, run_peer(model, feed), strict=True))) for feed in feeds], True)


def with_open_axes(builder, *axes):
    model = builder.model()
    for axis, name in zip(model.graph.input[0].type.tensor_type.shape.dim, axes, strict=True):
        if name:
            axis.dim_param = name
    return model


def residual_block(suite):
    """Narrow at both ends, so that the tensors are small. The sizes take 4 × 4 tiles, 2 × 2 tiles and neither."""
    b = Builder(0)

    def layer(x, inputs, outputs, side):
        weights = b.fixed(b.values([outputs, inputs, side, side]) / (side * inputs**0.5))
        x = b.node("Conv", x, weights, b.weight([outputs]), pads=[side // 2] * 4)
        lists = [b.weight([outputs]) for _ in range(3)] + [b.fixed(abs(b.values([outputs])) + 0.5)]
        return b.node("BatchNormalization", x, *lists)

    start = b.node("HardSwish", layer(b.input([1, 2, 1, 1]), 2, 32, 1))
    x = b.node("Clip", layer(start, 32, 32, 3), b.fixed(0, "float32"), b.fixed(6, "float32"))
    x = b.node("Relu", b.node("Add", layer(x, 32, 32, 3), start))
    b.node("Sigmoid", b.node("Mul", layer(x, 32, 2, 1), b.fixed(0.1, "float32")))
    feeds = [{"input0": b.values(shape)} for shape in ([1, 2, 27, 25], [2, 2, 9, 11], [1, 2, 5, 4])]
    add_judged(suite, "residual_block", with_open_axes(b, "batch", "", "height", "width"), feeds)


def wide_products(suite):
    """The draws with this many channels are square, and too large to keep."""
    b = Builder(0)
    x = b.node("Add", b.node("MatMul", b.input([1, 4]), b.weight([4, 1100])), b.weight([1100]))
    b.node("Add", b.node("MatMul", b.node("Gelu", x), b.weight([1100, 5])), b.weight([5]))
    feeds = [{"input0": b.values([rows, 4])} for rows in (1, 7, 150)]
    add_judged(suite, "wide_products", with_open_axes(b, "rows", ""), feeds)


class Positional(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, input_ids, attention_mask, token_type_ids):
        return tuple(self.model(input_ids, attention_mask, token_type_ids).values())


def bert(suite):
    """At opset 14, PyTorch spells LayerNorm and GELU out."""
    from transformers import BertConfig, BertModel  # slow to import

    sizes = {"vocab_size": 100, "hidden_size": 16, "intermediate_size": 24, "max_position_embeddings": 40}
    for attention, opset in (("eager", 14), ("sdpa", 17)):
        torch.manual_seed(0)
        config = BertConfig(**sizes, num_hidden_layers=2, num_attention_heads=2, attn_implementation=attention)
        model = BertModel(config)
        for parameter in model.parameters():
            parameter.data += torch.randn_like(parameter) / 4
        example, file = bert_inputs(2, 8), suite.scratch / "bert.onnx"
        torch.onnx.export(
            Positional(model).eval(),
            tuple(example.values()),
            file,
            input_names=list(example),
            output_names=["hidden", "pooled"],
            dynamic_axes={name: {0: "batch", 1: "sequence"} for name in example},
            opset_version=opset,
            dynamo=False,
        )
        # The last shape is the first again, for a session that has had others since.
        feeds = [bert_inputs(*shape) for shape in ((2, 8), (1, 2), (3, 13), (1, 37), (2, 8))]
        feeds = [{name: tensor.numpy() for name, tensor in feed.items()} for feed in feeds]
        add_judged(suite, f"bert_{attention}", onnx.load(file), feeds)


def write(suite):
    for family in (*FAMILIES, newer_operators):
        name = family.__name__
        budget = BUDGETS.get(name, USUAL_BUDGET)
        draws = sorted(varied(draws_of(family, budget), budget), key=lambda draw: draw.builder.opset)
        print(f"{name}: {len(draws)} draws")
        for opset, group in itertools.groupby(draws, lambda draw: draw.builder.opset):
            model, inputs, outputs = side_by_side(list(group))
            add(suite, f"{name}_{opset}", model, [(inputs, outputs)], name.startswith("fused"))
    residual_block(suite)
    wide_products(suite)
    bert(suite)
