"""Each function draws one random graph of onnxruntime's own float operators into a Builder."""

import numpy as np


def node(b, op, *inputs, outputs=1, **attributes):
    inputs = list(inputs)
    while inputs[-1] == "":
        inputs.pop()
    b.node(op, *inputs, outputs=outputs, domain="com.microsoft", **attributes)


def floats(b):
    return b.pick("float32", "float32", "float16")


def maybe(b, make):
    return make() if b.pick(0, 1) else ""


def activations(b):
    op, shape, dtype = b.pick("Gelu", "BiasGelu", "FastGelu", "QuickGelu"), b.shape(1, 3, 20), floats(b)
    has_bias = op == "BiasGelu" or (op == "FastGelu" and b.pick(0, 1))
    attributes = b.pick({}, {"alpha": 1.0}, {"alpha": 0.7}) if op == "QuickGelu" else {}
    node(b, op, b.input(shape, dtype), b.either(b.values(shape[-1:], dtype)) if has_bias else "", **attributes)


def fused_products(b):
    rank, (rows, depth, columns) = b.number(2, 4), b.numbers(3, 1, 9)
    batch, attributes, operands = b.numbers(rank - 2, 1, 3), {"alpha": b.pick(1.0, 0.3)}, []
    for name, matrix in (("A", [rows, depth]), ("B", [depth, columns])):
        moves_batch = attributes.get("transBatchA", 0) if name == "B" else int(rank > 2 and b.pick(0, 0, 1))
        attributes |= {f"trans{name}": b.pick(0, 1), f"transBatch{name}": moves_batch}
        matrix = matrix[::-1] if attributes[f"trans{name}"] else matrix
        shape = [matrix[0], *batch, matrix[1]] if moves_batch else b.pick(batch, batch, []) + matrix
        operands.append((b.given if name == "A" else b.either)(b.values(shape)))
    node(b, "FusedMatMul", *operands, **attributes)


def fused_layers(b):
    activation, parameters = b.pick(
        ("Relu", []), ("Tanh", []), ("Sigmoid", []), ("LeakyRelu", [0.2]), ("HardSigmoid", [0.3, 0.4])
    )
    rows, depth, columns = b.numbers(3, 1, 9)
    bias = maybe(b, lambda: b.weight([columns]))
    if b.pick(0, 1):
        attributes = dict(zip(["activation_alpha", "activation_beta"], parameters, strict=False))
        attributes |= {"alpha": b.pick(1.0, 0.5), "beta": b.pick(1.0, 2.0), "transB": b.pick(0, 1)}
        weight = b.either(b.values([columns, depth] if attributes["transB"] else [depth, columns]))
        return node(b, "FusedGemm", b.input([rows, depth]), weight, bias, activation=activation, **attributes)
    activation, parameters = b.pick((activation, parameters), (activation, parameters), ("Clip", [0.0, 1.5]))
    attributes = {"activation": activation, "pads": [1] * 4} | ({"activation_params": parameters} if parameters else {})
    residual = maybe(b, lambda: b.input([2, columns, rows, 5]))
    node(b, "FusedConv", b.input([2, depth, rows, 5]), b.weight([columns, depth, 3, 3]), bias, residual, **attributes)


def norms(b):
    shape, dtype = [*b.numbers(2, 1, 4), b.number(4, 40)], floats(b)
    x, epsilon = b.input(shape, dtype), b.pick({}, {"epsilon": 0.1})
    op = b.pick("SkipLayerNormalization", "SkipSimplifiedLayerNormalization")

    def row():
        return b.weight(shape[-1:], dtype)

    if b.pick(0, 0, 1):
        b.opset = b.pick(11, 14)
        return b.node(op.removeprefix("Skip"), x, row(), **epsilon)
    skip = b.input(b.pick(shape, [1, *shape[1:]], shape[1:]), dtype)
    rest = [maybe(b, row) for _ in range(1 if "Simplified" in op else 2)]
    node(b, op, x, skip, row(), *rest, outputs=b.pick(1, 4), **epsilon)
    b.nodes[-1].output[1:3] = [""] * len(b.nodes[-1].output[1:3])


