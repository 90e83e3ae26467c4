// Mixtures of experts, and the linear attention of hybrid models. core/runtime/fusion knows how these are spelled.
#include "core/base/text.h"
#include "core/frontends/sketch/rules/families.h"
#include "core/frontends/sketch/rules/zeroed_heads.h"
#include "core/graph/builder/delta_rule.h"

#include <fmt/format.h>

#include <cmath>
#include <utility>

namespace ember::sketch {
namespace {

/// The gated MLPs of one layer, in any of the ways that files have them: a module for each, or tensors whose first axis
/// counts them, where the gate's rows may be joined with those of `up`.
class Experts {
public:
    explicit Experts(const Call& call)
        : m_call(call), m_graph(call.graph()), m_module(moduleOf(call)), m_count(call.integer("count", 1)),
          m_chosen(call.indices("chosen")) {}

    Wire result() {
        const Wire x = m_call.floats();
        const Wire weights = m_call.floats("weights", x.rank());
        if (x.rank() == 0 || !x.dim(-1).number())
            m_call.refuse("x", "a last axis of a fixed size");
        for (std::int64_t axis = 0; axis < x.rank(); ++axis) {
            if (m_chosen.rank() != x.rank() || (axis + 1 < x.rank() && m_chosen.dim(axis).differsFrom(x.dim(axis))))
                m_call.refuse("chosen", "some experts for each row of x");
            if (weights.dim(axis).differsFrom(m_chosen.dim(axis)))
                m_call.refuse("weights", "one for each of the chosen experts");
        }
        const std::int64_t last = x.rank() - 1;
        const Wire columns = m_graph.insertAxes(x, {last, last + 2});
        const auto [gate, up] = gateAndUp(columns);
        const Wire hidden =
            m_graph.apply("Mul", {applyFunction(m_call, "activation", {gate, m_call.item("activation")}), up});
        const Wire rows = squeezed(product("down_proj", "w2", hidden), last + 2);
        return squeezed(m_graph.apply("MatMul", {m_graph.unsqueeze(weights, last), rows}), last);
    }

private:
    static Part moduleOf(const Call& call) {
        const Part* module = call.item("module").as<Part>();
        if (module == nullptr || !module->exists() || module->node->tensor)
            call.refuse("module", "the experts of a layer");
        return *module;
    }

    Wire squeezed(const Wire& x, std::int64_t axis) { return m_graph.apply("Squeeze", {x, listLiteral({axis})}); }

    std::pair<Wire, Wire> gateAndUp(const Wire& columns) {
        if (!(m_module / "gate_up_proj").exists()) {
            std::pair<Wire, Wire> parts{product("gate_proj", "w1", columns), product("up_proj", "w3", columns)};
            if (!parts.first.dim(-2).equals(parts.second.dim(-2)))
                m_call.refuse("module", "experts whose gate and up projections have the same shape");
            return parts;
        }
        const Wire both = product("gate_up_proj", {}, columns);
        if (both.dim(-2).number().value_or(0) % 2 != 0)
            misfit(m_module / "gate_up_proj", "an even number of rows");
        const Wires halves =
            m_graph.applyForMany("Split", {both}, {{"axis", both.axis(-2)}, {"num_outputs", std::int64_t{2}}}, 2);
        return {halves[0], halves[1]};
    }

    /// Each chosen expert's matrix times its column.
    Wire product(std::string_view name, std::string_view mixtralName, const Wire& columns) {
        const auto inputs = static_cast<std::uint64_t>(columns.dim(-2).number().value_or(0));
        const Part whole = m_module / name;
        const Wire stack = whole.exists()
                               ? stacked(whole, inputs)
                               : joined((m_module / "0" / mixtralName).exists() ? mixtralName : name, inputs);
        return m_graph.apply("MatMul", {m_graph.gather(stack, 0, m_chosen), columns});
    }

    Wire stacked(const Part& tensor, std::uint64_t inputs) {
        const Shape& shape = tensor.tensor().shape();
        if (shape.size() != 3 || std::cmp_not_equal(shape[0], m_count) || shape[2] != inputs)
            misfit(tensor, fmt::format("{} with {}", counted(m_count, "expert"), counted(inputs, "input")));
        return m_graph.read(tensor);
    }

    Wire joined(std::string_view name, std::uint64_t inputs) {
        const std::vector<Part> modules = m_module.parts();
        if (std::ssize(modules) != m_count)
            fail(ErrorCode::InvalidArgument,
                 fmt::format("'{}' has {}, not {}", m_module.path, counted(modules.size(), "expert"), m_count),
                 "Use the config that belongs to these weights.");
        Wires matrices;
        Shape wanted;
        for (std::size_t index = 0; index < modules.size(); ++index) {
            const std::string number = std::to_string(index);
            const Part weight = (modules[index].name == number ? modules[index] : m_module / number) / name / "weight";
            const Shape& shape = weight.tensor().shape();
            if (index == 0)
                wanted = {shape.empty() ? 1 : shape.front(), inputs};
            if (shape != wanted)
                misfit(weight, formatShape(wanted));
            matrices.push_back(m_graph.read(weight));
        }
        return m_graph.reshape(m_graph.concat(matrices, 0),
                               {m_count, static_cast<std::int64_t>(wanted[0]), static_cast<std::int64_t>(inputs)});
    }

