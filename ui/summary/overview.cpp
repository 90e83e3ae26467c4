#include "ui/summary/overview.h"

#include "core/base/text.h"
#include "core/model/tree.h"
#include "ui/common/wording.h"

#include <algorithm>

namespace ember::ui {
namespace {

constexpr std::size_t mostModules = 10;
constexpr std::size_t mostTensors = 6;

std::uint64_t bytesOf(const Portion& portion) {
    return portion.totals.bytes;
}

/// A module that holds nearly everything, such as "model" or "layers", says little: its parts take its place.
void collectModules(const Node& node, const std::string& path, Layout layout, std::uint64_t all,
                    std::vector<Portion>& modules) {
    constexpr double dominant = 0.6;
    for (const Child& child : node.children) {
        Portion portion{.totals = totalsOf(*child.node)};
        if (portion.totals.tensors == 0)
            continue;
        portion.label = portion.path = childPath(path, child.name);
        const auto isModule = [](const Child& part) { return !part.node->tensor && holdsTensors(*part.node); };
        const bool isDominant = static_cast<double>(portion.totals.bytes) > dominant * static_cast<double>(all);
        if (isDominant && std::ranges::any_of(child.node->children, isModule)) {
            collectModules(*child.node, portion.path, layout, all, modules);
            continue;
        }
        if (const std::optional<ModuleType> type = recogniseModule(*child.node, layout)) {
            portion.detail = type->name;
            portion.guessed = type->guessed;
        }
        modules.push_back(std::move(portion));
    }
}

std::vector<Portion> modulesOf(const Model& model, std::uint64_t all) {
    std::vector<Portion> modules;
    collectModules(*model.tree, {}, model.layout, all, modules);
    std::ranges::stable_sort(modules, std::greater(), bytesOf);
    if (modules.size() <= mostModules)
        return modules;
    Portion rest{.label = counted(modules.size() - mostModules + 1, "other")};
    for (const Portion& module : std::span(modules).subspan(mostModules - 1))
        rest.totals.add(module.totals);
    modules.resize(mostModules - 1);
    modules.push_back(std::move(rest));
    return modules;
}

std::vector<Portion> largestOf(const ParamMap& params) {
    std::vector<std::size_t> order = params.sorted();
    std::ranges::stable_sort(order, std::greater(),
                             [&](std::size_t index) { return params.entries()[index].tensor().storedSize(); });
    std::vector<Portion> largest(std::min(order.size(), mostTensors));
    for (std::size_t rank = 0; rank < largest.size(); ++rank) {
        const ParamEntry& entry = params.entries()[order[rank]];
        largest[rank] = {entry.path, formatShape(entry.tensor().shape()), entry.path};
        largest[rank].totals.add(entry.tensor());
    }
    return largest;
}

}  // namespace

Overview overviewOf(const Contents& contents) {
    Overview overview{.tensors = largestOf(contents.params), .bytes = totalsOf(*contents.model->tree).bytes};
    overview.modules = modulesOf(*contents.model, overview.bytes);
    for (const auto& [type, totals] : contents.summary.byType)
        overview.types.push_back({type, counted(totals.tensors, "tensor"), {}, totals});
    return overview;
}

Health healthOf(const Contents& contents, HealthCache& cache, std::uint64_t byteBudget, Progress& progress) {
    HealthReport report = cache.check(*contents.model, contents.params, byteBudget, progress);
    Diagnostics& findings = report.findings;
    // What the reader has said is on the page from the start.
    std::erase_if(findings, [](const Diagnostic& finding) {
        return finding.check == "omission" || finding.check == "guess" || finding.check == "file";
    });
    auto marks = std::make_shared<Marks>();
    for (const Diagnostic& finding : findings) {
        if (finding.severity == Severity::Note)
            continue;
        // Errors come first, so the mark that a path gets first is its worst.
        for (std::string_view path = finding.path; !path.empty();) {
            marks->emplace(path, toneOf(finding.severity));
            const std::size_t dot = path.rfind('.');
            path = path.substr(0, dot == std::string_view::npos ? 0 : dot);
        }
    }
    return {std::move(findings), std::move(marks), report.skipped};
}

}  // namespace ember::ui
