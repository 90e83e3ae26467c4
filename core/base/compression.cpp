#include "core/base/compression.h"

#include "core/base/error.h"

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>

namespace ember {
namespace {

constexpr std::size_t stepSize = 256 << 10;
constexpr int gzipWindowBits = MAX_WBITS + 16;

/// Runs one step of zlib from the front of `input` into `output`, and drops what it consumed from `input`.
template <typename Step>
int advance(z_stream& stream, ByteSpan& input, std::vector<std::byte>& buffer, Output& output, Step step) {
    const std::size_t offered = std::min(input.size(), stepSize);
    stream.next_in = reinterpret_cast<const Bytef*>(input.data());
    stream.avail_in = offered;
    stream.next_out = reinterpret_cast<Bytef*>(buffer.data());
    stream.avail_out = buffer.size();
    const int status = step();
    input = input.subspan(offered - stream.avail_in);
    output.write(ByteSpan(buffer).first(buffer.size() - stream.avail_out));
    return status;
}

}  // namespace

bool isGzip(ByteSpan head) {
    return asText(head).starts_with("\x1f\x8b");
}

std::uint64_t inflateTo(Output& output, ByteSpan compressed, Deflate wrapping, Progress& progress, std::uint64_t enough,
                        const Limit& most) {
    z_stream stream{};
    if (inflateInit2(&stream, wrapping == Deflate::Gzip ? gzipWindowBits : -MAX_WBITS) != Z_OK)
        throw std::bad_alloc();
    const std::unique_ptr<z_stream, decltype(&inflateEnd)> cleanup(&stream, inflateEnd);

    std::vector<std::byte> buffer(std::min<std::uint64_t>(stepSize, enough));
    const std::uint64_t start = output.size();
    ByteSpan rest = compressed;
    while (output.size() - start < enough) {
        const std::size_t before = rest.size();
        const int status = advance(stream, rest, buffer, output, [&] { return inflate(&stream, Z_NO_FLUSH); });
        progress.advance(before - rest.size());
        most.check(output.size() - start);
        if (status == Z_STREAM_END) {
            if (wrapping == Deflate::Raw || !isGzip(rest))
                return rest.size();
            inflateReset(&stream);
        } else if (status == Z_BUF_ERROR) {
            failTruncated("the compressed stream", compressed.size(), 1, compressed.size());
        } else if (status != Z_OK) {
            failCorrupt(compressed.size() - rest.size(),
                        std::string("the compressed data is invalid: ") + (stream.msg ? stream.msg : zError(status)));
        }
    }
    return 0;
}

struct GzipOutput::Stream {
    z_stream state{};
    std::vector<std::byte> buffer = std::vector<std::byte>(stepSize);
};

GzipOutput::GzipOutput(Output& target) : m_target(target), m_stream(std::make_unique<Stream>()) {
    // Weights hardly compress, so a higher level costs time and gains nothing.
    if (deflateInit2(&m_stream->state, Z_BEST_SPEED, Z_DEFLATED, gzipWindowBits, 8, Z_DEFAULT_STRATEGY) != Z_OK)
        throw std::bad_alloc();
    // zlib would name the system that it was built for, and files are to be equal on all.
    static gz_header fromUnix{.os = 3};
    deflateSetHeader(&m_stream->state, &fromUnix);
}

GzipOutput::~GzipOutput() {
    deflateEnd(&m_stream->state);
}

void GzipOutput::put(ByteSpan bytes) {
    pump(bytes, Z_NO_FLUSH);
}

void GzipOutput::finish() {
    pump({}, Z_FINISH);
}

void GzipOutput::pump(ByteSpan bytes, int flush) {
    z_stream& state = m_stream->state;
    do {
        advance(state, bytes, m_stream->buffer, m_target, [&] { return deflate(&state, flush); });
    } while (!bytes.empty() || state.avail_out == 0);
}

}  // namespace ember
