#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ember {

using ByteSpan = std::span<const std::byte>;

inline ByteSpan asBytes(std::string_view text) {
    return std::as_bytes(std::span(text));
}

inline std::string_view asText(ByteSpan bytes) {
    return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

/// Reads a little-endian value from any address.
template <typename T>
T load(const std::byte* address) {
    T value;
    std::memcpy(&value, address, sizeof value);
    return value;
}

template <typename T>
void store(std::byte* address, T value) {
    std::memcpy(address, &value, sizeof value);
}

/// Owns a run of read-only bytes: a mapped file, a spill file or memory.
class ByteSource {
public:
    virtual ~ByteSource() = default;
    virtual ByteSpan all() const = 0;
    /// Fails with FileChanged when another program cut or rewrote the file. What was read from it is then void.
    virtual void verifyUnchanged() const {}
};

/// A range of a ByteSource that keeps the source alive. Cheap to copy.
class Bytes {
public:
    Bytes() = default;
    explicit Bytes(std::shared_ptr<const ByteSource> source);
    static Bytes copyOf(ByteSpan bytes);
    static Bytes owning(std::vector<std::byte> bytes);

    ByteSpan span() const { return m_range; }
    std::string_view text() const { return asText(m_range); }
    const std::byte* data() const { return m_range.data(); }
    std::uint64_t size() const { return m_range.size(); }
    bool empty() const { return m_range.empty(); }

    /// A part of this range. Fails with Truncated, naming `what`, when it reaches past the end.
    Bytes slice(std::uint64_t offset, std::uint64_t length, std::string_view what = "the data") const;
    void verifyUnchanged() const;

private:
    std::shared_ptr<const ByteSource> m_source;
    ByteSpan m_range;
};

/// While it lives, this thread's `verifyUnchanged` reports known damage and reads no archive entry to look for more.
/// For whoever has read only a few values, and must not wait for all the others.
class PartialRead {
public:
    PartialRead() { ++depth; }
    ~PartialRead() { --depth; }
    PartialRead(const PartialRead&) = delete;
    PartialRead& operator=(const PartialRead&) = delete;

    static bool isActive() { return depth > 0; }

private:
    static inline thread_local unsigned depth = 0;
};

[[noreturn]] void failTruncated(std::string_view what, std::uint64_t offset, std::uint64_t length, std::uint64_t end);
[[noreturn]] void failCorrupt(std::uint64_t offset, std::string cause);
/// For damage that has no single byte to blame.
[[noreturn]] void failDamaged(std::string cause);

/// Walks through bytes and checks every step against their end.
class ByteReader {
public:
    explicit ByteReader(Bytes bytes, std::uint64_t position = 0) : m_bytes(std::move(bytes)) { seek(position); }

    const Bytes& bytes() const { return m_bytes; }
    std::uint64_t position() const { return m_position; }
    std::uint64_t remaining() const { return m_bytes.size() - m_position; }
    bool atEnd() const { return remaining() == 0; }
    void seek(std::uint64_t position);

    ByteSpan take(std::uint64_t length, std::string_view what = "the next field") {
        if (length > remaining())
            failTruncated(what, m_position, length, m_bytes.size());
        m_position += length;
        return m_bytes.span().subspan(m_position - length, length);
    }
    /// Like `take`, but the result keeps the source alive.
    Bytes share(std::uint64_t length, std::string_view what = "the data");

    template <typename T>
    T little(std::string_view what = "the next field") {
        return load<T>(take(sizeof(T), what).data());
    }
    template <typename T>
    T big(std::string_view what = "the next field") {
        const ByteSpan stored = take(sizeof(T), what);
        std::byte reversed[sizeof(T)];
        for (std::size_t index = 0; index < sizeof(T); ++index)
            reversed[index] = stored[sizeof(T) - 1 - index];
        return load<T>(reversed);
    }

private:
    Bytes m_bytes;
    std::uint64_t m_position = 0;
};

}  // namespace ember
