#include "core/formats/zip/zip_notes.h"

#include "core/base/text.h"
#include "core/formats/zip/zip_reader.h"
#include "core/model/layout.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

namespace ember {

constexpr std::string_view layoutLine = "layout=";

std::optional<Layout> layoutInComment(std::string_view comment) {
    for (const Layout layout : {Layout::Burn, Layout::PyTorch}) {
        if (std::ranges::count(split(comment, '\n'), fmt::format("{}{}", layoutLine, nameOf(layout))) > 0)
            return layout;
    }
    return std::nullopt;
}

std::string commentWithLayout(std::string_view comment, std::optional<Layout> layout) {
    std::vector<std::string> lines;
    for (const std::string_view line : split(comment, '\n')) {
        if (!comment.empty() && !layoutInComment(line))
            lines.emplace_back(line);
    }
    if (layout)
        lines.push_back(fmt::format("{}{}", layoutLine, nameOf(*layout)));
    return join(lines, "\n");
}

Diagnostics omissionsOfZip(const Bytes& archive) {
    std::unordered_map<std::string, std::size_t> uses;
    std::vector<std::string> repeated;
    for (const ZipEntry& entry : listZip(archive)) {
        if (++uses[entry.name] == 2)
            repeated.push_back(entry.name);
    }
    Diagnostics omissions;
    if (!repeated.empty())
        omissions.push_back(harmThat(
            "Several entries of the archive have one name, and only the last is read: " + listSome(repeated) + ".",
            "Unzip the file to get at the others, or save it anew."));
    if (const std::uint64_t outside = bytesOutsideEntries(archive); outside > 0)
        omissions.push_back(
            harmThat(fmt::format("The file has {} outside the entries of its archive, as when several archives "
                                 "are saved to one file. They are not read.",
                                 counted(outside, "byte")),
                     "Save each object to a file of its own."));
    return omissions;
}

}  // namespace ember
