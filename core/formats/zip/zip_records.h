#pragma once

#include "core/base/output.h"

namespace ember::zip {

// What the reader and the writer share.

constexpr std::string_view localHeader = "PK\3\4";
constexpr std::string_view dataDescriptor = "PK\7\10";
constexpr std::string_view directoryEntry = "PK\1\2";
constexpr std::string_view directoryEnd = "PK\5\6";
constexpr std::string_view directoryEnd64 = "PK\6\6";
constexpr std::string_view locator64 = "PK\6\7";

// Methods of compression.
constexpr std::uint16_t stored = 0;
constexpr std::uint16_t deflated = 8;
constexpr std::uint16_t zstandard = 93;

constexpr std::uint64_t localHeaderSize = 30;
constexpr std::uint16_t zip64Field = 1;
/// Stands in a 32-bit field whose value is in the Zip64 field.
constexpr std::uint32_t seeZip64 = UINT32_MAX;

/// Passes bytes on and keeps their CRC-32.
class ChecksumOutput final : public Output {
public:
    explicit ChecksumOutput(Output& target) : m_target(target) {}
    std::uint32_t checksum() const { return m_checksum; }

private:
    void put(ByteSpan bytes) override;

    Output& m_target;
    std::uint32_t m_checksum = 0;
};

}  // namespace ember::zip
