#pragma once

#include "core/mapping/port.h"
#include "core/model/param_map.h"

#include <map>

namespace ember {

/// Why a tensor of the source goes to a place in the target. From Name on, it is a guess.
enum class MatchedBy { Nothing, User, Path, Layout, Name, Shape, Order };
std::string_view nameOf(MatchedBy reason);

struct MatchOptions {
    std::function<std::optional<ModuleRole>(const std::string& path)> roleOf;  ///< As in PortOptions.
    /// The user's pairs: a path of the target, and one of the ported source or "" for none.
    std::map<std::string, std::string> pairs;
    /// Paths of the target whose square matrix is to be the other way round than proposed.
    std::vector<std::string> flipped;
    /// Whether the target's matrix at a path is a Linear's or an Embedding's, where the caller knows. May be empty.
    std::function<std::optional<ModuleRole>(const std::string& path)> roleInTarget;
    std::optional<bool> normFirst;  ///< As in PortOptions.
    bool resetsAfter = true;
    bool confirmsGuesses = false;  ///< The user has looked the guessed pairs over.
};

/// What fills one tensor of the target.
struct MatchRow {
    std::optional<std::size_t> source;  ///< A position in `Match::source.entries()`.
    MatchedBy by = MatchedBy::Nothing;
    bool transposed = false;   ///< Beyond what the port has done.
    std::string remark;        ///< A lower-case clause; mostly empty.
    bool unconfirmed = false;  ///< A guess that the shapes would not betray if it were wrong.
};

struct Match {
    ParamMap source;  ///< After the port to the target's layout, where they differ.
    ParamMap target;
    std::vector<MatchRow> rows;       ///< One for each of `target.entries()`.
    std::vector<std::size_t> unused;  ///< The tensors of the source that go nowhere.
    Diagnostics notes;                ///< Of the port.
    Diagnostics guesses;              ///< On the unconfirmed rows, and what the port left open.

    std::size_t unfilled() const;
    /// The source's tensor for a row that has one, in the target's shape and its own dtype.
    Tensor tensorFor(std::size_t row) const;
};

/// Whether `source` can take the place of `target`: as it is, transposed, or with axes of one added or removed.
bool canFill(const Tensor& source, const Tensor& target);

/// Proposes the whole mapping from names, shapes and order. It reads no values. Fails with InvalidArgument where a
/// pair of the user's names no tensor or does not fit.
Match matchTo(const Model& source, const Model& target, const MatchOptions& options, Progress& progress);

}  // namespace ember
