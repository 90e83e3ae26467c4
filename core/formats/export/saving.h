#pragma once

#include "core/base/platform/atomic_file.h"
#include "core/formats/format.h"
#include <set>

namespace ember {

/// Writes every file of a plan, puts them in place, and takes away those that they supersede. Wherever this is cut
/// short, the last file stands for the old model or for the new one; without `WritePlan::entryFor` it may be missing
/// instead. That file is gzipped if its name ends in ".gz". The files of `source` are replaced only by a save in place.
void saveFiles(const WritePlan& plan, const Origin& source, Replace replace, Progress& progress);

// How an export treats the files that are already at its destination.

/// The shards of an index, or the external data of an ONNX file. None for a file of another kind, or a damaged one.
std::vector<std::filesystem::path> partsOf(const std::filesystem::path& entry, Progress& progress);

/// Lists the rest of the model that the plan replaces as superseded: its other form, and the parts that are left over.
/// A file that another model needs is spared, and a planned part of that name gets a free one.
void fitAmongExistingFiles(WritePlan& plan, const Origin& source, Progress& progress);

/// The files that a plan must leave alone: those of its source, unless it saves that in place, and the command's
/// other inputs.
class InputFiles {
public:
    InputFiles(const WritePlan& plan, const Origin& source);
    /// Whether replacing this very name would change one of them.
    bool contains(const std::filesystem::path& file) const;

private:
    std::set<std::filesystem::path> m_source;
    bool m_savesInPlace = false;
};

/// A hidden name under which a new part waits, or serves, until it can take its own. After a kill, the next save of
/// that model clears such files away.
std::filesystem::path freeStandInFor(const std::filesystem::path& part);
bool isStandIn(const std::filesystem::path& file);

}  // namespace ember
