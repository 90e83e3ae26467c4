#include "app/cli/command.h"
#include "app/cli/forwarding.h"
#include "app/cli/json_values.h"
#include "app/cli/package_output.h"
#include "app/cli/terminal.h"
#include "core/api/load_check.h"
#include "core/api/package_check.h"
#include "core/base/text.h"
#include "core/formats/pytorch/pytorch.h"

#include <fmt/core.h>

namespace ember::cli {
namespace {

Json findingsJson(const std::vector<Finding>& findings) {
    Json list = Json::array();
    for (const Finding& finding : findings)
        list.push_back({{"severity", nameOf(finding.severity)},
                        {"path", finding.path},
                        {"message", finding.message},
                        {"check", finding.check},
                        {"cell", finding.cell ? Json(*finding.cell) : Json()}});
    return list;
}

using runtime::CaseResult;

std::vector<CaseResult> runSelfTests(const Snapshot& model, Tolerance tolerance, Progress& progress) {
    const carton::Package* package = carton::packageOf(*model);
    if (package == nullptr)
        return {};
    runtime::CaseRunner runner(model, tolerance);
    std::vector<CaseResult> results;
    std::ranges::transform(package->manifest.selfTests, std::back_inserter(results),
                           [&](const carton::Case& test) { return runner.run(test, progress); });
    return results;
}

void printSelfTests(const std::vector<CaseResult>& results, Tolerance tolerance) {
    if (results.empty())
        return;
    Table table("llrrl");
    table.add({"self-test", "status", "max abs", "ms",
               fmt::format("(atol {}, rtol {})", tolerance.absolute, tolerance.relative)});
    for (const CaseResult& result : results)
        table.add({result.name, std::string(nameOf(result.status)), result.maxAbs ? formatNumber(*result.maxAbs) : "",
                   result.actual.empty() ? "" : formatNumber(result.seconds * 1000), result.message});
    table.print();
    printLine();
}

void printFindings(const std::vector<Finding>& findings, const std::vector<CaseResult>& tests, bool ok) {
    Table table("lll");
    for (const Finding& finding : findings)
        table.add({std::string(nameOf(finding.severity)), finding.path, finding.message});
    table.print();
    if (!findings.empty())
        printLine();
    const std::size_t errors = countOf(findings, Severity::Error);
    const auto failedTests =
        std::ssize(tests) - std::ranges::count(tests, CaseResult::Status::Passed, &CaseResult::status);
    const std::string ofTests =
        failedTests == 0 ? "" : fmt::format("{} of {}, ", failedTests, counted(tests.size(), "self-test"));
    printLine(fmt::format("{}: {}{}, {}, {}", ok ? "passed" : "failed", ofTests, counted(errors, "error"),
                          counted(countOf(findings, Severity::Warning), "warning"),
                          counted(countOf(findings, Severity::Note), "note")));
}

/// Damage that shows only when the values are read, such as a wrong checksum, is a finding like any other.
void addHealth(const Model& model, std::vector<Finding>& findings, Progress& progress) {
    Result<> outcome = attempt([&] {
        std::ranges::move(checkHealth(model, progress), std::back_inserter(findings));
        verifyPyTorchArchive(model, progress);
    });
    if (!outcome && outcome.error().code == ErrorCode::Corrupt)
        findings.push_back({.severity = Severity::Error, .check = "damage", .message = outcome.error().message()});
    else
        orThrow(std::move(outcome));
}

ExitStatus check(const Invocation& invocation) {
    const Snapshot model = Forwarded(invocation, invocation.open("FILE"), Forwarded::Search::No).announced();
    std::vector<LoadFinding> reasons;
    if (invocation.has("--against"))
        reasons = checkLoad(*model, *invocation.open("--against")).findings;
    std::vector<Finding> findings;
    findings.reserve(reasons.size());
    for (const LoadFinding& reason : reasons)
        findings.push_back({.severity = reason.severity,
                            .check = "load",
                            .path = reason.path,
                            .message = reason.message + " " + reason.remedy});
    if (const carton::Package* package = carton::packageOf(*model))
        std::ranges::move(checkPackage(*model, *package, invocation.progress()), std::back_inserter(findings));
    addHealth(*model, findings, invocation.progress());

    const Tolerance tolerance = invocation.tolerance(runtime::defaultTestTolerance);
    const bool isDamaged = std::ranges::count(findings, "damage", &Finding::check) > 0;
    const std::vector<CaseResult> tests =
        isDamaged ? std::vector<CaseResult>() : runSelfTests(model, tolerance, invocation.progress());
    const bool ok = countOf(findings, Severity::Error) == 0 &&
                    std::ranges::count(tests, CaseResult::Status::Passed, &CaseResult::status) == std::ssize(tests);
    if (invocation.wantsJson()) {
        Json list = findingsJson(findings);
        for (std::size_t index = 0; index < reasons.size(); ++index) {
            const LoadFinding& reason = reasons[index];
            list[index].update({{"topic", reason.topic},
                                {"found", reason.found},
                                {"expected", reason.expected},
                                {"remedy", reason.remedy}});
        }
        Json results = Json::array();
        std::ranges::transform(tests, std::back_inserter(results), resultJson);
        printJson({{"ok", ok}, {"findings", list}, {"self_tests", results}});
    } else {
        printSelfTests(tests, tolerance);
        printFindings(findings, tests, ok);
    }
    return ok ? Success : Differs;
}

}  // namespace

Command checkCommand() {
    return {
        "check", "Look for damage and for signs of bad training, and run a package's self-tests",
        withForwardOptions(
            {{"FILE", "The model"},
             {.name = "--against",
              .help = "Also list why FILE would not load where this file does",
              .valueName = "FILE"},
             {.name = "--atol", .help = "The error that a self-test allows; the default is 1e-4", .valueName = "X"},
             {.name = "--rtol", .help = "And this share of the expected value; the default is 1e-3", .valueName = "X"},
             linksOption(),
             templateOption()}),
        check};
}

}  // namespace ember::cli
