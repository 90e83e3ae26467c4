#include "core/formats/export.h"

#include "core/base/file_names.h"
#include "core/base/text.h"
#include "core/formats/burn/doubts.h"
#include "core/formats/burn/release.h"
#include "core/formats/carton/package.h"
#include "core/formats/existing_files.h"
#include "core/formats/registry.h"
#include "core/formats/safetensors/safetensors.h"
#include "core/formats/saving.h"
#include "core/model/layout.h"
#include "core/model/tree.h"

#include <fmt/core.h>

#include <algorithm>

namespace ember {
namespace {

namespace fs = std::filesystem;
using Severity = Severity;

void applyPreset(const fs::path& target, ExportOptions& options) {
    const burn::Preset& preset = burn::presetNamed(options.preset);
    if (!preset.extension.empty() && knownExtension(target) != preset.extension)
        fail(ErrorCode::InvalidArgument,
             fmt::format("Burn's {} recorder finds only files that end in .{}", preset.name, preset.extension),
             "Change the name or the preset.");
    if (options.precision && options.precision != preset.precision)
        fail(ErrorCode::InvalidArgument,
             fmt::format("the {} preset means {} precision, not {}", preset.name, nameOf(preset.precision),
                         nameOf(*options.precision)),
             "Give the preset or the precision, not both.");
    options.format = preset.format;
    options.precision = preset.precision;
}

/// Burn and PyTorch both have files that end in .bin.
bool meansTorchBin(const Model& model, const fs::path& target, const ExportOptions& options) {
    return hasExtension(target, ".bin") && options.burnVersion.empty() && options.templateFile.empty() &&
           (target.filename() == "pytorch_model.bin" ||
            (model.origin.format == "pytorch" && knownExtension(model.origin.file).starts_with("bin")));
}

void addHarms(std::span<const Diagnostic> doubts, Diagnostics& losses) {
    for (const Diagnostic& doubt : doubts)
        losses.push_back({.severity = Severity::Harm, .message = doubt.message, .remedy = doubt.remedy});
}

/// What the source leaves in doubt, and the target would pass on as certain.
void addDoubts(const Model& model, const FormatInfo& target, Diagnostics& losses) {
    for (const std::string& warning : model.warnings)
        losses.push_back({Severity::Warning, warning});
    const bool changesFormat = target.id != model.origin.format;
    // PyTorch's writer carries along much that the tree lacks, and reports the rest itself.
    if (changesFormat || target.id != "pytorch")
        addHarms(model.omissions, losses);
    addHarms(model.guesses, losses);
    if (model.namesGuessed && changesFormat && !(model.graph && target.holds.graph))
        losses.push_back({.severity = Severity::Harm,
                          .message = "The source has no names, so the ones written would be guesses that no real "
                                     "model matches.",
                          .remedy = "Give the model's Rust source, or a named file of it, with --template."});
    if (!target.id.starts_with("burn"))
        burn::doubtGuessedKinds(model.tree, losses);
}

/// The parts of the model that the target has no place for.
void addPartsNotHeld(const Model& model, const FormatInfo& target, Diagnostics& losses) {
    std::vector<std::string> values;
    bool hasIds = false;
    for (const Child& leaf : leavesOf(model.tree)) {
        hasIds = hasIds || leaf.node->id;
        if (leaf.node->kind == NodeKind::Scalar || leaf.node->kind == NodeKind::Opaque)
            values.push_back(leaf.name.empty() ? formatValue(*leaf.node) : leaf.name);
    }
    const bool changesFormat = target.id != model.origin.format;
    const bool dropsGraph = model.graph && !target.holds.graph && changesFormat;
    if (hasIds && !target.holds.ids)
        losses.push_back(
            {Severity::Note, "Param ids are dropped, so Burn's optimizer state will not match these weights."});
    if (!values.empty() && !target.holds.scalars)
        losses.push_back({Severity::Warning, fmt::format("Only tensors are kept, so this drops {}: {}.",
                                                         counted(values.size(), "other value"), listSome(values))});
    if (!model.metadata.empty() && !target.holds.metadata && changesFormat)
        losses.push_back(
            {Severity::Note, fmt::format("The metadata ({}) is dropped.", counted(model.metadata.size(), "key"))});
    if (dropsGraph)
        losses.push_back({Severity::Warning, "The graph is dropped; only the weights are kept."});
    // A NumPy archive keeps only the values that it came with.
    const bool dropsValues = !values.empty() && (!target.holds.scalars || (target.id == "npz" && changesFormat));
    if ((dropsGraph || dropsValues) && !holdsTensors(*model.tree))
        losses.push_back({.severity = Severity::Harm,
                          .message = "The source has no tensors, so nothing of it would be in the file.",
                          .remedy = "Choose a format that holds what it has."});
}

/// Leaves the writer the layout to record, so that nobody has to guess it from the new file.
void settleLayout(Model& model, const FormatInfo& target, Diagnostics& losses) {
    const bool servesBoth = target.id == "safetensors" || target.id == "npz";
    const bool changesFormat = target.id != model.origin.format;
    if (target.holds.graph || (!servesBoth && !changesFormat) || !hasLayers(*model.tree))
        return;
    const std::optional<Layout> layout = evidentLayout(model);
    if (servesBoth)
        losses.push_back({Severity::Note, layout ? fmt::format("The weights have {}'s layout.", titleOf(*layout))
                                                 : "The weights keep their layout, which the source does not tell."});
    if (!changesFormat)
        return;
    model.layout = layout.value_or(model.layout);
    model.layoutGuessed = !layout;
    if (target.id == "burnpack" && layout == Layout::PyTorch && findChild(model.metadata, layoutKey) == nullptr)
        model.metadata.push_back({std::string(layoutKey), scalarNode(std::string(nameOf(*layout)))});
}

}  // namespace

const Format& formatFor(const Model& model, const fs::path& target, const ExportOptions& options) {
    const std::string id = !options.preset.empty()   ? std::string(burn::presetNamed(options.preset).format)
                           : !options.format.empty() ? options.format
                           : meansTorchBin(model, target, options) ? "pytorch"
                                                                   : "";
    if (const Format* format = id.empty() ? formatForName(target) : formatWithId(id))
        return *format;
    std::vector<std::string> choices;
    for (const auto& format : allFormats()) {
        if (const FormatInfo info = format->info(); info.canWrite)
            choices.push_back(id.empty() ? "." + info.extensions.front() : info.id);
    }
    fail({.code = ErrorCode::InvalidArgument,
          .file = target.string(),
          .cause =
              id.empty() ? "the name does not tell which format to write" : fmt::format("there is no format '{}'", id),
          .remedy = fmt::format("{} one of {}.", id.empty() ? "End it in" : "Choose", join(choices, ", "))});
}

Result<ExportPlan> ExportPlan::make(const Model& model, const fs::path& target, ExportOptions options,
                                    Progress& progress, Scan scan) {
    return attempt([&] { return ExportPlan(model, target, std::move(options), progress, scan); }, target.string());
}

ExportPlan::ExportPlan(const Model& model, const fs::path& target, ExportOptions options, Progress& progress, Scan scan)
    : m_acceptsLoss(options.acceptsLoss), m_scan(scan), m_source(model.origin) {
    progress.begin("Planning " + target.filename().string());
    if (!options.preset.empty())
        applyPreset(target, options);
    m_format = &formatFor(model, target, options);
    const FormatInfo info = m_format->info();

    const bool isPackage = info.id == "carton";
    const carton::Package* package = carton::packageOf(model);
    Model converted = isPackage ? model : carton::unpackaged(model);
    if (!isPackage && info.id != "safetensors")
        converted = withAliasesAsTensors(std::move(converted));
    Diagnostics losses;
    if (isPackage && package != nullptr) {
        if (package->modelPath.empty() || options.precision || carton::isModelEdited(model, *package))
            addHarms(model.omissions, losses);
        addHarms(model.guesses, losses);
    } else {
        addDoubts(converted, info, losses);
        addPartsNotHeld(converted, info, losses);
        settleLayout(converted, info, losses);
    }
    if (!isPackage && package != nullptr)
        losses.push_back({Severity::Warning, "The package's manifest, tests and other files are dropped."});
    // A package keeps its model's file as it is, unless the model has changed.
    if (!isPackage || options.precision) {
        Rounded rounded = roundedFor(converted, info, options.precision, scan, progress);
        converted.tree = std::move(rounded.tree);
        std::ranges::move(rounded.losses, std::back_inserter(losses));
        m_bytesToScan = rounded.bytesToScan;
    }

    m_plan = m_format->plan(converted, target, options, progress);
    if (options.shardSize && !hasExtension(m_plan.files.back().path, ".json"))
        fail(ErrorCode::InvalidArgument, info.title + " files are not written in shards",
             "Leave out the shard size, or write safetensors.");
    std::ranges::move(losses, std::back_inserter(m_plan.losses));
    fitAmongExistingFiles(m_plan, m_source, progress);
    std::ranges::stable_sort(m_plan.losses, std::greater(), &Diagnostic::severity);
}

std::vector<fs::path> ExportPlan::files() const {
    std::vector<fs::path> paths;
    paths.reserve(m_plan.files.size());
    for (const PlannedFile& file : m_plan.files)
        paths.push_back(file.path);
    return paths;
}

std::uint64_t ExportPlan::size() const {
    std::uint64_t total = 0;
    for (const PlannedFile& file : m_plan.files)
        total += file.content.size();
    return total;
}

bool ExportPlan::isSizeExact() const {
    return std::ranges::all_of(m_plan.files, [](const PlannedFile& file) {
        return file.content.isSizeExact() && !hasExtension(file.path, ".gz");
    });
}

Result<> ExportPlan::save(Replace replace, Progress& progress) const {
    return attempt(
        [&] {
            if (m_scan == Scan::Later && m_bytesToScan > 0)
                fail(ErrorCode::Internal, "a preview of an export was saved");
            if (!m_acceptsLoss)
                refuseHarm(losses());
            saveFiles(m_plan, m_source, replace, progress);
        },
        m_plan.files.back().path.string());
}

}  // namespace ember
