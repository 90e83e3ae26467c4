"""Each function draws one random graph of a family of operators into a Builder."""

import math

import numpy as np
from onnx import TensorProto, helper

NUMBERS = ["float32", "float32", "float64", "float16", "int32", "int64"]


def broadcastable(b, shape):
    return [b.pick(size, size, 1) for size in shape][b.number(0, len(shape)) :]


def unary(b):
    ops = """Abs Acos Acosh Asin Asinh Atan Atanh Ceil Celu Cos Cosh Elu Erf Exp Floor Gelu HardSigmoid HardSwish IsInf
        IsNaN LeakyRelu Log Mish Neg Reciprocal Relu Round Selu Shrink Sigmoid Sign Sin Sinh Softplus Softsign Sqrt Tanh
        ThresholdedRelu Clip"""
    op = b.pick(*ops.split())
    takes_alpha = op in ("Celu", "Elu", "HardSigmoid", "LeakyRelu", "Selu", "ThresholdedRelu")
    attributes = {"alpha": b.random.uniform(0.1, 2)} if takes_alpha else {}
    bounds = [b.pick("", b.either(-0.5, "float32")), b.either(b.pick(1, -1), "float32")] if op == "Clip" else []
    b.node(op, b.given(3 * b.values(b.shape(1, 4, 12))), *bounds, **attributes)


def binary(b):
    op = b.pick(
        *[
            "Add",
            "Sub",
            "Mul",
            "Div",
            "Add",
            "Mul",
            "Max",
            "Min",
            "Mod",
            "Pow",
            "Equal",
            "Less",
            "GreaterOrEqual",
            "PRelu",
            "Sum",
            "Mean",
            "Where",
        ]
    )
    dtype = "float32" if op in ("PRelu", "Sum", "Mean", "Pow") else b.pick(*NUMBERS)
    shape = b.shape(0, 4, b.pick(5, 20))
    first = b.values(shape if op == "PRelu" else b.pick(shape, broadcastable(b, shape)), dtype)
    second = b.values(b.pick(shape, broadcastable(b, shape)), dtype)
    condition = [b.input(broadcastable(b, shape), "bool")] if op == "Where" else []
    attributes = {"fmod": int("float" in dtype or b.pick(0, 1))} if op == "Mod" else {}
    b.node(op, *condition, b.given(first), b.either(np.where(second == 0, 1, second), dtype), **attributes)


def bits(b):
    op = b.pick("BitwiseAnd", "BitwiseOr", "BitwiseXor", "BitShift", "And", "Or", "Xor")
    dtype = b.pick("uint8", "uint32", "uint64") if op.startswith("Bit") else "bool"
    shape = b.shape()
    attributes = {"direction": b.pick("LEFT", "RIGHT")} if op == "BitShift" else {}
    b.node(op, b.input(shape, dtype), b.input(broadcastable(b, shape), dtype), **attributes)


def casts(b):
    types = [*NUMBERS, "uint8", "int8", "int16", "uint64", "bool"]
    values = np.abs(b.values(b.shape()) * 30).clip(0, 127).astype(b.pick(*types))
    b.node("Cast", b.given(values), to=helper.np_dtype_to_tensor_dtype(np.dtype(b.pick(*types))))


def reductions(b):
    op = "Reduce" + b.pick(
        *["Sum", "Mean", "Sum", "Mean", "Max", "Min", "Prod", "L1", "L2", "LogSum", "LogSumExp", "SumSquare"]
    )
    shape = b.shape(1, 4, 4 if op == "ReduceProd" else b.pick(5, 24))
    dtype = b.pick("float32", "float64", "int64") if op[6:] in ("Sum", "Max", "Min", "L1") else "float32"
    axes = b.random.permutation(len(shape))[: b.number(0, len(shape))] - b.pick(0, len(shape))
    values = b.values(shape, dtype)
    b.node(op, b.given(abs(values) if op == "ReduceLogSum" else values), b.either(axes), keepdims=b.pick(0, 1))


