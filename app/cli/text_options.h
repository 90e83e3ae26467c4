#pragma once

#include "app/cli/command.h"
#include "core/api/running/text_inputs.h"

namespace ember::cli {

/// --text, --text-file and --text-pair.
std::vector<OptionSpec> textOptions();
std::vector<api::TextInput> textsOf(const Invocation& invocation);
/// The value of --ids.
media::TokenIds idsOf(std::string list);

/// In quotes, so that the spaces at its ends show.
std::string quotedPiece(std::string_view piece);

}  // namespace ember::cli
