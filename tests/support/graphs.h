#pragma once

#include "core/base/progress.h"
#include "core/base/text.h"
#include "core/model/graph.h"
#include "core/tensor/views.h"
#include "tests/support/support.h"

namespace ember::test {

using Names = std::vector<std::string>;
using Ints = std::vector<std::int64_t>;

/// Writes small graphs. A node is named after its only output.
class GraphBuilder {
public:
    GraphBuilder() { graph.opsets = {{"", 17}}; }

    /// `axes` is as in "batch,3,?".
    GraphBuilder& input(const std::string& name, std::string_view axes, ElementType element = ElementType::F32) {
        std::vector<Dimension> shape;
        for (const std::string_view axis : split(axes, ','))
            shape.push_back({parseIndex(axis), parseIndex(axis) || axis == "?" ? "" : std::string(axis)});
        graph.inputs.push_back({name, {ValueType::Form::Tensor, element, shape}});
        return *this;
    }
    GraphBuilder& weight(const std::string& name, Tensor tensor) {
        graph.initializers.push_back({name, std::move(tensor)});
        return *this;
    }
    GraphBuilder& integers(const std::string& name, const std::vector<double>& values) {
        return weight(name, tensorOf(DType::I64, {values.size()}, values));
    }
    GraphBuilder& node(const std::string& name, const std::string& op, Names inputs,
                       std::vector<Attribute> attributes = {}) {
        graph.nodes.push_back({.name = name,
                               .op = op,
                               .inputs = std::move(inputs),
                               .outputs = {name},
                               .attributes = std::move(attributes)});
        return *this;
    }
    GraphBuilder& output(const std::string& name) {
        graph.outputs.push_back({name});
        return *this;
    }

    GraphPtr shared() const { return std::make_shared<Graph>(graph); }
    Model model() const {
        std::vector<std::pair<std::string, Tensor>> tensors;
        tensors.reserve(graph.initializers.size());
        for (const Initializer& each : graph.initializers)
            tensors.emplace_back(each.name, each.tensor);
        Model result = modelOf(tensors, Layout::PyTorch);
        result.graph = shared();
        return result;
    }

    Graph graph;
};

/// Residual blocks that all read one mask, with or without module scopes in their names.
inline GraphBuilder maskedBlocks(std::size_t count, bool scoped) {
    GraphBuilder builder;
    builder.input("x", "batch,4").input("mask", "batch,4");
    std::string last = "x";
    for (std::size_t block = 0; block < count; ++block) {
        const std::string number = std::to_string(block);
        const std::string prefix = scoped ? "/layer." + number + "/" : "n" + number + "_";
        builder.weight("layer." + number + ".weight", counting({4, 4}))
            .node(prefix + "MatMul", "MatMul", {last, "layer." + number + ".weight"})
            .node(prefix + "Mul", "Mul", {prefix + "MatMul", "mask"})
            .node(prefix + "Relu", "Relu", {prefix + "Mul"})
            .node(prefix + "Add", "Add", {prefix + "Relu", last});
        last = prefix + "Add";
    }
    return builder.output(last);
}

}  // namespace ember::test
