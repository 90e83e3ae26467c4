#include "core/analysis/diff/diff.h"
#include "core/analysis/health/health.h"
#include "core/api/checks/package_check.h"
#include "core/base/platform/spill.h"
#include "core/diagram/export.h"
#include "core/formats/export.h"
#include "core/formats/registry.h"
#include "core/frontends/sketch/sketch.h"
#include "core/model/summary.h"
#include "core/model/tree.h"
#include "tests/fuzz/target.h"
#include "tests/support/support.h"

namespace ember::fuzz {
namespace {

/// A view can repeat a few stored bytes without end. Reading it all is slow by right, and the user can cancel it.
constexpr std::uint64_t mostElementsRead = 1 << 16;

void draw(const Model& model, Progress& progress) {
    using namespace diagram;
    const OutlinePtr outline = outlineOf(graphToDraw(model), {}, progress);
    for (const Diagnostic& finding : outline->types.findings)
        refuseFaultIn(finding.message);
    Spill picture;
    writeSvg(*layOut(Folding::allOpen(outline), progress), {}, Palette::of(false), picture, progress);
}

void check(const Model& model, const Package& package, Progress& progress) {
    refuseFaultIn(package.whyNoModel);
    package.labels();
    for (const Diagnostic& finding : api::checkPackage(model, package, progress))
        refuseFaultIn(finding.message);
    for (const std::string& name : package.tensorNames())
        succeeds([&] { package.resolve(std::string(tensorPrefix) + name).glimpse(); });
}

/// Whatever we agree to write, we must be able to open.
void saveAndOpen(const Model& model, const Format& format, Progress& progress) {
    const auto name = scratchFolder() / ("saved." + format.info().extensions.front());
    // Only the export knows what may be handed to a format, and it keeps its layout to itself.
    const ExportPlan allowed = ExportPlan::make(model, name, {.format = format.info().id}, progress);
    if (format.info() != model.origin.format || allowed.files().size() > 1)
        return;
    Spill saved;
    format.plan(model, name, {}, progress).files.back().content.writeTo(saved, progress);
    const Result<Snapshot> reopened = attempt([&] { return test::openBytes(saved.finish(), name); });
    if (!reopened && reopened.error().code != ErrorCode::NeedsTemplate)
        fail(ErrorCode::Internal, "a saved file does not open: " + reopened.error().message());
}

}  // namespace

void exercise(const Model& model) {
    Progress progress;
    for (const Diagnostic& warning : model.warnings)
        refuseFaultIn(warning.message);
    for (const Child& entry : model.metadata)
        formatValue(*entry.node);
    for (const Child& leaf : leavesOf(model.tree))
        formatValue(*leaf.node);
    const ParamMap params(model);
    const Summary summary = summarise(params);

    if (model.graph)
        succeeds([&] { draw(model, progress); });
    if (model.package)
        succeeds([&] { check(model, *model.package, progress); });

    const auto isLarge = [](const ParamEntry& entry) { return entry.tensor().elementCount() > mostElementsRead; };
    if (std::ranges::any_of(params.entries(), isLarge))
        return;
    // One of these for each input keeps the fuzzer's time in the parsers.
    const std::size_t choice = (model.origin.fileSize + summary.totals.elements) % 5;
    const Format* own = formatWithId(model.origin.format.id);
    if (choice == 0)
        checkHealth(model, progress);
    else if (choice == 1)
        diffModels(model, model, {}, progress);
    else if (choice == 2 && own != nullptr)
        succeeds([&] { saveAndOpen(model, *own, progress); });
    else if (choice == 3 && !sketch::whyNoSketch(model))
        succeeds([&] { sketch::compile(sketch::draft(model, progress), model, progress); });
    else
        succeeds([&] { saveAndOpen(model, *allFormats()[model.origin.fileSize / 5 % allFormats().size()], progress); });
}

}  // namespace ember::fuzz
