#include "core/frontends/sketch/module_call.h"

#include "core/base/text.h"
#include "core/frontends/sketch/vocabulary.h"

#include <fmt/format.h>

#include <algorithm>

namespace ember::sketch {
namespace {

std::vector<std::string> namesIn(const Part& owner) {
    std::vector<std::string> names;
    for (Part& part : owner.parts())
        names.push_back(std::move(part.name));
    return names;
}

[[noreturn]] void refuseCall(const Part& part, TextSpan place, std::string_view framework = "Burn's") {
    if (part.node->tensor)
        failAt(place, fmt::format("'{}' is a tensor, and cannot be called", part.path),
               "Use it in a sum, a product or matmul.");
    if (part.node->isList())
        failAt(place, fmt::format("'{}' is a list, and cannot be called", part.path),
               fmt::format("Loop over it: for block in {} {{ … }}", part.path));
    failAt(place, fmt::format("'{}' is none of {} own modules, so its forward pass is not known", part.path, framework),
           fmt::format("Call its parts: {}.", listSome(namesIn(part), 6)));
}

/// A state dict names no types, but a module's tensors and what it is given tell them.
std::string torchTypeOf(const Part& module, const std::vector<Argument>& arguments) {
    const Tensor* weight = module.node->findTensor((module / "gamma").exists() ? "gamma" : "weight");
    if (weight == nullptr)
        return {};
    const Wire* x = arguments.empty() ? nullptr : arguments.front().value.as<Wire>();
    if ((module / "running_mean").exists())
        return x != nullptr && x->rank() > 3 ? fmt::format("BatchNorm{}d", x->rank() - 2) : "BatchNorm1d";
    if (weight->rank() > 2)
        return fmt::format("Conv{}d", weight->rank() - 2);
    return weight->rank() < 2 ? "LayerNorm" : x != nullptr && !x->isFloat() ? "Embedding" : "Linear";
}

}  // namespace

std::pair<Item, std::string> callTorchModule(SketchGraph& graph, const Part& module, TextSpan place,
                                             std::vector<Argument> arguments) {
    const Rule* rule = findRule(torchModules(), torchTypeOf(module, arguments));
    if (rule == nullptr)
        refuseCall(module, place, "PyTorch's");
    const auto as =
        std::ranges::find_if(arguments, [](const Argument& each) { return each.label && each.label->is("as"); });
    if (as != arguments.end()) {
        rule = as->value.as<Word>() != nullptr ? findRule(torchModules(), as->value.as<Word>()->text) : nullptr;
        if (rule == nullptr)
            failAt(as->place, as->value.describe() + " is no type of module that sketches know");
        arguments.erase(as);
    }
    const SketchGraph::Within within(graph, module.path);
    Call call(*rule, graph, module, place, arguments);
    return {rule->apply(call), std::string(rule->name)};
}

Part fieldOf(const Part& owner, std::string_view name) {
    Part direct = owner / name;
    const std::vector<Part> inner = direct.node == nullptr ? owner.parts() : std::vector<Part>();
    const bool isVariant = inner.size() == 1 && (owner.node->kind == NodeKind::Enum ||
                                                 (inner.front().name >= "A" && inner.front().name < "["));
    return isVariant && (inner.front() / name).node != nullptr ? inner.front() / name : direct;
}

Part existing(const Part& owner, std::string_view name, std::vector<std::string> others) {
    Part part = fieldOf(owner, name);
    if (part.exists())
        return part;
    if (part.node != nullptr)
        fail(ErrorCode::InvalidArgument,
             fmt::format("'{}' has no weights, so the checkpoint does not say what it is", part.path),
             "Write the function that it stands for, such as relu(x) or max_pool2d(x, 2).");
    const std::vector<std::string> fields = namesIn(owner);
    others.insert(others.begin(), fields.begin(), fields.end());
    const std::string hint = didYouMean(name, others);
    fail(ErrorCode::InvalidArgument,
         owner.path.empty() ? fmt::format("nothing is called '{}'", name)
                            : fmt::format("'{}' has no '{}'", owner.path, name),
         !hint.empty() || fields.empty()
             ? hint
             : fmt::format("{} has {}.", owner.path.empty() ? "The checkpoint" : "It", listSome(fields, 6)));
}

Item callModule(SketchGraph& graph, const Part& part, TextSpan place, std::vector<Argument> arguments) {
    const Part module = part.unwrapped();
    const std::optional<ModuleType> type = module.type();
    if (!type)
        refuseCall(module, place);
    std::vector<std::string> fitting = type->alternatives;
    fitting.insert(fitting.begin(), type->name);

    std::string chosen = type->name;
    const auto as =
        std::ranges::find_if(arguments, [](const Argument& each) { return each.label && each.label->is("as"); });
    if (as != arguments.end()) {
        chosen = as->value.as<Word>() != nullptr ? as->value.as<Word>()->text : "";
        // Only a record's stateless fields tell a DeformConv2d from a Conv2d.
        if (std::ranges::count(fitting, chosen == "DeformConv2d" && type->name == "Conv2d" ? type->name : chosen) == 0)
            failAt(as->place, fmt::format("'{}' can only be {}", module.path, join(fitting, " or ")));
        arguments.erase(as);
    } else if (chosen == "Embedding" && !arguments.empty()) {
        // A lone matrix is either, and what it is given tells which.
        const Wire* given = arguments.front().value.as<Wire>();
        chosen = given != nullptr && given->isFloat() && !type->alternatives.empty() ? "Linear" : chosen;
    }
    const Rule* rule = findRule(allModules(), chosen);
    if (rule == nullptr)
        refuseCall(module, place);

    const SketchGraph::Within within(graph, module.path);
    try {
        Call call(*rule, graph, module, place, arguments);
        return rule->apply(call);
    } catch (const Failure& failure) {
        Error mistake = failure.error();
        std::erase(fitting, chosen);
        if (mistake.span && !fitting.empty())
            mistake.remedy += fmt::format("{}If it is another type, add as={}.", mistake.remedy.empty() ? "" : " ",
                                          join(fitting, " or as="));
        fail(std::move(mistake));
    }
}

}  // namespace ember::sketch
