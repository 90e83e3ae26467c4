#include "core/api/checks/self_tests.h"

#include "core/analysis/statistics/statistics.h"
#include "core/api/json/values.h"
#include "core/base/error.h"
#include "core/base/text.h"
#include "core/media/images.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>

namespace ember::api {
namespace {

using namespace media;
using namespace runtime;
using Status = CaseResult::Status;

std::string whyNotRunnable(const Model& model, const Package& package) {
    const std::string& runner = package.manifest.runner;
    if (runner != "onnx" && runner != "torchscript")
        return fmt::format("the '{}' runner is not ours, and a package's own code is never executed", runner);
    if (package.manifest.compatVersion != 1)
        return fmt::format("the runner's compat version {} is not known", package.manifest.compatVersion);
    if (!package.inner)
        return package.whyNoModel;
    if (model.graph)
        return {};
    std::string reason = model.warnings.empty() ? "the model has no graph." : "";
    for (const Diagnostic& warning : model.warnings)
        reason += (reason.empty() ? "" : " ") + warning.text();
    reason.pop_back();
    return reason;
}

/// Why the two differ, as a clause; empty where they agree.
std::string differenceBetween(const PackageDatum& expected, const PackageDatum& actual, Tolerance tolerance,
                              CaseResult& result, Progress& progress) {
    if (expected.summary() != actual.summary())
        return fmt::format("is {}, not {}", actual.summary(), expected.summary());
    for (std::size_t index = 0; index < expected.inner.size(); ++index) {
        if (std::string reason =
                differenceBetween(expected.inner[index], actual.inner[index], tolerance, result, progress);
            !reason.empty())
            return reason;
    }
    if (!expected.tensor)
        return expected.strings == actual.strings ? "" : "has other strings";
    const Tolerance allowed = expected.tensor->kind() == Kind::Float ? tolerance : Tolerance();
    const Difference difference = differenceOf(*expected.tensor, *actual.tensor, allowed, progress);
    result.maxAbs = std::max(result.maxAbs.value_or(0), difference.maxAbs);
    if (const std::uint64_t nans = statisticsOf(*actual.tensor, progress).nan)
        return "has " + counted(nans, "NaN");
    return difference.changed == 0 ? ""
                                   : fmt::format("differs in {} of {}", formatExactCount(difference.changed),
                                                 counted(difference.elements, "value"));
}

void judge(CaseResult& result, Tolerance tolerance, Progress& progress) {
    std::vector<std::string> reasons;
    for (const auto& [name, expected] : result.expected) {
        const auto actual = std::ranges::find(result.actual, name, &PackageData::value_type::first);
        const std::string reason = actual == result.actual.end() ? "is no output of the model"
                                   : expected.dtype.empty()
                                       ? ""
                                       : differenceBetween(expected, actual->second, tolerance, result, progress);
        if (!reason.empty())
            reasons.push_back(fmt::format("'{}' {}", name, reason));
    }
    result.status = reasons.empty() ? Status::Passed : Status::Failed;
    result.message = listSome(reasons);
}

}  // namespace

std::string_view nameOf(CaseResult::Status status) {
    return status == Status::Passed ? "passed" : status == Status::Failed ? "failed" : "not_run";
}

Json caseResultJson(const CaseResult& result) {
    const bool ran = !result.actual.empty();
    return objectOf({{"name", result.name},
                     {"status", nameOf(result.status)},
                     {"max_abs", result.maxAbs ? Json(*result.maxAbs) : Json()},
                     {"ms", ran ? Json(result.seconds * 1000) : Json()},
                     {"message", textOrNull(result.message)}});
}

CaseRunner::CaseRunner(Snapshot model, Tolerance tolerance)
    : m_model(std::move(model)), m_package(*m_model->package), m_tolerance(tolerance) {
    if (m_package.manifest.runner == "noop")
        return;
    m_obstacle = whyNotRunnable(*m_model, m_package);
    if (!m_obstacle.empty())
        return;
    if (const Result<> made = attempt([this] { m_session.emplace(*m_model); }); !made)
        m_obstacle = made.error().cause;
}

Inputs CaseRunner::inputsOf(const PackageCase& packaged) const {
    if (!m_session)
        fail(ErrorCode::Unsupported, m_obstacle.empty() ? "the noop runner has no graph" : m_obstacle);
    const std::vector<Value>& values = m_session->graph().inputs;
    const std::vector<TensorSpec>& specs = m_package.manifest.inputs;
    Inputs inputs;
    for (const auto& [name, datum] : m_package.resolve(packaged.inputs)) {
        auto input = std::ranges::find(values, name, &Value::name);
        if (const auto spec = std::ranges::find(specs, name, &TensorSpec::name);
            input == values.end() && spec != specs.end())
            input = std::ranges::find(values, spec->internalName, &Value::name);
        if (input == values.end())
            fail(ErrorCode::InvalidArgument, fmt::format("the graph has no input '{}'", name));
        if (!datum.tensor && !isPicture(datum.media.span()))
            fail(ErrorCode::Unsupported,
                 fmt::format("the input '{}' is {}, and only numbers and pictures can be given to a graph", name,
                             datum.summary()));
        inputs[input->name] =
            datum.tensor ? *datum.tensor : inputFromPicture(decodePicture(datum.media.span()), *input, {});
    }
    return inputs;
}

PackageData CaseRunner::outputsFor(const PackageCase& packaged, Progress& progress) {
    if (m_package.manifest.runner == "noop")
        return m_package.resolve(packaged.inputs);
    const Inputs inputs = inputsOf(packaged);
    PackageData outputs;
    for (const auto& [name, tensor] : m_session->run(inputs, progress)) {
        const std::string_view dtype = manifestNameOf(tensor.dtype());
        outputs.emplace_back(
            m_package.outputNameFor(name),
            PackageDatum{std::string(dtype.empty() ? tensor.typeName() : dtype), tensor.shape(), tensor});
    }
    return outputs;
}

CaseResult CaseRunner::run(const PackageCase& packaged, Progress& progress) {
    CaseResult result{packaged.name};
    const Result<> ran = attempt([&] {
        const auto start = std::chrono::steady_clock::now();
        result.actual = outputsFor(packaged, progress);
        result.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
        result.expected = m_package.resolve(packaged.outputs.value_or(References()));
        judge(result, m_tolerance, progress);
    });
    progress.checkCancelled();
    if (!ran) {
        result.status = ran.error().code == ErrorCode::InvalidArgument ? Status::Failed : Status::NotRun;
        result.message = ran.error().cause;
    }
    return result;
}

std::vector<CaseResult> runSelfTests(const Snapshot& model, Tolerance tolerance, Progress& progress) {
    if (!model->package)
        return {};
    CaseRunner runner(model, tolerance);
    std::vector<CaseResult> results;
    std::ranges::transform(model->package->manifest.selfTests, std::back_inserter(results),
                           [&](const PackageCase& test) { return runner.run(test, progress); });
    return results;
}

}  // namespace ember::api
