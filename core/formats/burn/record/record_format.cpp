#include "core/formats/burn/record/record_format.h"

#include "core/base/error.h"
#include "core/base/file_names.h"
#include "core/base/limits.h"
#include "core/base/text.h"
#include "core/base/transformed.h"
#include "core/formats/burn/bincode/bincode.h"
#include "core/formats/burn/bincode/scan.h"
#include "core/formats/burn/details.h"
#include "core/formats/burn/harms.h"
#include "core/formats/burn/record/encoders.h"
#include "core/formats/burn/record/precision.h"
#include "core/formats/burn/record/scheduler.h"
#include "core/formats/burn/record/tensor_data.h"
#include "core/formats/burn/templates/matching.h"
#include "core/formats/burn/templates/structure.h"
#include "core/formats/registry.h"
#include "core/formats/templates.h"
#include "core/model/tree.h"

#include <fmt/format.h>

#include <algorithm>

namespace ember::burn {
namespace {

constexpr Preset recorderPresets[] = {
    {"Default", "burn-mpk", "mpk", Precision::Full},
    {"Compact", "burn-mpk", "mpk", Precision::Half},
    {"SensitiveCompact", "burn-bin", "bin.gz", Precision::Half},
    {"NoStdTraining", "burn-bin", "bin", Precision::Full},
    {"NoStdInference", "burn-bin", "", Precision::Full},
    {"Debug", "burn-json", "json", Precision::Full},
};

FormatInfo infoOf(Recorder recorder) {
    constexpr std::pair<const char*, const char*> names[] = {
        {"mpk", "MessagePack"}, {"json", "JSON"}, {"bin", "bincode"}};
    const std::string extension = names[static_cast<int>(recorder)].first;
    return {.id = "burn-" + extension,
            .title = fmt::format("Burn record ({})", names[static_cast<int>(recorder)].second),
            .extensions = {extension, extension + ".gz"},
            .canWrite = true,
            .holds = {.ids = true,
                      .scalars = true,
                      .metadata = true,
                      .burnQuantisation = true,
                      .names = recorder != Recorder::Bincode},
            .framework = Layout::Burn,
            .isRecord = true};
}

/// From 0.15 Burn panics on an id that is neither base32 nor a UUID.
ParamId loadableId(const ParamId& id, BurnRelease release) {
    constexpr std::size_t uuidLength = 36;
    const bool isUuid = id.text().size() == uuidLength && std::ranges::count(id.text(), '-') == 4;
    return release < BurnRelease{15} || id.isNumeric() || isUuid ? id : ParamId::fromNumber(id.number());
}

class RecordWriter {
public:
    RecordWriter(Recorder recorder, const Model& model, const std::filesystem::path& target,
                 const ExportOptions& options, Progress& progress)
        : m_recorder(recorder), m_model(model), m_details(detailsOf(model)), m_options(options), m_progress(progress),
          m_gzipped(hasExtension(target, ".gz")), m_template(givenTemplate(model, options, progress)),
          m_source(model.origin.format.isRecord ? Envelope::from(model.metadata) : std::nullopt) {
        m_dialect.release = chooseRelease();
        if (m_template.empty() && lacksStructure())
            m_template = nearbyTemplate(model, target, m_dialect.release, needs(), m_diagnostics, progress);
        if (const auto locked = m_template.lockedRelease; options.setting(releaseSetting).empty() &&
                                                          !model.origin.format.isRecord && locked >= oldestWritten &&
                                                          locked <= lastWithRecorders) {
            m_dialect.release = *locked;
            m_diagnostics.push_back(
                noteThat(fmt::format("It is written for Burn {}, which the project uses.", locked->text())));
        }
    }

    FileLayout write() {
        reportResetGate(m_model, m_template, m_dialect.release, m_diagnostics);
        if (m_recorder == Recorder::Bincode) {
            if (const BincodeSkeleton* skeleton = chooseSkeleton())
                return intoSkeleton(*skeleton);
        }
        Schema schema(m_dialect.release, m_template.source);

        const Structured structured =
            isScheduler(m_model)
                ? schedulerRecord(m_model, m_options.setting(schedulerSetting), schema, needs(), m_diagnostics)
                : structureFor(m_model, m_template, schema, needs(), m_diagnostics);
        const NodePtr item = withIdsAndNoHoles(withStorableTensors(structured.tree), {});
        reportStructure();
        if (m_recorder == Recorder::Bincode) {
            FileLayout file = bincodeEnvelope();
            BincodeEncoder(file, schema, m_dialect).value(*item, *structured.type);
            return file;
        }
        reportRivalNames(m_model, m_diagnostics);
        Children metadata = m_envelope.entries();
        std::ranges::copy(otherMetadata(), std::back_inserter(metadata));
        // Releases before 0.12 ignore `_b`, and later ones need it.
        const NodePtr record =
            groupNode(NodeKind::Struct, {{"metadata", groupNode(NodeKind::Struct, std::move(metadata))},
                                         {"item", item},
                                         {"_b", groupNode(NodeKind::Tuple, {})}});
        const auto encoder = m_recorder == Recorder::Json ? jsonEncoder(!m_gzipped) : messagePackEncoder();
        encoder->tree(*record, m_dialect);
        return std::move(encoder->output());
    }

