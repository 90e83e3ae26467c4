#include "core/frontends/torchscript/operators.h"

#include <algorithm>
#include <cmath>

namespace ember::torchscript {
namespace {

Wire usualScale(ScriptGraph& graph, const Wire& query) {
    const Wire width = graph.cast(graph.sizeOf(query, -1), DType::F64);
    if (width.isKnown())
        return realLiteral(1 / std::sqrt(width.number()));
    return graph.apply("Reciprocal", {graph.apply("Sqrt", {width})});
}

Wire attentionWeights(ScriptGraph& graph, const Wire& query, const Wire& key, const std::optional<Wire>& bias,
                      const Datum& scale = {}) {
    const Wire products = matmul(graph, floats(query), graph.transpose(key, -2, -1));
    const Wire scores = binary(graph, "Mul", products, scale.isNone() ? usualScale(graph, query) : scale.wire());
    return graph.apply("Softmax", {bias ? graph.combine("Add", {scores, *bias}) : scores},
                       {{"axis", std::int64_t{-1}}});
}

Datum scaledDotProduct(Call& c) {
    ScriptGraph& graph = c.graph;
    const DType dtype = floats(ofRank(c[0], 2, INT64_MAX)).dtype();
    if (c.real(4, 0) != 0)
        refuse("the layer is in training mode; call eval() before tracing");
    if (c.flag(5) && c.has(3))
        refuse("is_causal with a mask is not supported");
    for (const std::size_t index : {1, 2}) {
        if (!c.flag(7) || c[index].dim(-3).equals(c[0].dim(-3)))
            continue;
        const Wire group = binary(graph, "Div", graph.sizeOf(c[0], -3), graph.sizeOf(c[index], -3));
        c.arguments[index] = repeatedAlong(graph, c[index], c[index].axis(-3), group);
    }
    std::optional<Wire> bias;
    if (c.has(3)) {
        bias = c[3].dtype() == DType::Bool ? layers::maskAsBias(graph, c[3], true, dtype)
                                           : graph.cast(floats(c[3]), dtype);
    } else if (c.flag(5)) {
        bias = layers::causalBias(graph, c[0], c[1]);
    }
    const Wire result = matmul(graph, attentionWeights(graph, c[0], c[1], bias, c.arguments[6]), c[2]);
    if (!c.has(3))
        return result;
    // A query that may see no key gives zeros, where Softmax gives NaN.
    const Wire isBlind =
        binary(graph, "Equal", graph.reduce("ReduceMax", *bias, {bias->axis(-1)}), realLiteral(-INFINITY));
    return where(graph, isBlind, realLiteral(0), result);
}

/// The fused layers that PyTorch picks when it traces without gradients.
class FusedAttention {
public:
    /// `first` is the position of embed_dim, which num_heads and the weights and biases of both projections follow.
    FusedAttention(Call& call, std::size_t first, std::size_t mask, std::size_t maskType)
        : m_call(call), m_graph(call.graph), m_first(first) {
        if (!call.has(mask))
            return;
        const Wire bias = layers::maskAsBias(m_graph, call[mask], false, call[0].dtype());
        const bool isPadding = call.integer(maskType) == 1 && bias.rank() == 2;
        m_bias = isPadding ? m_graph.unsqueeze(m_graph.unsqueeze(bias, 1), 1) : bias;
    }

    /// The result, and the weights of each head.
    std::pair<Wire, Wire> operator()(const Wire& query, const Wire& key, const Wire& value) {
        const Wire queries = heads(query, 0);
        const Wire keys = heads(key, 1);
        const Wire weights = attentionWeights(m_graph, queries, keys, m_bias);
        const Wire mixed = m_graph.transpose(matmul(m_graph, weights, heads(value, 2)), 1, 2);
        const Wire merged = m_graph.view(mixed, m_graph.sizesOf(query));
        return {linear(m_graph, merged, m_call[m_first + 4], m_call.arguments[m_first + 5]), weights};
    }

private:
    Wire heads(const Wire& x, std::int64_t part) {
        const SymbolicDim width = m_call.integer(m_first);
        const auto third = [&](std::size_t index) {
            return m_graph.slice(m_call[index], 0, integerLiteral(m_graph.fixed(width * part)),
                                 integerLiteral(m_graph.fixed(width * (part + 1))));
        };
        const Wire bias = third(m_first + 3);
        const Wire projected = linear(m_graph, ofRank(x, 3, 3), third(m_first + 2), bias);
        const std::int64_t count = m_call.integer(m_first + 1);
        const auto each = exactQuotient(width, count);
        if (!each)
            refuse("the heads do not divide the width");
        Wires sizes = m_graph.sizesOf(x, 0, 2);
        sizes.insert(sizes.end(), {integerLiteral(count), integerLiteral(m_graph.fixed(*each))});
        return m_graph.transpose(m_graph.view(projected, sizes), 1, 2);
    }

