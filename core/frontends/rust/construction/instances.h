#pragma once

#include "core/frontends/rust/construction/solver.h"

namespace ember::rust {

struct Instances {
    /// All that the best evidence leaves. They may still compute the same.
    std::vector<Instance> fitting;
    std::optional<Error> refusal;
    std::vector<Unknown> wanted;                  ///< The settings that would lift the refusal.
    std::set<std::filesystem::path> configFiles;  ///< That were read, whether they were of use or not.
    Diagnostics notes;
};

/// Builds the checkpoint's model as the project does. The evidence is, from the best: the config file beside the
/// checkpoint, what the project's programs pass to the constructor, what its other functions pass, and the defaults.
/// `isWanted` picks among the types.
Instances findInstances(const Subject& subject, const std::function<bool(const Item&)>& isWanted);

}  // namespace ember::rust