    [[noreturn]] static void misfit(const Part& tensor, std::string_view wanted) {
        fail(ErrorCode::InvalidArgument,
             fmt::format("'{}' is {}, and should have {}", tensor.path, formatShape(tensor.tensor().shape()), wanted),
             "Use the config that belongs to these weights.");
    }

    const Call& m_call;
    SketchGraph& m_graph;
    Part m_module;
    std::int64_t m_count;
    Wire m_chosen;
};

/// Whether what `x` leaves behind has to reach the next step of decoding.
bool goesOn(const SketchGraph& graph, const Wire& x) {
    return graph.options.decodes && graph.followsTokens(x);
}

Item causalConvolution(Call& call) {
    SketchGraph& graph = call.graph();
    const Wire weight = call.floats("weight", 3);
    const std::int64_t channels = weight.dim(0).number().value_or(0);
    const std::int64_t kernel = weight.dim(2).number().value_or(0);
    if (channels == 0 || kernel == 0 || !weight.dim(1).is(1))
        call.refuse("weight", "the shape [channels, 1, kernel]");
    Wire x = call.floats("x", 3, channels);
    std::int64_t padding = kernel - 1;
    if (padding > 0 && goesOn(graph, x)) {
        const Wire before =
            applyFunction(call, "state", {listOf({wholeNumber(1), wholeNumber(padding), wholeNumber(channels)})});
        x = graph.concat({before, x}, 1);
        const Wire latest = graph.slice(x, 1, integerLiteral(-padding), integerLiteral(INT64_MAX));
        applyFunction(call, "keep", {before, graph.reshape(latest, {1, padding, channels})});
        padding = 0;
    }
    const layers::Sliding window{{kernel}, {1}, {padding, 0}, {1}};
    return graph.transpose(layers::convolution(graph, graph.transpose(x, 1, 2), weight, {}, window, channels), 1, 2);
}

Item deltaRule(Call& call) {
    constexpr double epsilon = 1e-6;
    SketchGraph& graph = call.graph();
    const std::int64_t heads = call.integer("heads", 1);
    const std::int64_t keyHeads = call.has("key_heads") ? call.integer("key_heads", 1) : heads;
    if (heads % keyHeads != 0)
        call.refuse("key_heads", fmt::format("a number that divides {}", heads));
    const Wire query = call.floats("q", 3);
    const auto widthOf = [&](std::string_view name, std::int64_t count) {
        const std::int64_t width = call.floats(name, 3).dim(2).number().value_or(0);
        if (width == 0 || width % count != 0)
            call.refuse(name, fmt::format("a last axis that splits into {}", counted(count, "head")));
        return width / count;
    };
    const std::int64_t keyWidth = widthOf("q", keyHeads);
    const std::int64_t valueWidth = widthOf("v", heads);
    const auto along = [&](std::string_view name, std::int64_t width) {
        Wire x = call.floats(name, 3, width);
        if (x.dim(0).differsFrom(query.dim(0)) || x.dim(1).differsFrom(query.dim(1)))
            call.refuse(name, "the batch and the positions of q");
        return x;
    };
    const auto asRows = [&](const Wire& x, std::int64_t width) { return graph.reshape(x, {0, 0, heads, 1, width}); };
    // A vector's length is its root mean square, times the root of its width.
    const auto withLength = [&](std::string_view name, double length) {
        const auto width = static_cast<double>(keyWidth);
        const Wire split = graph.reshape(along(name, keyHeads * keyWidth), {0, 0, keyHeads, keyWidth});
        const Wire gain = graph.constant(DType::F32, {static_cast<std::uint64_t>(keyWidth)},
                                         [&](std::int64_t) { return length / std::sqrt(width); });
        Wire scaled =
            graph.apply("RMSNormalization", {split, gain}, {{"epsilon", static_cast<float>(epsilon / width)}});
        if (heads != keyHeads)
            scaled = graph.apply("Tile", {scaled, listLiteral({1, 1, 1, heads / keyHeads})});
        return asRows(scaled, keyWidth);
    };
    const std::vector<Item> sizes{graph.size(query, 0), wholeNumber(heads), wholeNumber(keyWidth),
                                  wholeNumber(valueWidth)};
    const Wire state = goesOn(graph, query) ? applyFunction(call, "state", {listOf(sizes)})
                                            : graph.apply("Expand", {graph.scalar(0), graph.sizes(sizes)});
    const Wires results =
        delta_rule::scan(graph, {state, withLength("q", 1 / std::sqrt(static_cast<double>(keyWidth))),
                                 withLength("k", 1), asRows(along("v", heads * valueWidth), valueWidth),
                                 asRows(graph.apply("Exp", {along("g", heads)}), 1), asRows(along("beta", heads), 1)});
    if (goesOn(graph, query))
        applyFunction(call, "keep", {state, results[0]});
    return withoutZeroedHeads(graph, graph.reshape(results[1], {0, 0, heads * valueWidth}), heads, valueWidth);
}

}  // namespace

Rules hybridFunctions() {
    return {
        {"experts", "module, x, chosen, weights, count, activation=silu",
         "The weighted sum of the gated MLPs that a router has chosen",
         [](Call& call) { return Experts(call).result(); }},
        {"causal_conv", "x, weight", "Convolves each feature over its own and earlier positions", causalConvolution},
        {"delta_rule", "q, k, v, g, beta, heads, key_heads=none",
         "The gated delta rule, whose state decays by exp(g) at each position", deltaRule},
    };
}

}  // namespace ember::sketch
