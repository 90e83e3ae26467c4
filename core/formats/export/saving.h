#pragma once

#include "core/base/platform/atomic_file.h"
#include "core/formats/format.h"

namespace ember {

/// Writes every file of a plan, puts them in place, and takes away those that they supersede. Wherever this is cut
/// short, the last file stands for the old model or for the new one; without `WritePlan::entryFor` it may be missing
/// instead. That file is gzipped if its name ends in ".gz". The files of `source` are replaced only by a save in place.
void saveFiles(const WritePlan& plan, const Origin& source, Replace replace, Progress& progress);

}  // namespace ember
