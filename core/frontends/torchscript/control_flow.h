#pragma once

#include "core/frontends/torchscript/datum.h"

namespace ember::torchscript {

// Control flow that depends on the inputs, as If and Loop nodes. The code that is passed may change the variables and
// all that they refer to, and nothing else. It may be called several times.

using Variables = std::map<std::string_view, Datum>;

/// Makes a run fail with this error where it gets here and the condition is false. See core/graph/guards.h.
void guard(ScriptGraph& graph, const Wire& condition, std::string_view cause, std::string_view remedy);
/// The same for a check in the model's own code.
void guardWithMessage(ScriptGraph& graph, const Wire& condition, std::string_view message);

/// The message of an exception, if one is raised.
using Raised = std::optional<std::string>;
/// Is refused with `raisedException`, followed by the message.
[[noreturn]] void raiseException(std::string_view message);

/// `arm` follows the code for one outcome of the condition. One that raises an exception becomes a guard. Variables
/// that only one arm sets are dropped.
void branchOn(ScriptGraph& graph, const Wire& condition, Variables& variables, const std::function<Raised(bool)>& arm);

/// Runs `turn` with its index, `count` times or while `condition` holds; the other of the two is left empty. Variables
/// that a turn adds are dropped.
void loopOver(ScriptGraph& graph, const Wire& count, const std::function<Wire()>& condition, Variables& variables,
              const std::function<void(const Wire&)>& turn);

}  // namespace ember::torchscript
