#include "core/graph/operators.h"

#include "core/base/text.h"
#include "core/graph/decoding.h"
#include "core/graph/rules/cached_attention.h"
#include "core/graph/rules/classical.h"
#include "core/graph/rules/families.h"
#include "core/graph/rules/microsoft.h"
#include "core/graph/rules/quantised.h"
#include "core/graph/rules/recent.h"

#include <algorithm>

namespace ember {
namespace {

AttributeKind kindNamed(std::string_view name) {
    constexpr std::string_view names[] = {"i", "f", "s", "ints", "floats", "strings", "tensor", "graph", "type"};
    return static_cast<AttributeKind>(std::ranges::find(names, name) - names);
}

OpsetRange rangeFrom(std::string_view text) {
    const std::vector<std::string_view> ends = split(text, '-');
    return {static_cast<std::int64_t>(parseIndex(ends.front()).value_or(1)),
            static_cast<std::int64_t>(parseIndex(ends.back()).value_or(INT64_MAX))};
}

std::vector<Operator> operatorsByName(std::initializer_list<void (*)(rules::Registry&)> parts) {
    rules::Registry registry;
    for (const auto add : parts)
        add(registry);
    std::vector<Operator> all;
    for (const auto& [family, table] : registry.tables) {
        for (const Operator& member : table)
            all.emplace_back(member).family = family;
    }
    std::ranges::sort(all, {}, &Operator::name);
    return all;
}

const Operator* findIn(const std::vector<Operator>& all, std::string_view name) {
    const auto found = std::ranges::lower_bound(all, name, {}, &Operator::name);
    return found != all.end() && found->name == name ? &*found : nullptr;
}

/// Outside ONNX's standard for the default domain.
const Operator* findExtension(const GraphNode& node) {
    using namespace rules;
    static const std::vector<Operator> ofDefault = operatorsByName({registerAdditions});
    static const std::vector<Operator> ofMicrosoft =
        operatorsByName({registerPipelineHelpers, registerMicrosoft, registerQuantised});
    static const std::vector<Operator> ofMl = operatorsByName({registerClassical});
    if (node.domain == decoding::domain)
        return node.op == decoding::attention ? &cachedAttention() : nullptr;
    if (node.domain == microsoftDomain)
        return findIn(ofMicrosoft, node.op);
    if (node.domain == mlDomain)
        return findIn(ofMl, node.op);
    return isDefaultDomain(node.domain) ? findIn(ofDefault, node.op) : nullptr;
}

}  // namespace

std::string_view nameOf(OpFamily family) {
    constexpr std::string_view names[] = {"convolution",  "matrix",  "attention",  "recurrent",    "normalisation",
                                          "activation",   "pooling", "resampling", "arithmetic",   "logic",
                                          "reduction",    "layout",  "indexing",   "quantisation", "generator",
                                          "control flow", "other"};
    return names[static_cast<std::size_t>(family)];
}

std::vector<AttributeSpec> Operator::attributes(std::int64_t opset) const {
    std::vector<AttributeSpec> specs;
    for (const std::string_view entry : split(signature, ' ')) {
        const std::size_t colon = entry.find(':');
        const std::size_t at = entry.find('@');
        if (entry.empty() || (at != std::string_view::npos && !rangeFrom(entry.substr(at + 1)).contains(opset)))
            continue;
        const std::string_view kind = entry.substr(0, entry.find_first_of("!@")).substr(colon + 1);
        specs.push_back({entry.substr(0, colon), kindNamed(kind), entry.find('!') != std::string_view::npos});
    }
    return specs;
}

const Operator* findOperator(std::string_view name) {
    using namespace rules;
    static const std::vector<Operator> all =
        operatorsByName({registerElementwise, registerLayers, registerSpatial, registerLayout, registerIndexing,
                         registerReductions, registerGenerators, registerControlFlow, registerRecent});
    return findIn(all, name);
}

const Operator* findOperator(const GraphNode& node) {
    return findOperator(node, INT64_MAX);
}

const Operator* findOperator(const GraphNode& node, std::int64_t opset) {
    const Operator* standard = isDefaultDomain(node.domain) ? findOperator(node.op) : nullptr;
    return standard != nullptr && opset >= standard->opsets.first ? standard : findExtension(node);
}

std::string qualifiedOp(const GraphNode& node) {
    return isDefaultDomain(node.domain) ? node.op : node.domain + "." + node.op;
}

bool isDefaultDomain(std::string_view domain) {
    return domain.empty() || domain == "ai.onnx";
}

OpFamily familyOf(const GraphNode& node) {
    if (const Operator* known = findOperator(node))
        return known->family;
    if (const Operator* known = findOperator(node.op))
        return known->family;
    constexpr std::pair<std::string_view, OpFamily> hints[] = {
        {"Attention", OpFamily::Attention}, {"Norm", OpFamily::Normalisation}, {"Conv", OpFamily::Convolution},
        {"MatMul", OpFamily::Matrix},       {"Gemm", OpFamily::Matrix},        {"Gelu", OpFamily::Activation},
        {"Pool", OpFamily::Pooling},        {"LSTM", OpFamily::Recurrent},     {"uantize", OpFamily::Quantisation}};
    for (const auto& [part, family] : hints) {
        if (node.op.find(part) != std::string::npos)
            return family;
    }
    return OpFamily::Other;
}

}  // namespace ember
