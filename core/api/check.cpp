#include "core/api/check.h"

#include "core/analysis/health/health.h"
#include "core/api/checks/package_check.h"
#include "core/api/json/values.h"
#include "core/base/text.h"
#include "core/edit/metadata_values.h"
#include "core/formats/load_check.h"

#include <algorithm>

namespace ember::api {
namespace {

/// Damage that shows only when the values are read, such as a wrong checksum, is a finding like any other.
void addHealth(const Model& model, Diagnostics& findings, Progress& progress) {
    Result<> outcome = attempt([&] {
        append(findings, checkHealth(model, progress));
        if (model.details)
            model.details->verify(progress);
    });
    if (!outcome && outcome.error().code == ErrorCode::Corrupt)
        findings.push_back({.severity = Severity::Error, .message = outcome.error().message(), .check = "damage"});
    else
        orThrow(std::move(outcome));
}

void addChatTemplates(const Model& model, Diagnostics& findings, Progress& progress) {
    for (const Child& key : model.metadata) {
        if (const std::optional<std::string> mistake = mistakeInTemplate(key, progress))
            findings.push_back({.severity = Severity::Error,
                                .message = printable(key.name + " does not parse: " + *mistake + "."),
                                .remedy = "Replace the template.",
                                .check = "metadata"});
    }
}

Json findingJson(const Diagnostic& finding, OptionNames names) {
    return objectOf({{"severity", nameOf(finding.severity)},
                     {"path", finding.path},
                     {"message", finding.text(names)},
                     {"check", finding.check},
                     {"cell", finding.cell ? Json(*finding.cell) : Json()}});
}

Json verdictJson(const RunVerdict& verdict, OptionNames names) {
    const Error refusal = verdict.refusal.value_or(Error());
    return objectOf({{"ok", !verdict.refusal},
                     {"cause", refusal.cause},
                     {"remedy", remedyText(refusal.remedy, refusal.option, names)},
                     {"memory_bytes", verdict.memory},
                     {"generates", verdict.generates}});
}

}  // namespace

std::size_t CheckReport::count(Severity severity) const {
    return countOf(loadFindings, severity) + countOf(findings, severity);
}

std::size_t CheckReport::failedTests() const {
    return selfTests.size() - std::ranges::count(selfTests, CaseResult::Status::Passed, &CaseResult::status);
}

CheckReport check(const CheckRequest& request, Progress& progress) {
    const Result<Snapshot> loaded = attempt([&] { return request.model.load(progress); });
    if (!loaded)
        fail(withLoadedCode(loaded.error(), request.model.path, progress));
    CheckReport report{forward(*loaded, request.forward, ForwardSearch::No, progress)};
    const Snapshot& model = report.checked.model;
    if (request.against)
        report.loadFindings = checkLoad(*model, *request.against->load(progress)).findings;
    if (model->package)
        report.findings = checkPackage(*model, *model->package, progress);
    addChatTemplates(*model, report.findings, progress);
    addHealth(*model, report.findings, progress);
    report.code = loadedCodeOf(**loaded, progress);
    append(report.findings, report.code.findings());
    if (std::ranges::count(report.findings, "damage", &Diagnostic::check) == 0)
        report.selfTests = runSelfTests(model, request.tolerance, progress);
    report.runs = runVerdictOf(*model, progress);
    return report;
}

Json toJson(const CheckReport& report, OptionNames names) {
    Json findings = Json::array();
    for (const Diagnostic& finding : report.loadFindings)
        findings.emplace_back(findingJson(finding, names))
            .update(objectOf({{"check", "load"},
                              {"topic", finding.check},
                              {"found", finding.found},
                              {"expected", finding.expected},
                              {"remedy", remedyText(finding.remedy, finding.option, names)}}));
    for (const Diagnostic& finding : report.findings)
        findings.push_back(findingJson(finding, names));
    return {{"ok", report.passed()},
            {"findings", findings},
            {"code", toJson(report.code)},
            {"runs", report.runs ? verdictJson(*report.runs, names) : Json()},
            {"self_tests", arrayOf(report.selfTests, caseResultJson)}};
}

}  // namespace ember::api
