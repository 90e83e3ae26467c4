#pragma once

#include "core/frontends/torchscript/datum.h"

namespace ember::torchscript {

// Control flow that depends on the inputs, as If and Loop nodes. The code that is passed may change the variables and
// all that they refer to, and nothing else. It may be called several times.

using Variables = std::map<std::string_view, Datum>;

/// `arm` follows the code for one outcome of the condition, and is false if that raises an exception. Such an arm is
/// a check, and is left out. Variables that only one arm sets are dropped.
void branchOn(ScriptGraph& graph, const Wire& condition, Variables& variables, const std::function<bool(bool)>& arm);

/// Runs `turn` with its index, `count` times or while `condition` holds; the other of the two is left empty. Variables
/// that a turn adds are dropped.
void loopOver(ScriptGraph& graph, const Wire& count, const std::function<Wire()>& condition, Variables& variables,
              const std::function<void(const Wire&)>& turn);

}  // namespace ember::torchscript
