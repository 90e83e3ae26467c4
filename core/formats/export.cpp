#include "core/formats/export.h"

#include "core/base/file_names.h"
#include "core/base/parallel.h"
#include "core/base/text.h"
#include "core/formats/burn/release.h"
#include "core/formats/carton/package.h"
#include "core/formats/registry.h"
#include "core/formats/saving.h"
#include "core/model/tree.h"
#include "core/tensor/views.h"

#include <fmt/core.h>

#include <algorithm>

namespace ember {
namespace {

namespace fs = std::filesystem;
using Severity = Loss::Severity;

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

const Format& chooseFormat(const fs::path& target, const ExportOptions& options) {
    const bool byName = options.format.empty();
    if (const Format* format = byName ? formatForName(target) : formatWithId(options.format))
        return *format;
    std::vector<std::string> choices;
    for (const auto& format : allFormats()) {
        if (const FormatInfo info = format->info(); info.canWrite)
            choices.push_back(byName ? "." + info.extensions.front() : info.id);
    }
    fail(ErrorCode::InvalidArgument,
         byName ? "the name does not tell which format to write"
                : fmt::format("there is no format '{}'", options.format),
         fmt::format("{} one of {}.", byName ? "End it in" : "Choose", join(choices, ", ")));
}

/// The doubts that the source came with, and the parts of it that the target has no place for.
std::vector<Loss> partsNotHeld(const Model& model, const FormatInfo& target) {
    std::vector<std::string> values;
    bool hasIds = false;
    for (const Child& leaf : leavesOf(model.tree)) {
        hasIds = hasIds || leaf.node->id;
        if (leaf.node->kind == NodeKind::Scalar || leaf.node->kind == NodeKind::Opaque)
            values.push_back(leaf.name.empty() ? formatValue(*leaf.node) : leaf.name);
    }
    std::vector<Loss> losses;
    losses.reserve(model.warnings.size());
    for (const std::string& warning : model.warnings)
        losses.push_back({Severity::Warning, warning});
    for (const std::vector<Doubt>* doubts : {&model.omissions, &model.guesses}) {
        for (const Doubt& doubt : *doubts)
            losses.push_back({.severity = Severity::Harm, .message = doubt.message, .remedy = doubt.remedy});
    }
    if (hasIds && !target.holds.ids)
        losses.push_back(
            {Severity::Note, "Param ids are dropped, so Burn's optimizer state will not match these weights."});
    if (!values.empty() && !target.holds.scalars)
        losses.push_back({Severity::Warning, fmt::format("Only tensors are kept, so this drops {}: {}.",
                                                         counted(values.size(), "other value"), listSome(values))});
    if (!model.metadata.empty() && !target.holds.metadata)
        losses.push_back(
            {Severity::Note, fmt::format("The metadata ({}) is dropped.", counted(model.metadata.size(), "key"))});
    if (model.graph && !target.holds.graph)
        losses.push_back({Severity::Warning, "The graph is dropped; only the weights are kept."});
    if (model.namesGuessed && target.id != model.origin.format)
        losses.push_back({Severity::Warning, "The source has no names, so the ones written are guesses that no real "
                                             "model will match. A template (--template) gives the real ones."});
    if (model.layout == Layout::PyTorch && !model.layoutGuessed && target.id.starts_with("burn") &&
        !model.origin.format.starts_with("burn"))
        losses.push_back({Severity::Warning,
                          "The weights keep PyTorch's layout, which a Burn module would load wrongly "
                          "or not at all. Port them first (--layout burn)."});
    return losses;
}

}  // namespace

Result<ExportPlan> ExportPlan::make(const Model& model, const fs::path& target, ExportOptions options,
                                    Progress& progress) {
    return attempt([&] { return ExportPlan(model, target, std::move(options), progress); }, target.string());
}

ExportPlan::ExportPlan(const Model& model, const fs::path& target, ExportOptions options, Progress& progress)
    : m_acceptsLoss(options.acceptsLoss), m_source(model.origin) {
    progress.begin("Planning " + target.filename().string());
    if (!options.preset.empty())
        applyPreset(target, options);
    m_format = &chooseFormat(target, options);

    const bool isPackage = m_format->info().id == "carton";
    Model converted = isPackage ? model : carton::unpackaged(model);
    std::vector<Loss> losses;
    if (!isPackage || carton::packageOf(model) == nullptr)
        losses = partsNotHeld(converted, m_format->info());
    if (!isPackage && carton::packageOf(model) != nullptr)
        losses.push_back({Severity::Warning, "The package's manifest, tests and other files are dropped."});
    // A package keeps its model's file as it is, unless the model has changed.
    if (!isPackage || options.precision)
        converted.tree = withStorableTensors(converted, options.precision, losses);
    m_plan = m_format->plan(converted, target, options, progress);
    if (options.shardSize && !hasExtension(m_plan.files.back().path, ".json"))
        fail(ErrorCode::InvalidArgument, m_format->info().title + " files are not written in shards",
             "Leave out the shard size, or write safetensors.");
    m_plan.losses.insert(m_plan.losses.end(), losses.begin(), losses.end());
}

NodePtr ExportPlan::withStorableTensors(const Model& model, std::optional<Precision> precision,
                                        std::vector<Loss>& losses) {
    const FormatInfo target = m_format->info();
    const bool keepsEncodings =
        target.id == model.origin.format || (target.holds.burnQuantisation && model.origin.format.starts_with("burn"));
    std::vector<std::string> decoded;
    NodePtr tree = mapTensors(model.tree, [&](const std::string& path, const Tensor& tensor) {
        if (tensor.encoding() && keepsEncodings)
            return tensor;
        if (!tensor.hasValues())
            fail(ErrorCode::Unsupported,
                 fmt::format("the values of '{}' ({}) are not available, so it cannot be converted", path,
                             tensor.encoding() ? tensor.encoding()->description : tensor.typeName()),
                 "Drop that tensor first, or start from another file of the model.");
        if (tensor.encoding())
            decoded.push_back(path);
        const DType dtype = precision && tensor.kind() == Kind::Float ? floatTypeOf(*precision) : tensor.dtype();
        if (holdsExactly(dtype, tensor.dtype()))
            return cast(tensor, dtype);
        auto witness = std::make_shared<CastWitness>();
        return m_narrowed.emplace_back(Narrowed{path, cast(tensor, dtype, witness), witness}).tensor;
    });
    if (!decoded.empty())
        losses.push_back({Severity::Note, fmt::format("Quantised tensors are written as their dequantised values: {}.",
                                                      listSome(decoded))});
    if (!m_narrowed.empty())
        losses.push_back(
            {Severity::Note, fmt::format("The values of {} are rounded to {}.", counted(m_narrowed.size(), "tensor"),
                                         nameOf(floatTypeOf(*precision)))});
    return tree;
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

std::vector<Loss> ExportPlan::losses() const {
    std::vector<Loss> losses = m_plan.losses;
    for (const auto& [path, tensor, witness] : m_narrowed) {
        const std::string_view dtype = tensor.typeName();
        if (witness->overflow)
            losses.push_back(
                {Severity::Warning, fmt::format("'{}' has values that overflow {} to infinity.", path, dtype), path});
        if (witness->underflow)
            losses.push_back(
                {Severity::Warning, fmt::format("'{}' has values that underflow {} to zero.", path, dtype), path});
    }
    std::ranges::stable_sort(losses, std::greater(), &Loss::severity);
    return losses;
}

Result<> ExportPlan::scanValues(Progress& progress) const {
    return attempt([&] {
        std::uint64_t total = 0;
        for (const Narrowed& narrowed : m_narrowed)
            total += narrowed.tensor.elementCount();
        progress.begin("Checking the range of the values", total);
        parallelFor(m_narrowed.size(), [&](std::size_t item, unsigned /*worker*/) {
            const Tensor& tensor = m_narrowed[item].tensor;
            Scratch scratch;
            for (std::uint64_t first = 0; first < tensor.elementCount(); first += Tensor::chunkLength) {
                const std::uint64_t count = std::min(Tensor::chunkLength, tensor.elementCount() - first);
                tensor.read(first, count, scratch);
                progress.advance(count);
            }
            tensor.verifyUnchanged();
        });
    });
}

Result<> ExportPlan::save(Replace replace, Progress& progress) const {
    return attempt(
        [&] {
            if (!m_acceptsLoss)
                refuseHarm(losses());
            saveFiles(m_plan, m_source, replace, progress);
        },
        m_plan.files.back().path.string());
}

}  // namespace ember
