#pragma once

#include "core/model/burn_release.h"
#include "core/rust/tokens.h"

#include <set>

namespace ember::rust {

using NameSet = std::set<std::string, std::less<>>;

/// What settles `#[cfg]` in a package. Names are spelt as settings: "feature.std", "cfg.nightly", "cfg.key=value".
struct Flags {
    NameSet on;
    NameSet off;
    std::optional<NameSet> features;  ///< All that the manifest declares, where there is one.
    bool hasBuildScript = true;
    std::optional<BurnRelease> release;  ///< Only for `#[since]` and `#[until]`.
};

/// Under which builds something is there.
struct Condition {
    enum Truth : std::uint8_t { No, Maybe, Yes };

    Truth usual = Yes;     ///< With the default features, on this platform.
    Truth certain = Yes;   ///< The same, but any other feature may be on too.
    Truth possible = Yes;  ///< With any features, on any platform, but not in tests.
    std::string setting;   ///< One that it hangs on, where `certain` is Maybe.

    static Condition never() { return {No, No, No}; }
    /// Of what is between the brackets of `cfg(…)`.
    static Condition of(Tokens predicate, const Flags& flags);
    /// Whether a triple such as "x86_64-unknown-linux-gnu" is this platform's.
    static bool isThisTarget(std::string_view triple);

    Condition operator!() const;
    Condition operator&&(const Condition& other) const;

    /// Of rival definitions the one with the least is taken, and those with the same cannot be told apart.
    int distance() const { return usual == Yes ? 0 : certain == Maybe ? 1 : 4; }
};

}  // namespace ember::rust
