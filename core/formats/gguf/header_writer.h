#pragma once

#include "core/formats/gguf/stored_file.h"

namespace ember::gguf {

/// Whether GGUF has a type for it: a number, a flag, a string, or a list of like ones.
bool isMetadataValue(const Node& node);

/// Spells the numbers, strings and lists of a header.
class HeaderWriter {
public:
    explicit HeaderWriter(Dialect dialect) : m_dialect(dialect) {}

    template <typename T>
    void number(T value) {
        const std::string_view bytes = asText(std::as_bytes(std::span(&value, 1)));
        if (m_dialect.isBigEndian)
            m_bytes.append(bytes.rbegin(), bytes.rend());
        else
            m_bytes += bytes;
    }
    void size(std::uint64_t size);
    void text(std::string_view text);
    /// Its type, and then the value. A number without a stated width has 32 bits if it fits them.
    void typedValue(const Node& node);

    /// What has been written since the last call.
    Bytes take();

private:
    void value(const Node& node, MetadataType type);
    template <typename T>
    void converted(const Scalar& scalar);

    Dialect m_dialect;
    std::string m_bytes;
};

}  // namespace ember::gguf
