#pragma once

#include "core/frontends/sketch/call.h"

namespace ember::sketch {

const Rules& allFunctions();
/// Burn's module types.
const Rules& allModules();
/// The functions for PyTorch's layout, which come before those above, and its module types.
const Rules& torchFunctions();
const Rules& torchModules();
/// Null where there is none of that name.
const Rule* findRule(const Rules& rules, std::string_view name);
const Rule* functionFor(bool isForPyTorch, std::string_view name);

/// Whether a setting of this name takes words, so that one may be written bare beside a tensor of its name.
bool takesWords(std::string_view setting);

/// "Did you mean 'conv1'?" for the nearest of `names`; empty where none is near.
std::string didYouMean(std::string_view typed, std::span<const std::string> names);

}  // namespace ember::sketch
