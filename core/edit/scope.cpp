#include "core/edit/scope.h"

#include "core/base/text.h"
#include "core/edit/computed.h"
#include "core/formats/open.h"
#include "core/model/tree.h"

#include <fmt/core.h>

#include <algorithm>

namespace ember {

std::vector<Parameter> Scope::parametersWith(std::vector<Parameter> own) {
    own.insert(own.begin(), {{.name = "path",
                              .label = "Tensor or module",
                              .type = Parameter::Type::Path,
                              .optional = true,
                              .help = "A module stands for all that is in it."},
                             {.name = "match",
                              .label = "Or all that match",
                              .type = Parameter::Type::Pattern,
                              .optional = true,
                              .help = "A regular expression, searched for in each path."}});
    return own;
}

std::string Scope::describe(const Arguments& arguments) {
    if (arguments.has("match"))
        return "/" + arguments.text("match") + "/";
    return arguments.has("path") && !arguments.text("path").empty() ? arguments.text("path") : "the model";
}

Scope::Scope(const Arguments& arguments, Default whenAbsent) {
    if (arguments.has("path") && arguments.has("match"))
        refuse("both a path and a pattern are given", "Give only one of them.");
    if (arguments.has("match"))
        m_pattern.emplace(m_expression = arguments.text("match"));
    else if (arguments.has("path"))
        m_path = arguments.text("path");
    else if (whenAbsent == Default::Refuse)
        refuse("nothing says what to change", "Give a 'path', or a pattern to 'match'.");
}

bool Scope::has(const std::string& path) const {
    return m_pattern ? m_pattern->isFoundIn(path) : liesAtOrBelow(path, m_path);
}

std::string Scope::nameFor(const std::string& path, const std::string& name) const {
    return m_pattern ? m_pattern->replaceIn(path, name) : name;
}

void Scope::refuseAsEmpty(std::string_view what) const {
    if (m_pattern)
        refuse(fmt::format("'{}' matches no {}", m_expression, what),
               "It is searched for in whole paths, such as layers.0.weight; '^layers\\.' picks a module.");
    refuse(m_path.empty() ? fmt::format("the model has no {}", what)
                          : fmt::format("there is no {} at '{}'", what, m_path),
           "Check the path against the module tree.");
}

void changeTensors(Draft& draft, const Scope& scope, std::optional<Kind> kind, const TensorChange& change) {
    Children chosen = tensorsOf(draft.model.tree);
    std::erase_if(chosen, [&](const Child& entry) { return !scope.has(entry.name); });
    if (chosen.empty())
        scope.refuseAsEmpty("tensor");
    if (std::ranges::none_of(chosen, [&](const Child& entry) { return entry.node->tensor->kind() == kind; }))
        kind.reset();
    Texts skipped;
    Texts decoded;
    draft.model.tree = mapTensors(draft.model.tree, [&](const std::string& path, const Tensor& tensor) {
        if (!scope.has(path))
            return tensor;
        if (kind && tensor.kind() != *kind) {
            skipped.push_back(path);
            return tensor;
        }
        if (tensor.encoding())
            decoded.push_back(path);
        Result<Tensor> changed = attempt([&] { return change(path, tensor); });
        if (!changed && changed.error().file.empty() && changed.error().code != ErrorCode::Cancelled)
            changed.error().cause = fmt::format("at '{}', {}", path, changed.error().cause);
        return orThrow(std::move(changed));
    });
    if (!skipped.empty())
        draft.note(fmt::format("Only {} tensors are changed, so these stay: {}.", nameOf(*kind), listSome(skipped)));
    if (!decoded.empty())
        draft.note(fmt::format("These are no longer quantised: {}.", listSome(decoded)));
}

Tensor watched(Draft& draft, const std::string& path, const std::function<Tensor(Witness)>& make) {
    const auto witness = std::make_shared<CastWitness>();
    Tensor tensor = make(witness);
    rehearse(tensor, draft.progress);
    if (witness->overflow)
        draft.warn(fmt::format("'{}' has values that overflow {}.", path, tensor.typeName()), path);
    if (witness->underflow)
        draft.warn(fmt::format("'{}' has values that underflow {} to zero.", path, tensor.typeName()), path);
    return tensor;
}

std::size_t axisOf(const Tensor& tensor, std::int64_t axis) {
    const auto rank = static_cast<std::int64_t>(tensor.rank());
    if (axis < -rank || axis >= rank)
        refuse(fmt::format("the shape {} has no axis {}", formatShape(tensor.shape()), axis),
               "Axes count from 0, and -1 is the last.");
    return axis < 0 ? axis + rank : axis;
}

std::uint64_t sizeFrom(std::int64_t number, std::string_view name) {
    if (number < 0)
        refuse(fmt::format("'{}' cannot be negative", name));
    return number;
}

Snapshot openOther(const std::string& file, Progress& progress) {
    return orThrow(openModel(file, progress));
}

std::string fileNameIn(const Arguments& arguments, std::string_view name) {
    return std::filesystem::path(arguments.text(name)).filename();
}

}  // namespace ember
