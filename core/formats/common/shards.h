#pragma once

#include "core/formats/format.h"

namespace ember {

// Hugging Face's way to split a checkpoint: an index in JSON names the file of each tensor.

/// Whether these first bytes are those of an index whose shards end in `extension`.
bool isShardIndex(ByteSpan head, std::string_view extension);
/// The index in `folder` whose name ends in `suffix`, or else the file `single` if that exists, or else nothing.
std::filesystem::path checkpointIn(const std::filesystem::path& folder, std::string_view suffix,
                                   std::string_view single);

using ShardReader = std::function<Model(const Bytes& shard)>;
/// All shards of an index as one model, with the metadata and layout of the first.
Model readShards(const ReadRequest& index, const ShardReader& readShard, Progress& progress);

using ShardWriter = std::function<Blueprint(const Children& tensors)>;
/// Shards of at most `shardSize` bytes of tensor data, named after `whole`, and last their index. A larger tensor
/// gets a shard to itself.
std::vector<PlannedFile> planShards(const Children& tensors, const std::filesystem::path& whole,
                                    std::uint64_t shardSize, const ShardWriter& writeShard);

}  // namespace ember
