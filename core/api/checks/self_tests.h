#pragma once

#include "core/analysis/diff/difference.h"
#include "core/model/package.h"
#include "core/runtime/session.h"

#include <nlohmann/json_fwd.hpp>

namespace ember::api {

/// An element passes where |actual − expected| ≤ absolute + relative × |expected|. NaN never passes, and integers
/// and strings must be equal.
inline constexpr Tolerance defaultTestTolerance{.absolute = 1e-4, .relative = 1e-3};

struct CaseResult {
    enum class Status { Passed, Failed, NotRun };

    std::string name;
    Status status = Status::NotRun;
    std::string message;  ///< Why it did not pass, as a lower-case clause.
    double seconds = 0;
    std::optional<double> maxAbs;
    PackageData expected;
    PackageData actual;
};

std::string_view nameOf(CaseResult::Status status);  ///< "passed", "failed", "not_run"
nlohmann::ordered_json caseResultJson(const CaseResult& result);

/// Runs a package's self-tests and examples: on oneDNN where it has a graph, or as the `noop` runner would.
class CaseRunner {
public:
    /// The model must be in a package.
    CaseRunner(Snapshot model, Tolerance tolerance);

    /// Fails only when it is cancelled. An output that is a media file is not compared.
    CaseResult run(const PackageCase& packaged, Progress& progress);
    /// Under the graph's names. A picture becomes a tensor with values from 0 to 1.
    runtime::Inputs inputsOf(const PackageCase& packaged) const;

private:
    PackageData outputsFor(const PackageCase& packaged, Progress& progress);

    Snapshot m_model;
    const Package& m_package;
    Tolerance m_tolerance;
    std::optional<runtime::Session> m_session;
    std::string m_obstacle;  ///< Why nothing can run.
};

/// None for a model that is in no package.
std::vector<CaseResult> runSelfTests(const Snapshot& model, Tolerance tolerance, Progress& progress);

}  // namespace ember::api