    const Diagnostics& diagnostics() const { return m_diagnostics; }

private:
    Needs needs() const { return m_recorder == Recorder::Bincode ? Needs::Type : Needs::Names; }

    bool lacksStructure() const {
        return m_recorder == Recorder::Bincode ? !fitsOwnSkeleton() : m_model.origin.fieldsOf != m_dialect.release;
    }

    /// What a record's metadata has beyond the five strings. Burn passes over it in a named record.
    Children otherMetadata() const {
        const Children five = m_envelope.entries();
        Children others = m_model.origin.format.isRecord ? m_model.metadata : Children();
        std::erase_if(others, [&](const Child& entry) { return findChild(five, entry.name) != nullptr; });
        return others;
    }

    const BincodeSkeleton* templateSkeleton() const {
        const Details* details = m_template.model ? &detailsOf(*m_template.model) : nullptr;
        return details != nullptr && details->skeleton && m_template.model->origin.release ? &*details->skeleton
                                                                                           : nullptr;
    }

    BurnRelease chooseRelease() const {
        if (const std::optional<BurnRelease> chosen = releaseToWrite(m_options.setting(releaseSetting))) {
            if (*chosen > lastWithRecorders)
                fail(ErrorCode::Unsupported, fmt::format("Burn {} has no recorders", chosen->text()),
                     "Write a .bpk file for it.");
            return *chosen;
        }
        if (m_recorder == Recorder::Bincode && templateSkeleton() != nullptr)
            return templateSkeleton()->dialect.release;
        if (m_recorder == Recorder::Bincode && m_details.skeleton)
            return m_details.skeleton->dialect.release;
        const std::optional<BurnRelease> ofTemplate =
            m_template.model ? m_template.model->origin.release : std::nullopt;
        return std::min(m_model.origin.release.value_or(ofTemplate.value_or(lastWithRecorders)), lastWithRecorders);
    }

    /// Sets the envelope and the dialect, and gives the tensors the types that these promise.
    NodePtr withStorableTensors(const NodePtr& original) {
        NodePtr tree = withTensorsFor(original, m_dialect.release, m_diagnostics);
        chooseEnvelope(tree);
        m_dialect.floatType = m_envelope.floatType().value_or(DType::F32);
        m_dialect.intType = m_envelope.intType().value_or(DType::I32);
        if (kindsMatter())
            reportGuessedKinds(tree, m_diagnostics);
        if (m_dialect.hasValueLists())
            return withUniformTypes(tree, m_dialect, m_progress);
        std::vector<std::string> tooWide;
        const NodePtr withSettingsInts = withInts(tree, m_dialect.intType, tooWide, m_progress);
        if (!tooWide.empty())
            m_diagnostics.push_back(harmThat(
                fmt::format("The values of {} do not fit {}, so the recorder of this precision cannot load them.",
                            listSome(tooWide), nameOf(m_dialect.intType)),
                "Choose a higher precision.", Option::Precision));
        return m_options.precision ? withSettingsInts : tree;
    }

    /// A value list keeps its numbers whichever kind they are, unless they may be halves that change their precision.
    bool kindsMatter() const {
        if (!m_dialect.hasValueLists() || !m_source ||
            (m_recorder == Recorder::Bincode) != (m_model.origin.format.id == "burn-bin"))
            return true;
        const DType floats = m_source->floatType().value_or(DType::F32);
        return sizeOf(floats) == 2 && floats != m_dialect.floatType;
    }

    /// A state tree has no metadata to name its precision, and stays a state tree while its own bytes serve.
    Precision precisionOfSource() const {
        if (m_source)
            return m_source->precision().value_or(Precision::Full);
        const bool staysState = m_recorder == Recorder::Bincode && fitsOwnSkeleton();
        return staysState && m_details.skeleton->dialect.floatType == DType::F16 ? Precision::Half : Precision::Full;
    }

