#include "core/formats/burn/templates/nearby.h"

#include "core/base/file_names.h"
#include "core/base/platform/mapped_file.h"
#include "core/base/text_file.h"
#include "core/formats/burn/schema/burn_types.h"
#include "core/formats/open.h"
#include "core/formats/registry.h"
#include "core/model/tree.h"

#include <algorithm>
#include <set>

namespace ember::burn {
namespace {

namespace fs = std::filesystem;

constexpr int mostFoldersUp = 6;
constexpr int mostFoldersDown = 6;
constexpr std::size_t mostSources = 64;
constexpr std::uint64_t largestSource = 4 << 20;
constexpr std::size_t mostModels = 24;
/// JSON and gzip have to be read from end to end, where the other formats are only mapped.
constexpr std::uint64_t mostBytesParsed = std::uint64_t{1} << 30;

std::uint64_t sizeOfFile(const fs::path& file) {
    std::error_code error;
    return fs::file_size(file, error);
}

/// The nearest folder, from `folder` up, that holds a file of this name; empty if none.
fs::path folderWith(fs::path folder, std::string_view name) {
    for (int step = 0; step <= mostFoldersUp; ++step, folder = folder.parent_path()) {
        if (std::error_code error; fs::is_regular_file(folder / name, error))
            return folder;
    }
    return {};
}

/// The nearest first.
void addRustFilesNear(const fs::path& folder, std::vector<fs::path>& found) {
    std::vector<std::pair<fs::path, int>> places{
        {folder, 0}, {folder / "src", mostFoldersDown}, {folder.parent_path() / "src", mostFoldersDown}};
    if (const fs::path project = folderWith(folder, "Cargo.toml"); !project.empty()) {
        for (const char* name : {"src", "examples", "crates"})
            places.emplace_back(project / name, mostFoldersDown);
    }
    for (const auto& [place, depth] : places) {
        for (const fs::path& file : filesIn(place, depth)) {
            if (hasExtension(file, ".rs") && sizeOfFile(file) <= largestSource && std::ranges::count(found, file) == 0)
                found.push_back(file);
        }
    }
}

/// The one release of Burn that the project around a source file is locked to.
std::optional<BurnRelease> lockedRelease(const fs::path& source) {
    const fs::path project = folderWith(source.parent_path(), "Cargo.lock");
    const Result<Bytes> lock = attempt([&] { return mapFile(project / "Cargo.lock"); });
    const std::string_view text = !project.empty() && lock ? lock->text() : "";
    constexpr std::string_view entry = "name = \"burn\"";
    const std::size_t at = text.find(entry);
    if (at == std::string_view::npos || at != text.rfind(entry))
        return std::nullopt;
    const std::size_t quote = text.find('"', at + entry.size());
    return quote != std::string_view::npos ? BurnRelease::parse(text.substr(quote + 1, 16)) : std::nullopt;
}

/// Short where it lies below the current folder.
fs::path asShown(const fs::path& file) {
    std::error_code error;
    const fs::path relative = file.lexically_relative(fs::current_path(error));
    return relative.empty() || *relative.begin() == ".." ? file : relative;
}

}  // namespace

std::vector<Template> sourcesNear(std::span<const fs::path> files, Progress& progress) {
    std::vector<fs::path> paths;
    for (const fs::path& file : files) {
        if (std::error_code error; !file.empty())
            addRustFilesNear(fs::absolute(file, error).lexically_normal().parent_path(), paths);
    }
    std::vector<std::pair<fs::path, RustSource>> parsed;
    for (const fs::path& path : paths) {
        progress.checkCancelled();
        if (RustSource source; attempt([&] { source.add(decodeText(mapFile(path)).text()); }))
            parsed.emplace_back(path, std::move(source));
    }
    std::vector<Template> templates;
    for (const auto& [path, own] : parsed) {
        std::vector<std::string> rootTypes = rootTypesOf(own);
        if (rootTypes.empty() || templates.size() == mostSources)
            continue;
        // A name means the file's own type first, then that of a file beside it, and then any other.
        auto source = std::make_shared<RustSource>(own);
        for (const bool isBeside : {true, false}) {
            for (const auto& [otherPath, other] : parsed) {
                if (otherPath != path && (otherPath.parent_path() == path.parent_path()) == isBeside)
                    source->add(other, &burnTypes());
            }
        }
        templates.push_back({.file = asShown(path),
                             .source = std::move(source),
                             .rootTypes = std::move(rootTypes),
                             .lockedRelease = lockedRelease(path)});
    }
    return templates;
}

std::vector<fs::path> burnFilesBeside(const fs::path& file, Names names) {
    std::vector<fs::path> files = file.empty() ? std::vector<fs::path>() : filesIn(file.parent_path(), 0);
    const std::string name = file.filename().string();
    const auto likeness = [&name](const fs::path& other) {
        return std::ranges::mismatch(name, other.filename().native()).in1 - name.begin();
    };
    std::ranges::stable_sort(files, std::greater(), likeness);

    std::vector<fs::path> found;
    std::uint64_t bytesToParse = 0;
    for (const fs::path& other : files) {
        const std::string extension = knownExtension(other);
        const bool isWanted = names == Names::Absent
                                  ? extension.starts_with("bin")
                                  : extension.starts_with("mpk") || extension.starts_with("json") || extension == "bpk";
        const Format* format = isWanted ? formatOfFile(other) : nullptr;
        if (format == nullptr || format->info().framework != Layout::Burn ||
            format->info().holds.names != (names == Names::Stored))
            continue;
        const std::uint64_t cost = extension == "json" || extension.ends_with("gz") ? sizeOfFile(other) : 0;
        if (cost > mostBytesParsed - bytesToParse)
            continue;
        bytesToParse += cost;
        found.push_back(other);
        if (found.size() == mostModels)
            break;
    }
    return found;
}

bool shareAnId(const Model& one, const Model& other) {
    std::set<std::uint64_t> ids;
    for (const Child& leaf : tensorsOf(one.tree)) {
        if (leaf.node->id)
            ids.insert(leaf.node->id->number());
    }
    return std::ranges::any_of(tensorsOf(other.tree), [&](const Child& leaf) {
        return leaf.node->id && ids.contains(leaf.node->id->number());
    });
}

}  // namespace ember::burn