    Call& m_call;
    ScriptGraph& m_graph;
    std::size_t m_first;
    std::optional<Wire> m_bias;
};

Datum multiHead(Call& c) {
    const auto [result, weights] = FusedAttention(c, 3, 9, 12)(c[0], c[1], c[2]);
    Datum shown;
    if (c.flag(10, true))
        shown = c.flag(11, true) ? c.graph.reduce("ReduceMean", weights, {1}, false) : weights;
    return {Datum::Type::List, std::vector<Datum>{result, shown}};
}

Datum encoderLayer(Call& c) {
    ScriptGraph& graph = c.graph;
    const bool normsFirst = c.flag(8);
    const auto residual = [&](const Wire& x, std::size_t norm, const auto& block) {
        const auto normal = [&](const Wire& y) {
            return layerNorm(graph, y, {c.integer(1)}, c.arguments[norm], c.arguments[norm + 1], c.real(9));
        };
        const Wire sum = graph.combine("Add", {x, block(normsFirst ? normal(x) : x)});
        return normsFirst ? sum : normal(sum);
    };
    const Wire attended =
        residual(c[0], 10, [&](const Wire& x) { return FusedAttention(c, 1, 18, 19)(x, x, x).first; });
    return residual(attended, 12, [&](const Wire& x) {
        const Wire hidden = graph.apply(c.flag(7) ? "Gelu" : "Relu", {linear(graph, x, c[14], c.arguments[15])});
        return linear(graph, hidden, c[16], c.arguments[17]);
    });
}

/// TransformerEncoder drops the padding before its layers. Here it stays, and is masked instead.
Datum nest(Call& c) {
    const Wire isOut = c.graph.apply("Not", {c.graph.cast(ofRank(c[1], 2, 2), DType::Bool)});
    // A row ends at the first position that is masked.
    const Wire count = c.graph.apply("CumSum", {c.graph.cast(isOut, DType::I64), integerLiteral(1)});
    return {Datum::Type::Nested, std::vector<Datum>{ofRank(c[0], 3, 3), c.graph.cast(count, DType::Bool)}};
}

Datum encoderLayerOfAny(Call& c) {
    if (c.arguments[0].type != Datum::Type::Nested)
        return encoderLayer(c);
    if (c.has(18))
        refuse("a nested tensor takes no mask");
    const std::vector<Datum> parts = *c.arguments[0].items;
    Call padded = c;
    padded.arguments[0] = parts[0];
    padded.arguments[18] = parts[1];
    padded.arguments[19] = integerLiteral(1);
    return {Datum::Type::Nested, std::vector<Datum>{encoderLayer(padded), parts[1]}};
}

Datum unnest(Call& c) {
    if (c.arguments[0].type != Datum::Type::Nested)
        refuse("a nested tensor is expected");
    const std::vector<Datum>& parts = *c.arguments[0].items;
    const auto isSame = [](const SymbolicDim& a, const SymbolicDim& b) { return a.equals(b); };
    if (!c.has(2) || !std::ranges::equal(shapeFrom(c.wires(2)), parts[0].wire().shape(), isSame))
        refuse("a nested tensor can only be padded to the size that it had");
    return where(c.graph, c.graph.unsqueeze(parts[1].wire(), 2), realLiteral(c.real(1)), parts[0].wire());
}

}  // namespace

void addAttention(Operators& table) {
    table.add("_nested_tensor_from_mask", "t mask mask_check", nest);
    table.add("to_padded_tensor", "self padding output_size", unnest);
    table.add("scaled_dot_product_attention", "query key value attn_mask dropout_p is_causal * scale enable_gqa",
              scaledDotProduct, Aliasing::Scattered);
    table.add("_scaled_dot_product_flash_attention_for_cpu", "query key value dropout_p is_causal * attn_mask scale",
              [](Call& c) {
                  const std::vector<Datum>& given = c.arguments;
                  Call plain{c.graph, {given[0], given[1], given[2], given[5], given[3], given[4], given[6], {}}};
                  return Datum(Datum::Type::List, std::vector<Datum>{scaledDotProduct(plain), {}});
              });
    table.add("_native_multi_head_attention",
              "query key value embed_dim num_head qkv_weight qkv_bias proj_weight proj_bias mask need_weights "
              "average_attn_weights mask_type",
              multiHead);
    table.add("_transformer_encoder_layer_fwd",
              "src embed_dim num_heads qkv_weight qkv_bias proj_weight proj_bias use_gelu norm_first eps norm_weight_1 "
              "norm_bias_1 norm_weight_2 norm_bias_2 ffn_weight_1 ffn_bias_1 ffn_weight_2 ffn_bias_2 mask mask_type",
              encoderLayerOfAny);
}

}  // namespace ember::torchscript
