#pragma once

#include "core/formats/format.h"

#include <set>

namespace ember {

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
