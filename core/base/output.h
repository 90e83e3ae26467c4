#pragma once

#include "core/base/bytes.h"

namespace ember {

/// Where a writer streams its bytes.
class Output {
public:
    Output() = default;
    virtual ~Output() = default;
    Output(const Output&) = delete;
    Output& operator=(const Output&) = delete;

    void write(ByteSpan bytes) {
        put(bytes);
        m_size += bytes.size();
    }
    void write(std::string_view text) { write(asBytes(text)); }
    /// Bytes written so far.
    std::uint64_t size() const { return m_size; }

private:
    virtual void put(ByteSpan bytes) = 0;
    std::uint64_t m_size = 0;
};

}  // namespace ember
