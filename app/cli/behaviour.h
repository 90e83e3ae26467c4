#pragma once

#include "app/cli/command.h"
#include "core/api/behaviour/behaviour.h"

namespace ember::cli {

/// --text-file, and the flags that go with it.
std::vector<OptionSpec> behaviourOptions();
/// Fails where one of the others is given without --text-file.
api::BehaviourOptions behaviourOptionsOf(const Invocation& invocation);

/// The figures, the text marked where the models part, the ranking and the replies; notes go to standard error.
void printBehaviour(const api::Behaviour& behaviour);

}  // namespace ember::cli
