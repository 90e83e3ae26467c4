#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace ember {

/// In an export, an Error is a harm: it stops the write unless the request accepts it.
enum class Severity { Error, Warning, Note };

/// The settings of a request that a remedy can point to; `|` joins them. Core never spells one: the command line
/// prints its flag, and the window offers a field or a button.
enum class Option : std::uint32_t {
    None = 0,
    Template = 1U << 0,
    Sketch = 1U << 1,
    Weights = 1U << 2,
    Pair = 1U << 3,
    Drop = 1U << 4,
    Extract = 1U << 5,
    Module = 1U << 6,
    NormFirst = 1U << 7,
    Layout = 1U << 8,
    SourceLayout = 1U << 9,
    Precision = 1U << 10,
    BurnVersion = 1U << 11,
    Scheduler = 1U << 12,
    Tensor = 1U << 13,
    Epsilon = 1U << 14,
    Input = 1U << 15,
    Fit = 1U << 16,
    Normalise = 1U << 17,
    AcceptUnmatched = 1U << 18,
    AcceptLoss = 1U << 19,
    Force = 1U << 20,
    Ranges = 1U << 21,
    Setting = 1U << 22,
    Method = 1U << 23,
};

constexpr Option operator|(Option a, Option b) {
    return static_cast<Option>(static_cast<std::uint32_t>(a) | static_cast<std::uint32_t>(b));
}
constexpr bool includes(Option options, Option one) {
    return (options | one) == options;
}

/// How a program spells one option: "--template FILE". Null leaves options out.
using OptionNames = std::string_view (*)(Option);

/// The remedy with its options in brackets: "Give the model's Rust source (--template FILE)."
std::string remedyText(std::string remedy, Option options, OptionNames names);

/// A stretch of one line. Lines and columns count from 1, and columns are characters.
struct TextSpan {
    std::size_t line = 1;
    std::size_t column = 1;
    std::size_t length = 1;

    bool operator==(const TextSpan&) const = default;
};

/// Something that a task tells its user without failing: what a file lacks, a check finds or a conversion drops.
struct Diagnostic {
    Severity severity = Severity::Note;
    std::string message;  ///< Whole sentences.
    std::string path;     ///< The tensor, field, node or packaged file that it concerns, if it is one.
    std::string remedy;   ///< Whole sentences.
    Option option = Option::None;
    std::string check;                               ///< A stable name for scripts, such as "nan" or "cycle".
    std::optional<std::vector<std::uint64_t>> cell;  ///< The index of the element to look at.
    std::vector<std::size_t> nodes;                  ///< Their positions in the graph.
    std::optional<TextSpan> span;
    std::string found;  ///< With `expected`, the two sides of a mismatch.
    std::string expected;

    /// The message, then the remedy.
    std::string text(OptionNames names = nullptr) const;
    bool operator==(const Diagnostic&) const = default;
};
using Diagnostics = std::vector<Diagnostic>;

Diagnostic noteThat(std::string message, std::string path = {});
Diagnostic warningThat(std::string message, std::string path = {});
/// Of severity Error.
Diagnostic harmThat(std::string message, std::string remedy = {}, Option option = Option::None);

std::string_view nameOf(Severity severity);  ///< "error", "warning", "note"
std::size_t countOf(std::span<const Diagnostic> diagnostics, Severity severity);
void append(Diagnostics& to, std::span<const Diagnostic> more);
/// Errors, then warnings, then notes, each in the order that they had.
void sortBySeverity(Diagnostics& diagnostics);
/// Fails with Harmful where any of them is an Error.
void refuseHarm(std::span<const Diagnostic> diagnostics);

}  // namespace ember