def ordering(b):
    shape = b.shape()
    x, axis = b.input(shape, b.pick("float32", "int32", "int64")), b.axis(shape)
    match b.pick("ArgMax", "ArgMin", "TopK", "CumSum", "Unique", "NonZero"):
        case "TopK":
            b.node("TopK", x, b.either([b.number(1, shape[axis])]), axis=axis, largest=b.pick(0, 1), outputs=2)
        case "CumSum":
            b.node("CumSum", x, b.either(axis), exclusive=b.pick(0, 1), reverse=b.pick(0, 1))
        case "Unique":
            b.node("Unique", x, sorted=b.pick(0, 1), outputs=4, **b.pick({}, {"axis": axis}))
        case "NonZero":
            b.node("NonZero", x)
        case op:
            b.node(op, x, axis=axis, keepdims=b.pick(0, 1), select_last_index=b.pick(0, 1))


def layout(b):
    shape, dtype = b.shape(), b.pick(*NUMBERS, "uint8")
    x, axis, rank = b.input(shape, dtype), b.axis(shape), len(shape)
    match b.pick("Transpose", "Slice", "Pad", "Pad", "Tile", "Expand", "Split", "Concat", "Trilu", "DepthToSpace"):
        case "Transpose":
            b.node("Transpose", x, perm=b.random.permutation(rank).tolist())
        case "Slice":
            lists = b.numbers(rank, -7, 3), b.numbers(rank, -2, 9), range(rank), [b.pick(1, 1, 2, -1) for _ in shape]
            b.node("Slice", x, *map(b.either, lists))
        case "Pad":
            mode = b.pick("constant", "edge", "reflect", "wrap")
            pads = [b.number(-1 if mode == "constant" and size > 2 else 0, size - 1) for size in shape * 2]
            b.node("Pad", x, b.either(pads), b.either(3, dtype), mode=mode)
        case "Tile":
            b.node("Tile", x, b.either(b.numbers(rank, 1, 3)))
        case "Expand":
            b.node("Expand", x, b.either([2] + [b.pick(1, size if size > 1 else 3) for size in shape]))
        case "Split":
            cut = b.number(0, shape[axis])
            b.node("Split", x, b.either([cut, shape[axis] - cut]), axis=axis, outputs=2)
        case "Concat":
            shape[axis] = b.number(0, 3)
            b.node("Concat", x, b.input(shape, dtype), x, axis=axis)
        case "Trilu":
            b.node("Trilu", b.input(b.shape(2)), b.either(b.number(-4, 4)), upper=b.pick(0, 1))
        case _:
            moved = b.node("DepthToSpace", b.input([2, 36, 2, 3]), blocksize=b.pick(2, 6), mode=b.pick("DCR", "CRD"))
            b.node("SpaceToDepth", moved, blocksize=2)


def indexing(b):
    shape, dtype = b.shape(), b.pick("float32", "int64")
    x, axis = b.input(shape, dtype), b.axis(shape)
    along = [b.number(1, size) for size in shape]
    indices = b.either(b.random.integers(-shape[axis], shape[axis], along))
    depth = b.number(1, len(shape))
    tuples = b.either(np.stack([b.random.integers(-size, size, 3) for size in shape[:depth]], -1))
    reduction = b.pick("add", "mul", "max", "min")
    match b.pick("Gather", "GatherElements", "GatherND", "ScatterElements", "ScatterND", "OneHot", "Compress"):
        case "GatherND":
            b.node("GatherND", x, tuples)
        case "ScatterElements":
            b.node("ScatterElements", x, indices, b.input(along, dtype), axis=axis, reduction=reduction)
        case "ScatterND":
            b.node("ScatterND", x, tuples, b.input([3, *shape[depth:]], dtype), reduction=reduction)
        case "OneHot":
            b.node("OneHot", indices, b.either(4), b.either([-1, 2], "float32"), axis=axis)
        case "Compress":
            b.node("Compress", x, b.input([shape[axis]], "bool"), axis=axis)
        case op:
            b.node(op, x, indices, axis=axis)


