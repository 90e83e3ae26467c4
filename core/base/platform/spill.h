#pragma once

#include "core/base/output.h"
#include "core/base/platform/descriptor.h"

namespace ember {

/// Collects bytes of unknown length: in memory while they are few, then in a nameless temporary file.
class Spill final : public Output {
public:
    /// Ends the writing and hands over all that was written.
    Bytes finish();

private:
    void put(ByteSpan bytes) override;
    void flush();

    std::vector<std::byte> m_pending;
    Descriptor m_file;
};

}  // namespace ember
