#include "core/formats/gguf/planning.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/formats/common/file_order.h"
#include "core/formats/common/shards.h"
#include "core/formats/gguf/file_writer.h"
#include "core/formats/gguf/header_writer.h"
#include "core/formats/gguf/tensor_types.h"
#include "core/model/gguf_faults.h"
#include "core/model/tree.h"
#include "core/tensor/last_cast.h"
#include "core/tensor/quant/ggml_blocks.h"
#include "core/tensor/views.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <set>
#include <unordered_map>

namespace ember::gguf {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view architectureKey = "general.architecture";
constexpr std::string_view fileTypeKey = "general.file_type";
constexpr std::size_t longestName = 63;
constexpr std::size_t mostAxes = 4;

/// A key that has this value already stays as it is.
void setNumber(Children& metadata, std::string_view key, DType type, std::uint64_t value) {
    const auto found = std::ranges::find(metadata, key, &Child::name);
    if (found != metadata.end() && unsignedOf(found->node.get()) == value)
        return;
    (found != metadata.end() ? *found : metadata.emplace_back(Child{std::string(key)})).node =
        makeNode({.kind = NodeKind::Scalar, .scalar = value, .storedType = type});
}

void setSplitKeys(Children& metadata, std::size_t part, std::size_t parts, std::size_t tensors) {
    setNumber(metadata, "split.no", DType::U16, part);
    setNumber(metadata, "split.count", DType::U16, parts);
    setNumber(metadata, "split.tensors.count", DType::I32, tensors);
}

/// In a type of GGML's that holds every value.
Tensor widened(const std::string& name, const Tensor& tensor) {
    using enum DType;
    if (tensor.dtype() == Bool)
        return cast(tensor, I8);
    for (const DType dtype : {I8, I16, I32, I64, F16, F32}) {
        if (kindOf(dtype) == tensor.kind() && holdsExactly(dtype, tensor.dtype()))
            return cast(tensor, dtype);
    }
    fail(ErrorCode::Unsupported, fmt::format("GGML has no type for '{}', which is {}", name, tensor.typeName()),
         "Cast it to i64, or drop it.");
}

class Planner {
public:
    Planner(const Model& model, const ExportOptions& options)
        : m_model(model), m_options(options), m_stored(dynamic_cast<const StoredFiles*>(model.details.get())),
          m_first(m_stored != nullptr ? &m_stored->parts.front() : nullptr),
          m_dialect(m_first != nullptr ? m_first->dialect : Dialect()), m_tensors(tensorsOf(model.tree)) {
        for (std::size_t part = 0; m_stored != nullptr && part < m_stored->parts.size(); ++part) {
            for (const Child& entry : m_stored->parts[part].tensors) {
                m_byName.emplace(entry.name, m_former.size());
                m_byId.emplace(entry.node->tensorId, m_former.size());
                m_former.push_back({&entry, part});
                if (!entry.node->tensor->hasValues())
                    m_rawBlocks.insert(entry.node->tensor->encoding().get());
            }
        }
        sortInFileOrder(m_tensors, [this](const Child& entry) { return positionOf(entry); });
    }

    WritePlan plan(const fs::path& target) {
        takeKeys();
        settleTypes();
        judgeTensors();
        judgeKeys();
        addNewFaults();

        const std::optional<ShardName> name = ShardName::of(target);
        const bool wasSplit = m_stored != nullptr && m_stored->isSplit;
        const bool keepsParts = wasSplit && !m_options.shardSize && name && name->number == 1 && name->count > 1 &&
                                name->count == m_stored->parts.size();
        const std::vector<Shard> parts =
            keepsParts ? formerParts() : splitBySize(m_tensors, m_options.shardSize.value_or(INT64_MAX));
        if (wasSplit && !keepsParts)
            std::erase_if(m_metadata, [](const Child& key) {
                return isOneOf(key.name, {"split.no", "split.count", "split.tensors.count"});
            });
        if (parts.size() == 1)
            m_plan.files.push_back({target, layoutOf(m_metadata, m_tensors, m_dialect, m_first)});
        else
            addParts(parts, name ? target.parent_path() / (name->stem + name->extension) : target, keepsParts);

        // The export has listed them already for a model of another format.
        const bool keepsAll =
            m_first != nullptr && !wasSplit && parts.size() == 1 && keepsData(m_metadata, m_tensors, *m_first);
        if (m_model.origin.format.id == formatId && !keepsAll)
            append(m_plan.losses, m_model.omissions);
        return std::move(m_plan);
    }

private:
    struct Former {
        const Child* entry;
        std::size_t part;
    };

    /// In the files that the model was read from.
    std::optional<std::size_t> positionOf(const Child& entry) const {
        if (const auto found = m_byName.find(entry.name); found != m_byName.end())
            return found->second;
        const auto found = m_byId.find(entry.node->tensorId);
        return found != m_byId.end() ? std::optional(found->second) : std::nullopt;
    }

