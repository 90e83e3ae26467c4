#include "core/formats/saving.h"

#include "core/base/compression.h"
#include "core/base/file_names.h"

#include <list>

namespace ember {

void saveFiles(const WritePlan& plan, const Origin& /*source*/, Replace replace, Progress& progress) {
    std::uint64_t size = 0;
    std::list<AtomicFile> outputs;
    for (const PlannedFile& file : plan.files) {
        size += file.content.size();
        outputs.emplace_back(file.path, replace);
    }
    progress.begin("Writing " + plan.files.back().path.filename().string(), size);
    auto output = outputs.begin();
    for (const PlannedFile& file : plan.files) {
        if (hasExtension(file.path, ".gz")) {
            GzipOutput gzip(*output);
            file.content.writeTo(gzip, progress);
            gzip.finish();
        } else {
            file.content.writeTo(*output, progress);
        }
        (output++)->makeDurable();
    }
    progress.checkCancelled();
    for (AtomicFile& written : outputs)
        written.commit();
}

}  // namespace ember
