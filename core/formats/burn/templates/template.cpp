#include "core/formats/burn/templates/template.h"

#include "core/base/file_names.h"
#include "core/base/platform/mapped_file.h"
#include "core/base/text.h"
#include "core/base/text_file.h"
#include "core/formats/burn/schema/burn_types.h"
#include "core/formats/burn/templates/nearby.h"
#include "core/formats/open.h"
#include "core/formats/templates.h"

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

}  // namespace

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
