#pragma once

#include "core/formats/format.h"

namespace ember {

// Hugging Face's way to split a checkpoint: an index in JSON names the file of each tensor.

inline constexpr std::string_view shardIndexSuffix = ".index.json";

/// The parts of "model-00002-of-00005.safetensors".
struct ShardName {
    std::string stem;
    std::uint64_t number = 0;
    std::uint64_t count = 0;
    std::string extension;  ///< With its dot.

    static std::optional<ShardName> of(const std::filesystem::path& file);
    std::string text() const;
};

/// The name of a model in one file, given that or its index.
std::filesystem::path wholeOf(const std::filesystem::path& entry);
/// Whether these first bytes are those of an index whose shards end in `extension`.
bool isShardIndex(ByteSpan head, std::string_view extension);
/// What transformers reads in `folder`: the file `single`, or else its index. Failing both, the one index whose name
/// ends in `suffix`, or nothing.
std::filesystem::path checkpointIn(const std::filesystem::path& folder, std::string_view suffix,
                                   std::string_view single);
/// The files that an index names, whether or not they exist. None where it is no index.
std::vector<std::filesystem::path> shardsListedIn(const std::filesystem::path& index);
/// For a file whose name says that it is one of several shards.
std::optional<Diagnostic> omissionOfLoneShard(const std::filesystem::path& file);

using ShardReader = std::function<Model(const Bytes& shard, const std::filesystem::path& path)>;
/// All shards of an index as one model, with the layout of the first and the metadata of all. They are read in the
/// order of `Origin::companions`.
Model readShards(const ReadRequest& index, const ShardReader& readShard, Progress& progress);

struct Shard {
    std::string name;
    Children tensors;
    FileLayout content;
};
/// At most `shardSize` bytes of tensor data in each. A larger tensor gets a shard to itself.
std::vector<Shard> splitBySize(const Children& tensors, std::uint64_t shardSize);
/// Names the shards after `whole`, as transformers does.
void nameShards(std::vector<Shard>& shards, const std::filesystem::path& whole);
/// The shards, and last their index. That keeps the order and the other entries of `oldIndex`, which may be null, and
/// whose totals are those of `oldTensors`.
WritePlan planShards(const std::vector<Shard>& shards, const std::filesystem::path& index, const NodePtr& oldIndex,
                     const Children& oldTensors);

}  // namespace ember
