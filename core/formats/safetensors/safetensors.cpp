#include "core/formats/safetensors/safetensors.h"

#include "core/base/file_names.h"
#include "core/base/limits.h"
#include "core/base/mapped_file.h"
#include "core/base/text.h"
#include "core/formats/burn/details.h"
#include "core/formats/burn/structure.h"
#include "core/formats/common/errors.h"
#include "core/formats/common/flat_models.h"
#include "core/formats/common/json_tree.h"
#include "core/formats/common/shards.h"
#include "core/formats/common/stored_tensors.h"
#include "core/formats/common/text_metadata.h"
#include "core/formats/foreign.h"
#include "core/model/tree.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <numeric>

namespace ember {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t lengthSize = 8;
constexpr std::string_view metadataKey = "__metadata__";
constexpr std::string_view indexSuffix = ".safetensors.index.json";
constexpr std::uint64_t usualShardSize = 5'000'000'000;
/// The reference implementation refuses a longer one.
constexpr Limit writtenHeader{"bytes of safetensors header", 100'000'000};

struct Spelling {
    std::string_view name;
    DType dtype;
};
constexpr Spelling spellings[] = {
    {"F64", DType::F64},
    {"F32", DType::F32},
    {"F16", DType::F16},
    {"BF16", DType::BF16},
    {"F8_E4M3", DType::F8E4M3},
    {"F8_E5M2", DType::F8E5M2},
    {"F8_E4M3FNUZ", DType::F8E4M3FNUZ},
    {"F8_E5M2FNUZ", DType::F8E5M2FNUZ},
    {"F8_E8M0", DType::F8E8M0},
    {"I64", DType::I64},
    {"I32", DType::I32},
    {"I16", DType::I16},
    {"I8", DType::I8},
    {"U64", DType::U64},
    {"U32", DType::U32},
    {"U16", DType::U16},
    {"U8", DType::U8},
    {"BOOL", DType::Bool},
};

Tensor tensorOfType(const std::string& type, Shape shape, const Bytes& bytes) {
    if (const auto* known = std::ranges::find(spellings, type, &Spelling::name); known != std::end(spellings))
        return {known->dtype, std::move(shape), bytes};
    if (type == "F4")
        return packedTensor(Packed::F4E2M1, std::move(shape), bytes);
    return undecodedTensor(toLowerAscii(type), "values of this type are not available", std::move(shape), bytes);
}

/// Whether a tensor is written as it was stored, and not as its values.
bool staysEncoded(const Tensor& tensor) {
    return tensor.encoding() && (!tensor.hasValues() || tensor.typeName() == "f4e2m1");
}

std::string typeOf(const Tensor& tensor) {
    if (!staysEncoded(tensor))
        return std::string(std::ranges::find(spellings, tensor.dtype(), &Spelling::dtype)->name);
    return tensor.hasValues() ? "F4" : toUpperAscii(tensor.typeName());
}

std::optional<Shape> sizesOf(const Node* list) {
    if (list == nullptr || !list->isList())
        return std::nullopt;
    Shape sizes;
    for (const Child& element : list->children) {
        const auto size = unsignedOf(element.node.get());
        if (!size)
            return std::nullopt;
        sizes.push_back(*size);
    }
    return sizes;
}

struct Extent {
    std::uint64_t begin;
    std::uint64_t end;
    std::string_view name;

