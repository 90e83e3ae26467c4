#include "core/rust/syntax.h"

#include "core/base/text.h"
#include "core/base/transformed.h"

#include <fmt/format.h>

namespace ember::rust {
namespace {

constexpr std::size_t longestQuote = 200;

std::string listed(const std::vector<Type>& types, std::string_view separator = ", ") {
    return join(transformed(types, &Type::text), separator);
}

std::string textOf(const Expression& value) {
    if (value.form == Expression::Form::Integer)
        return std::to_string(value.integer);
    return value.form == Expression::Form::Path ? value.path.text()
                                                : std::string(value.where.text().substr(0, longestQuote));
}

}  // namespace

bool Path::is(std::string_view name) const {
    return segments.size() == 1 && !qualifier && !isGlobal && segments.front().name == name;
}

std::string Path::text() const {
    return join(transformed(segments, &PathSegment::name), "::");
}

std::string Type::text() const {
    switch (form) {
    case Form::Inferred: return "_";
    case Form::Named: {
        const std::vector<Type>& arguments = path.segments.back().arguments;
        return (path.qualifier ? fmt::format("<{}>::", path.qualifier->text()) : "") + path.text() +
               (arguments.empty() ? "" : fmt::format("<{}>", listed(arguments)));
    }
    case Form::Reference: return (isMutable ? "&mut " : "&") + listed(parts);
    case Form::Tuple: return fmt::format("({})", listed(parts));
    case Form::Array: return fmt::format("[{}{}]", listed(parts), length ? "; " + textOf(*length) : "");
    case Form::Constant: return textOf(*length);
    case Form::Bounded: return "impl " + listed(parts, " + ");
    case Form::Other: break;
    }
    return std::string(where.text().substr(0, longestQuote));
}

const Attribute* findAttribute(const Attributes& attributes, std::string_view name, std::string_view part) {
    for (const Attribute& attribute : attributes) {
        if (attribute.name != name)
            continue;
        if (const Attribute* found = part.empty() ? &attribute : findAttribute(attribute.parts, part))
            return found;
    }
    return nullptr;
}

}  // namespace ember::rust