def products(b):
    rows, depth, columns = b.numbers(3, 1, b.pick(3, 40, 150))
    match b.pick("MatMul", "Gemm", "Einsum", "Det"):
        case "MatMul":
            batch, dtype = b.shape(0, 2, 3), b.pick(*NUMBERS)
            left = b.pick([depth], [*broadcastable(b, batch), rows, depth], [*batch, rows, depth])
            right = b.pick([depth], [depth, columns], [*broadcastable(b, batch), depth, columns])
            b.node("MatMul", b.input(left, dtype), b.either(b.values(right, dtype)))
        case "Gemm":
            first, second = b.pick(1, -1), b.pick(1, -1)
            operands = b.input([rows, depth][::first]), b.either(b.values([depth, columns][::second]))
            added = b.pick("", b.either(b.values(broadcastable(b, [rows, columns]))))
            scales = {"alpha": b.pick(1.0, 0.5), "beta": b.pick(1.0, -2.0)}
            b.node("Gemm", *operands, added, transA=int(first < 0), transB=int(second < 0), **scales)
        case "Einsum":
            sizes = dict(zip("abcde", b.numbers(5, 1, 4), strict=True))
            terms = ["".join(b.random.permutation(list(sizes))[: b.number(1, 3)]) for _ in range(b.number(1, 3))]
            kept = "".join(b.random.permutation(sorted(set("".join(terms))))[: b.number(0, 3)])
            operands = [b.input([sizes[letter] for letter in term]) for term in terms]
            b.node("Einsum", *operands, equation=",".join(terms) + "->" + kept)
        case _:
            b.node("Det", b.input([*b.shape(0, 2, 3), min(rows, 5), min(rows, 5)]))


def window(b, rank, dilates=True):
    """The kernel, a plane that holds it, and the attributes."""
    kernel, dilations = b.numbers(rank, 1, 3), b.numbers(rank, 1, b.pick(1, 1, 2) if dilates else 1)
    attributes = {"kernel_shape": kernel, "strides": b.numbers(rank, 1, 2)}
    if max(dilations) == 1 and b.pick(True, False, False):
        attributes["auto_pad"] = b.pick("SAME_UPPER", "SAME_LOWER", "VALID")
        attributes["strides"] = [min(pair) for pair in zip(kernel, attributes["strides"], strict=True)]
    else:
        attributes |= {"pads": [b.number(0, size - 1) for size in kernel * 2], "dilations": dilations}
    return kernel, b.numbers(rank, 5, 16 if rank < 3 else 7), attributes


def convolutions(b):
    kernel, plane, attributes = window(b, b.pick(1, 2, 2, 3))
    if "pads" in attributes and b.pick(True, False, False):
        attributes["pads"] = b.numbers(2 * len(plane), 0, 2)
    groups = b.pick(1, 1, 2, 16)
    inputs, outputs = (b.pick(1, 3, 8, 16, 24) if groups < 16 else b.pick(1, 1, 2) for _ in range(2))
    op = b.pick("Conv", "Conv", "ConvTranspose")
    if op == "ConvTranspose" and "pads" in attributes:
        attributes["output_padding"] = [b.number(0, stride - 1) for stride in attributes["strides"]]
    weights = [groups * outputs, inputs] if op == "Conv" else [groups * inputs, outputs]
    operands = b.input([b.number(1, 2), groups * inputs, *plane]), b.either(b.values(weights + kernel))
    b.node(op, *operands, b.pick("", b.either(b.values([groups * outputs]))), group=groups, **attributes)


def feature_maps(b, plane):
    """Plain, or in the layout that a convolution leaves."""
    channels = b.pick(3, 16, 20)
    x = b.input([b.number(1, 2), channels, *plane])
    return b.pick(x, b.node("Conv", x, b.weight([channels, channels] + [1] * len(plane)))), channels


def pooling(b):
    op = b.pick("MaxPool", "AveragePool", "MaxPool", "AveragePool", "LpPool", "Global")
    _, plane, attributes = window(b, b.pick(1, 2, 2, 3))
    x, _ = feature_maps(b, plane)
    if op == "Global":
        b.node(b.pick("GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool"), x)
        return
    attributes |= {
        "MaxPool": b.pick({}, {"outputs": 2, "storage_order": b.pick(0, 1)}),
        "AveragePool": {"count_include_pad": b.pick(0, 1)},
        "LpPool": {"p": b.number(1, 3)},
    }[op]
    b.node(op, x, ceil_mode=int("pads" in attributes and b.pick(0, 1)), **attributes)


