#pragma once

#include "core/rust/module.h"

namespace ember::rust {

struct Expansion {
    Tokens tokens;
    /// Each mark that is new in them, with the one that those tokens have in the macro's definition.
    std::vector<std::pair<std::uint32_t, std::uint32_t>> marks;
};

/// Consumes a fragment of a kind such as "expr". False where there is none at the front.
using FragmentReader = std::function<bool(std::string_view kind, Tokens& input)>;

/// One step: the calls in what it gives are left as they are. `spent` counts the tokens of one declaration's macros.
Expansion transcribe(const Macro& macro, Tokens arguments, Location call, const FragmentReader& readFragment,
                     std::uint64_t& spent);

}  // namespace ember::rust
