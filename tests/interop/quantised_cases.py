"""Seeded random graphs of the quantised operators. Each family writes one into a `QuantisedBuilder`."""

import ml_dtypes
import numpy as np
from onnx import helper
from running import Builder


class QuantisedBuilder(Builder):
    #: How far floats may be off, as a share of the largest.
    share = 1e-5
    #: Whether a few codes may be off by one, as they are where a float is rounded that was computed in another order.
    rounds = False

    def codes(self, shape, dtype, spread=None):
        """Over the whole range, or normal ones that the narrow sums can take."""
        limits = np.iinfo(dtype)
        if spread is None:
            return self.random.integers(limits.min, limits.max + 1, shape).astype(dtype)
        values = self.random.normal((limits.min + limits.max) / 2, spread, shape)
        return np.clip(np.rint(values), limits.min, limits.max).astype(dtype)

    def any_codes(self, shape, dtype):
        return self.codes(shape, dtype, self.pick(None, 4, 15, 40))

    def scales(self, shape=(), size=0.02):
        return np.asarray(self.random.uniform(size / 2, size * 2, shape), "float32")

    def coding(self, dtype, size=0.02, shape=()):
        return self.fixed(self.scales(shape, size)), self.fixed(self.codes(shape, dtype, 10))

    def coded(self, shape, dtype):
        return self.given(self.any_codes(shape, dtype)), *self.coding(dtype)

    def contrib(self, op, *inputs, **attributes):
        name = self.node(op, *inputs, **attributes)
        self.nodes[-1].domain = "com.microsoft"
        return name

    def model(self):
        model = super().model()
        model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
        return model


def packed(codes, bits):
    """Along the last axis, low bits first."""
    each = 8 // bits
    codes = np.pad(codes, [(0, 0)] * (codes.ndim - 1) + [(0, -codes.shape[-1] % each)])
    return (codes.reshape(*codes.shape[:-1], -1, each) << bits * np.arange(each)).sum(-1).astype("uint8")


def code_types(b):
    """Of the left side and of the weights. onnxruntime lacks the fourth pair."""
    return b.pick(("uint8", "uint8"), ("uint8", "int8"), ("int8", "int8"))