def normalisation(b):
    plane = b.shape(1, 3)
    x, channels = feature_maps(b, plane)
    scale, shift = b.either(b.values([channels])), b.weight([channels])
    match b.pick(
        *[
            "BatchNormalization",
            "InstanceNormalization",
            "Group",
            "Layer",
            "RMS",
            "LRN",
            "Lp",
            "Softmax",
            "LogSoftmax",
            "Hardmax",
        ]
    ):
        case "BatchNormalization":
            b.node("BatchNormalization", x, scale, shift, shift, b.fixed(abs(b.values([channels])) + 0.1))
        case "InstanceNormalization":
            b.node("InstanceNormalization", x, scale, shift, epsilon=0.01)
        case "Group":
            b.node("GroupNormalization", x, scale, shift, num_groups=math.gcd(channels, 4), epsilon=0.01)
        case "Layer" | "RMS" as kind:
            b.opset, tail = 23, plane[-b.number(1, len(plane)) :]
            operands = [b.weight(tail) for _ in range(b.number(1, 2) if kind == "Layer" else 1)]
            b.node(kind + "Normalization", x, *operands, axis=-len(tail), epsilon=0.01)
        case "LRN":
            b.node("LRN", feature_maps(b, [5, 4])[0], size=b.pick(3, 5), alpha=0.1, beta=b.pick(0.75, 0.5))
        case "Lp":
            b.node("LpNormalization", x, axis=b.number(-1, 2), p=b.pick(1, 2))
        case op:
            b.opset = b.pick(11, 21)
            b.node(op, x, axis=b.number(-1, 2))


def resizing(b):
    plane = b.numbers(2, 2, 9)
    x, channels = feature_maps(b, plane)
    mode = b.pick("nearest", "linear", "cubic")
    mapping = b.pick("half_pixel", "half_pixel", "asymmetric", "asymmetric", "pytorch_half_pixel", "align_corners")
    attributes = {"mode": mode, "coordinate_transformation_mode": mapping}
    attributes["nearest_mode"] = b.pick("floor", "floor", "ceil", "round_prefer_floor", "round_prefer_ceil")
    if mode != "nearest" and mapping == "half_pixel":
        attributes |= {"antialias": b.pick(0, 1)}
        attributes |= {"exclude_outside": int(mode == "cubic" and b.pick(0, 1))}
    if b.pick(True, False):
        scales = [1, 1, b.pick(0.5, 1.5, 2, 2, 3), b.pick(0.75, 2, 2, 4)]
        b.node("Resize", x, "", b.either(scales, "float32"), **attributes)
    else:
        sizes = [len(b.inputs["input0"]), channels, *b.numbers(2, 2, 14)]
        b.node("Resize", x, "", "", b.either(sizes), **attributes)


def sampling(b):
    x = b.input([2, 3, *b.numbers(2, 2, 9)])
    corners = np.sort(b.random.uniform(0, 9, (4, 2, 2)), 1).reshape(4, 4).astype("float32")
    match b.pick("GridSample", "GridSample", "RoiAlign", "MaxRoiPool", "AffineGrid", "NonMaxSuppression"):
        case "GridSample":
            modes = {"mode": b.pick("linear", "nearest", "cubic"), "align_corners": b.pick(0, 1)}
            b.node(
                "GridSample", x, b.input([2, 4, 3, 2]), padding_mode=b.pick("zeros", "border", "reflection"), **modes
            )
        case "RoiAlign":
            modes = {"mode": b.pick("avg", "max"), "sampling_ratio": b.number(0, 2), "spatial_scale": b.pick(1.0, 0.5)}
            modes["coordinate_transformation_mode"] = b.pick("half_pixel", "output_half_pixel")
            b.node("RoiAlign", x, b.given(corners), b.given([0, 1, 1, 0]), output_height=3, output_width=2, **modes)
        case "MaxRoiPool":
            b.node("MaxRoiPool", x, b.given(np.insert(corners, 0, 1, 1)), pooled_shape=[2, 3], spatial_scale=0.8)
        case "AffineGrid":
            rank = b.pick(2, 3)
            size = b.either([2, 1, *b.numbers(rank, 2, 5)])
            b.node("AffineGrid", b.input([2, rank, rank + 1]), size, align_corners=b.pick(0, 1))
        case _:
            limits = b.fixed([3]), b.fixed([b.random.uniform(0, 0.5)], "float32"), b.fixed([-0.5], "float32")
            b.node(
                "NonMaxSuppression", b.given(corners[None]), b.input([1, 3, 4]), *limits, center_point_box=b.pick(0, 1)
            )


