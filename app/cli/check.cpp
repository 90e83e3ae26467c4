#include "app/cli/command.h"
#include "app/cli/json_values.h"
#include "app/cli/terminal.h"
#include "core/analysis/load_check.h"
#include "core/base/text.h"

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

void printFindings(const std::vector<Finding>& findings) {
    Table table("lll");
    for (const Finding& finding : findings)
        table.add({std::string(nameOf(finding.severity)), finding.path, finding.message});
    table.print();
    if (!findings.empty())
        printLine();
    const std::size_t errors = countOf(findings, Severity::Error);
    printLine(fmt::format("{}: {}, {}, {}", errors == 0 ? "passed" : "failed", counted(errors, "error"),
                          counted(countOf(findings, Severity::Warning), "warning"),
                          counted(countOf(findings, Severity::Note), "note")));
}

ExitStatus check(const Invocation& invocation) {
    const Snapshot model = invocation.open("FILE");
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
    std::ranges::move(checkHealth(*model, invocation.progress()), std::back_inserter(findings));

    const bool ok = countOf(findings, Severity::Error) == 0;
    if (invocation.wantsJson()) {
        Json list = findingsJson(findings);
        for (std::size_t index = 0; index < reasons.size(); ++index) {
            const LoadFinding& reason = reasons[index];
            list[index].update({{"topic", reason.topic},
                                {"found", reason.found},
                                {"expected", reason.expected},
                                {"remedy", reason.remedy}});
        }
        printJson({{"ok", ok}, {"findings", list}, {"self_tests", Json::array()}});
    } else {
        printFindings(findings);
    }
    return ok ? Success : Differs;
}

}  // namespace

Command checkCommand() {
    return {
        "check",
        "Look for damage and for signs of bad training, such as NaN and dead rows",
        {{"FILE", "The model"},
         {.name = "--against", .help = "Also list why FILE would not load where this file does", .valueName = "FILE"},
         templateOption()},
        check};
}

}  // namespace ember::cli
