#pragma once

#include "core/edit/edit.h"

namespace ember::api {

/// One thing that an edit changes. A side that it does not have is empty.
struct ChangeRow {
    std::string before;  ///< A path.
    std::string after;
    std::string change;  ///< "f32 8 × 3 → f16 8 × 3", "new values".
    bool clashes = false;
};

/// What an edit would do. Even a refused one may have rows, which show why.
struct Preview {
    Result<Edited> outcome;
    std::vector<ChangeRow> rows;
};

/// Fails only when it is cancelled.
Preview previewEdit(const Model& model, const Edit& edit, Progress& progress);

}  // namespace ember::api
