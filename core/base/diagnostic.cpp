#include "core/base/diagnostic.h"

#include "core/base/error.h"

#include <algorithm>
#include <iterator>

namespace ember {

std::string remedyText(std::string remedy, Option options, OptionNames names) {
    std::string named;
    for (std::uint32_t bit = 1; bit != 0 && names != nullptr; bit <<= 1) {
        if (includes(options, Option{bit}))
            named.append(named.empty() ? " (" : ", ").append(names(Option{bit}));
    }
    if (!named.empty() && !remedy.empty())
        remedy.insert(remedy.size() - (remedy.ends_with('.') ? 1 : 0), named + ")");
    return remedy;
}

std::string Diagnostic::text(OptionNames names) const {
    return remedy.empty() ? message : message + " " + remedyText(remedy, option, names);
}

Diagnostic noteThat(std::string message, std::string path) {
    return {.message = std::move(message), .path = std::move(path)};
}

Diagnostic warningThat(std::string message, std::string path) {
    return {.severity = Severity::Warning, .message = std::move(message), .path = std::move(path)};
}

Diagnostic harmThat(std::string message, std::string remedy, Option option) {
    return {.severity = Severity::Error, .message = std::move(message), .remedy = std::move(remedy), .option = option};
}

std::string_view nameOf(Severity severity) {
    constexpr std::string_view names[] = {"error", "warning", "note"};
    return names[static_cast<std::size_t>(severity)];
}

std::size_t countOf(std::span<const Diagnostic> diagnostics, Severity severity) {
    return std::ranges::count(diagnostics, severity, &Diagnostic::severity);
}

void append(Diagnostics& to, std::span<const Diagnostic> more) {
    to.insert(to.end(), more.begin(), more.end());
}

void sortBySeverity(Diagnostics& diagnostics) {
    std::ranges::stable_sort(diagnostics, {}, &Diagnostic::severity);
}

void refuseHarm(std::span<const Diagnostic> diagnostics) {
    Diagnostics harms;
    std::ranges::copy_if(diagnostics, std::back_inserter(harms),
                         [](const Diagnostic& each) { return each.severity == Severity::Error; });
    if (!harms.empty())
        fail({.code = ErrorCode::Harmful,
              .cause = "nothing was written",
              .remedy = "To write it as it is, accept the loss.",
              .option = Option::AcceptLoss,
              .reasons = std::move(harms)});
}

}  // namespace ember
