#pragma once

#include "core/api/run.h"
#include "core/api/run_example.h"

namespace ember::cli {

/// A table for each part of the report.
void printRun(const api::RunReport& report);
/// The example's outputs beside the packaged ones.
void printExample(const api::CaseResult& result);

}  // namespace ember::cli