def products_of_blocks(b):
    bits, block = b.pick(2, 4, 4, 8), b.pick(16, 32, 32, 64, 128)
    depth, columns = b.pick(32, 64, 96, 256, 50), b.number(1, 70)
    blocks = -(-depth // block)
    codes = packed(b.random.integers(0, 2**bits, (columns, blocks, block)), bits)
    kind = b.pick(None, "packed", "floats" if bits == 4 else "packed")
    zeros = b.random.integers(0, 2**bits, (columns, blocks))
    zeros = "" if kind is None else b.fixed(packed(zeros, bits) if kind == "packed" else np.float32(zeros + 0.25))
    order = b.fixed(b.random.integers(0, blocks, depth), "int32") if bits == 4 and b.number(0, 4) == 0 else ""
    order = "" if kind == "packed" else order  # With both, onnxruntime takes every zero point for 8.
    level = b.pick(0, 0, 1, 4)
    b.share = 2e-2 if level == 4 else 1e-5
    x = b.input([*b.pick([], [1], [3], [2, 7], [50]), depth])
    inputs = [x, b.either(codes), b.fixed(b.scales((columns, blocks))), zeros, order, b.pick("", b.weight([columns]))]
    y = b.contrib("MatMulNBits", *inputs, K=depth, N=columns, bits=bits, block_size=block, accuracy_level=level)
    if b.pick(0, 1):
        b.node("Add", b.weight([columns]), y)


def products_of_levels(b):
    depth, columns, block = b.number(1, 70), b.number(1, 30), b.pick(16, 64)
    codes, magnitudes = b.codes([(depth * columns + 1) // 2], "uint8"), b.scales([-(-depth * columns // block)])
    inputs = b.input([2, 3, depth]), b.fixed(codes), b.fixed(magnitudes)
    b.contrib("MatMulBnb4", *inputs, K=depth, N=columns, block_size=block, quant_type=b.pick(0, 1))


def tables_of_blocks(b):
    dtype, block = b.pick("uint8", "uint8", ml_dtypes.int4, ml_dtypes.uint4), b.pick(16, 32)
    shape = [b.pick(5, 40), *b.pick([], [3]), b.pick(16, 48, 96)]
    is_bytes = dtype == "uint8"
    bits = b.pick(2, 4, 8) if is_bytes else 4
    gathered, blocked = (0, len(shape) - 1) if is_bytes else (b.axis(shape), b.axis(shape))
    of_scales = [*shape]
    of_scales[blocked] = -(-shape[blocked] // block)

    def codes(shape):
        values = b.random.integers(0, 2**bits, shape)
        return b.fixed(packed(values, bits) if is_bytes else (values - 8 * (dtype == ml_dtypes.int4)).astype(dtype))

    indices = b.random.integers(-shape[gathered] - 1, shape[gathered] + 1, b.shape(1, 2)).astype(b.pick("i4", "i8"))
    scales = b.fixed(b.scales(of_scales), b.pick("float32", "float16"))
    inputs = codes(shape), b.given(indices), scales, b.pick("", codes(of_scales))
    b.contrib("GatherBlockQuantized", *inputs, bits=bits, block_size=block, gather_axis=gathered, quantize_axis=blocked)


def integer_products(b):
    left, right = code_types(b)
    depth, columns = b.pick(1, 31, 64, 200, 700), b.pick(1, 7, 16, 50, 300)
    batch = b.pick([], [], [2])
    a = b.given(b.any_codes([*b.pick(batch, [3, 1]), b.pick(1, 2, 5, 13, 130), depth], left))
    w = b.either(b.any_codes([*batch, depth, columns], right))
    each = () if batch else b.pick((), (columns,))
    (a_scale, a_zero), (w_scale, w_zero) = b.coding(left), b.coding(right, shape=each)
    bias = b.pick("", b.weight([columns]))
    match b.pick("MatMulInteger", "QLinearMatMul", "MatMulIntegerToFloat", "DynamicQuantizeMatMul", "spelled out"):
        case "MatMulInteger":
            b.node("MatMulInteger", a, w, a_zero, w_zero)
        case "QLinearMatMul":
            b.node("QLinearMatMul", a, a_scale, a_zero, w, w_scale, w_zero, *b.coding(left, depth**0.5 / 50))
        case "MatMulIntegerToFloat":
            b.contrib("MatMulIntegerToFloat", a, w, a_scale, w_scale, a_zero, w_zero, bias)
        case "DynamicQuantizeMatMul":
            b.contrib("DynamicQuantizeMatMul", b.input(b.inputs[a].shape), w, w_scale, w_zero, bias)
        case _:
            b.node("DynamicQuantizeLinear", b.input(b.inputs[a].shape), outputs=3)
            codes, scale, zero = b.nodes[-1].output
            sums = b.node("Cast", b.node("MatMulInteger", codes, w, zero, w_zero), to=1)
            b.node("Add", b.weight([columns]), b.node("Mul", sums, b.node("Mul", scale, w_scale)))


def quantised_gemms(b):
    left, right = code_types(b)
    rows, depth, columns = b.number(1, 20), b.number(1, 100), b.number(1, 40)
    turns = {"transA": b.pick(0, 1), "transB": b.pick(0, 1)}
    a = b.coded([rows, depth][:: -1 if turns["transA"] else 1], left)
    w = b.either(b.any_codes([depth, columns][:: -1 if turns["transB"] else 1], right))
    c = b.fixed(b.random.integers(-5000, 5000, b.pick([columns], [rows, 1], [rows, columns], [])), "int32")
    inputs = *a, w, *b.coding(right, shape=b.pick((), (columns,))), b.pick("", c), *b.pick((), b.coding(left, 0.2))
    b.contrib("QGemm", *inputs, alpha=b.pick(1.0, 0.5), **turns)


def window(b, rank):
    kernel = b.numbers(rank, 1, 3)
    pads = [b.number(0, size - 1) for size in kernel * 2]
    return kernel, b.numbers(rank, 5, 9), {"strides": b.numbers(rank, 1, 2), "pads": pads}


def integer_convolutions(b):
    left, right = code_types(b)
    rank, groups = b.pick(1, 2, 2, 3), b.pick(1, 1, 2, 19, 260)
    kernel, plane, attributes = window(b, rank)
    width, each = (1, 1) if groups > 2 else (b.pick(1, 3, 20, 64), b.pick(1, 5, 24))
    attributes |= {"group": groups, "dilations": b.numbers(rank, 1, 2)}
    if b.number(0, 2) == 0:  # Winograd's method takes these.
        groups, width, each, kernel, plane = 1, b.pick(16, 48), b.pick(1, 24, 70), [3, 3], b.numbers(2, 12, 31)
        attributes = {"pads": b.numbers(4, 0, 2)}
    filters = [groups * each, width, *kernel]
    op, last = b.pick(("ConvInteger", 0), ("QLinearConv", 0), ("QLinearConv", 1))
    shape = [b.pick(1, 2), *plane, groups * width] if last else [b.pick(1, 2), groups * width, *plane]
    if op == "ConvInteger":
        operands = b.any_codes(shape, "uint8"), b.any_codes(filters, "uint8"), *b.codes([2], "uint8")
        b.node(op, *map(b.either, operands), **attributes)
        return
    count = b.pick((), filters[:1])
    w = b.either(b.any_codes(filters, right)), b.fixed(b.scales(count)), b.fixed(np.full(count, b.pick(0, 100), right))
    bias = b.fixed(b.random.integers(-5000, 5000, filters[0]), "int32")
    inputs = *b.coded(shape, left), *w, *b.coding(left, 0.2), b.pick("", bias)
    if last:
        b.contrib(op, *inputs, channels_last=1, **attributes)
    else:
        b.node(op, *inputs, **attributes)


def linear_operators(b):
    dtype, shape = b.pick("uint8", "int8"), b.shape(2, 4, 9)
    other = [b.pick(1, size) for size in shape[b.number(0, len(shape)) :]]
    op = b.pick("Add", "Mul", "Sigmoid", "LeakyRelu", "Concat", "Softmax", "Where")
    x, result = b.coded(shape, dtype), b.coding(dtype)
    b.rounds = True
    match op:
        case "Add" | "Mul":
            b.contrib("QLinear" + op, *x, *b.coded(other, dtype), result[0], b.pick("", result[1]))
        case "Sigmoid":
            b.contrib("QLinearSigmoid", x[0], x[1], b.pick("", x[2]), *result)
        case "LeakyRelu":
            b.contrib("QLinearLeakyRelu", *x, *result, alpha=0.2)
        case "Concat":
            b.contrib("QLinearConcat", *result, *x, *b.coded(shape, dtype), axis=b.axis(shape))
        case "Softmax":
            result = b.fixed(1 / b.pick(256, 340.9, 100.9), "float32"), b.fixed(np.iinfo(dtype).min, dtype)
            b.contrib("QLinearSoftmax", *x, *result, axis=b.axis(shape), opset=b.pick(11, 13))
        case _:
            b.contrib("QLinearWhere", b.input(shape, "bool"), *x, *b.coded(other, dtype), *result)


def pools(b):
    dtype, last = b.pick("uint8", "int8"), b.pick(0, 1)
    kernel, plane, attributes = window(b, b.pick(1, 2, 3))
    attributes |= {"kernel_shape": kernel}
    op = b.pick("QLinearAveragePool", "QLinearGlobalAveragePool", "NhwcMaxPool")
    channels = b.pick(1, 5, 37)
    x = b.coded([2, *plane, channels] if last or op == "NhwcMaxPool" else [2, channels, *plane], dtype)
    b.rounds = op == "QLinearAveragePool"
    if op == "NhwcMaxPool":
        b.contrib(op, x[0], dilations=b.numbers(len(plane), 1, 2), **attributes)
    elif op == "QLinearAveragePool":
        b.contrib(op, *x, *b.coding(dtype), channels_last=last, count_include_pad=b.pick(0, 1), **attributes)
    else:
        b.contrib(op, *x, *b.coding(dtype, 0.005), channels_last=last)


def both_directions(b):
    dtype, shape = b.pick("uint8", "int8", "uint16", "int16"), b.shape(2, 3, 20)
    axis = b.pick(None, b.axis(shape))
    coding = b.coding(dtype, shape=() if axis is None else (shape[axis],))
    attributes = {} if axis is None else {"axis": axis}
    codes = b.contrib("QuantizeLinear", b.input(shape), *coding, **attributes)
    b.contrib("DequantizeLinear", codes, *coding, **attributes)


def attentions(b):
    batch, tokens, heads, size, features = b.number(1, 3), b.number(1, 9), b.number(1, 3), b.pick(4, 8), b.pick(8, 40)
    dtype, width = b.pick("uint8", "int8"), 3 * heads * size
    x, x_scale, x_zero = b.coded([batch, tokens, features], "uint8")
    w_scale, w_zero = b.coding(dtype, 0.003, b.pick((), (width,)))
    past = b.pick(0, 3)
    lengths = b.random.integers(1, tokens + past + 1, batch)
    mask = b.pick("", b.given(np.int32(lengths)), b.given(np.int32(np.arange(tokens + past) < lengths[:, None])))
    w, bias = b.fixed(b.any_codes([features, width], dtype)), b.weight([width])
    inputs = x, w, bias, x_scale, w_scale, mask, x_zero, w_zero, *[b.input([2, batch, heads, past, size])][:past]
    b.contrib("QAttention", *inputs, num_heads=heads, unidirectional=b.pick(0, 1), outputs=2 if past else 1)


def embeddings(b):
    shape, width, has_segments = [b.number(1, 3), b.number(1, 9)], b.pick(8, 33), b.pick(0, 1)

    def ids(count):
        return b.given(b.random.integers(0, count, shape).astype("int32"))

    tables = [
        (b.fixed(b.codes(each, "uint8")), *b.coding("uint8")) if each else ("", "", "")
        for each in ([30, width], [12, width], has_segments and [2, width], [width], [width])
    ]
    codes, scales, zeros = zip(*tables, strict=True)
    inputs = ids(30), ids(2) if has_segments else "", *codes, b.pick("", ids(2)), *scales, *zeros
    b.contrib("QEmbedLayerNormalization", *inputs, epsilon=1e-5, outputs=2)


def recurrences(b):
    direction = b.pick("forward", "reverse", "bidirectional")
    count, steps, batch, features, hidden = 1 + (direction[0] == "b"), b.number(1, 5), b.pick(1, 3), b.pick(3, 40), 9
    dtype = b.pick("uint8", "int8")
    each = b.pick((count,), (count, 4 * hidden))
    weights = [b.fixed(b.codes([count, depth, 4 * hidden], dtype, 30)) for depth in (features, hidden)]
    codings = [
        b.fixed(x) for _ in weights for x in (b.scales(each, 0.005), np.full(each, 128 * (dtype[0] == "u"), dtype))
    ]
    states = [b.pick("", b.input([count, batch, hidden])) for _ in range(2)]
    optional = b.pick("", b.weight([count, 8 * hidden])), "", *states, b.pick("", b.weight([count, 3 * hidden]))
    inputs = b.input([steps, batch, features]), *weights, *optional, *codings
    # The last bit of a state may tip one of its codes over.
    b.share = 2e-3
    b.contrib("DynamicQuantizeLSTM", *inputs, direction=direction, hidden_size=hidden, outputs=3)


def pairs_around_floats(b):
    """What the runtime joins: a float operator between DequantizeLinear and QuantizeLinear."""
    dtype, channels = b.pick("uint8", "int8"), b.pick(3, 20)
    x, x_scale, x_zero = b.given(b.any_codes([2, channels, 7, 6], dtype)), b.scales(), b.fixed(b.codes([], dtype, 10))
    x = b.node("DequantizeLinear", x, b.fixed(x_scale), x_zero)
    op = b.pick("Conv", "Gemm", "MatMul", "Add", "MaxPool", "GlobalAveragePool")
    result = b.fixed(b.scales((), 0.2)), b.fixed(b.pick(np.iinfo(dtype).min, 100), dtype)

    def layer(shape, axis):
        scales = b.scales(b.pick((), (shape[axis],)))
        zeros = b.fixed(np.zeros_like(scales, "int8"))
        w = b.node("DequantizeLinear", b.fixed(b.any_codes(shape, "int8")), b.fixed(scales), zeros, axis=axis)
        bias = b.fixed(b.random.integers(-5000, 5000, shape[axis]), "int32")
        return w, b.node("DequantizeLinear", bias, b.fixed(scales * x_scale * np.float32(b.pick(1, 1, 2))), axis=0)

    match op:
        case "Conv":
            y = b.node("Conv", x, *layer([b.pick(3, 20), channels, 3, 3], 0), pads=[1] * 4)
        case "Gemm":
            codes = b.node("QuantizeLinear", b.node("Flatten", x), b.fixed(x_scale), x_zero)
            rows, turns = b.node("DequantizeLinear", codes, b.fixed(x_scale), x_zero), b.pick(0, 1)
            y = b.node("Gemm", rows, *layer([42 * channels, 5][:: 1 - 2 * turns], 1 - turns), transB=turns)
        case "MatMul":
            y = b.node("MatMul", x, layer([6, 6], b.pick(0, 1))[0])
        case "Add":
            y = b.node("Add", x, b.node("DequantizeLinear", *b.coded(b.pick([6], [2, channels, 7, 6]), dtype)))
        case "MaxPool":
            if b.pick(0, 1):
                codes = b.node("QuantizeLinear", b.node("Neg", x), b.fixed(x_scale), x_zero)
                x = b.node("DequantizeLinear", codes, b.fixed(x_scale), x_zero)
            y = b.node("MaxPool", x, kernel_shape=[3, 2], strides=[2, 2], ceil_mode=b.pick(0, 1))
            result = b.pick(result, (b.fixed(x_scale), x_zero))
        case _:
            y = b.node("GlobalAveragePool", x)
    b.rounds = True
    b.node("QuantizeLinear", b.node("Relu", y) if b.pick(0, 1) else y, *result)


FAMILIES = [
    products_of_blocks,
    products_of_levels,
    tables_of_blocks,
    integer_products,
    quantised_gemms,
    integer_convolutions,
    linear_operators,
    pools,
    both_directions,
    attentions,
    embeddings,
    recurrences,
    pairs_around_floats,
]
