#pragma once

#include "app/cli/json_values.h"
#include "core/api/self_tests.h"

namespace ember::cli {

Json manifestJson(const carton::Package& package);
void printManifest(const carton::Package& package);

/// `{name, status, max_abs, ms, message}`.
Json resultJson(const runtime::CaseResult& result);

}  // namespace ember::cli
