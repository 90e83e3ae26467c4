#pragma once

#include "core/edit/edit_kind.h"
#include "core/mapping/match.h"

namespace ember {

// What the `port` and `match_target` edits would do, for a window that lets the user mend it first.

/// `release` is the one that is to load the port, if it is known.
Ported portFor(const Model& model, const Arguments& arguments, const EditContext& context, Progress& progress,
               std::optional<BurnRelease> release = std::nullopt);
Match matchFor(const Model& model, const Model& target, const Arguments& arguments, const EditContext& context,
               Progress& progress);

}  // namespace ember
