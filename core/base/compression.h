#pragma once

#include "core/base/limits.h"
#include "core/base/output.h"
#include "core/base/progress.h"

namespace ember {

enum class Deflate { Raw, Gzip };

bool isGzip(ByteSpan head);

/// Streams the decompressed form of `compressed` into `output`, advancing `progress` by the bytes consumed.
/// It stops early, without an error, once `output` has received `enough` bytes. Gives the number of bytes that
/// follow the end of the stream.
std::uint64_t inflateTo(Output& output, ByteSpan compressed, Deflate wrapping, Progress& progress,
                        std::uint64_t enough = UINT64_MAX, const Limit& most = limits::decompressedBytes);

/// Compresses what is written to it into one gzip member. The same input always gives the same bytes.
class GzipOutput final : public Output {
public:
    explicit GzipOutput(Output& target);
    ~GzipOutput() override;
    void finish();

private:
    struct Stream;
    void put(ByteSpan bytes) override;
    void pump(ByteSpan bytes, int flush);

    Output& m_target;
    std::unique_ptr<Stream> m_stream;
};

}  // namespace ember