    const Tensor* formerOf(const Child& entry) const {
        const std::optional<std::size_t> position = positionOf(entry);
        return position ? &*m_former[*position].entry->node->tensor : nullptr;
    }

    void say(Severity severity, std::string_view sentence, const std::vector<std::string>& names,
             std::string remedy = {}) {
        if (!names.empty())
            m_plan.losses.push_back({.severity = severity,
                                     .message = fmt::format("{}: {}.", sentence, listSome(names)),
                                     .remedy = std::move(remedy)});
    }

    void takeKeys() {
        std::vector<std::string> dropped;
        for (const Child& key : m_model.metadata) {
            if (isMetadataValue(*key.node))
                m_metadata.push_back(key);
            else
                dropped.push_back(key.name);
        }
        say(Severity::Warning, "GGUF has no type for these keys, so they are dropped", dropped);
    }

    /// A tensor that has the type which it had in its file is left alone.
    void settleTypes() {
        std::vector<std::string> floats;
        std::vector<std::string> wider;
        std::vector<std::string> decoded;
        std::set<std::string> matrixTypes;
        bool changesTypes = false;
        for (Child& entry : m_tensors) {
            Node node = *entry.node;
            Tensor& tensor = *node.tensor;
            const Tensor* former = formerOf(entry);
            const auto isAsBefore = [&] { return former != nullptr && former->typeName() == tensor.typeName(); };
            if (!tensor.hasValues() && !(blockIdOf(tensor) && m_rawBlocks.contains(tensor.encoding().get())))
                fail(ErrorCode::Unsupported,
                     fmt::format("the values of '{}' ({}) are not available", entry.name, tensor.typeName()),
                     "Drop that tensor first.");
            if (!blockIdOf(tensor)) {
                if (tensor.encoding())
                    tensor = cast(tensor, tensor.dtype());
                if (needsF32(entry.name, tensor) && tensor.dtype() != DType::F32 && !isAsBefore()) {
                    floats.push_back(entry.name);
                    tensor = reshaped(cast(beforeLastCast(tensor), DType::F32), tensor.shape());
                } else if (!typeIdOf(tensor.dtype()) || (tensor.dtype() == DType::F8E4M3 && !isAsBefore())) {
                    // Only the newest GGML has 8-bit floats.
                    wider.push_back(entry.name);
                    tensor = widened(entry.name, tensor);
                }
                if (former != nullptr && former->encoding() && !m_options.precision)
                    decoded.push_back(fmt::format("{} ({} to {})", entry.name, former->typeName(), tensor.typeName()));
            }
            changesTypes = changesTypes || (former != nullptr && !isAsBefore());
            if (tensor.kind() == Kind::Float && !needsF32(entry.name, tensor))
                matrixTypes.emplace(tensor.typeName());
            entry.node = makeNode(std::move(node));
        }
        say(Severity::Note, "llama.cpp needs vectors and norms in f32, so these are written in it", floats);
        say(Severity::Note, "GGML lacks the dtypes of these, so they are widened", wider);
        say(Severity::Note, "These were quantised, and are floats since they were edited", decoded);
        if (m_options.precision)
            stateFileType(nameOf(floatTypeOf(*m_options.precision)));
        else if (changesTypes && matrixTypes.size() == 1)
            stateFileType(*matrixTypes.begin());
    }

    void stateFileType(std::string_view typeName) {
        for (const auto& [name, id] : {std::pair("f32", 0U), {"f16", 1U}, {"bf16", 32U}}) {
            if (typeName == name && findChild(m_metadata, fileTypeKey) != nullptr)
                setNumber(m_metadata, fileTypeKey, DType::U32, id);
        }
    }

    /// What the file was like before is no loss of this export.
    void judgeTensors() {
        std::vector<std::string> tooLong;
        std::vector<std::string> tooDeep;
        std::vector<std::string> doubles;
        std::set<std::string_view> kept;
        for (const Child& entry : m_tensors) {
            const Tensor& tensor = *entry.node->tensor;
            const Tensor* former = formerOf(entry);
            if (former != nullptr && former->shape() == tensor.shape())
                kept.insert(entry.name);
            else if (tensor.rank() > mostAxes)
                tooDeep.push_back(entry.name);
            if (entry.name.size() > longestName && !m_byName.contains(entry.name))
                tooLong.push_back(entry.name);
            if (tensor.dtype() == DType::F64 && (former == nullptr || former->dtype() != DType::F64))
                doubles.push_back(entry.name);
            // Such a tensor is all the bytes up to the next, with their padding.
            if (const auto id = blockIdOf(tensor); id && blockTypeWithId(*id) == nullptr && m_first != nullptr &&
                                                   alignmentOf(m_metadata) != m_first->alignment)
                fail(ErrorCode::Unsupported,
                     fmt::format("the size of '{}' ({}) is not known, so it cannot be aligned anew", entry.name,
                                 tensor.typeName()),
                     "Leave general.alignment as it is.");
        }
        say(Severity::Error, fmt::format("GGML refuses names of over {} bytes", longestName), tooLong, "Rename them.");
        say(Severity::Error, fmt::format("GGML refuses tensors of over {} axes", mostAxes), tooDeep, "Reshape them.");
        say(Severity::Error, "llama.cpp cannot compute with f64", doubles, "Choose full, half or bf16 precision.");
        std::vector<std::string> gone;
        for (const Former& former : m_former) {
            if (!kept.contains(former.entry->name))
                gone.push_back(former.entry->name);
        }
        say(Severity::Warning, "llama.cpp finds tensors by name and shape, and may not load the model without these",
            gone);
    }

