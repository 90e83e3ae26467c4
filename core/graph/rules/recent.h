#pragma once

#include "core/graph/rules/families.h"

namespace ember::rules {

/// The operators that came with the opsets 26 to 29.
void registerRecent(Registry& all);

/// How Pack and Unpack lay codes out: `length` digits of base `radix` make a number of `bits`.
struct CodeGroups {
    explicit CodeGroups(const Attributes& node);

    SymbolicDim wordsFor(const SymbolicDim& codes, std::int64_t wordBits) const;

    std::int64_t radix = 2;
    std::int64_t length = 1;
    std::int64_t bits = 1;
};

/// The numbers of heads of a LinearAttention.
struct LinearHeads {
    explicit LinearHeads(const Attributes& node);

    std::int64_t queries;
    std::int64_t keys;
    std::int64_t states;  ///< And of the values.
    std::int64_t outputs;
};

}  // namespace ember::rules
