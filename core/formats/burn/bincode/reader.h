#pragma once

#include "core/formats/burn/templates/template.h"
#include "core/formats/format.h"

namespace ember::burn {

bool startsWithUuid(std::string_view head);

/// By the request's template if it has one, and else with guessed names.
Model readBincode(const ReadRequest& request, Progress& progress);
/// Reads a file again that came out `nameless`. Fails where the template does not fit.
Model readBincodeBy(const Template& pattern, const Model& nameless, const ReadRequest& request, Progress& progress);

}  // namespace ember::burn
