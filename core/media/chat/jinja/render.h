#pragma once

#include "core/base/progress.h"
#include "core/model/node.h"

namespace ember::media::jinja {

/// The text of a template, which can read `variables` and nothing else but the time. Of two variables with one name,
/// the later counts. A failure names the line and the column.
std::string render(std::string_view source, const Children& variables, const Progress& progress);
/// Fails as `render` does for a template that cannot be parsed.
void checkSyntax(std::string_view source, const Progress& progress);

}  // namespace ember::media::jinja
