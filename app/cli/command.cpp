#include "app/cli/command.h"

#include "core/base/text.h"
#include "core/formats/carton/carton.h"
#include "core/formats/open.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace ember::cli {

bool Invocation::has(std::string_view name) const {
    return std::ranges::find(m_given, name, &Given::name) != m_given.end();
}

std::string Invocation::text(std::string_view name) const {
    const auto found = std::ranges::find(m_given, name, &Given::name);
    return found != m_given.end() ? found->value : std::string();
}

double Invocation::number(std::string_view name, double fallback) const {
    if (!has(name))
        return fallback;
    const std::string digits = text(name);
    const double value = parseNumber<double>(digits).value_or(-1);
    if (!std::isfinite(value) || value < 0)
        fail(ErrorCode::InvalidArgument, fmt::format("{} takes a number of zero or more, not '{}'", name, digits),
             "Write it like 4, 0.001 or 1e-5.");
    return value;
}

std::uint64_t Invocation::wholeNumber(std::string_view name, std::uint64_t fallback) const {
    const auto value = has(name) ? parseIndex(text(name)) : fallback;
    if (!value)
        fail(ErrorCode::InvalidArgument, fmt::format("{} takes a whole number, not '{}'", name, text(name)));
    return *value;
}

Tolerance Invocation::tolerance(Tolerance fallback) const {
    return {number("--atol", fallback.absolute), number("--rtol", fallback.relative)};
}

Snapshot Invocation::open(std::string_view argument) const {
    Snapshot model = orThrow(openModel(text(argument), m_progress, {.templateFile = text("--template")}));
    if (has("--links") && carton::packageOf(*model) != nullptr)
        return std::make_shared<const Model>(carton::withLinkedFiles(*model, text("--links"), m_progress));
    return model;
}

Option flag(std::string name, std::string help) {
    return {std::move(name), std::move(help), Option::Takes::Nothing};
}

Option forceOption() {
    return flag("--force", "Replace files that exist");
}

Option acceptLossOption() {
    return flag("--accept-loss", "Write even where the result would be wrong, incomplete or refused by its peer");
}

Option linksOption() {
    return {.name = "--links", .help = "A folder with the files that a package only links to", .valueName = "FOLDER"};
}

Option templateOption() {
    return {.name = "--template",
            .help = "Another file of the same model, or its Rust source, for names and structure that are not stored",
            .valueName = "FILE"};
}

}  // namespace ember::cli
