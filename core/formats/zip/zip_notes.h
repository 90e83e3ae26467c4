#pragma once

#include "core/model/model.h"

namespace ember {

// What an archive says about its model, apart from the entries.

/// A layout is recorded as a line of the archive's comment, which NumPy and PyTorch ignore.
std::optional<Layout> layoutInComment(std::string_view comment);
/// The comment with that line set, or taken out.
std::string commentWithLayout(std::string_view comment, std::optional<Layout> layout);

/// Names that several entries have, and bytes that are in none.
Diagnostics omissionsOfZip(const Bytes& archive);

}  // namespace ember
