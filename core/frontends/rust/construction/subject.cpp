#include "core/frontends/rust/construction/subject.h"

#include "core/base/text.h"
#include "core/base/transformed.h"

#include <fmt/format.h>

namespace ember::rust {

Error refusalOf(const Undecided& undecided) {
    const Unknown* unknown = undecided.value.unknown();
    if (const Size* size = undecided.value.size(); size != nullptr && Tracer::dimOf(size->traced).isUnknown())
        return errorAt(undecided.where, "this depends on a tensor's values, which only a run gives");
    if (unknown == nullptr)
        return errorAt(undecided.where, "this needs a fixed size, and the inputs do not give it one");
    const std::vector<const Unknown*> sources = namedSources(undecided.value);
    if (sources.empty() || unknown->why.option != Option::Setting)
        return unknown->why;
    const std::vector<std::string> names = transformed(
        sources, [](const Unknown* source) { return fmt::format("'{}' ({})", source->name, source->type.text()); });
    Error error = errorAt(
        undecided.where,
        fmt::format("the result depends on {}, which neither the source nor the weights settle", listSome(names, 6)),
        names.size() == 1 ? "Give its value." : "Give their values.");
    error.code = ErrorCode::InvalidArgument;
    error.option = Option::Setting;
    return error;
}

}  // namespace ember::rust