    auto operator<=>(const Extent&) const = default;
};

Tensor readTensor(const Child& entry, const Bytes& file, std::uint64_t dataStart, std::vector<Extent>& extents) {
    const std::string what = fmt::format("tensor '{}'", entry.name);
    const std::string* type = textOf(entry.node->find("dtype"));
    const auto shape = sizesOf(entry.node->find("shape"));
    const auto offsets = sizesOf(entry.node->find("data_offsets"));
    if (type == nullptr || !shape || !offsets || offsets->size() != 2 || offsets->front() > offsets->back() ||
        offsets->back() > INT64_MAX)
        failCorrupt(lengthSize, what + " lacks a valid dtype, shape or pair of data offsets");
    const Extent& extent =
        extents.emplace_back(Extent{dataStart + offsets->front(), dataStart + offsets->back(), entry.name});
    const Bytes bytes = file.slice(extent.begin, extent.end - extent.begin, what);
    return atPlace(what, [&] { return tensorOfType(*type, *shape, bytes); });
}

/// The format wants every byte to belong to exactly one tensor.
void accountForBytes(std::vector<Extent> extents, std::uint64_t dataStart, std::uint64_t fileSize, Model& model) {
    std::ranges::sort(extents);
    Extent previous{dataStart, dataStart, {}};
    std::uint64_t unused = 0;
    for (const Extent& extent : extents) {
        if (extent.begin == extent.end)
            continue;
        if (extent.begin < previous.end)
            failCorrupt(extent.begin, fmt::format("tensors '{}' and '{}' overlap", previous.name, extent.name));
        unused += extent.begin - previous.end;
        previous = extent;
    }
    if (unused += fileSize - previous.end; unused > 0)
        model.warnings.push_back(
            fmt::format("The file has {} that no tensor uses, so the safetensors library will refuse it.",
                        counted(unused, "byte")));
}

/// Whether a header follows the length, or would if the file were not cut.
bool startsWithHeader(ByteSpan head) {
    if (head.size() < lengthSize)
        return false;
    const auto length = load<std::uint64_t>(head.data());
    const std::string_view json = asText(head).substr(lengthSize);
    const std::size_t start = json.find_first_not_of(" \t\r\n");
    if (json.empty())
        return length >= 2 && length <= limits::headerBytes.most;
    return length >= 2 && length < (std::uint64_t{1} << 40) && start != std::string_view::npos && json[start] == '{';
}

Model readSingle(const Bytes& file) {
    if (!startsWithHeader(file.span()))
        fail(explainForeignFile(headOf(file.span())));
    const auto length = load<std::uint64_t>(file.data());
    limits::headerBytes.check(length);
    const SparseAccess sparse(file.span());
    const Bytes json = file.slice(lengthSize, length, "the header");
    prefetch(json.span());
    const NodePtr header = parseJsonTree(json.text(), lengthSize);
    limits::tensors.check(header->children.size());

    Model model;
    Children tensors;
    std::vector<Extent> extents;
    for (const Child& entry : header->children) {
        if (entry.name == metadataKey)
            model.metadata = entry.node->children;
        else
            tensors.push_back({entry.name, paramNode(readTensor(entry, file, lengthSize + length, extents))});
    }
    model.tree = treeFromDottedNames(std::move(tensors));
    accountForBytes(std::move(extents), lengthSize + length, file.size(), model);
    return model;
}

Model withLayout(Model model) {
    guessModelLayout(model);
    // GPT-2's matrices are [in, out] like Burn's, so the file's own word counts for more than the shapes.
    if (const std::string* format = textOf(findChild(model.metadata, "format")); format != nullptr && *format == "pt")
        model.layout = Layout::PyTorch;
    return model;
}

/// Hugging Face's loaders refuse a file whose `format` is not a framework that they know.
TextEntries metadataFor(const Model& model, std::vector<Loss>& losses) {
    TextEntries entries = metadataAsText(model.metadata, losses);
    const auto drop = [&entries](auto keys) {
        return std::erase_if(entries, [&](const auto& entry) { return std::ranges::count(keys, entry.first) > 0; });
    };
    if (model.origin.format == "safetensors" && model.layoutGuessed)
        return entries;
    if (burn::isRecord(model)) {
        if (drop(std::array{"float", "int", "format", "version", "settings"}) > 0)
            losses.push_back({Loss::Severity::Note, "The metadata that describes Burn's recorder is dropped."});
    } else if (const std::string* format = textOf(findChild(model.metadata, "format"));
               drop(std::array{"format"}) > 0 && format != nullptr && *format != "pt") {
        losses.push_back({Loss::Severity::Note,
                          fmt::format("The metadata 'format = {}' is dropped, as loaders would refuse it.", *format)});
    }
    if (model.layout == Layout::PyTorch)
        entries.emplace(entries.begin(), "format", "pt");
    return entries;
}

Blueprint layOut(const Children& tensors, const TextEntries& metadata) {
    // The widest elements go first, which aligns every tensor. The header keeps the model's order.
    std::vector<std::size_t> order(tensors.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(), [&](std::size_t index) {
        const Tensor& tensor = *tensors[index].node->tensor;
        return tensor.storedSize() / std::max<std::uint64_t>(tensor.elementCount(), 1);
    });

    Blueprint data;
    std::vector<std::string> entries(tensors.size());
    for (const std::size_t index : order) {
        const auto& [name, node] = tensors[index];
        if (name == metadataKey || !isValidUtf8(name))
            fail(ErrorCode::InvalidArgument, fmt::format("safetensors does not allow the name '{}'", name),
                 "Rename that tensor.");
        const Tensor& tensor = *node->tensor;
        const std::uint64_t begin = data.size();
        if (staysEncoded(tensor))
            data.addShared(tensor.encoding()->stored);
        else
            data.addTensor(tensor);
        entries[index] = fmt::format(R"({}:{{"dtype":{},"shape":{},"data_offsets":[{},{}]}})", jsonString(name),
                                     jsonString(typeOf(tensor)), formatIndex(tensor.shape()), begin, data.size());
    }
    if (!metadata.empty()) {
        std::vector<std::string> pairs;
        pairs.reserve(metadata.size());
        for (const auto& [key, value] : metadata)
            pairs.push_back(jsonString(key) + ":" + jsonString(value));
        entries.insert(entries.begin(), fmt::format("\"{}\":{{{}}}", metadataKey, join(pairs, ",")));
    }
    std::string header = "{" + join(entries, ",") + "}";
    header.resize((header.size() + 7) / 8 * 8, ' ');
    writtenHeader.check(header.size());

    Blueprint file;
    file.addLittle<std::uint64_t>(header.size());
    file.addText(header);
    file.append(data);
    return file;
}

class SafetensorsFormat final : public Format {
public:
    FormatInfo info() const override {
        return {.id = "safetensors",
                .title = "safetensors",
                .extensions = {"safetensors", "safetensors.index.json"},
                .canWrite = true,
                .holds = {.metadata = true}};
    }

