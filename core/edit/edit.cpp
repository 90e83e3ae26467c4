#include "core/base/text.h"
#include "core/base/transformed.h"
#include "core/edit/edit_kind.h"
#include "core/edit/graph_draft.h"
#include "core/edit/merge_edits.h"
#include "core/edit/module_paths.h"
#include "core/edit/quantize.h"
#include "core/graph/weights/bind_weights.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace ember {
namespace {

using Type = Parameter::Type;

/// An empty list does not tell what it is a list of.
bool isEmptyList(const Argument& value) {
    return value == Argument(Integers()) || value == Argument(Texts());
}

Argument checked(const Parameter& parameter, Argument value) {
    const auto require = [&](bool fits, std::string_view wanted) {
        if (!fits)
            refuse(fmt::format("'{}' must be {}", parameter.name, wanted));
    };
    switch (parameter.type) {
    case Type::Flag: require(std::holds_alternative<bool>(value), "true or false"); break;
    case Type::Integer: require(std::holds_alternative<std::int64_t>(value), "a whole number"); break;
    case Type::Number:
        if (const auto* whole = std::get_if<std::int64_t>(&value))
            return static_cast<double>(*whole);
        require(std::holds_alternative<double>(value) && std::isfinite(std::get<double>(value)), "a finite number");
        break;
    case Type::Integers:
        if (isEmptyList(value))
            return Integers();
        require(std::holds_alternative<Integers>(value), "a list of whole numbers");
        break;
    case Type::Literal:
        if (const auto* flag = std::get_if<bool>(&value))
            return formatScalar(*flag);
        if (const auto* whole = std::get_if<std::int64_t>(&value))
            return formatScalar(*whole);
        if (const auto* number = std::get_if<double>(&value))
            return formatExact(*number);
        require(std::holds_alternative<std::string>(value), "a number, true, false or a string");
        break;
    case Type::Files:
    case Type::Texts:
        if (isEmptyList(value))
            return Texts();
        require(std::holds_alternative<Texts>(value), "a list of strings");
        break;
    case Type::Pairs: require(std::holds_alternative<TextPairs>(value), "an object of strings"); break;
    case Type::Text:
    case Type::Document:
    case Type::Path:
    case Type::Pattern:
    case Type::File:
        require(std::holds_alternative<std::string>(value), "a string");
        if (!parameter.choices.empty() && std::ranges::count(parameter.choices, std::get<std::string>(value)) == 0)
            refuse(fmt::format("'{}' cannot be '{}'", parameter.name, std::get<std::string>(value)),
                   "Choose from " + join(parameter.choices, ", ") + ".");
        break;
    }
    return value;
}

std::string usageOf(const EditKind& kind) {
    return "It takes " + join(transformed(kind.parameters, &Parameter::name), ", ") + ".";
}

/// How far the tensors of two trees differ, as a graph sees it. Only what they do not share is looked at.
enum class Difference { Values, Structure, Settings };

Difference differenceOf(const NodePtr& before, const NodePtr& after) {
    if (before == after)
        return Difference::Values;
    if (before->tensor && after->tensor) {
        if (before->role == TensorRole::Setting && before->tensor->source() != after->tensor->source())
            return Difference::Settings;
        const bool isAlike = before->tensor->typeName() == after->tensor->typeName() &&
                             before->tensor->shape() == after->tensor->shape();
        return isAlike ? Difference::Values : Difference::Structure;
    }
    if (before->tensor || after->tensor ||
        !std::ranges::equal(before->children, after->children, {}, &Child::name, &Child::name))
        return Difference::Structure;
    Difference most = Difference::Values;
    for (std::size_t index = 0; index < before->children.size(); ++index)
        most = std::max(most, differenceOf(before->children[index].node, after->children[index].node));
    return most;
}

/// Weights that no longer fit are no refusal, since they may be on their way to a file without a graph. The writer
/// of a graph refuses them.
void followInGraph(const Model& before, Draft& draft) {
    const auto bind = [](const Model& model) {
        Diagnostics ignored;
        return attempt([&] { bindWeights(model, ignored, InnerCasts::AsNodes); });
    };
    const Difference difference = draft.model.graph ? differenceOf(before.tree, draft.model.tree) : Difference::Values;
    if (difference == Difference::Values)
        return;
    if (const Result<> bound = bind(draft.model); !bound && bind(before))
        draft.warn("This can no longer be saved as ONNX: " + bound.error().cause + ".");
    else if (bound && difference == Difference::Settings && draft.model.graph == before.graph && bind(before))
        GraphDraft(draft, before).commit();
}

}  // namespace

Arguments::Arguments(const EditKind& kind, const Edit& edit) {
    for (const auto& [name, value] : edit.arguments) {
        const auto parameter = std::ranges::find(kind.parameters, name, &Parameter::name);
        if (parameter == kind.parameters.end())
            refuse(fmt::format("'{}' has no argument '{}'", kind.op, name), usageOf(kind));
        m_values.emplace(name, checked(*parameter, value));
    }
    for (const Parameter& parameter : kind.parameters) {
        if (parameter.fallback)
            m_values.try_emplace(parameter.name, checked(parameter, *parameter.fallback));
        else if (!parameter.optional && !has(parameter.name))
            refuse(fmt::format("'{}' needs the argument '{}'", kind.op, parameter.name), usageOf(kind));
    }
}

const Argument& Arguments::at(std::string_view name) const {
    const auto found = m_values.find(name);
    if (found == m_values.end())
        refuse(fmt::format("the argument '{}' is missing", name));
    return found->second;
}

void refuse(std::string cause, std::string remedy, Option option) {
    fail(ErrorCode::InvalidArgument, std::move(cause), std::move(remedy), option);
}

const std::vector<EditKind>& allEditKinds() {
    static const std::vector<EditKind> kinds = [] {
        std::vector<EditKind> all;
        for (const auto family : {structureEdits, fieldEdits, shapeEdits, valueEdits, mergeEdits, portEdits, graphEdits,
                                  packageEdits, quantizeEdits})
            std::ranges::move(family(), std::back_inserter(all));
        return all;
    }();
    return kinds;
}

const EditKind& editKind(std::string_view op) {
    const auto kind = std::ranges::find(allEditKinds(), op, &EditKind::op);
    if (kind == allEditKinds().end())
        refuse(fmt::format("there is no edit '{}'", op),
               "The edits are " + join(transformed(allEditKinds(), &EditKind::op), ", ") + ".");
    return *kind;
}

Edited applyEdit(const Model& before, const Edit& edit, const EditContext& context, Progress& progress) {
    const EditKind& kind = editKind(edit.op);
    Draft draft{before, context, progress};
    applyWithModulePaths(kind, draft, Arguments(kind, edit));
    followInGraph(before, draft);
    return {std::make_shared<const Model>(std::move(draft.model)), std::move(draft.notes), std::move(draft.focus)};
}

std::string describe(const Edit& edit) {
    return attempt([&] {
               const EditKind& kind = editKind(edit.op);
               return kind.describe(Arguments(kind, edit));
           })
        .value_or(edit.op);
}

}  // namespace ember