    void chooseEnvelope(const NodePtr& tree) {
        const Precision ofSource = precisionOfSource();
        Precision precision = m_options.precision.value_or(precisionOfFloats(tree).value_or(ofSource));
        // Up to 0.13 the default recorder takes the bits of halves for the numbers, without an error.
        if (precision == Precision::Half && m_dialect.hasValueLists() && !m_options.precision && ofSource != precision)
            precision = Precision::Full;
        if (precision == Precision::BF16 && m_dialect.hasValueLists() && ofSource != precision) {
            if (m_options.precision)
                fail(ErrorCode::Unsupported, "up to 0.13, Burn would read the bits of bf16 as those of f16",
                     "Choose half or full precision.");
            precision = Precision::Full;
        }
        const bool keepsRelease = m_source && m_model.origin.release == m_dialect.release;
        const std::string version = keepsRelease ? m_source->version : m_dialect.release.text() + ".0";
        const bool keepsRecorder = m_source && ofSource == precision && m_options.setting(presetSetting).empty() &&
                                   m_gzipped == m_model.origin.gzipped &&
                                   m_model.origin.format.id == infoOf(m_recorder).id;
        m_envelope = keepsRecorder && keepsRelease ? *m_source : Envelope::of(recorderName(), precision, version);
        if (keepsRelease && ofSource == precision)  // up to 0.11 the full settings' int is f32
            m_envelope.intName = m_source->intName;
    }

    std::string recorderName() const {
        if (!m_options.setting(presetSetting).empty() &&
            presetNamed(m_options.setting(presetSetting)).extension.empty())
            return "memory::BinBytesRecorder";
        const std::string_view name = m_recorder == Recorder::MessagePack ? "NamedMpk"
                                      : m_recorder == Recorder::Bincode   ? "Bin"
                                      : m_gzipped                         ? "Json"
                                                                          : "PrettyJson";
        return fmt::format("file::{}{}FileRecorder", name, m_gzipped ? "Gz" : "");
    }

    NodePtr withIdsAndNoHoles(const NodePtr& node, const std::string& path) {
        if (node->kind == NodeKind::Param) {
            m_gaveIds = m_gaveIds || !node->id;
            return paramNode(*node->tensor, node->id ? loadableId(*node->id, m_dialect.release) : ParamId::random());
        }
        if (node->kind == NodeKind::Opaque && node->children.empty())
            m_opaque.push_back(path.empty() ? node->typeName : path);
        if (node->children.empty())
            return node->kind == NodeKind::Opaque ? noneNode() : node;
        Node copy{.kind = node->kind};
        for (const Child& child : node->children) {
            if (node->isList())
                fillUpTo(copy, child.name, path);
            const bool isKeyedById = node->kind == NodeKind::Map && m_isOptimizer;
            copy.children.push_back(
                {isKeyedById ? loadableId(ParamId(child.name), m_dialect.release).text() : child.name,
                 withIdsAndNoHoles(child.node, childPath(path, child.name))});
        }
        return makeNode(std::move(copy));
    }

    void fillUpTo(Node& list, const std::string& name, const std::string& path) {
        const std::uint64_t index = parseIndex(name).value_or(list.children.size());
        if (index < list.children.size() || index > limits::tensors.most)
            fail(ErrorCode::Unsupported, fmt::format("'{}' cannot be an element of a Vec", childPath(path, name)),
                 "Rename it, or write a .bpk file.");
        if (index > list.children.size() && (m_withHoles.empty() || m_withHoles.back() != path))
            m_withHoles.push_back(path);
        while (list.children.size() < index)
            list.children.push_back({std::to_string(list.children.size()), noneNode()});
    }

    void reportStructure() {
        if (!m_source && m_model.origin.format.id == infoOf(m_recorder).id && m_options.setting(releaseSetting).empty())
            m_diagnostics.push_back(
                harmThat(fmt::format("The model has no complete metadata of a record, like the files of Burn 0.6 and "
                                     "earlier, which would not load a record for Burn {}.",
                                     m_dialect.release.text()),
                         "Name the Burn release that will load it.", Option::BurnVersion));
        if (m_gaveIds)
            m_diagnostics.push_back(noteThat("Parameters that had no id get new ones."));
        // Burn ignores what another framework kept beside the weights, but needs every value of its own record.
        if (!m_opaque.empty())
            m_diagnostics.push_back(
                {.severity = m_model.origin.format.isRecord ? Severity::Error : Severity::Warning,
                 .message = fmt::format("Values that could not be read are written as nil: {}.", listSome(m_opaque)),
                 .remedy = "Give the record's Rust source.",
                 .option = Option::Template});
        if (!m_withHoles.empty())
            m_diagnostics.push_back(
                harmThat(fmt::format("The indices of '{}' have gaps. The file does not say which modules are missing, "
                                     "and Burn refuses a list of another length or type.",
                                     listSome(m_withHoles)),
                         "Renumber the list, or give the model's Rust source.", Option::Template));
        if (m_recorder == Recorder::Bincode && !otherMetadata().empty())
            m_diagnostics.push_back(noteThat("Of the metadata, bincode holds only the five strings of a record."));
        if (!m_model.origin.format.isRecord && !m_model.metadata.empty())
            m_diagnostics.push_back(noteThat("The metadata is replaced by the five strings that a record has."));
    }