    Confidence probe(ByteSpan head) const override {
        if (startsWithHeader(head))
            return head.size() > lengthSize ? Confidence::Certain : Confidence::Possible;
        return isShardIndex(head, ".safetensors") ? Confidence::Certain : Confidence::No;
    }

    Model read(const ReadRequest& request, Progress& progress) const override {
        return withLayout(startsWithHeader(request.bytes.span()) ? readSingle(request.bytes)
                                                                 : readShards(request, readSingle, progress));
    }

    WritePlan plan(const Model& model, const fs::path& target, const ExportOptions& options,
                   Progress& progress) const override {
        WritePlan plan;
        const TextEntries metadata = metadataFor(model, plan.losses);
        const Children tensors = namedTensors(
            options.burnVersion.empty() ? model
                                        : Model{.tree = burn::treeForStore(model, options, plan.losses, progress)});
        const bool isIndex = hasExtension(target, indexSuffix);
        if (!isIndex && !options.shardSize) {
            plan.files.push_back({target, layOut(tensors, metadata)});
            return plan;
        }
        if (hasExtension(target, ".gz"))
            fail(ErrorCode::InvalidArgument, "shards cannot be gzipped", "End the name in .safetensors.");
        plan.files = planShards(tensors, isIndex ? fs::path(target).replace_extension().replace_extension() : target,
                                options.shardSize.value_or(usualShardSize),
                                [&](const Children& shard) { return layOut(shard, metadata); });
        if (isIndex)
            plan.files.back().path = target;  // in whatever case it was typed
        return plan;
    }

    fs::path entryPointOf(const fs::path& folder) const override {
        return checkpointIn(folder, indexSuffix, "model.safetensors");
    }
};

}  // namespace

std::unique_ptr<const Format> safetensorsFormat() {
    return std::make_unique<SafetensorsFormat>();
}

}  // namespace ember
