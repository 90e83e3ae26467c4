#include "app/cli/graph_output.h"

#include "app/cli/terminal.h"
#include "core/api/json/graph.h"
#include "core/base/text.h"

#include <fmt/format.h>

namespace ember::cli {
namespace {

std::string qualified(const std::string& domain, const std::string& name) {
    return domain.empty() ? name : domain + "." + name;
}

void printBody(const Graph& graph, const GraphTypes* types, const std::string& indent) {
    for (const Value& input : graph.requiredInputs())
        printLine(fmt::format("{}input {}: {}", indent, input.name, formatType(input.type)));
    for (std::size_t position = 0; position < graph.nodes.size(); ++position) {
        const GraphNode& node = graph.nodes[position];
        std::vector<std::string> results;
        for (const std::string& output : node.outputs) {
            if (types != nullptr && !output.empty())
                results.push_back(formatType(types->typeOf(output)));
        }
        std::vector<std::string> arguments = node.inputs;
        arguments.reserve(arguments.size() + node.attributes.size());
        for (const Attribute& attribute : node.attributes)
            arguments.push_back(attribute.name + "=" + formatAttribute(attribute));
        printLine(fmt::format("{}{} = {}({}){}", indent, join(node.outputs, ", "), qualified(node.domain, node.op),
                              join(arguments, ", "), results.empty() ? "" : " → " + join(results, ", ")));
        for (std::size_t body = 0; const GraphPtr& subgraph : node.subgraphs()) {
            printLine(fmt::format("{}  subgraph {}", indent, subgraph->name));
            printBody(*subgraph, api::typesOfBody(types, position, body++), indent + "    ");
        }
    }
    for (const Value& output : graph.outputs)
        printLine(fmt::format("{}output {}: {}", indent, output.name, formatType(output.type)));
}

}  // namespace

void printGraph(const Graph& graph, const GraphTypes& types) {
    std::vector<std::string> facts{counted(graph.nodes.size(), "node")};
    facts.reserve(2 + graph.opsets.size());
    for (const Opset& opset : graph.opsets)
        facts.push_back(fmt::format("{} {}", opset.domain.empty() ? "opset" : opset.domain, opset.version));
    facts.push_back("estimate: " + formatFlops(types.totalFlops()));
    printLine();
    printLine(fmt::format("graph {} ({})", graph.name, join(facts, ", ")));
    printBody(graph, &types, "  ");
    for (const Function& function : graph.functions) {
        printLine("function " + qualified(function.domain, function.body->name));
        printBody(*function.body, nullptr, "  ");
    }
}

}  // namespace ember::cli