    /// The source's own bytes serve while its tensors are all in their places and the release is the same.
    bool fitsOwnSkeleton() const {
        if (!m_details.skeleton || m_details.skeleton->dialect.release != m_dialect.release)
            return false;
        const auto isInPlace = [this](const Slot& slot) {
            const NodePtr node = nodeAt(m_model.tree, slot.path);
            return node && node->tensor && node->tensor->rank() == slot.node->tensor->rank();
        };
        return tensorsOf(m_model.tree).size() == m_details.skeleton->slots.size() &&
               std::ranges::all_of(m_details.skeleton->slots, isInPlace);
    }

    const BincodeSkeleton* chooseSkeleton() const {
        if (fitsOwnSkeleton())
            return &*m_details.skeleton;
        const BincodeSkeleton* skeleton = m_isOptimizer || !holdsTensors(*m_model.tree) ? nullptr : templateSkeleton();
        if (skeleton == nullptr)
            return nullptr;
        if (skeleton->dialect.release != m_dialect.release)
            fail(ErrorCode::TemplateMismatch,
                 fmt::format("the template has the layout of Burn {}, not of {}", skeleton->dialect.release.text(),
                             m_dialect.release.text()),
                 "Give the model's Rust source, or a .bin that the target's release saved.");
        const auto isValue = [](const Child& leaf) { return leaf.node->scalar || leaf.node->kind == NodeKind::Opaque; };
        if (std::ranges::any_of(leavesOf(m_model.tree), isValue) ||
            (m_details.skeleton && !unexplainedGaps(*m_details.skeleton).empty()))
            fail(ErrorCode::NeedsTemplate,
                 "a .bin as the template would keep its own numbers and strings in place of the source's",
                 "Give the record's Rust source as the template.", Option::Template);
        return skeleton;
    }

    FileLayout intoSkeleton(const BincodeSkeleton& skeleton) {
        Model storable = m_model;
        storable.tree = withStorableTensors(m_model.tree);
        const bool isOwn = m_details.skeleton && &skeleton == &*m_details.skeleton;
        std::vector<NodePtr> nodes = transformed(
            skeleton.slots, [&](const Slot& slot) { return isOwn ? nodeAt(storable.tree, slot.path) : slot.node; });
        if (!isOwn) {
            // Matched before the casts, which may turn the ints of an old record into floats.
            const std::vector<std::size_t> places = matchByIdOrOrder(nodes, m_model);
            const Children tensors = tensorsOf(storable.tree);
            for (std::size_t slot = 0; slot < nodes.size(); ++slot)
                nodes[slot] = withIdsAndNoHoles(tensors[places[slot]].node, {});
        }
        FileLayout file = skeleton.itemBegin > 0 ? bincodeEnvelope() : FileLayout();
        file.append(skeleton.filledWith(nodes, m_dialect));
        return file;
    }

    FileLayout bincodeEnvelope() const {
        FileLayout bytes;
        for (const Child& entry : m_envelope.entries())
            addString(bytes, *textOf(entry.node.get()));
        return bytes;
    }

    Recorder m_recorder;
    const Model& m_model;
    const Details& m_details;
    const ExportOptions& m_options;
    Progress& m_progress;
    bool m_gzipped;
    Template m_template;
    std::optional<Envelope> m_source;
    bool m_isOptimizer = isOptimizer(m_model);

    Dialect m_dialect;
    Envelope m_envelope;
    Diagnostics m_diagnostics;
    std::vector<std::string> m_opaque;
    std::vector<std::string> m_withHoles;
    bool m_gaveIds = false;
};

}  // namespace

FormatInfo RecordFormat::info() const {
    return infoOf(m_recorder);
}

std::vector<FormatSetting> RecordFormat::settings() const {
    return {{releaseSetting, writtenReleases()}, {schedulerSetting, schedulerNames()}};
}

std::vector<Preset> RecordFormat::presets() const {
    std::vector<Preset> own;
    std::ranges::copy_if(recorderPresets, std::back_inserter(own),
                         [id = info().id](const Preset& preset) { return preset.format == id; });
    return own;
}

WritePlan RecordFormat::plan(const Model& model, const std::filesystem::path& target, const ExportOptions& options,
                             Progress& progress) const {
    RecordWriter writer(m_recorder, model, target, options, progress);
    FileLayout file = writer.write();
    return {{{target, std::move(file)}}, writer.diagnostics()};
}

}  // namespace ember::burn
