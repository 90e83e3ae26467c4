#include "core/base/error.h"
#include "core/base/limits.h"
#include "core/base/text.h"
#include "core/formats/burn/burnpack/burnpack.h"
#include "core/formats/burn/details.h"
#include "core/formats/burn/formats.h"
#include "core/formats/burn/reading.h"
#include "core/formats/burn/record/optimizer.h"
#include "core/formats/burn/record/scheduler.h"
#include "core/formats/burn/record/spelling.h"
#include "core/formats/burn/record/tensor_data.h"
#include "core/formats/burn/record/value_builder.h"
#include "core/model/tree.h"

#include <fmt/format.h>

#include <algorithm>

namespace ember::burn {
namespace {

struct Entry {
    const Child* descriptor;
    Shape shape;
    std::uint64_t begin;
    std::uint64_t end;
};

/// In the order of their data, which is the order of the module's fields.
std::vector<Entry> entriesOf(const Node& tensors) {
    limits::tensors.check(tensors.children.size());
    std::vector<Entry> entries;
    for (const Child& descriptor : tensors.children) {
        const auto shape = shapeIn(descriptor.node->find("shape"));
        const auto range = shapeIn(descriptor.node->find("data_offsets"));
        if (!shape || !range || range->size() != 2 || range->front() > range->back() ||
            variantOf(descriptor.node->find("dtype")).empty())
            failCorrupt(burnpackHeaderSize,
                        fmt::format("the index has no valid dtype, shape and offsets for '{}'", descriptor.name));
        entries.push_back({&descriptor, *shape, range->front(), range->back()});
    }
    std::ranges::stable_sort(entries, {}, [](const Entry& entry) { return std::pair(entry.begin, entry.end); });
    return entries;
}

/// Burn 0.19 packs the data right behind the index, and later releases align it; both call that version 1.
bool isPacked(const Bytes& file, std::uint64_t indexEnd, std::uint64_t alignedStart, const std::vector<Entry>& entries,
              const std::string* version) {
    std::uint64_t dataEnd = 0;
    for (const Entry& entry : entries) {
        if (entry.begin % burnpackAlignment != 0 || entry.begin > dataEnd)
            return entry.begin % burnpackAlignment != 0;
        dataEnd = std::max(dataEnd, entry.end);
    }
    if (file.text().substr(indexEnd, alignedStart - indexEnd).find_first_not_of('\0') != std::string_view::npos)
        return true;
    // An aligned file that lost as many bytes as its padding has looks packed; only its version tells.
    const bool saysAligned =
        version != nullptr && BurnRelease::parse(*version) > firstWithBurnpack && !version->starts_with("0.20.0-pre");
    return file.size() - indexEnd == dataEnd && !saysAligned;
}

NodePtr paramOf(const Entry& entry, const Bytes& file, std::uint64_t dataStart) {
    const auto& [name, descriptor] = *entry.descriptor;
    const std::uint64_t offset = dataStart + std::min(entry.begin, UINT64_MAX - dataStart);
    const Bytes bytes =
        file.slice(entry.end > entry.begin ? offset : 0, entry.end - entry.begin, fmt::format("tensor '{}'", name));
    Result<Tensor> tensor = attempt([&] {
        return tensorFrom(bytes, entry.shape, std::ranges::find(descriptor->children, "dtype", &Child::name)->node);
    });
    if (!tensor) {
        tensor.error().offset = offset;
        tensor.error().place = fmt::format("tensor '{}'", name);
    }
    const std::optional<std::uint64_t> id = unsignedOf(descriptor->find("param_id"));
    return paramNode(orThrow(std::move(tensor)), id ? std::optional(ParamId::fromNumber(*id)) : std::nullopt);
}

/// A path holds the variant of an enum as a step like any other, known only by its capital.
NodePtr withEnums(const NodePtr& node) {
    if (node->children.empty())
        return node;
    Node copy = *node;
    if (copy.kind == NodeKind::Struct && kindOfNamedGroup(copy.children) == NodeKind::Enum)
        copy.kind = NodeKind::Enum;
    for (Child& child : copy.children)
        child.node = withEnums(child.node);
    return makeNode(std::move(copy));
}

Children sectionOf(const Node& index, std::string_view name) {
    const Node* section = index.find(name);
    return section != nullptr ? section->children : Children();
}

/// The keys of the index that the model has no place for.
std::vector<std::string> unknownKeysOf(const Node& index) {
    std::vector<std::string> keys;
    for (const auto& [section, content] : index.children) {
        if (section != "tensors" && section != "metadata" && section != "scalars")
            keys.push_back(section);
    }
    for (const auto& [key, value] : sectionOf(index, "metadata")) {
        if (textOf(value.get()) == nullptr)
            keys.push_back("metadata." + key);
    }
    for (const auto& [path, descriptor] : sectionOf(index, "tensors")) {
        for (const auto& [key, value] : descriptor->children) {
            const bool isId = key == "param_id" && (unsignedOf(value.get()) || value->kind == NodeKind::None);
            if (!isId && key != "dtype" && key != "shape" && key != "data_offsets")
                keys.push_back(childPath(path, key));
        }
    }
    return keys;
}

/// The bytes from `indexEnd` on that are neither a tensor's nor the zeros that align one.
std::uint64_t unreferencedBytes(std::string_view file, std::uint64_t indexEnd, std::uint64_t dataStart,
                                const std::vector<Entry>& entries) {
    std::uint64_t count = 0;
    std::uint64_t reached = indexEnd;
    const auto passTo = [&](std::uint64_t offset) {
        const std::string_view gap = file.substr(reached, std::max(offset, reached) - reached);
        const bool aligns = offset >= dataStart && (offset - dataStart) % burnpackAlignment == 0 &&
                            gap.size() < burnpackAlignment && gap.find_first_not_of('\0') == std::string_view::npos;
        count += aligns ? 0 : gap.size();
        reached += gap.size();
    };
    passTo(dataStart);
    for (const Entry& entry : entries) {
        passTo(dataStart + std::min<std::uint64_t>(entry.begin, file.size()));
        if (entry.end > entry.begin)
            reached = std::max(reached, dataStart + entry.end);
    }
    return count + (file.size() - reached);
}

Model readBurnpack(const ReadRequest& request, Progress& progress) {
    ByteReader reader(request.bytes, burnpackMagic.size());
    if (const auto version = reader.little<std::uint16_t>("the header"); version > burnpackVersion)
        fail({.code = ErrorCode::UnsupportedVersion,
              .offset = burnpackMagic.size(),
              .cause =
                  fmt::format("this is version {} of burnpack, and only version {} is known", version, burnpackVersion),
              .remedy = "Look for a newer Emberscope."});
    const auto indexSize = reader.little<std::uint32_t>("the header");
    limits::headerBytes.check(indexSize);
    const NodePtr index = parseCbor(reader.share(indexSize, "the index"), burnpackHeaderSize, progress).root;
    if (index->find("tensors") == nullptr)
        failCorrupt(burnpackHeaderSize, "the index has no map of tensors");

    Model model{.metadata = sectionOf(*index, "metadata")};
    std::erase_if(model.metadata, [](const Child& entry) {
        const std::string* text = textOf(entry.node.get());
        return text == nullptr || (entry.name.starts_with(burnpackPaddingKey) && text->size() >= burnpackAlignment &&
                                   text->find_first_not_of(' ') == std::string::npos);
    });
    const std::string* version = textOf(findChild(model.metadata, "version"));
    const std::vector<Entry> entries = entriesOf(*index->find("tensors"));
    const std::uint64_t indexEnd = reader.position();
    const std::uint64_t alignedStart = (indexEnd + burnpackAlignment - 1) / burnpackAlignment * burnpackAlignment;
    const std::uint64_t dataStart =
        isPacked(request.bytes, indexEnd, alignedStart, entries, version) ? indexEnd : alignedStart;

    Children leaves;
    auto details = std::make_shared<Details>();
    for (const Entry& entry : entries) {
        leaves.push_back({entry.descriptor->name, paramOf(entry, request.bytes, dataStart)});
        const std::string* dtype = textOf(entry.descriptor->node->find("dtype"));
        details->hasBareBool = details->hasBareBool || (dtype != nullptr && *dtype == "Bool");
    }
    if (const std::uint64_t count = unreferencedBytes(request.bytes.text(), indexEnd, dataStart, entries); count > 0)
        noteUnread(model, counted(count, "byte") + " outside its tensors");
    if (const std::vector<std::string> keys = unknownKeysOf(*index); !keys.empty())
        noteUnread(model, fmt::format("more in its index ({})", listSome(keys)));

    for (const Child& scalar : sectionOf(*index, "scalars")) {
        const Node* value = payloadOf(scalar.node.get());
        if (value == nullptr || value->kind != NodeKind::Scalar)
            failCorrupt(burnpackHeaderSize, fmt::format("the scalar '{}' has no value", scalar.name));
        // CBOR writes a positive Int as it writes a UInt.
        const auto positive = variantOf(scalar.node.get()) == "Int" ? unsignedOf(value) : std::nullopt;
        leaves.push_back({scalar.name, positive ? scalarNode(static_cast<std::int64_t>(*positive)) : makeNode(*value)});
    }
    model.tree = withEnums(treeFromDottedNames(std::move(leaves)));
    if (optimizerStates(model))
        model.tree = groupNode(NodeKind::Map, model.tree->children);

    details->suitsPackedReaders = dataStart == indexEnd;
    details->suitsAlignedReaders = dataStart == alignedStart;
    if (const auto stated = version != nullptr ? BurnRelease::parse(*version) : std::nullopt;
        stated >= firstWithBurnpack) {
        model.origin.release = stated;
        const std::string* producer = textOf(findChild(model.metadata, "producer"));
        model.origin.writer =
            (producer != nullptr && *producer == "emberscope" ? "Emberscope, for Burn " : "Burn ") + *version;
    }
    model.details = details;
    completeWithTemplate(model, request, progress);
    return model;
}

class BurnpackFormat final : public Format {
public:
    FormatInfo info() const override {
        return {"burnpack",
                "Burnpack",
                {"bpk"},
                true,
                {.ids = true, .scalars = true, .metadata = true, .burnQuantisation = true},
                Layout::Burn};
    }
    std::vector<FormatSetting> settings() const override {
        return {{releaseSetting, writtenReleases()}, {schedulerSetting, schedulerNames()}};
    }
    Confidence probe(ByteSpan head) const override {
        return asText(head).starts_with(burnpackMagic) ? Confidence::Certain : Confidence::No;
    }
    Model read(const ReadRequest& request, Progress& progress) const override {
        return readBurnpack(request, progress);
    }
    WritePlan plan(const Model& model, const std::filesystem::path& target, const ExportOptions& options,
                   Progress& progress) const override {
        return planBurnpack(model, target, options, progress);
    }
};

}  // namespace

std::unique_ptr<Format> burnpackFormat() {
    return std::make_unique<BurnpackFormat>();
}

}  // namespace ember::burn
