#include "core/api/behaviour/isolation.h"

namespace ember::api {

Isolated isolated(Model model, runtime::Inputs inputs, const runtime::Inputs& given) {
    Graph graph = *model.graph;
    std::set<std::string> taken = valueNames(graph);
    const std::set<std::string> read = valuesRead(graph);
    Renames redirected;
    for (const auto& [name, tensor] : given) {
        if (!read.contains(name))
            continue;
        std::string input = name + " of the reference";
        while (!taken.insert(input).second)
            input += '_';
        graph.inputs.push_back({input, typeOf(tensor)});
        inputs.emplace(input, tensor);
        redirected.emplace(name, std::move(input));
    }
    model.graph = std::make_shared<const Graph>(withReadsRedirected(std::move(graph), redirected));
    return {std::move(model), std::move(inputs)};
}

}  // namespace ember::api
