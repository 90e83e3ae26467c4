#include "core/formats/open.h"

#include "core/base/compression.h"
#include "core/base/mapped_file.h"
#include "core/base/spill.h"
#include "core/formats/common/tree_limits.h"
#include "core/formats/foreign.h"
#include "core/formats/registry.h"

namespace ember {
namespace {

namespace fs = std::filesystem;

Bytes gunzipped(const Bytes& bytes, Progress& progress, std::uint64_t enough = UINT64_MAX) {
    Spill spill;
    inflateTo(spill, bytes.span(), Deflate::Gzip, progress, enough);
    return spill.finish();
}

Bytes unwrappedHeadOf(const Bytes& bytes) {
    Progress unwatched;
    const Bytes content = isGzip(bytes.span()) ? gunzipped(bytes, unwatched, headSize) : bytes;
    return content.slice(0, std::min(content.size(), headSize));
}

fs::path fileFor(const fs::path& path) {
    if (std::error_code error; !fs::is_directory(path, error))
        return path;
    for (const auto& format : allFormats()) {
        if (fs::path entryPoint = format->entryPointOf(path); !entryPoint.empty())
            return entryPoint;
    }
    return path;
}

Snapshot read(const Bytes& bytes, const fs::path& path, Progress& progress, const OpenOptions& options) {
    const Bytes head = unwrappedHeadOf(bytes);
    const Format* format = detectFormat(head.span(), path);
    if (format == nullptr)
        fail(explainForeignFile(head.span()));

    ReadRequest request{path, bytes, options};
    const bool gzipped = isGzip(bytes.span());
    if (gzipped) {
        progress.begin("Decompressing " + path.filename().string(), bytes.size());
        request.bytes = gunzipped(bytes, progress);
    }
    progress.begin("Reading " + path.filename().string(), request.bytes.size());
    Result<Model> model = attempt([&] { return format->read(request, progress); });
    bytes.verifyUnchanged();  // a file that changed under the reader explains any error of the reader's
    if (!model && gzipped && model.error().offset)
        model.error().place = "counted after decompression";

    auto snapshot = std::make_shared<Model>(orThrow(std::move(model)));
    checkLimits(*snapshot->tree);
    snapshot->origin.file = path.string();
    snapshot->origin.format = format->info().id;
    snapshot->origin.gzipped = gzipped;
    snapshot->origin.fileSize += bytes.size();  // the reader has counted any other files of the model
    return snapshot;
}

}  // namespace

Result<Snapshot> openModel(const fs::path& path, Progress& progress, const OpenOptions& options) {
    return attempt(
        [&] {
            const fs::path file = fileFor(path);
            return orThrow(readModel(mapFile(file), file, progress, options));
        },
        path.string());
}

Result<Snapshot> readModel(const Bytes& bytes, const fs::path& path, Progress& progress, const OpenOptions& options) {
    return attempt([&] { return read(bytes, path, progress, options); }, path.string());
}

const Format* formatOfFile(const fs::path& path) {
    return attempt([&] { return detectFormat(unwrappedHeadOf(mapFile(path)).span(), path); }).value_or(nullptr);
}

}  // namespace ember
