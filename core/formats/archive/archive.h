#pragma once

#include "core/formats/format.h"

namespace ember {

/// Many formats are zips, and the first bytes of one may be those of another that it holds. The directory tells them
/// apart. `byHead` is the answer for any other file, and for one that is cut short.
const Format* formatByDirectory(const Bytes& file, const Format* byHead);

/// Whether any member of a zip or a tar has the name of a model's file.
bool namesModels(const Bytes& archive, Progress& progress);

}  // namespace ember
