#pragma once

#include "core/api/checks/run_verdict.h"
#include "core/api/checks/self_tests.h"
#include "core/api/forward.h"
#include "core/api/loaded_code.h"

#include <nlohmann/json_fwd.hpp>

namespace ember::api {

struct CheckRequest {
    ModelSource model;
    ForwardRequest forward;
    std::optional<ModelSource> against;  ///< Also lists why the model would not load where this one does.
    Tolerance tolerance = defaultTestTolerance;
};

struct CheckReport {
    Forwarded checked;
    Diagnostics loadFindings;  ///< From `against`.
    Diagnostics findings;      ///< Of the package and the values.
    std::vector<CaseResult> selfTests;
    LoadedCode code;                 ///< Its findings are among the others.
    std::optional<RunVerdict> runs;  ///< It has no part in `passed`.

    std::size_t count(Severity severity) const;
    std::size_t failedTests() const;
    bool passed() const { return count(Severity::Error) == 0 && failedTests() == 0; }
};

CheckReport check(const CheckRequest& request, Progress& progress);
nlohmann::ordered_json toJson(const CheckReport& report, OptionNames names);

}  // namespace ember::api
