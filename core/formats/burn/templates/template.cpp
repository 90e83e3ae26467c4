#include "core/formats/burn/templates/template.h"

#include "core/base/file_names.h"
#include "core/base/platform/mapped_file.h"
#include "core/base/text.h"
#include "core/base/text_file.h"
#include "core/formats/burn/schema/rust_source.h"
#include "core/formats/open.h"
#include "core/formats/registry.h"
#include "core/formats/templates.h"
#include "core/model/tree.h"

#include <algorithm>
#include <set>

namespace ember::burn {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t mostFilesLookedAt = 2000;

bool isRustFile(const fs::path& path) {
    return hasExtension(path, ".rs");
}

void addFile(RustSource& source, const fs::path& file, const RustSource* reserved = nullptr) {
    inFile(file.string(), [&] { source.add(decodeText(mapFile(file)).text(), reserved); });
}

void collectNames(const RustType& type, std::set<std::string>& names) {
    names.insert(type.name);
    for (const RustType& argument : type.arguments)
        collectNames(argument, names);
}

void collectElementTypes(const RustType& type, std::set<std::string>& names) {
    if (type.form != RustType::Form::Array && type.name != "Vec" && type.name != "Option") {
        names.insert(type.name);
        return;
    }
    for (const RustType& argument : type.arguments)
        collectElementTypes(argument, names);
}

/// The first few thousand files down to `depth`, sorted, without hidden folders and Cargo's target.
std::vector<fs::path> filesIn(const fs::path& folder, int depth) {
    std::vector<fs::path> files;
    std::error_code error;
    fs::recursive_directory_iterator entry(folder.empty() ? "." : folder, fs::directory_options::skip_permission_denied,
                                           error);
    for (; !error && entry != end(entry) && files.size() < mostFilesLookedAt; entry.increment(error)) {
        const std::string name = entry->path().filename().string();
        if (entry.depth() >= depth || name.starts_with(".") || name == "target")
            entry.disable_recursion_pending();
        if (std::error_code unreadable; entry->is_regular_file(unreadable))
            files.push_back(entry->path().lexically_normal());
    }
    std::ranges::sort(files);
    return files;
}

/// The saved types, with those that no other contains first.
std::vector<std::string> rootTypesOf(const RustSource& source) {
    std::set<std::string> contained;
    std::vector<std::string> names;
    for (const RustItem& item : source.items()) {
        if (item.derives == RustItem::Derives::Neither)
            continue;
        names.push_back(item.name);
        for (const RustMember& member : item.members) {
            if (member.type)
                collectNames(*member.type, contained);
        }
    }
    std::ranges::stable_partition(names, [&](const std::string& name) { return !contained.contains(name); });
    return names;
}

Template loadRust(const fs::path& path, const std::string& chosenType) {
    auto source = std::make_shared<RustSource>();
    const bool isFolder = fs::is_directory(path);
    for (const fs::path& file : isFolder ? filesIn(path, 16) : std::vector{path}) {
        if (isRustFile(file))
            addFile(*source, file);
    }
    std::vector<std::string> rootTypes = rootTypesOf(*source);
    if (!chosenType.empty())
        std::erase_if(rootTypes, [&](const std::string& name) { return name != chosenType; });
    if (rootTypes.empty())
        fail({.code = ErrorCode::TemplateMismatch,
              .file = path.string(),
              .cause =
                  "the source has no type " + (chosenType.empty() ? "" : chosenType + " ") + "with #[derive(Module)]",
              .remedy = "Choose the file that declares the model's struct."});

    // A file's neighbours declare the blocks that it imports. They may not take over the names of Burn's modules,
    // and one that cannot be read matters only if a type is then missing, which has its own error.
    for (const fs::path& file : isFolder ? std::vector<fs::path>() : filesIn(path.parent_path(), 1)) {
        if (isRustFile(file) && file != path.lexically_normal())
            static_cast<void>(attempt([&] { addFile(*source, file, &burnTypes()); }));
    }
    return {.file = path, .source = source, .rootTypes = std::move(rootTypes)};
}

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

Template Template::load(const fs::path& path, Progress& progress) {
    if (path.empty())
        return {};
    const std::string text = path.string();
    const std::size_t mark = fs::exists(path) ? std::string::npos : text.rfind('#');
    const fs::path file = text.substr(0, mark);
    if (isRustFile(file) || fs::is_directory(file))
        return loadRust(file, mark == std::string::npos ? "" : text.substr(mark + 1));
    // Without its path, a .bin does not look for a template of its own.
    if (const Format* format = formatOfFile(path); format != nullptr && !format->info().holds.names)
        return {.file = path, .model = inFile(text, [&] { return readModel(mapFile(path), {}, progress); })};
    return {.file = path, .model = readModel(path, progress)};
}

std::string Template::name() const {
    return file.string() + (rootTypes.size() == 1 ? "#" + rootTypes.front() : "");
}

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

namespace ember {

ModelTemplate readTemplate(const std::filesystem::path& path, Progress& progress) {
    const burn::Template loaded = burn::Template::load(path, progress);
    if (!loaded.source)
        return {.model = loaded.model};
    ModelTemplate known{.isSource = true};
    for (const burn::RustItem& item : loaded.source->items()) {
        for (const burn::RustMember& member : item.members) {
            if (item.derives == burn::RustItem::Derives::Module && member.type)
                burn::collectElementTypes(*member.type, known.fieldTypes[std::string(member.name)]);
        }
    }
    return known;
}

std::vector<std::filesystem::path> possibleTemplates(const std::filesystem::path& file) {
    return burn::burnFilesBeside(file, burn::Names::Stored);
}

std::vector<std::filesystem::path> suggestTemplates(const std::filesystem::path& file, Progress& progress) {
    const Snapshot model = readModel(file, progress);
    return {model->origin.rivalTemplates.begin(), model->origin.rivalTemplates.end()};
}

}  // namespace ember
