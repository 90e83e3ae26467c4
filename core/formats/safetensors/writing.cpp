#include "core/base/error.h"
#include "core/base/file_names.h"
#include "core/base/limits.h"
#include "core/base/text.h"
#include "core/formats/burn/templates/structure.h"
#include "core/formats/common/shards.h"
#include "core/formats/safetensors/source.h"
#include "core/model/flat_models.h"
#include "core/model/json_tree.h"
#include "core/model/scaled_tensors.h"
#include "core/tensor/views.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>
#include <unordered_map>

namespace ember::safetensors {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t usualShardSize = 5'000'000'000;
/// The reference implementation refuses a longer one.
constexpr Limit writtenHeader{"bytes of safetensors header", 100'000'000};

/// Where a tensor lay when the model was read.
struct Place {
    std::size_t file = 0;
    std::size_t line = 0;
    std::uint64_t offset = 0;

    auto operator<=>(const Place&) const = default;
};
using Places = std::unordered_map<std::string, Place>;

/// A tensor is known by its values, or else by its name. A new one goes with the one before it.
Places placesOf(const Children& tensors, const Source& source) {
    Places byName;
    std::unordered_map<const void*, Place> byIdentity;
    for (std::size_t file = 0; file < source.files.size(); ++file) {
        const StoredFile& stored = source.files[file];
        for (std::size_t line = 0; line < stored.tensors.size(); ++line)
            byName[stored.tensors[line].name] =
                byIdentity[identityOf(*stored.tensors[line].node->tensor)] = {file, line, stored.offsets[line]};
    }
    Places places;
    Place place;
    for (const auto& [name, node] : tensors) {
        if (const auto same = byIdentity.find(identityOf(*node->tensor)); same != byIdentity.end())
            place = same->second;
        else if (const auto namesake = byName.find(name); namesake != byName.end())
            place = namesake->second;
        places[name] = place;
    }
    return places;
}

FileLayout layOut(const Children& tensors, const std::optional<TextEntries>& metadata, const Places& places) {
    // The widest elements go first, which aligns every tensor.
    std::vector<std::size_t> order(tensors.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](std::size_t index) { return places.at(tensors[index].name).offset; });
    std::ranges::stable_sort(order, std::greater(), [&](std::size_t index) {
        const Tensor& tensor = *tensors[index].node->tensor;
        return staysEncoded(tensor) ? tensor.storedSize() / std::max<std::uint64_t>(tensor.elementCount(), 1)
                                    : sizeOf(tensor.dtype());
    });

    FileLayout data;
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
        entries[index] = fmt::format(R"({}:{{"dtype":{},"shape":[{}],"data_offsets":[{},{}]}})", jsonString(name),
                                     jsonString(typeOf(tensor)), fmt::join(tensor.shape(), ","), begin, data.size());
    }
    if (metadata) {
        std::vector<std::string> pairs;
        pairs.reserve(metadata->size());
        for (const auto& [key, value] : *metadata)
            pairs.push_back(jsonString(key) + ":" + jsonString(value));
        entries.insert(entries.begin(), fmt::format("\"{}\":{{{}}}", metadataKey, join(pairs, ",")));
    }
    std::string header = "{" + join(entries, ",") + "}";
    header.resize((header.size() + 7) / 8 * 8, ' ');
    writtenHeader.check(header.size());

    FileLayout file;
    file.addLittle<std::uint64_t>(header.size());
    file.addText(header);
    file.append(data);
    return file;
}

/// The shards that the model came in, but for those that are empty now, each with the metadata that it had.
std::vector<Shard> keptShards(const Children& tensors, const Children& metadata, const Source& source,
                              const Places& places) {
    std::vector<Shard> shards(source.files.size());
    for (const Child& entry : tensors)
        shards[places.at(entry.name).file].tensors.push_back(entry);
    const bool keepsMetadata = std::ranges::equal(metadata, source.metadata, {}, &Child::node, &Child::node);
    for (std::size_t file = 0; file < shards.size(); ++file) {
        const std::optional<Children> own = keepsMetadata ? source.files[file].metadata : metadata;
        Diagnostics reported;
        shards[file].name = source.files[file].name;
        shards[file].content =
            layOut(shards[file].tensors, own ? std::optional(metadataAsText(*own, reported)) : std::nullopt, places);
    }
    std::erase_if(shards, [](const Shard& shard) { return shard.tensors.empty(); });
    return shards;
}

}  // namespace

WritePlan planFiles(const Model& model, const fs::path& target, const ExportOptions& options, Progress& progress) {
    static const Source noSource;
    const Source& source = sourceOf(model) != nullptr ? *sourceOf(model) : noSource;
    Diagnostics losses;
    const Children metadata = metadataFor(model, losses);
    std::optional<TextEntries> text = metadataAsText(metadata, losses);
    if (text->empty() && (source.files.empty() || !source.files.front().metadata || !source.metadata.empty()))
        text.reset();

    const bool isForStore =
        !options.setting(releaseSetting).empty() || (model.origin.format.isRecord && model.layout == Layout::Burn);
    // Burn knows nothing of scales that lie beside their codes.
    const bool isForBurn =
        isForStore || (model.layout == Layout::Burn && !model.layoutGuessed && source.layout != Layout::Burn);
    Children tensors;
    for (const Child& entry :
         namedTensors(isForStore ? Model{.tree = burn::treeForStore(model, options, losses, progress)} : model)) {
        if (isForBurn && isScaled(*entry.node->tensor))
            tensors.push_back({entry.name, paramNode(cast(*entry.node->tensor, DType::F32))});
        else
            std::ranges::move(codesAndScalesOf(entry), std::back_inserter(tensors));
    }
    requireDistinctNames(tensors);
    const Places places = placesOf(tensors, source);
    std::ranges::stable_sort(tensors, {}, [&](const Child& entry) { return places.at(entry.name); });

    const bool isIndex = hasExtension(target, ".safetensors.index.json");
    if (!isIndex && !options.shardSize)
        return {.files = {{target, layOut(tensors, text, places)}}, .losses = std::move(losses)};
    if (hasExtension(target, ".gz"))
        fail(ErrorCode::InvalidArgument, "shards cannot be gzipped", "End the name in .safetensors.");

    const bool keepsShards = source.index && !options.shardSize && !source.files.empty() && !tensors.empty();
    std::vector<Shard> shards = keepsShards ? keptShards(tensors, metadata, source, places)
                                            : splitBySize(tensors, options.shardSize.value_or(usualShardSize));
    for (Shard& shard : keepsShards ? std::span<Shard>() : shards)
        shard.content = layOut(shard.tensors, text, places);
    const fs::path whole = wholeOf(target);
    const auto goesWithTarget = [&](const Shard& shard) {
        const std::optional<ShardName> name = ShardName::of(shard.name);
        return name && name->stem == whole.stem();
    };
    if (shards.size() != source.files.size() || !std::ranges::all_of(shards, goesWithTarget))
        nameShards(shards, whole);
    Children oldTensors;
    for (const StoredFile& file : source.files)
        oldTensors.insert(oldTensors.end(), file.tensors.begin(), file.tensors.end());
    WritePlan plan =
        planShards(shards, isIndex ? target : fs::path(target) += shardIndexSuffix, source.index, oldTensors);
    plan.losses = std::move(losses);
    return plan;
}

}  // namespace ember::safetensors
