#pragma once

#include "core/api/checks/self_tests.h"
#include "core/api/open.h"
#include "core/api/running/comparison.h"
#include "core/api/running/finished_run.h"
#include "core/api/running/inputs.h"
#include "core/api/running/meanings.h"
#include "core/base/platform/atomic_file.h"
#include "core/media/scores.h"

#include <nlohmann/json_fwd.hpp>

namespace ember::api {

struct RunRequest {
    ModelSource model;
    ForwardRequest forward;
    runtime::SessionOptions options;
    InputRequest inputs;
    std::filesystem::path outputsFile;  ///< One that ends in .wav gets the output that is sound.
    std::filesystem::path activationsFile;
    Replace replace = Replace::No;
    std::size_t topCount = 5;  ///< How many of the highest scores to list.
    std::filesystem::path labelsFile;
    std::optional<std::size_t> timedRuns;
    bool withProfile = false;
    bool withRanges = false;
    std::optional<ComparisonRequest> comparison;
};

struct OutputSummary {
    std::string name;
    Tensor tensor;
    Statistics statistics;
    std::vector<media::Score> top;  ///< Empty unless the output is one row of scores.
};

struct RunTimes {
    double firstSeconds = 0;          ///< From opening the model to the end of its first run.
    std::vector<double> warmSeconds;  ///< Sorted.

    double median() const { return warmSeconds[warmSeconds.size() / 2]; }
};

struct RunReport {
    FinishedRun run;
    Diagnostics notes;  ///< The model's guesses are among them, as errors.
    std::vector<OutputSummary> outputs;
    std::vector<Meaning> meanings;
    std::optional<RunTimes> times;
    std::optional<std::vector<runtime::StepProfile>> profile;
    std::optional<std::vector<ActivationSummary>> ranges;
    std::optional<ComparedRuns> comparison;

    bool agrees() const { return !comparison || comparison->firstDivergence() == nullptr; }
};

RunReport run(const RunRequest& request, Progress& progress);
nlohmann::ordered_json toJson(const RunReport& report, OptionNames names);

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
