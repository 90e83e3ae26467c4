#pragma once

#include "core/formats/format.h"

namespace ember::distributed {

// The folder that torch.distributed.checkpoint writes. Its .metadata is a pickle that places each item in a .distcp
// file, where it lies as torch.save would write it.

inline constexpr auto metadataName = ".metadata";
inline constexpr auto shardExtension = ".distcp";

bool isMetadata(ByteSpan head);

struct Item {
    std::string file;
    std::uint64_t offset = 0;
    std::uint64_t length = 0;
    std::string transform;  ///< Such as "stream.zstd/1"; usually empty.
};
/// All that the metadata places, in the order of the files.
std::vector<Item> itemsOf(const Bytes& metadata, Progress& progress);

}  // namespace ember::distributed