def embeddings(b):
    batch, tokens, width, dtype = b.number(1, 3), b.number(1, 8), b.number(4, 24), floats(b)

    def ids(end, rows=batch):
        return b.given(b.random.integers(0, end, (rows, tokens), np.int32))

    segments = (ids(2), b.weight([2, width], dtype)) if b.pick(0, 1) else ("", "")
    tables = [b.weight([11, width], dtype), b.weight([9, width], dtype), segments[1]]
    rows = [b.weight([width], dtype) for _ in range(2)]
    rest = [maybe(b, lambda: ids(2)), maybe(b, lambda: ids(9, b.pick(1, batch)))]
    node(b, "EmbedLayerNormalization", ids(11), segments[0], *tables, *rows, *rest, outputs=b.pick(2, 3))


def padding_mask(b, batch, tokens, keys, has_starts):
    """Every query sees the first key, unless the mask moves the start."""
    kind = b.pick("none", "ends", "keys", "pairs", "starts" if has_starts else "keys")
    if kind in ("ends", "starts"):
        ends = b.numbers(batch, 1, keys)
        return b.given(np.int32(ends + ([b.number(0, end - 1) for end in ends] if kind == "starts" else [])))
    flags = b.random.integers(0, 2, [batch, keys] if kind == "keys" else [batch, tokens, keys], np.int32)
    flags[..., 0] = 1
    return "" if kind == "none" else b.given(flags)


def attention_settings(b, heads):
    return {"num_heads": heads} | b.pick({}, {"scale": 0.2}) | b.pick({}, {"mask_filter_value": -3.0})


def score_bias(b, batch, heads, tokens, keys, dtype):
    return maybe(b, lambda: b.input([b.pick(1, batch), b.pick(1, heads), tokens, keys], dtype))


def attention(b):
    batch, heads, tokens, size, width = b.number(1, 3), b.number(1, 3), b.pick(1, 5, 70), b.number(2, 9), 12
    past, is_causal, dtype = b.pick(0, 0, 3), b.pick(0, 1), floats(b)
    widths = [heads * size, heads * size, heads * (size if past else b.pick(size, 5))]
    settings = attention_settings(b, heads) | ({"qkv_hidden_sizes": widths} if widths[2] != widths[0] else {})
    inputs = [b.input([batch, tokens, width], dtype), b.either(b.values([width, sum(widths)], dtype) / 4)]
    inputs += [b.weight([sum(widths)], dtype), padding_mask(b, batch, tokens, past + tokens, not is_causal)]
    inputs += [b.input([2, batch, heads, past, size], dtype) if past else ""]
    inputs += ["" if past else score_bias(b, batch, heads, tokens, tokens, dtype)]
    node(b, "Attention", *inputs, outputs=2 if past else 1, unidirectional=is_causal, **settings)


def multi_head_attention(b):
    batch, heads, tokens, size, dtype = b.number(1, 3), b.number(1, 3), b.pick(1, 5, 70), b.number(2, 9), floats(b)
    kind = b.pick("self", "past", "cross", "with heads")
    keys, past = tokens if kind in ("self", "past") else b.number(2, 80), b.number(0, 70) if kind == "past" else 0
    sizes = [size, size if kind in ("past", "with heads") else b.pick(size, 6)]
    shapes = [[batch, heads, keys, x] if kind == "with heads" else [batch, keys, heads * x] for x in sizes]
    inputs = [b.input(shape, dtype) for shape in [[batch, tokens, heads * size], *shapes]]
    inputs += [maybe(b, lambda: b.weight([heads * (size + sum(sizes))], dtype))]
    inputs += [padding_mask(b, batch, tokens, past + keys, False)]
    inputs += [score_bias(b, batch, heads, tokens, past + keys, dtype)]
    inputs += [b.input([batch, heads, past, size], dtype) for _ in range(2 if kind == "past" else 0)]
    settings = attention_settings(b, heads) | {"unidirectional": b.pick(0, 1) if kind in ("self", "past") else 0}
    node(b, "MultiHeadAttention", *inputs, outputs=3 if kind == "past" else 1, **settings)


