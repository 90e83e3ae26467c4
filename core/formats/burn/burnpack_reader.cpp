#include "core/base/error.h"
#include "core/base/limits.h"
#include "core/base/text.h"
#include "core/formats/burn/burnpack.h"
#include "core/formats/burn/details.h"
#include "core/formats/burn/formats.h"
#include "core/formats/burn/optimizer.h"
#include "core/formats/burn/parsers.h"
#include "core/formats/burn/reading.h"
#include "core/formats/burn/spelling.h"
#include "core/formats/burn/tensor_data.h"
#include "core/model/tree.h"

#include <fmt/core.h>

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
        version != nullptr && Release::parse(*version) > firstWithBurnpack && !version->starts_with("0.20.0-pre");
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

class BurnpackFormat final : public Format {
public:
    FormatInfo info() const override {
        return {"burnpack",
                "Burnpack",
                {"bpk"},
                true,
                {.ids = true, .scalars = true, .metadata = true, .burnQuantisation = true}};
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
        return text == nullptr ||
               (entry.name == burnpackPaddingKey && text->find_first_not_of(' ') == std::string::npos);
    });
    const std::string* version = textOf(findChild(model.metadata, "version"));
    const std::vector<Entry> entries = entriesOf(*index->find("tensors"));
    const std::uint64_t indexEnd = reader.position();
    const std::uint64_t alignedStart = (indexEnd + burnpackAlignment - 1) / burnpackAlignment * burnpackAlignment;
    const std::uint64_t dataStart =
        isPacked(request.bytes, indexEnd, alignedStart, entries, version) ? indexEnd : alignedStart;

    Children leaves;
    std::uint64_t fileEnd = alignedStart;
    for (const Entry& entry : entries) {
        leaves.push_back({entry.descriptor->name, paramOf(entry, request.bytes, dataStart)});
        fileEnd = std::max(fileEnd, dataStart + entry.end);
    }
    if (request.bytes.size() > fileEnd)
        model.warnings.push_back(
            fmt::format("The file has {} after its last tensor.", counted(request.bytes.size() - fileEnd, "byte")));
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

    auto details = std::make_shared<Details>();
    details->suitsPackedReaders = dataStart == indexEnd;
    details->suitsAlignedReaders = dataStart == alignedStart;
    if (const auto stated = version != nullptr ? Release::parse(*version) : std::nullopt; stated >= firstWithBurnpack) {
        details->release = stated;
        const std::string* producer = textOf(findChild(model.metadata, "producer"));
        model.origin.writer =
            (producer != nullptr && *producer == "emberscope" ? "Emberscope, for Burn " : "Burn ") + *version;
    }
    model.details = details;
    completeWithTemplate(model, request.options, progress);
    return model;
}

std::unique_ptr<Format> burnpackFormat() {
    return std::make_unique<BurnpackFormat>();
}

}  // namespace ember::burn
