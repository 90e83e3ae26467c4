#include "core/frontends/rust/entry/listing.h"

#include "core/rust/project.h"

#include <algorithm>

namespace ember::rust {

void addListing(Reading& reading, const Tracer& tracer, const Trace& trace, Location start) {
    std::map<const SourceFile*, std::size_t> numbers;
    const auto numberOf = [&](const SourceFile* file) {
        const auto [known, isNew] = numbers.emplace(file, numbers.size());
        if (isNew)
            reading.files.push_back({file->path, file->text});
        return known->second;
    };
    reading.graph = trace.graph;
    reading.start = {numberOf(start.file), start.line()};
    for (const auto& calls : trace.origins) {
        std::vector<SourceLine>& lines = reading.linesOfNode.emplace_back();
        for (const Location& call : calls ? std::span(*calls) : std::span<const Location>()) {
            if (call.file != nullptr && !call.file->isLibrary())
                lines.push_back({numberOf(call.file), call.line()});
        }
    }
    for (const auto& [line, ends] : tracer.lines) {
        if (line.first != nullptr && !line.first->isLibrary())
            reading.results[{numberOf(line.first), line.second}] =
                ends.first == ends.second ? ends.first : ends.first + " … " + ends.second;
    }
}

void addFileOfRefusal(Reading& reading, const Project& project) {
    if (!reading.refusal ||
        std::ranges::count(reading.files, std::filesystem::path(reading.refusal->file), &ShownFile::path) > 0)
        return;
    const auto items = project.items();
    const auto item =
        std::ranges::find_if(items, [&](const Item* each) { return each->where.file->path == reading.refusal->file; });
    if (item != items.end())
        reading.files.push_back({(*item)->where.file->path, (*item)->where.file->text});
}

}  // namespace ember::rust
