#include "app/cli/command.h"
#include "app/cli/json_values.h"
#include "app/cli/terminal.h"
#include "core/analysis/health.h"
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
    const std::vector<Finding> findings = checkHealth(*model, invocation.progress());
    const bool ok = countOf(findings, Severity::Error) == 0;
    if (invocation.wantsJson())
        printJson({{"ok", ok}, {"findings", findingsJson(findings)}, {"self_tests", Json::array()}});
    else
        printFindings(findings);
    return ok ? Success : Differs;
}

}  // namespace

Command checkCommand() {
    return {"check",
            "Look for damage and for signs of bad training, such as NaN and dead rows",
            {{"FILE", "The model"}, templateOption()},
            check};
}

}  // namespace ember::cli
