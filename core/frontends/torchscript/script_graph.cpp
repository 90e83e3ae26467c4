#include "core/frontends/torchscript/script_graph.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/graph/assumptions.h"

#include <fmt/format.h>

#include <algorithm>

namespace ember::torchscript {

void refuse(std::string cause) {
    fail(ErrorCode::Unsupported, std::move(cause));
}

bool isRefusal(const Error& error) {
    return error.code == ErrorCode::Unsupported || error.code == ErrorCode::InvalidArgument;
}

std::string_view shortNameOf(std::string_view path) {
    std::size_t dot = path.size();
    while (dot > 0) {
        const std::size_t end = std::exchange(dot, path.rfind('.', dot - 1));
        if (dot == std::string_view::npos)
            break;
        if (!parseIndex(path.substr(dot + 1, end - dot - 1)))
            return path.substr(dot + 1);
    }
    return path;
}

ScriptGraph::ScriptGraph(std::uint64_t version)
    : GraphBuilder({.opset = 22, .isVerbose = true, .nodes = {"nodes lowered from PyTorch's operators", 500'000}}),
      archiveVersion(version) {}

SymbolicDim ScriptGraph::openAxis(const std::string& name, std::optional<std::int64_t> example, bool isStated) {
    m_axes.try_emplace(name, Axis{example, isStated});
    return SymbolicDim::symbol(name);
}

bool ScriptGraph::canFix(const SymbolicDim& size) const {
    return std::ranges::any_of(size.symbols(),
                               [this](const std::string& name) { return m_axes.at(name).example.has_value(); });
}

void ScriptGraph::fixExamples(const SymbolicDim& size, bool isNeeded) const {
    const std::set<std::string> names = size.symbols();
    for (const bool isLastResort : {false, true}) {
        FixAxes fix;
        for (const std::string& name : names) {
            const Axis& axis = m_axes.at(name);
            const bool isPrecious = axis.isStated || name == "batch";
            if (axis.example && (!isPrecious || (isLastResort && isNeeded)))
                fix.sizes[name] = *axis.example;
        }
        if (!fix.sizes.empty())
            throw FixAxes(std::move(fix));
    }
}

std::int64_t ScriptGraph::fixed(const SymbolicDim& size) const {
    if (size.number())
        return *size.number();
    fixExamples(size, true);
    refuse("this needs a fixed size where the inputs leave it open");
}

void ScriptGraph::require(const SymbolicDim& size, const SymbolicDim& wanted) const {
    if (!wanted.number() || size.equals(wanted))
        return;
    if (size.number())
        refuse(fmt::format("a size is {} where {} is needed", size.text(), wanted.text()));
    // A multiple of one axis tells that axis, with or without an example.
    for (const std::string& name : size.symbols()) {
        const std::optional<SymbolicDim> factor = exactQuotient(size, SymbolicDim::symbol(name));
        const std::optional<SymbolicDim> value = factor ? exactQuotient(wanted, *factor) : std::nullopt;
        if (value && factor->number() && value->isNonNegative())
            throw FixAxes{{{name, fixed(*value)}}};
    }
    fixExamples(size);
}

void ScriptGraph::noteUnbatched() const {
    if (!allowsUnbatched)
        refuse("the input has no batch axis");
}

Wire ScriptGraph::combine(std::string_view op, const Wires& inputs) {
    Wire result = apply(op, inputs);
    if (op == "Div")
        forgetAssumedSigns(op, std::vector{&inputs[0].info, &inputs[1].info}, result.info);
    // An open axis that meets a fixed one, as an image's patches meet their position embeddings, is not really open.
    for (const Wire& input : inputs) {
        for (std::int64_t axis = -1; axis >= -input.rank(); --axis) {
            if (result.dim(axis).number())
                fixExamples(input.dim(axis));
        }
    }
    return result;
}

Wire ScriptGraph::view(const Wire& x, const Wires& sizes) {
    SymbolicShape shape = shapeFrom(sizes);
    const bool takesRest = std::erase_if(shape, [](const SymbolicDim& size) { return size.is(-1); }) > 0;
    const SymbolicDim stated = productOf(shape);
    const SymbolicDim product = productOf(x.shape());
    const SymbolicDim total = product.isUnknown() ? sizeDependingOn(x.shape()) : product;
    if (!takesRest)
        require(total, stated);
    else if (stated.is(0))
        refuse("a size of -1 cannot be worked out beside a size of 0");
    else if (stated.number() && !exactQuotient(total, stated))
        fixExamples(total);
    return apply("Reshape", {x, list(sizes)}, {{"allowzero", std::int64_t{1}}});
}

}  // namespace ember::torchscript
