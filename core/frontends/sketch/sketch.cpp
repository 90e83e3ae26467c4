#include "core/frontends/sketch/sketch.h"

#include "core/base/text.h"
#include "core/frontends/labels.h"
#include "core/frontends/sketch/interpreter.h"
#include "core/model/layout.h"
#include "core/model/role.h"
#include "core/model/tree.h"

#include <fmt/format.h>

#include <algorithm>

namespace ember::sketch {
namespace {

std::string storedPathOf(const Child& tensor) {
    const auto* stored = dynamic_cast<const StoredAs*>(tensor.node->details.get());
    return stored != nullptr ? stored->path : tensor.name;
}

std::string_view parentOf(std::string_view path) {
    return path.substr(0, path.find('.') == std::string_view::npos ? 0 : path.rfind('.'));
}

/// A GGUF groups its tensors otherwise than transformers. A class goes to the group that has the very same tensors.
std::map<std::string, std::string> underStoredPaths(const std::map<std::string, std::string>& types,
                                                    const Model& checkpoint, const HubView& view) {
    using Groups = std::map<std::string, std::set<std::string>>;
    const auto groupsOf = [](const NodePtr& tree) {
        Groups groups;
        for (const Child& tensor : tensorsOf(tree)) {
            for (std::string_view path = parentOf(tensor.name); !path.empty(); path = parentOf(path))
                groups[std::string(path)].insert(storedPathOf(tensor));
        }
        return groups;
    };
    const Groups stored = groupsOf(checkpoint.tree);
    std::map<std::string, std::string> found;
    for (const auto& [path, tensors] : groupsOf(view.tree)) {
        const auto type = types.find(path);
        for (std::string_view group = parentOf(*tensors.begin()); type != types.end() && !group.empty();
             group = parentOf(group)) {
            if (const auto own = stored.find(std::string(group)); own != stored.end() && own->second == tensors) {
                found[own->first] = type->second;
                break;
            }
        }
    }
    return found;
}

/// A graph's weights have to be in its model's tree, and sentence-transformers' Dense steps keep theirs elsewhere.
NodePtr withOtherFilesWeights(const NodePtr& tree, const Graph& graph) {
    std::set<TensorId> own;
    for (const Child& entry : tensorsOf(tree))
        own.insert(entry.node->tensorId);
    Children others;
    for (const Initializer& weight : graph.initializers) {
        if (!own.contains(weight.tensorId))
            others.push_back(
                {weight.name,
                 makeNode({.kind = NodeKind::Param, .tensor = weight.tensor, .tensorId = weight.tensorId})});
    }
    if (others.empty())
        return tree;
    Node whole = *tree;
    const NodePtr added = treeFromDottedNames(std::move(others));
    whole.children.insert(whole.children.end(), added->children.begin(), added->children.end());
    return makeNode(std::move(whole));
}

/// Fails where the sketch is not for such a model.
std::optional<HubView> viewFor(const Script& script, const Model& checkpoint) {
    if (script.modelTypes.empty())
        return std::nullopt;
    const TextSpan place = script.modelTypes.front().place;
    std::optional<HubView> view = hubViewOf(checkpoint);
    if (!view)
        failAt(place, "an architecture needs a config, and this model has none", "Put its config.json beside it.");
    if (view->refusal) {
        view->refusal->span = place;
        view->refusal->place = view->refusal->place.empty() ? "its settings" : view->refusal->place;
        fail(*view->refusal);
    }
    if (std::ranges::count(script.modelTypes, view->modelType, &Token::text) == 0)
        failAt(place,
               fmt::format("the model is of the type '{}', which this line does not name", printable(view->modelType)));
    return view;
}

}  // namespace

Compiled compile(std::string_view text, const Model& checkpoint, Progress& progress, const Options& options) {
    sketchBytes.check(text.size());
    const Script script = parse(text);
    const Result<std::optional<HubView>> view = attempt([&] { return viewFor(script, checkpoint); });
    if (!view)
        return {.graph = std::make_shared<const Graph>(),
                .mistake = script.mistake && script.statements.empty() ? script.mistake : view.error()};
    Compiled compiled = Interpreter(script, checkpoint, *view ? &**view : nullptr, options, progress).run();
    if (*view && (*view)->tree != checkpoint.tree && !options.decodes)
        compiled.types = underStoredPaths(compiled.types, checkpoint, **view);
    if (const std::string* task = *view ? taskOf(**view) : nullptr)
        compiled.types[""] = printable(*task);

    std::set<std::string_view> read;
    for (const Initializer& weight : compiled.graph->initializers)
        read.insert(weight.name);
    for (Child& entry : tensorsOf(checkpoint.tree)) {
        // PyTorch saves masks and counters that no forward pass needs.
        if (!read.contains(entry.name) &&
            (!script.isForPyTorch || roleOf(entry.name, *entry.node) != TensorRole::Buffer))
            compiled.unread.push_back(std::move(entry.name));
    }
    return compiled;
}

Model withSketch(Model checkpoint, const Compiled& compiled) {
    checkpoint.graph = compiled.graph;
    checkpoint.tree = withOtherFilesWeights(checkpoint.tree, *compiled.graph);
    std::vector<std::string> lines;
    lines.reserve(compiled.guesses.size());
    for (const std::size_t line : compiled.guesses)
        lines.push_back(std::to_string(line));
    if (!lines.empty())
        checkpoint.guesses.push_back(
            harmThat(fmt::format("The sketch still has {} marked: on line {}. Until they are reviewed, it may compute "
                                 "something else than the model.",
                                 counted(lines.size(), "guess", "guesses"), listSome(lines, 6)),
                     "Compare each marked line with the model's forward method, and remove its '# guess' comment."));
    setLabels(checkpoint, compiled.labels);
    return checkpoint;
}

std::optional<Error> whyNoSketch(const Model& model, std::string_view text) {
    Error error{.code = ErrorCode::Unsupported, .file = model.origin.file};
    const bool isForPyTorch = text.size() <= sketchBytes.most && parse(text).isForPyTorch;
    if (!holdsTensors(*model.tree)) {
        error.cause = "the file has no tensors for a sketch to use";
    } else if (isForPyTorch && evidentLayout(model) == Layout::Burn) {
        error.cause = "the sketch describes PyTorch's modules, and these weights are laid out as Burn's";
        error.remedy = "Use the weights that it was written for.";
    } else if (!isForPyTorch && evidentLayout(model) == Layout::PyTorch) {
        error.cause = "a sketch describes Burn's modules, and these weights are laid out as PyTorch's";
        error.remedy = "Port them to Burn's layout first, bind them to an ONNX graph, or start a sketch with the lines "
                       "'sketch 2' and 'layout pytorch'.";
    }
    return error.cause.empty() ? std::nullopt : std::optional(error);
}

}  // namespace ember::sketch
