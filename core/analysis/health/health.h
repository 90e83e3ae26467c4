#pragma once

#include "core/analysis/statistics/statistics.h"

namespace ember {

enum class Severity { Error, Warning, Note };

std::string_view nameOf(Severity severity);  ///< "error", "warning", "note"

struct Finding {
    Severity severity = Severity::Note;
    /// Stable, for scripts: "nan", "inf", "negative_variance", "all_zero", "constant", "dead_slices", "outlier",
    /// "duplicate", "f16_overflow", "f16_underflow", "no_values", "omission", "guess", "damage", "file", and those of a
    /// GraphFinding.
    std::string check;
    std::string path;           ///< The tensor; empty where the finding concerns the whole file.
    std::string message;        ///< Whole sentences, which do not repeat the path.
    std::optional<Shape> cell;  ///< The index of the element to look at; present for every finding about values.
};

/// Errors first, then warnings, then notes, each in file order. Begins its own stages of `progress`.
std::vector<Finding> checkHealth(const Model& model, Progress& progress);

std::size_t countOf(std::span<const Finding> findings, Severity severity);

}  // namespace ember
