// Edits of names, inputs, outputs and wiring. Those of nodes also reach into subgraphs and functions.

#include "core/base/limits.h"
#include "core/base/text.h"
#include "core/base/transformed.h"
#include "core/edit/edit_kind.h"
#include "core/edit/graph_attributes.h"
#include "core/edit/graph_draft.h"
#include "core/edit/module_paths.h"
#include "core/edit/onnx_quantize.h"
#include "core/edit/simplify/simplify.h"
#include "core/graph/guards.h"
#include "core/graph/passes/dead_nodes.h"
#include "core/graph/topology.h"

#include <fmt/format.h>

#include <algorithm>

namespace ember {
namespace {

using Type = Parameter::Type;

void renameValue(Draft& draft, const Arguments& given) {
    GraphDraft edit(draft);
    edit.enterBodyFor(given, "value");
    const std::string& from = given.text("value");
    const std::string& to = given.text("to");
    edit.requireValue(from);
    if (edit.isWeight(from)) {
        const EditKind& rename = editKind("rename");
        rename.apply(draft, Arguments(rename, {"rename", {{"path", from}, {"to", to}}}));
        return;
    }
    if (to.empty() || edit.isTaken(to))
        refuse(to.empty() ? "a value needs a name" : fmt::format("the graph already has a value called '{}'", to),
               "Choose another name.");
    edit.graph = withValuesRenamed(std::move(edit.graph), {{from, to}});
    edit.commitNames();
}

void renameNode(Draft& draft, const Arguments& given) {
    GraphDraft edit(draft);
    edit.enterBodyFor(given, "node");
    GraphNode& node = edit.graph.nodes[edit.findNode(given.text("node"))];
    const std::string& to = given.text("to");
    if (to.empty() || std::ranges::count(edit.graph.nodes, to, &GraphNode::name) > 0)
        refuse(to.empty() ? "the new name is empty" : fmt::format("the graph already has a node called '{}'", to),
               "Choose another name.");
    node.name = to;
    edit.commitNames();
}

void setAttribute(Draft& draft, const Arguments& given) {
    GraphDraft edit(draft);
    edit.enterBodyFor(given, "node");
    GraphNode& node = edit.graph.nodes[edit.findNode(given.text("node"))];
    changeAttribute(node, edit.opset(), given.text("name"),
                    given.has("value") ? std::optional(given.text("value")) : std::nullopt);
    edit.touchAttribute(node);
    edit.commit();
}

std::vector<Dimension> parseAxes(const std::string& text) {
    std::vector<Dimension> axes;
    for (const std::string& word : wordsOf(text)) {
        const std::optional<std::uint64_t> size = parseIndex(word);
        const bool isNumeric = word.find_first_of("+-0123456789") == 0;
        if (isNumeric && word != "-1" && (!size || *size > limits::elements.most))
            refuse(fmt::format("'{}' is not the size of an axis", word), "Write a shape as in: batch, 3, 224, ?");
        axes.push_back({size, isNumeric || word == "?" ? "" : word});
    }
    limits::rank.check(axes.size());
    return axes;
}

void setInputShape(Draft& draft, const Arguments& given) {
    GraphDraft edit(draft);
    const std::string& name = given.text("input");
    const auto input = std::ranges::find(edit.graph.inputs, name, &Value::name);
    if (input == edit.graph.inputs.end() || edit.isWeight(name) || input->type.form != ValueType::Form::Tensor)
        refuse(fmt::format("the graph has no input tensor '{}'", name),
               "Its inputs are " + listSome(transformed(edit.graph.requiredInputs(), &Value::name), 8) + ".");
    changeInputShape(edit, draft, input - edit.graph.inputs.begin(), parseAxes(given.text("shape")));
    edit.commit();
}

void addOutput(Draft& draft, const Arguments& given) {
    GraphDraft edit(draft);
    if (edit.isOutput(given.text("value")))
        refuse(fmt::format("'{}' is an output already", given.text("value")));
    edit.graph.outputs.push_back(edit.declarationOf(given.text("value")));
    edit.commit();
}

void removeOutput(Draft& draft, const Arguments& given) {
    GraphDraft edit(draft);
    const std::string& name = given.text("value");
    if (std::erase_if(edit.graph.outputs, [&](const Value& output) { return output.name == name; }) == 0)
        refuse(fmt::format("the graph has no output '{}'", name));
    edit.commit();
}

/// The first input that is neither a weight nor a Constant's.
std::string dataInputOf(const GraphDraft& edit, const GraphNode& node) {
    const Topology topology(edit.graph);
    for (const std::string& input : node.inputs) {
        const auto producer = topology.producers.find(input);
        const bool isLiteral =
            producer != topology.producers.end() && edit.graph.nodes[producer->second].op == "Constant";
        if (!input.empty() && !edit.isWeight(input) && !isLiteral)
            return input;
    }
    refuse(fmt::format("'{}' has no computed input that could take the place of its output", labelOf(node)));
}

void bypassNode(Draft& draft, const Arguments& given) {
    GraphDraft edit(draft);
    edit.enterBodyFor(given, "node");
    Graph& graph = edit.graph;
    const std::size_t position = edit.findNode(given.text("node"));
    const GraphNode node = graph.nodes[position];
    const std::string source = given.has("input") ? given.text("input") : dataInputOf(edit, node);
    if (source.empty() || std::ranges::count(node.inputs, source) == 0)
        refuse(fmt::format("'{}' does not read '{}'", labelOf(node), source),
               "It reads " + listSome(node.inputs, 8) + ".");
    if (node.outputs.empty() || node.outputs.front().empty())
        refuse(fmt::format("'{}' has no first output for the input to take the place of", labelOf(node)));
    const std::set<std::string> read = valuesRead(graph);
    for (const std::string& other : std::span(node.outputs).subspan(1)) {
        if (!other.empty() && read.contains(other))
            refuse(fmt::format("the node's further output '{}' is in use", other), "Only the first can be passed on.");
    }

    // Callers know an output by its name, so that has to stay.
    const std::string& result = node.outputs.front();
    const Topology topology(graph);
    for (const std::size_t reader : topology.successors[position])
        edit.touch(graph.nodes[reader]);
    edit.touch(node);
    if (!edit.isOutput(result)) {
        graph.nodes.erase(graph.nodes.begin() + position);
        graph = withReadsRedirected(std::move(graph), {{result, source}});
    } else if (topology.producers.contains(source) && !edit.isOutput(source) && !edit.isWeight(source)) {
        graph.nodes.erase(graph.nodes.begin() + position);
        graph = withValuesRenamed(std::move(graph), {{source, result}});
    } else {
        graph.nodes[position] = {.name = node.name, .op = "Identity", .inputs = {source}, .outputs = {result}};
        draft.note(fmt::format("An Identity node keeps the name of the output '{}'.", result));
    }
    edit.commit();
}

void deleteNode(Draft& draft, const Arguments& given) {
    GraphDraft edit(draft);
    edit.enterBodyFor(given, "node");
    Graph& graph = edit.graph;
    const std::size_t position = edit.findNode(given.text("node"));
    const Topology topology(graph);
    const std::vector<bool> isDeleted = topology.downstreamOf({position});
    if (!topology.successors[position].empty() && !given.flag("dependents"))
        refuse(
            fmt::format("'{}' reads what the node gives", labelOf(graph.nodes[topology.successors[position].front()])),
            "Bypass the node, or delete its dependents too.");
    const auto isLost = [&](const Value& output) {
        const auto producer = topology.producers.find(output.name);
        return producer != topology.producers.end() && isDeleted[producer->second];
    };
    std::optional<GraphNode> standIn;
    if (edit.isInBody()) {
        // The node around a body needs all of its outputs.
        if (std::ranges::count_if(graph.outputs, isLost) > 1)
            refuse("several outputs of the body need the node", "Bypass the node instead.");
        if (const auto lost = std::ranges::find_if(graph.outputs, isLost); lost != graph.outputs.end()) {
            standIn = {.op = "Identity", .inputs = {dataInputOf(edit, graph.nodes[position])}, .outputs = {lost->name}};
            draft.note(fmt::format("The body now gives '{}' as its output '{}'.", standIn->inputs[0], lost->name));
        }
    } else if (std::ranges::all_of(graph.outputs, isLost)) {
        const std::string last = dataInputOf(edit, graph.nodes[position]);
        graph.outputs = {edit.declarationOf(last)};
        draft.note(fmt::format("No output is left, so '{}' becomes one.", last));
    }
    std::erase_if(graph.outputs, [&](const Value& output) {
        const bool goes = !standIn && isLost(output);
        if (goes)
            draft.warn(fmt::format("The output '{}' goes.", output.name));
        return goes;
    });
    std::erase_if(graph.nodes, [&](const GraphNode& node) { return isDeleted[&node - graph.nodes.data()]; });
    if (standIn)
        graph.nodes.push_back(std::move(*standIn));
    edit.commit();
}

std::vector<Value> declarationsOf(GraphDraft& edit, const Texts& names) {
    return transformed(names, [&](const std::string& name) {
        if (std::ranges::count(names, name) > 1)
            refuse(fmt::format("'{}' is listed twice", name));
        return edit.declarationOf(name);
    });
}

void extractPart(Draft& draft, const Arguments& given) {
    GraphDraft edit(draft);
    Graph& graph = edit.graph;
    const Texts& starts = given.texts("inputs");
    if (starts.empty() && given.texts("outputs").empty())
        refuse("no value is chosen", "Name the inputs of the part, its outputs, or both.");
    std::vector<Value> inputs = declarationsOf(edit, starts);
    if (!given.texts("outputs").empty())
        graph.outputs = declarationsOf(edit, given.texts("outputs"));

    // A node that gives a new input may stay for its other outputs.
    const auto isStart = [&](const std::string& name) { return std::ranges::count(starts, name) > 0; };
    std::set<std::string> taken = valueNames(graph);
    for (GraphNode& node : graph.nodes) {
        for (std::string& output : node.outputs) {
            for (bool isFree = !isStart(output); !isFree; isFree = taken.insert(output).second)
                output += "_unused";
        }
    }
    // They would keep the inputs and the nodes of the whole.
    if (const std::size_t guards = std::erase_if(graph.nodes, isGuard); guards > 0)
        draft.note(fmt::format("The part leaves out the model's {} on its inputs.", counted(guards, "guard")));
    removeDeadNodes(graph);
    if (graph.nodes.empty())
        refuse("no node lies between those values");
    std::erase_if(graph.initializers, [&](const Initializer& weight) { return isStart(weight.name); });

    const std::set<std::string> read = valuesRead(graph);
    for (const std::string& start : starts) {
        if (!read.contains(start))
            refuse(fmt::format("the outputs do not depend on '{}'", start), "Leave it out, or choose later outputs.");
    }
    for (const Value& input : graph.inputs) {
        if (isStart(input.name) || (!read.contains(input.name) && !edit.isWeight(input.name)))
            continue;
        if (!starts.empty() && !edit.isWeight(input.name))
            draft.note(fmt::format("The part also needs the input '{}'.", input.name));
        inputs.push_back(input);
    }
    graph.inputs = std::move(inputs);
    edit.commit();
}

std::string describePart(const Arguments& given) {
    const auto side = [&](const char* name) {
        return given.texts(name).empty() ? std::string("the ") + name : listSome(given.texts(name), 2);
    };
    return fmt::format("Extract the graph from {} to {}", side("inputs"), side("outputs"));
}

}  // namespace

std::vector<EditKind> graphEdits() {
    const Parameter node{.name = "node", .label = "Node", .help = "Its name, or that of its output."};
    const Parameter value{"value", "Value"};
    const Parameter to{"to", "New name"};
    const Parameter inside{.name = "inside",
                           .label = "Inside",
                           .optional = true,
                           .help = "A function, or a subgraph such as loop > body."};
    return {
        {"graph_rename_value",
         "Rename a Value",
         "Renames an input, an output or a value between nodes.",
         {value, to, inside},
         renameValue,
         summary("Rename {value} to {to}")},
        {"graph_rename_node",
         "Rename a Node",
         "Slashes in the name put the node into blocks.",
         {node, to, inside},
         renameNode,
         summary("Rename {node} to {to}")},
        {"graph_set_attribute",
         "Set an Attribute",
         "Changes or adds an attribute of a node. Without a value, it removes it.",
         {node,
          {"name", "Attribute"},
          {.name = "value", .label = "Value", .type = Type::Literal, .optional = true, .help = "2, 2"},
          inside},
         setAttribute,
         [](const Arguments& given) {
             return fmt::format("{} {} of {}", given.has("value") ? "Set" : "Remove", given.text("name"),
                                given.text("node"));
         }},
        {"graph_set_input_shape",
         "Set an Input's Shape",
         "Each axis is a number, a name for an open size, or ? for an unknown one. Reshape nodes and the outputs "
         "follow.",
         {{"input", "Input"}, {.name = "shape", .label = "Shape", .help = "batch, 3, 224, 224"}},
         setInputShape,
         summary("Shape {input} as {shape}")},
        {"graph_add_output",
         "Make an Output",
         "Adds any value to the graph's outputs.",
         {value},
         addOutput,
         summary("Make {value} an output")},
        {"graph_remove_output",
         "Remove an Output",
         "The nodes and the weights that only it needs go with it.",
         {value},
         removeOutput,
         summary("Remove the output {value}")},
        {"graph_bypass_node",
         "Bypass a Node",
         "Removes a node, and gives its readers one of its inputs instead.",
         {node, {.name = "input", .label = "Input", .optional = true, .help = "The first that is computed."}, inside},
         bypassNode,
         summary("Bypass {node}")},
        {"graph_delete_node",
         "Delete a Node",
         "Removes a node, the outputs that it gives, and whatever only it needs.",
         {node, {"dependents", "Also delete all that needs it", Type::Flag, false}, inside},
         deleteNode,
         summary("Delete the node {node}")},
        {"graph_extract",
         "Extract a Part",
         "Keeps what lies between some values, which become the inputs and the outputs.",
         {{.name = "inputs", .label = "From", .type = Type::Texts, .fallback = Texts(), .help = "The present inputs."},
          {.name = "outputs", .label = "To", .type = Type::Texts, .fallback = Texts(), .help = "The present outputs."}},
         extractPart,
         describePart},
        onnxQuantizeEdit(),
        simplifyEdit(),
        nameWeightsEdit(),
    };
}

}  // namespace ember
