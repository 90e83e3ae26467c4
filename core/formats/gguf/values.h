#pragma once

#include "core/model/node.h"

namespace ember::gguf {

enum class ValueType : std::uint32_t { U8, I8, U16, I16, U32, I32, F32, Bool, String, Array, U64, I64, F64 };

/// Reads the numbers, strings and lists of a header, as its version and byte order spell them.
class ValueReader {
public:
    ValueReader(ByteReader bytes, std::uint32_t version, bool bigEndian)
        : m_reader(std::move(bytes)), m_version(version), m_bigEndian(bigEndian) {}

    std::uint64_t position() const { return m_reader.position(); }
    bool isBigEndian() const { return m_bigEndian; }

    template <typename T>
    T number() {
        return m_bigEndian ? m_reader.big<T>("the header") : m_reader.little<T>("the header");
    }
    std::uint64_t size() { return m_version == 1 ? number<std::uint32_t>() : number<std::uint64_t>(); }
    std::string text();
    NodePtr value(ValueType type, std::size_t depth = 0);
    /// Counts towards the limit on the entries of one file.
    void expectEntries(std::uint64_t count);

private:
    NodePtr array(std::size_t depth);
    NodePtr longList(ValueType type, std::uint64_t length);

    ByteReader m_reader;
    std::uint32_t m_version;
    bool m_bigEndian;
    std::uint64_t m_entries = 0;
};

}  // namespace ember::gguf
