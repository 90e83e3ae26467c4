#pragma once

#include "core/frontends/rust/construction/call_sites.h"

namespace ember::rust {

/// A model that has been constructed and has the checkpoint's tensors.
struct Instance {
    const Item* type = nullptr;
    Value model;
    std::shared_ptr<const Tracer> tracer;
    Location where;                          ///< Of the call that builds it.
    Answers found;                           ///< What the weights have settled, or have left as one of several.
    std::map<std::string, KnownType> names;  ///< All that a setting may give.
    bool isOfFileAlone = false;
};

struct Solutions {
    /// Several where the weights allow several values of something that the constructor needs.
    std::vector<Instance> instances;
    std::optional<Error> failure;  ///< Where there is none: that of the attempt which came closest.
    std::size_t agreeing = 0;      ///< The tensors that fitted in that attempt.
    /// The weights allow too many values of these to try them all.
    std::vector<Unknown> wanted;
};

/// Makes the call again, and takes from the checkpoint what its arguments leave open. It counts its attempts off
/// `attemptsLeft`, and makes only the few that need no search once those are used up.
Solutions solve(const Subject& subject, const Construction& construction, std::size_t& attemptsLeft);

}  // namespace ember::rust
