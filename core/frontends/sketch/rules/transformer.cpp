// What transformers are made of, for weights in PyTorch's layout.
#include "core/base/text.h"
#include "core/frontends/sketch/operators.h"
#include "core/frontends/sketch/rules/families.h"
#include "core/frontends/sketch/rules/zeroed_heads.h"
#include "core/frontends/sketch/shared_masks.h"
#include "core/frontends/sketch/vocabulary.h"
#include "core/graph/decoding.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

namespace ember::sketch {
namespace {

/// Finite, so that a padded position that sees nothing gives no NaN, and two of them can be added.
constexpr double hidden = -1e30;
constexpr Limit layerCount{"layers", 10'000};

/// Makes a mask once for all layers, outside each of them, so that they stay equal.
template <typename Make>
Wire sharedByLayers(SketchGraph& graph, const std::string& key, Make make) {
    if (const auto found = graph.shared.find(key); found != graph.shared.end())
        return found->second;
    std::string own = std::exchange(graph.scope, graph.scopeOfLayers + std::string(maskScope));
    Wire made = make();
    graph.scope = std::move(own);
    return graph.shared[key] = std::move(made);
}

Item dense(Call& call) {
    const Wire weight = call.floats("weight", 2);
    const auto& width = weight.dim(1).number();
    const Wire x = call.floats("x", {}, width ? std::optional<std::uint64_t>(*width) : std::nullopt);
    return layers::linear(call.graph(), x, weight, call.has("bias") ? call.floats("bias", 1) : Wire(), true);
}

Item namedActivation(Call& call) {
    SketchGraph& graph = call.graph();
    Wire x = call.floats();
    const std::string name =
        call.choice("name", {"gelu", "gelu_python", "gelu_new", "gelu_fast", "gelu_accurate", "gelu_pytorch_tanh",
                             "gelu_python_tanh", "quick_gelu", "relu", "relu2", "relu6", "leaky_relu", "silu", "swish",
                             "mish", "sigmoid", "tanh", "linear"});
    if (name.starts_with("gelu"))
        return layers::gelu(graph, x, name != "gelu" && name != "gelu_python");
    if (name == "quick_gelu")
        return graph.apply("Mul", {x, graph.apply("Sigmoid", {graph.apply("Mul", {x, graph.scalar(1.702)})})});
    if (name == "silu" || name == "swish")
        return layers::silu(graph, x);
    if (name == "relu6")
        return graph.apply("Clip", {x, graph.scalar(0), graph.scalar(6)});
    if (name == "linear")
        return x;
    const Wire y = graph.apply(name == "leaky_relu" ? "LeakyRelu"
                               : name == "mish"     ? "Mish"
                               : name == "sigmoid"  ? "Sigmoid"
                               : name == "tanh"     ? "Tanh"
                                                    : "Relu",
                               {x});
    return name == "relu2" ? graph.apply("Mul", {y, y}) : y;
}

/// Of one head.
std::int64_t widthOf(const Call& call, std::string_view name, std::int64_t heads) {
    const Wire x = call.floats(name);
    const std::int64_t width = x.rank() > 0 ? x.dim(-1).number().value_or(0) : 0;
    if (width == 0 || width % heads != 0)
        call.refuse(name, heads == 1 ? "a last axis of a fixed size"
                                     : fmt::format("a last axis that splits into {} heads", heads));
    return width / heads;
}

Item rmsNorm(Call& call) {
    SketchGraph& graph = call.graph();
    const std::int64_t heads = call.integer("heads", 1);
    const std::int64_t width = widthOf(call, "x", heads);
    const Wire x = call.floats();
    const Wire gain = call.has("weight") ? call.floats("weight", 1, width)
                                         : graph.constant(DType::F32, {static_cast<std::uint64_t>(width)},
                                                          [](std::int64_t) { return 1; });
    const auto withLast = [&](const Wire& value, const Integers& sizes) {
        Integers shape(x.rank() - 1, 0);
        shape.insert(shape.end(), sizes.begin(), sizes.end());
        return heads == 1 ? value : graph.reshape(value, shape);
    };
    return withLast(
        graph.apply("RMSNormalization", {withLast(x, {heads, width}), gain}, {call.realSetting("epsilon", "epsilon")}),
        {heads * width});
}

Item listLayers(Call& call) {
    SketchGraph& graph = call.graph();
    const Part* list = call.item("list").as<Part>();
    if (list == nullptr)
        call.refuse("list", "a list of the checkpoint");
    const std::int64_t count = call.integer("count", 0);
    layerCount.check(count);
    if (const Part beyond = *list / std::to_string(count); beyond.exists())
        fail(ErrorCode::InvalidArgument,
             fmt::format("the config has {}, but the checkpoint also has '{}'", counted(count, "layer"), beyond.path),
             "Use the config that belongs to these weights.");
    const bool isEncoder = call.flag("encoder");
    std::vector<Item> found;
    for (std::int64_t number = 0; number < count; ++number) {
        Part layer = *list / std::to_string(number);
        if (!layer.exists() && !graph.options.allowsMissingLayers)
            fail(ErrorCode::InvalidArgument,
                 fmt::format("the config has {}, but the checkpoint has no '{}'", counted(count, "layer"), layer.path),
                 "Use the config that belongs to these weights.");
        if (layer.exists() && !isEncoder)
            graph.layersSeen.insert(number);
        if (layer.exists() && (isEncoder || !graph.options.ablations.droppedLayers.contains(number)))
            found.emplace_back(std::move(layer));
    }
    graph.scopeOfLayers = graph.scope;
    return List{.items = std::make_shared<const std::vector<Item>>(std::move(found)), .isLayers = !isEncoder};
}

Item indexOf(Call& call) {
    const Part* layer = call.item("layer").as<Part>();
    const std::optional<std::int32_t> number = layer != nullptr ? parseNumber<std::int32_t>(layer->name) : std::nullopt;
    if (!number)
        call.refuse("layer", "an entry of one of the checkpoint's lists");
    return wholeNumber(*number);
}

class Attention {
public:
    explicit Attention(const Call& call)
        : m_call(call), m_graph(call.graph()), m_query(call.floats("q", 3)), m_key(call.floats("k", 3)),
          m_value(call.floats("v", 3)), m_heads(call.integer("heads", 1)),
          m_groups(call.has("kv_heads") ? call.integer("kv_heads", 1) : m_heads),
          m_window(isTrue(call.item("window")) ? call.integer("window", 1) : 0), m_isCausal(call.flag("causal")),
          m_isCross(call.flag("cross")) {
        if (m_heads % m_groups != 0)
            call.refuse("kv_heads", fmt::format("a number that divides {}", m_heads));
        call.floats("k", 3, widthOf(call, "q", m_heads) * m_groups);
        if (m_isCross && (m_isCausal || m_window != 0 || call.has("distance_bias")))
            fail(ErrorCode::InvalidArgument, "cross-attention takes neither causal, window nor distance_bias");
        if (!m_isCross && !m_query.dim(1).equals(m_key.dim(1)))
            call.refuse("k", "as many positions as q has", "Attention to another sequence takes cross=true.");
    }

    Wire result() {
        const std::int64_t width = widthOf(m_call, "v", m_groups);
        AttributeList attributes{{"q_num_heads", m_heads}, {"kv_num_heads", m_groups}};
        if (m_call.has("scale"))
            attributes.push_back(m_call.realSetting("scale", "scale"));
        if (isTrue(m_call.item("softcap")))
            attributes.push_back(m_call.realSetting("softcap", "softcap"));
        const bool followsTokens = m_graph.followsTokens(m_query);
        m_graph.seesAhead |= followsTokens && !m_isCausal && (!m_isCross || m_graph.followsTokens(m_key));
        const Wire context =
            m_graph.options.decodes && followsTokens ? cached(std::move(attributes)) : whole(std::move(attributes));
        return m_isCross ? context : withoutZeroedHeads(m_graph, context, m_heads, width);
    }

private:
    Wire table() const {
        if (!m_call.has("distance_bias"))
            return {};
        Wire bias = m_call.floats("distance_bias", 2);
        if (!bias.dim(0).is(m_heads) || bias.dim(1).number().value_or(0) % 2 == 0)
            m_call.refuse("distance_bias", fmt::format("{} rows of an odd length", m_heads));
        return bias;
    }

    Wire cached(AttributeList attributes) {
        const auto [slot, isNew] =
            m_graph.caches.try_emplace(fmt::format("{} {}", m_key.name, m_value.name), std::ssize(m_graph.caches));
        const std::string_view mode = m_isCross ? decoding::crosses : isNew ? decoding::appends : decoding::shares;
        attributes.insert(attributes.end(), {{"window", m_window},
                                             {"layer", m_graph.layer.value_or(slot->second)},
                                             {"slot", slot->second},
                                             {"mode", std::string(mode)}});
        return m_graph.apply(fmt::format("{}.{}", decoding::domain, decoding::attention),
                             {m_query, m_key, m_value, table()}, std::move(attributes));
    }

    Wire whole(AttributeList attributes) {
        if (m_isCausal)
            attributes.push_back({"is_causal", std::int64_t{1}});
        const Wire padding = m_call.has("mask") ? m_call.tensor("mask") : Wire();
        if (padding.isGiven() && (padding.rank() != 2 || padding.dim(1).differsFrom(m_key.dim(1))))
            m_call.refuse("mask", "an entry for each of the keys");
        const Wire bias = table();
        Wire mask;
        if (padding.isGiven() || bias.isGiven() || m_window != 0)
            mask = sharedByLayers(m_graph,
                                  fmt::format("mask {} {} {} {} {}", padding.name, bias.name, m_window, m_isCausal,
                                              m_query.dim(1).text()),
                                  [&] { return maskOf(padding, bias); });
        return m_graph.apply("Attention", {m_query, m_key, m_value, mask}, std::move(attributes));
    }

    /// The size of axis 1, from an input where one has it, so that a mask depends on no layer.
    Item lengthOf(const Wire& x, const Wire& padding) const {
        for (const Wire& known : {padding, m_graph.tokenIds.value_or(Wire())}) {
            if (known.isGiven() && known.dim(1).equals(x.dim(1)))
                return m_graph.size(known, 1);
        }
        return m_graph.size(x, 1);
    }

    Wire maskOf(const Wire& padding, const Wire& bias) const {
        SketchGraph& graph = m_graph;
        const auto hiding = [&](const Wire& isSeen) {
            return graph.apply("Where", {isSeen, graph.scalar(0), graph.scalar(hidden)});
        };
        const Item queries = lengthOf(m_query, padding);
        Wires terms;
        if (padding.isGiven())
            terms.push_back(graph.insertAxes(hiding(asBools(graph, padding)), {1, 2}));
        if (m_window == 0 && !bias.isGiven()) {
            // onnxruntime wants a row for each query.
            return graph.apply("Expand",
                               {terms.front(), graph.sizes({wholeNumber(1), wholeNumber(1), queries, wholeNumber(1)})});
        }
        const Wire places = graph.count(queries);
        const Wire distances = graph.apply("Sub", {graph.unsqueeze(places, 0), graph.unsqueeze(places, 1)});
        const auto integer = [&](std::int64_t value) { return graph.scalar(static_cast<double>(value), DType::I64); };
        if (m_window != 0)
            terms.push_back(graph.insertAxes(
                hiding(graph.apply("Less", {graph.apply("Abs", {distances}), integer(m_window)})), {0, 1}));
        if (bias.isGiven()) {
            const std::int64_t reach = *bias.dim(1).number() / 2;
            const Wire columns =
                graph.apply("Add", {graph.apply("Clip", {distances, integer(-reach), integer(reach)}), integer(reach)});
            terms.push_back(graph.unsqueeze(graph.gather(bias, 1, columns), 0));
        }
        Wire sum = terms.front();
        for (const Wire& term : std::span(terms).subspan(1))
            sum = graph.apply("Add", {sum, term});
        return sum;
    }

    const Call& m_call;
    SketchGraph& m_graph;
    Wire m_query;
    Wire m_key;
    Wire m_value;
    std::int64_t m_heads;
    std::int64_t m_groups;
    std::int64_t m_window;
    bool m_isCausal;
    bool m_isCross;
};

Item positionsOf(Call& call) {
    SketchGraph& graph = call.graph();
    const Wire x = call.tensor();
    if (x.rank() < 2)
        call.refuse("x", "a batch of sequences");
    if (!graph.options.decodes || !graph.followsTokens(x))
        return graph.unsqueeze(graph.count(graph.size(x, 1)), 0);
    if (!graph.positionIds)
        graph.positionIds = graph.input(std::string(decoding::positions), DType::I64, {1, x.dim(1)});
    return *graph.positionIds;
}

Item markResidual(Call& call) {
    SketchGraph& graph = call.graph();
    Wire x = call.floats("x", 3);
    if (graph.followsTokens(x))
        graph.residuals.emplace_back(graph.layer.value_or(-1), x);
    return x;
}

Item recall(Call& call) {
    SketchGraph& graph = call.graph();
    const std::vector<Item>& sizes = call.list("shape");
    if (!graph.options.decodes)
        return graph.apply("Expand", {graph.scalar(0), graph.sizes(sizes)});
    SymbolicShape shape;
    for (const Item& size : sizes) {
        if (shape.emplace_back(dimOf(size)).number().value_or(0) < 1)
            call.refuse("shape", "fixed sizes, or the batch");
    }
    const std::string name = fmt::format("{}{}", decoding::past, graph.states.size());
    graph.states[name] = false;
    return graph.input(name, DType::F32, std::move(shape));
}

Item keep(Call& call) {
    SketchGraph& graph = call.graph();
    const Wire state = call.floats("state");
    Wire value = call.floats("value", state.rank());
    for (std::int64_t axis = 0; axis < state.rank(); ++axis) {
        if (value.dim(axis).differsFrom(state.dim(axis)))
            call.refuse("value", "the shape of the state");
    }
    if (!graph.options.decodes)
        return value;
    const auto found = graph.states.find(state.name);
    if (found == graph.states.end() || std::exchange(found->second, true))
        call.refuse("state", "a result of state() that is not kept yet");
    const std::string name = std::string(decoding::present) + state.name.substr(decoding::past.size());
    graph.claim(name);
    graph.output(name, value);
    return value;
}

}  // namespace

Wire applyFunction(const Call& call, std::string_view name, const std::vector<Item>& values) {
    const TextSpan place{call.graph().line};
    std::vector<Argument> arguments;
    arguments.reserve(values.size());
    for (const Item& value : values)
        arguments.push_back({value, place});
    const Rule& rule = *findRule(torchFunctions(), name);
    Call inner(rule, call.graph(), {}, place, arguments);
    return *rule.apply(inner).as<Wire>();
}

Rules transformerFunctions() {
    return {
        {"linear", "x, weight, bias=none", "x times a weight of [out, in], plus a bias", dense},
        {"activation", "x, name", "The activation that transformers calls so", namedActivation},
        {"rms_norm", "x, weight=none, epsilon=1e-6, heads=1", "Divides each head by its root mean square", rmsNorm},
        {"layers", "list, count, encoder=false", "The layers of a transformer, for a loop", listLayers},
        {"index", "layer", "The number of a layer", indexOf},
        {"attend",
         "q, k, v, heads, kv_heads=none, mask=none, causal=false, window=none, scale=none, softcap=none, "
         "distance_bias=none, cross=false",
         "Attention over [batch, position, feature], with a cache while text is generated",
         [](Call& call) { return Attention(call).result(); }},
        {"positions", "x", "The position of each token", positionsOf},
        {"residual", "x", "Marks the residual stream, for the logit lens", markResidual},
        {"state", "shape", "Zeros, or what keep was given for the tokens before", recall},
        {"keep", "state, value", "Gives the value, and keeps it for the next tokens", keep},
    };
}

}  // namespace ember::sketch