def recurrent(b):
    op, blocks = b.pick(("RNN", 1), ("GRU", 3), ("LSTM", 4))
    direction = b.pick("forward", "reverse", "bidirectional")
    sides, (steps, batch, features, hidden) = 1 + (direction[0] == "b"), b.numbers(4, 1, 6)
    weights = [b.fixed(b.values([sides, blocks * hidden, width]) / 2) for width in (features, hidden)]
    optional = [b.weight([sides, 2 * blocks * hidden]), b.given(np.int32(b.numbers(batch, 1, steps)))]
    optional += [b.input([sides, batch, hidden])]
    attributes = {"GRU": {"linear_before_reset": b.pick(0, 1)}, "LSTM": {"input_forget": b.pick(0, 1)}}.get(op, {})
    if op == "LSTM":
        optional += [b.input([sides, batch, hidden]), b.weight([sides, 3 * hidden])]
    attributes |= b.pick({}, {"clip": 0.7}) | {"direction": direction, "hidden_size": hidden}
    operands = b.input([steps, batch, features]), *weights, *(b.pick("", name) for name in optional)
    b.node(op, *operands, outputs=3 if op == "LSTM" else 2, **attributes)


def attention(b):
    b.opset = 23
    batch, groups, sharing = b.numbers(3, 1, 2)
    queries, keys, size = b.numbers(3, 1, 24)
    past = b.pick(0, 0, 3)
    shapes = [batch, groups * sharing, queries, size], [batch, groups, keys, size], [batch, groups, keys, 5]
    attributes = b.pick({}, {"scale": 0.3}, {"softcap": 2.0}, {"is_causal": 1})
    if b.pick(True, False):
        shapes = [[first, length, heads * width] for first, heads, length, width in shapes]
        attributes |= {"q_num_heads": groups * sharing, "kv_num_heads": groups}
    mask = b.pick("", b.input([*b.pick([], [batch, 1]), queries, past + keys]))
    cache = [b.input([batch, groups, past, width]) for width in (size, 5) if past]
    b.node("Attention", *map(b.input, shapes), mask, *cache, outputs=3 if past else 1, **attributes)


def quantisation(b):
    def codes(shape, dtype="uint8"):
        # Seven bits, as onnxruntime's 16-bit sums saturate on some processors.
        return b.random.integers(0, 128, shape).astype(dtype)

    shape, dtype = b.shape(2), b.pick("uint8", "int8")
    axis, scale = b.axis(shape), b.fixed(0.03, "float32")
    match b.pick("QuantizeLinear", "DynamicQuantizeLinear", "MatMulInteger", "ConvInteger"):
        case "QuantizeLinear":
            block = b.pick(0, 2)
            each = [*shape]
            each[axis] = (shape[axis] + 1) // 2
            each = each if block else b.pick([], [shape[axis]])
            parameters = b.fixed(abs(b.values(each)) / 20 + 0.01, "float32"), b.fixed(codes(each, dtype))
            quantised = b.node("QuantizeLinear", b.input(shape), *parameters, axis=axis, block_size=block)
            b.node("DequantizeLinear", quantised, *parameters, axis=axis, block_size=block)
        case "DynamicQuantizeLinear":
            b.node("DynamicQuantizeLinear", b.node("Mul", b.input(shape), scale), outputs=3)
        case "MatMulInteger":
            depth = b.pick(5, 700)
            zeros = b.given(codes([])), b.fixed(codes(b.pick([], [7]), dtype))
            b.node("MatMulInteger", b.given(codes([*shape[1:], depth])), b.either(codes([depth, 7], dtype)), *zeros)
        case _:
            kernel, plane, attributes = window(b, 2)
            operands = codes([2, 4, *plane]), codes([6, 2, *kernel]), codes([]), codes([])
            b.node("ConvInteger", *map(b.either, operands), group=2, **attributes)


def signals(b):
    length, parts = b.number(2, 30), b.pick(1, 2)
    if b.pick(True, False):
        inverse = b.pick(0, 1)
        attributes = {"inverse": inverse, "onesided": int(parts == 1 and not inverse and b.pick(0, 1))}
        b.node("DFT", b.input([2, length, 3, parts]), "", b.fixed(b.pick(1, 2)), **attributes)
    else:
        b.node("STFT", b.input([2, 64, 1]), b.fixed(b.number(1, 9)), b.input([length]), b.fixed(length))


