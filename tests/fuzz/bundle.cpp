#include "tests/fuzz/bundle.h"

#include "core/base/platform/spill.h"
#include "core/formats/zip/zip_reader.h"
#include "core/formats/zip/zip_writer.h"

#include <fmt/format.h>

namespace ember::fuzz {
namespace {

constexpr std::string_view mark = "\n@@@@";

}  // namespace

std::string bundled(std::string_view name, std::string_view content) {
    return fmt::format("{}{}\n{}", mark, name, content);
}

std::string bundleOf(const Bytes& archive) {
    Progress progress;
    const std::vector<ZipEntry> entries = listZip(archive);
    const std::vector<Bytes> contents = readZipEntries(archive, entries, progress);
    std::string bundle;
    for (std::size_t index = 0; index < entries.size(); ++index) {
        if (!entries[index].name.ends_with(".debug_pkl"))
            bundle += bundled(entries[index].name, contents[index].text());
    }
    return bundle;
}

Bytes archiveOf(const Bytes& bundle) {
    constexpr std::size_t longestName = 200;
    std::vector<ZipMember> members;
    const std::string_view text = bundle.text();
    for (std::size_t start = text.find(mark), end = 0; start < text.size(); start = end) {
        start += mark.size();
        end = text.find(mark, start);
        const std::string_view file = text.substr(start, end - start);
        const std::string_view name = file.substr(0, std::min(file.find('\n'), longestName));
        members.push_back({std::string(name)});
        members.back().content.addText(file.substr(std::min(file.size(), name.size() + 1)));
    }
    Progress progress;
    Spill archive;
    layOutZip(members).writeTo(archive, progress);
    return Bytes::copyOf(archive.finish().span());
}

}  // namespace ember::fuzz
