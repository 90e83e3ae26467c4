#pragma once

#include "core/base/error.h"
#include "core/formats/format.h"

#include <map>

namespace ember {

using Integers = std::vector<std::int64_t>;
using Texts = std::vector<std::string>;
using TextPairs = std::vector<std::pair<std::string, std::string>>;
using Argument = std::variant<bool, std::int64_t, double, std::string, Integers, Texts, TextPairs>;

/// One change to a model, as plain data: `{"cast", {{"match", "weight$"}, {"to", "f16"}}}`. It is also one step of a
/// recipe. edit_kind.h says how an `op` gets its meaning.
struct Edit {
    std::string op;
    std::map<std::string, Argument, std::less<>> arguments;

    bool operator==(const Edit&) const = default;
};

struct Edited {
    Snapshot model;
    Diagnostics notes;  ///< What was assumed, dropped or rounded.
    std::string focus;        ///< The path of what the edit made or moved, if that is one thing.
};

/// All or nothing. Tensor data is read only where an edit cannot be stated without it.
Result<Edited> applyEdit(const Model& before, const Edit& edit, Progress& progress);

/// One line for the undo history: "Cast fc.weight to f16".
std::string describe(const Edit& edit);

}  // namespace ember
