#pragma once

#include "core/model/node.h"

// What the reader keeps for the writer.
namespace ember::gguf {

inline constexpr std::string_view formatId = "gguf";
inline constexpr std::string_view magic = "GGUF";
inline constexpr std::string_view alignmentKey = "general.alignment";
inline constexpr std::uint64_t usualAlignment = 32;

enum class MetadataType : std::uint32_t { U8, I8, U16, I16, U32, I32, F32, Bool, String, Array, U64, I64, F64 };

/// The dtype of a number or a flag.
constexpr std::optional<DType> dtypeOf(MetadataType type) {
    using enum DType;
    constexpr std::optional<DType> dtypes[] = {U8, I8, U16, I16, U32, I32, F32, Bool, {}, {}, U64, I64, F64};
    return type <= MetadataType::F64 ? dtypes[static_cast<std::size_t>(type)] : std::nullopt;
}

/// How a header spells its numbers.
struct Dialect {
    std::uint32_t version = 3;
    bool isBigEndian = false;
};

/// The encoding of blocks that we cannot decode, and can still copy.
struct RawBlocks final : Encoding {
    std::uint32_t typeId = 0;
    std::uint64_t width = 0;  ///< Of a row.
};

struct StoredFile {
    Dialect dialect;
    std::uint64_t alignment = usualAlignment;
    Children metadata;
    std::vector<Bytes> values;  ///< For each key: its type and its value, as the file spells them.
    Children tensors;           ///< In the order of the header.
    std::vector<std::uint64_t> offsets;
    Bytes whole;
    Bytes data;  ///< All that follows the header and its padding.
};

struct StoredFiles final : FormatDetails {
    std::vector<StoredFile> parts;  ///< One, unless the model is split.
    bool isSplit = false;           ///< Also where only some of the parts were read.
};

}  // namespace ember::gguf
