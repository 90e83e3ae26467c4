#pragma once

#include "core/api/checks/self_tests.h"
#include "core/api/open.h"
#include "core/base/platform/atomic_file.h"

#include <nlohmann/json_fwd.hpp>

namespace ember::api {

struct ExampleRequest {
    ModelSource model;
    std::string example;  ///< Its name, or its number from 1.
    Tolerance tolerance = defaultTestTolerance;
    std::filesystem::path outputsFile;
    Replace replace = Replace::No;
};

struct ExampleReport {
    CaseResult result;
    Diagnostics notes;
};

/// Runs an example of a package. It is no test, so a difference from the packaged result is no failure.
ExampleReport runExample(const ExampleRequest& request, Progress& progress);
nlohmann::ordered_json toJson(const ExampleReport& report, OptionNames names);

}  // namespace ember::api