def angle_tables(b, positions, pairs, dtype):
    angles = b.values([positions, pairs])
    return [b.fixed(function(angles), dtype) for function in (np.cos, np.sin)]


def group_query_attention(b):
    groups, size, dtype = b.number(1, 2), b.pick(16, 32), floats(b)
    heads, tokens, stage = groups * b.number(1, 3), b.pick(1, 1, 4, 70), b.pick("first", "later", "buffer", "sliding")
    batch = b.number(1, 3) if tokens == 1 or stage == "first" else 1
    pasts = np.array([0] * batch if stage == "first" else b.numbers(batch, 1, 70))
    total, window = int(pasts.max()) + tokens, b.number(1, 9) if stage == "sliding" else b.pick(-1, -1, 1, 5)
    room = {"buffer": total + 3, "sliding": window + b.pick(0, 3)}.get(stage, total - tokens)
    widths = [heads * size, groups * size, groups * size]
    inputs = [b.input([batch, tokens, width], dtype) for width in b.pick(widths, [sum(widths)])]
    inputs += [""] * (3 - len(inputs)) + [b.input([batch, groups, room, size], dtype) for _ in range(2)]
    inputs += [b.given(np.int32(pasts + tokens - 1)), b.either(total, "int32")]
    rotates, has_sinks = b.pick(0, 1), b.pick(0, 0, 1)
    inputs += angle_tables(b, 200, b.pick(8, size // 2), dtype) if rotates else ["", ""]
    inputs += [b.given(b.random.integers(0, 100, (batch, tokens))) if rotates and b.pick(0, 1) else ""]
    inputs += [score_bias(b, batch, heads, tokens, total, dtype), b.weight([heads], dtype) if has_sinks else ""]
    settings = {"num_heads": heads, "kv_num_heads": groups, "local_window_size": window, "do_rotary": rotates}
    settings |= {"rotary_interleaved": b.pick(0, 1), "softcap": b.pick(0.0, 1.5), "smooth_softmax": b.pick(0, 0, 1)}
    settings |= b.pick({}, {"scale": 0.3}) | {"sliding_window_cache": int(stage == "sliding")}
    settings |= {"causal": b.pick(1, 1, 0) if window < 0 else 1}
    node(b, "GroupQueryAttention", *inputs, outputs=3, **settings)
    # Rows past a sequence's end may hold anything.
    totals, gap = pasts + tokens, room - window + 1
    b.valid_rows = totals if stage != "sliding" else totals - gap * np.maximum(0, -((room - totals) // gap))


def rotary_embedding(b):
    batch, heads, tokens, size, dtype = b.number(1, 3), b.number(1, 3), b.number(1, 6), b.pick(4, 8, 20), floats(b)
    rotated = b.pick(size, size, 2)
    settings = {"num_heads": heads, "rotary_embedding_dim": rotated} if rotated < size or b.pick(0, 1) else {}
    x = b.input(b.pick([batch, heads, tokens, size], [batch, tokens, heads * size]), dtype)
    positions = b.given(b.random.integers(0, 10, b.pick([1], [batch, tokens])))
    tables = angle_tables(b, 16, rotated // 2, dtype)
    node(b, "RotaryEmbedding", x, positions, *tables, interleaved=b.pick(0, 1), **settings)


FAMILIES = [
    activations,
    fused_products,
    fused_layers,
    norms,
    embeddings,
    attention,
    multi_head_attention,
    group_query_attention,
    rotary_embedding,
]
