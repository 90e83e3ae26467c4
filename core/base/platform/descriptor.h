#pragma once

#include "core/base/bytes.h"

#include <string>
#include <utility>

namespace ember {

/// Owns a POSIX file descriptor. For use inside core/base only.
class Descriptor {
public:
    explicit Descriptor(int number = -1) : m_number(number) {}
    Descriptor(Descriptor&& other) noexcept : m_number(std::exchange(other.m_number, -1)) {}
    Descriptor& operator=(Descriptor&& other) noexcept {
        std::swap(m_number, other.m_number);
        return *this;
    }
    ~Descriptor();

    int number() const { return m_number; }
    bool isOpen() const { return m_number >= 0; }
    /// Writes all of `bytes`; a failure is blamed on `file`.
    void write(ByteSpan bytes, const std::string& file) const;

private:
    int m_number;
};

/// Fails with the cause and the remedy for `errno`. `action` completes "cannot …".
[[noreturn]] void failSystemCall(const std::string& file, std::string_view action);

}  // namespace ember
