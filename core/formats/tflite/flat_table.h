#pragma once

#include "core/graph/attributes.h"

#include <memory>

namespace ember::tflite {

/// A table of a FlatBuffer, whose fields go by their numbers. Each access is verified, and fails with Corrupt. A field
/// or a table that is absent reads as its default, or as empty.
class FlatTable {
public:
    FlatTable() = default;
    static FlatTable rootOf(const Bytes& file);

    bool isPresent() const { return m_table != nullptr; }
    std::uint8_t byte(unsigned field) const;
    bool flag(unsigned field) const { return byte(field) != 0; }
    std::int64_t integer(unsigned field, std::int32_t fallback = 0) const;  ///< Of 32 bits.
    std::uint64_t size(unsigned field) const;                               ///< Of 64 bits.
    float real(unsigned field) const;
    std::string text(unsigned field) const;
    /// A vector's elements, which are not read.
    Bytes elements(unsigned field, std::size_t elementSize) const;
    Integers integers(unsigned field) const;  ///< Of 32 bits each.
    FlatTable table(unsigned field) const;
    std::vector<FlatTable> tables(unsigned field) const;

private:
    struct Buffer;

    FlatTable(std::shared_ptr<Buffer> buffer, std::uint64_t offset);
    /// Counts bytes that are read against the file's allowance. Tables can share their parts, so that a small file
    /// could otherwise take any time to read.
    void spend(std::uint64_t bytes) const;
    template <typename T>
    T scalar(unsigned field, T fallback) const;
    /// Where the offset in that field leads; zero where it is absent.
    std::uint64_t target(unsigned field) const;
    std::uint64_t follow(std::uint64_t offset) const;

    std::shared_ptr<Buffer> m_buffer;
    const std::uint8_t* m_table = nullptr;
};

}  // namespace ember::tflite