def control_flow(b):
    def value(name, element=TensorProto.FLOAT):
        return helper.make_tensor_value_info(name, element, None)

    def body(nodes, inputs, outputs):
        return helper.make_graph([helper.make_node(op, ins, [out]) for op, ins, out in nodes], "body", inputs, outputs)

    x, weights = b.input([3, 4]), b.weight([4, 4])
    layer = [("MatMul", ["state", weights], "product"), ("Tanh", ["product"], "next")]
    match b.pick("If", "Loop", "Growing", "Scan"):
        case "If":
            branches = [body([(op, [x], op)], [], [value(op)]) for op in ("Relu", "Transpose")]
            b.node("If", b.input([], "bool"), then_branch=branches[0], else_branch=branches[1])
        case "Scan":
            nodes = [*layer, ("Add", ["next", "row"], "sum"), ("Neg", ["row"], "each")]
            graph = body(nodes, [value("state"), value("row")], [value("sum"), value("each")])
            settings = {f"scan_{side}_directions": [b.pick(0, 1)] for side in ("input", "output")}
            b.node(
                "Scan", x, b.input([4, 5]), body=graph, num_scan_inputs=1, scan_input_axes=[1], outputs=2, **settings
            )
        case kind:
            nodes = [*layer, ("Less", ["turn", b.given(b.number(0, 5))], "again"), ("ReduceSum", ["next"], "each")]
            counters = [helper.make_tensor_value_info("turn", TensorProto.INT64, [])]
            counters += [helper.make_tensor_value_info("going", TensorProto.BOOL, [])]
            graph = body(
                nodes, [*counters, value("state")], [value("again", TensorProto.BOOL), value("next"), value("each")]
            )
            if kind == "Growing":
                graph.node.append(helper.make_node("Concat", ["state", "next"], ["longer"], axis=0))
                graph.output[1].name = "longer"
            b.node("Loop", b.either(b.number(1, 4)), b.fixed(True), x, body=graph, outputs=2)


def spelled_activation(b, x):
    def number(value):
        return b.fixed(value, "float32")

    match b.pick("Relu", "Clip", "LeakyRelu", "Sigmoid", "erf", "tanh", "swish", "near miss"):
        case "Clip":
            return b.node("Clip", x, number(0), number(b.pick(1, 6)))
        case "swish":
            return b.node("Mul", x, b.node("Sigmoid", b.pick(x, b.node("Mul", x, number(1.702)))))
        case "erf" | "near miss" as kind:
            curve = b.node("Erf", b.node("Div", x, number(math.sqrt(2) if kind == "erf" else 1.5)))
        case "tanh":
            cubic = b.node("Add", x, b.node("Mul", b.node("Pow", x, number(3)), number(0.044715)))
            curve = b.node("Tanh", b.node("Mul", number(math.sqrt(2 / math.pi)), cubic))
        case op:
            return b.node(op, x)
    factors = b.random.permutation([x, number(0.5), b.node("Add", curve, number(1))]).tolist()
    return b.node("Mul", b.node("Mul", *factors[:2]), factors[2])