    void judgeKeys() {
        const auto isAsBefore = [this](std::string_view key) {
            return m_first != nullptr && findChild(m_first->metadata, key) == findChild(m_metadata, key);
        };
        const std::string* architecture = textOf(findChild(m_metadata, architectureKey));
        if (architecture == nullptr && !isAsBefore(architectureKey) && !hasText(m_metadata, "general.type", "imatrix"))
            m_plan.losses.push_back(harmThat("The model has no general.architecture, so llama.cpp cannot run it.",
                                             "Start from a GGUF, or from a Hugging Face folder with its config.json."));
        if (const std::string layers = architecture != nullptr ? *architecture + ".block_count" : "";
            textOf(findChild(m_metadata, layers)) != nullptr && !isAsBefore(layers))
            m_plan.losses.push_back(harmThat(fmt::format("{} is a string, and llama.cpp needs a number.", layers),
                                             "Start from the GGUF itself, not from a copy in another format."));
        const Node* alignment = findChild(m_metadata, alignmentKey);
        if (alignment != nullptr && !isAsBefore(alignmentKey) &&
            (!std::has_single_bit(alignmentOf(m_metadata)) || alignment->storedType != DType::U32))
            m_plan.losses.push_back(harmThat("GGML refuses a general.alignment that is no u32 or no power of two.",
                                             "Set it to 32, or delete it."));
        if (m_dialect.version == 1)
            m_plan.losses.push_back(noteThat("The file keeps version 1 of GGUF, which llama.cpp no longer reads."));
        if (m_dialect.isBigEndian)
            m_plan.losses.push_back(noteThat("The file stays big-endian."));
    }

    void addNewFaults() {
        Diagnostics faults = faultsOfGguf(m_metadata, m_tensors);
        if (!faults.empty() && m_first != nullptr) {
            Children tensors;
            for (const Former& former : m_former)
                tensors.push_back(*former.entry);
            const Diagnostics before = faultsOfGguf(m_first->metadata, tensors);
            std::erase_if(faults, [&](const Diagnostic& fault) { return std::ranges::count(before, fault) > 0; });
        }
        append(m_plan.losses, faults);
    }

    /// A new tensor goes where the one before it is.
    std::vector<Shard> formerParts() const {
        std::vector<Shard> parts(m_stored->parts.size());
        std::size_t part = 0;
        for (const Child& entry : m_tensors) {
            if (const std::optional<std::size_t> position = positionOf(entry))
                part = m_former[*position].part;
            parts[part].tensors.push_back(entry);
        }
        return parts;
    }

    void addParts(std::vector<Shard> parts, const fs::path& whole, bool areFormer) {
        if (parts.size() > UINT16_MAX)
            fail(ErrorCode::InvalidArgument, fmt::format("a GGUF cannot be split into {} files", parts.size()),
                 "Choose a larger shard size.");
        nameShards(parts, whole);
        const auto alignment = std::ranges::find(m_metadata, alignmentKey, &Child::name);
        for (std::size_t index = 0; index < parts.size(); ++index) {
            const StoredFile* stored = areFormer ? &m_stored->parts[index] : index == 0 ? m_first : nullptr;
            Children metadata = index == 0 ? m_metadata : stored != nullptr ? stored->metadata : Children();
            if (metadata.empty() && alignment != m_metadata.end())
                metadata.push_back(*alignment);
            setSplitKeys(metadata, index, parts.size(), m_tensors.size());
            m_plan.files.push_back(
                {whole.parent_path() / parts[index].name,
                 layoutOf(metadata, parts[index].tensors, stored != nullptr ? stored->dialect : m_dialect, stored)});
        }
        std::ranges::rotate(m_plan.files, m_plan.files.begin() + 1);
    }

    const Model& m_model;
    const ExportOptions& m_options;
    const StoredFiles* m_stored;  ///< Null for a model that comes from no GGUF.
    const StoredFile* m_first;
    Dialect m_dialect;
    Children m_tensors;
    Children m_metadata;
    std::vector<Former> m_former;
    std::unordered_map<std::string_view, std::size_t> m_byName;
    std::unordered_map<TensorId, std::size_t> m_byId;
    std::set<const Encoding*> m_rawBlocks;  ///< Those of another file may have another byte order or padding.
    WritePlan m_plan;
};

}  // namespace

WritePlan planFiles(const Model& model, const fs::path& target, const ExportOptions& options) {
    return Planner(model, options).plan(target);
}

}  // namespace ember::gguf