def fused_layers(b):
    """Layers with tails in any order, whose inner values may be read again."""
    is_image = b.pick(True, False)
    channels = b.pick(5, 16, 32) if is_image else b.pick(5, 32, 100, 1100)
    shape = [b.number(1, 2), channels, 7, channels] if is_image else [*b.shape(0, 2, 20), channels]
    seen = [b.input(shape)]
    for _ in range(3):
        if is_image:
            groups = b.pick(1, channels)
            padded = b.node("Pad", seen[-1], b.fixed([0, 0, 1, 0, 0, 0, 1, 2]))
            weights = b.fixed(b.values([channels, channels // groups, 3, 3]) / 8)
            seen.append(b.node("Conv", padded, weights, b.pick("", b.weight([channels])), group=groups))
        else:
            seen.append(b.node("MatMul", seen[-1], b.fixed(b.values([channels, channels]) / channels**0.5)))
        for _ in range(b.number(0, 3)):
            x = seen[-1]
            match b.pick("affine", "sum", "activation", "norm"):
                case "affine":
                    lined_up = b.pick([], [channels], [channels, 1, 1] if is_image else [1])
                    seen.append(b.node(b.pick("Add", "Mul"), *b.random.permutation([x, b.weight(lined_up)])))
                case "sum":
                    seen.append(b.node("Add", b.pick(*seen), x))
                case "activation":
                    seen.append(spelled_activation(b, x))
                case _ if is_image:
                    lists = [b.weight([channels]) for _ in range(3)] + [b.fixed(abs(b.values([channels])) + 0.5)]
                    seen.append(b.node("BatchNormalization", x, *lists))
                case _:
                    axes = b.fixed([b.pick(-1, -1, 0)])
                    centred = b.node("Sub", x, b.node("ReduceMean", x, axes))
                    variance = b.node("ReduceMean", b.node("Pow", centred, b.fixed(2, "float32")), axes)
                    deviation = b.node("Sqrt", b.node("Add", variance, b.fixed(0.01, "float32")))
                    seen.append(b.node("Div", centred, deviation))
    b.node("Identity", seen[-1])


def fused_wide_convolutions(b):
    """Large enough for Winograd's two sizes of tile, with ragged edges."""
    channels, filters = b.pick(32, 64), b.pick(32, 96)
    shape = [b.number(1, 2), channels, *b.numbers(2, 12, 33)]
    weights = b.fixed(b.values([filters, channels, 3, 3]) / 16)
    x = b.node("Conv", b.input(shape), weights, b.pick("", b.weight([filters])), pads=b.numbers(4, 0, 2))
    y = b.node("Conv", b.node("Relu", x), b.fixed(b.values([filters, filters, 3, 3]) / 16), pads=[1] * 4)
    joined = b.node("Concat", x, y, x, axis=b.pick(1, 1, 2))
    spelled_activation(b, b.pick(y, b.node("Add", x, y), joined))


def fused_long_convolutions(b):
    """Along one axis, over several blocks, with every size of Winograd's tiles."""
    op, groups = b.pick("Conv", "Conv", "ConvTranspose"), b.pick(1, 1, 2)
    channels, filters, kernel = b.pick(1, 16, 21), b.pick(1, 3, 16, 35), b.number(1, 12)
    stride, dilation = b.pick((1, 1), (1, b.number(2, 20)), (b.number(2, 6), 1))
    weights = [groups * filters, channels] if op == "Conv" else [groups * channels, filters]
    attributes = {"group": groups, "strides": [stride], "dilations": [dilation], "pads": b.numbers(2, 0, kernel)}
    if op == "ConvTranspose":
        attributes["output_padding"] = [b.number(0, stride - 1)]
    x = b.input([b.number(1, 2), groups * channels, b.number(230, 1500)])
    spelled_activation(b, b.node(op, x, b.weight([*weights, kernel]), b.weight([groups * filters]), **attributes))


def fused_attention(b):
    (batch, heads), (queries, keys, size) = b.numbers(2, 1, 3), b.numbers(3, 1, 20)

    def split(length, order):
        packed = b.node("Reshape", b.input([batch, length, heads * size]), b.fixed([batch, length, heads, size]))
        return b.node("Transpose", packed, perm=order)

    query, key = split(queries, [0, 2, 1, 3]), split(keys, [0, 2, 3, 1])
    if b.pick(True, False):
        key = b.node("Reshape", split(keys, [0, 2, 1, 3]), b.fixed([-1, keys, size]))
        key = b.node("Reshape", b.node("Transpose", key, perm=[0, 2, 1]), b.fixed([batch, heads, size, keys]))
    scores = b.node("MatMul", b.pick(query, b.node("Mul", query, b.fixed(0.5, "float32"))), key)
    scores = b.pick(scores, b.node("Div", scores, b.fixed(3, "float32")))
    guarded = b.pick(True, False)
    mask = b.values(broadcastable(b, [batch, heads, queries, keys]))
    mask = b.either(np.where(mask < -0.5, -np.inf if guarded else -1e4, mask), "float32")
    weights = b.node("Softmax", b.pick(scores, b.node("Add", scores, mask)), axis=b.pick(-1, 3, 3, 2))
    if guarded:
        weights = b.node("Where", b.node("IsNaN", weights), b.fixed(0, "float32"), weights)
    result = b.node("MatMul", weights, split(keys, [0, 2, 1, 3]))
    b.node("Transpose", result, perm=b.pick([0, 2, 1, 3], [2, 0, 1, 3], [0, 1, 3, 2]))


FAMILIES = [
    *(unary, binary, bits, casts, reductions, ordering, layout, indexing, products, convolutions, pooling),
    *(normalisation, resizing, sampling, recurrent, attention, quantisation, signals, control_flow),
    *(fused_layers, fused_wide_convolutions, fused_long_convolutions, fused_attention),
]
