#include "core/base/error.h"
#include "core/base/file_names.h"
#include "core/base/platform/file_places.h"
#include "core/base/text.h"
#include "core/formats/carton/carton.h"
#include "core/formats/carton/compatibility.h"
#include "core/formats/carton/sha256.h"
#include "core/formats/common/companion.h"
#include "core/formats/registry.h"
#include "core/formats/saving.h"
#include "core/formats/zip/zip_writer.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

namespace ember::carton {
namespace {

namespace fs = std::filesystem;
using Severity = Severity;

/// Empty where Carton cannot state the value's type.
std::string specText(std::string_view table, const Value& value) {
    const std::optional<DType> dtype = dtypeNamed(value.type.element);
    const std::string_view name = value.type.element == "string" ? "string" : dtype ? cartonNameOf(*dtype) : "";
    if (name.empty() || value.type.form != ValueType::Form::Tensor)
        return {};
    std::vector<std::string> axes;
    for (const Dimension& axis : value.type.shape.value_or(std::vector<Dimension>()))
        axes.push_back(axis.size ? std::to_string(*axis.size) : tomlString(axis.symbol.empty() ? "*" : axis.symbol));
    return fmt::format("\n[[{}]]\nname = {}\ndtype = \"{}\"\nshape = {}\n", table, tomlString(value.name), name,
                       value.type.shape ? "[" + join(axes, ", ") + "]" : "\"*\"");
}

std::string specsText(const Graph& graph, Diagnostics& notes) {
    std::string text;
    for (const auto& [table, values] : {std::pair{"input", graph.requiredInputs()}, {"output", graph.outputs}}) {
        for (const Value& value : values) {
            const std::string spec = specText(table, value);
            if (spec.empty()) {
                notes.push_back(
                    {Severity::Warning,
                     fmt::format("Carton has no type for '{}', which is {}, so no input or output is declared.",
                                 value.name, formatType(value.type))});
                return {};
            }
            text += spec;
        }
    }
    return text;
}

std::string referencesText(const References& references) {
    std::vector<std::string> pairs;
    for (const auto& [name, reference] : references)
        pairs.push_back(tomlString(name) + " = " + tomlString(reference));
    return "{ " + join(pairs, ", ") + " }";
}

/// A file on its way into an archive or a folder. Its hash is worked out as it is written, unless it is known.
struct Member {
    std::optional<FileLayout> content;
    std::shared_ptr<std::string> hash;
};
using Members = std::map<std::string, Member>;

Member memberOf(const FileLayout& content, const std::string& knownHash = {}) {
    Member member{content, std::make_shared<std::string>(knownHash)};
    if (!knownHash.empty())
        return member;
    member.hash->assign(64, '0');
    member.content.emplace().addProduced(content.size(), FileLayout::Size::Exact,
                                         [content, hash = member.hash](Output& output, Progress& progress) {
                                             HashingOutput hashing(&output);
                                             content.writeTo(hashing, progress);
                                             *hash = hashing.hash();
                                         });
    return member;
}

FileLayout fileLayoutOf(const Bytes& bytes) {
    FileLayout content;
    content.addShared(bytes);
    return content;
}

void addModel(const Model& model, const Package& package, const ExportOptions& options, Members& members,
              Diagnostics& losses, Progress& progress) {
    const bool isOnnx = package.manifest.runner == "onnx";
    const Format* format = isOnnx          ? formatWithId("onnx")
                           : package.inner ? formatWithId(package.inner->origin.format)
                                           : nullptr;
    if (format == nullptr || !format->info().canWrite ||
        (!isOnnx && (model.graph || package.modelPath.empty() || package.manifest.runner == "torchscript")))
        fail(ErrorCode::Unsupported,
             fmt::format("a model cannot be written for the runner '{}'", package.manifest.runner),
             model.graph ? "Set runner_name to \"onnx\" in the manifest, or undo the changes to the model."
                         : "Undo the changes to the model, or export its weights alone.");
    const WritePlan plan = format->plan(unpackaged(model), isOnnx ? "model/model.onnx" : package.modelPath,
                                        {.precision = options.precision}, progress);
    if (!package.modelPath.empty())
        members.erase(package.modelPath);
    for (const std::string& part :
         package.inner && !package.modelPath.empty() ? package.inner->origin.companions : std::vector<std::string>())
        members.erase(part);
    for (const PlannedFile& file : plan.files) {
        if (!file.content.isSizeExact())
            fail(ErrorCode::Unsupported, "the model's format cannot be written into an archive",
                 "Export its weights alone.");
        members[file.path] = memberOf(file.content);
    }
    losses.insert(losses.end(), plan.losses.begin(), plan.losses.end());
    if (!package.modelPath.empty() && !package.manifest.selfTests.empty())
        losses.push_back(
            {Severity::Warning, "The model has changed, and the self-tests still expect what it gave before."});
}

/// In the order of writing: MANIFEST comes when all hashes are known. An untouched file keeps its listed hash, so
/// that saving does not hide damage.
std::vector<ZipMember> layOutFiles(const Model& model, const Package& package, const ExportOptions& options,
                                   Diagnostics& losses, Progress& progress) {
    Members members;
    std::map<std::string, std::vector<std::string>> links;
    for (const auto& [path, file] : package.files) {
        const auto target = package.files.find(file.symlink);
        const std::vector<std::string>& urls = target != package.files.end() ? target->second.urls : file.urls;
        if (urls.empty() || file.hash.empty()) {
            members[path] = memberOf(fileLayoutOf(package.contentOf(path)), file.hash);
        } else {
            members[path].hash = std::make_shared<std::string>(file.hash);
            std::ranges::transform(urls, std::back_inserter(links[file.hash] = {}), tomlString);
        }
    }
    if (package.inner ? package.modelPath.empty() || isModelEdited(model, package) ||
                            (package.manifest.runner == "onnx" && package.modelPath != "model/model.onnx")
                      : isModelEdited(model, package))
        addModel(model, package, options, members, losses, progress);
    if (!members.contains(indexPath))  // Carton's own reader needs one
        members[indexPath] = memberOf(fileLayoutOf(Bytes::copyOf(asBytes("tensor = []\n"))));

    std::vector<ZipMember> files;
    std::uint64_t listingSize = 0;
    for (const auto& [path, member] : members) {
        listingSize += path.size() + member.hash->size() + 2;
        if (member.content)
            files.push_back({path, *member.content});
    }
    // A package is recognised by its first entry.
    std::ranges::stable_partition(files, [](const ZipMember& file) { return file.name == manifestPath; });
    files.push_back({"MANIFEST"});
    files.back().content.addProduced(listingSize, FileLayout::Size::Exact,
                                     [members](Output& output, Progress& /*progress*/) {
                                         for (const auto& [path, member] : members)
                                             output.write(fmt::format("{}={}\n", path, *member.hash));
                                     });
    if (!links.empty()) {
        files.push_back({"LINKS"});
        files.back().content.addText("version = 1\n\n[urls]\n");
        for (const auto& [hash, urls] : links)
            files.back().content.addText(fmt::format("{} = [{}]\n", tomlString(hash), join(urls, ", ")));
    }
    return files;
}

/// The files of a package that was unpacked into `folder` before, which would pass for a part of this one.
std::vector<fs::path> leftOverIn(const fs::path& folder, const std::vector<ZipMember>& files) {
    const fs::path manifest = folder / manifestPath;
    const std::optional<Bytes> listing = readCompanion(manifest, "MANIFEST");
    if (!listing)
        return {};
    std::set<std::string_view> names{"LINKS"};
    for (const std::string_view line : split(listing->text(), '\n')) {
        if (line.starts_with("model/") || line.starts_with("misc/") || line.starts_with("tensor_data/"))
            names.insert(line.substr(0, line.rfind('=')));
    }
    for (const ZipMember& file : files)
        names.erase(file.name);
    std::vector<fs::path> paths;
    for (const std::string_view name : names) {
        if (const Result<fs::path> path = attempt([&] { return companionFile(manifest, name); });
            path && isTaken(*path))
            paths.push_back(*path);
    }
    return paths;
}

}  // namespace

Package newPackage(const Model& model, std::string toml, Diagnostics& notes) {
    if (!toml.empty() && !toml.ends_with('\n'))
        toml += '\n';
    if (model.graph && !hasKey(toml, "input") && !hasKey(toml, "output"))
        toml += specsText(*model.graph, notes);
    if (!hasKey(toml, "runner"))
        toml += "\n[runner]\nrunner_name = \"onnx\"\nrequired_framework_version = \"*\"\nrunner_compat_version = 1\n";
    Package package;
    package.setManifest(parseManifest(hasKey(toml, "spec_version") ? toml : "spec_version = 1\n" + toml));
    if (package.manifest.runner == "onnx" && !model.graph)
        fail(ErrorCode::Unsupported, "a package of the onnx runner needs a graph, and this model has only weights",
             "Give it a forward pass with a sketch (--sketch), start from ONNX or traced TorchScript, or name another "
             "runner in a manifest.");
    package.inner = std::make_shared<const Model>(unpackaged(model));
    return package;
}

void addCase(Package& package, std::string_view table, const Case& added) {
    std::string text = package.manifest.text;
    if (const std::size_t empty = text.find(fmt::format("\n{} = []\n", table)); empty != std::string::npos)
        text.erase(empty, text.find('\n', empty + 1) - empty);
    text += fmt::format("{}\n[[{}]]\nname = {}\n", text.ends_with('\n') ? "" : "\n", table, tomlString(added.name));
    if (!added.description.empty())
        text += "description = " + tomlString(added.description) + "\n";
    text += "inputs = " + referencesText(added.inputs) + "\n";
    if (added.outputs)
        text += fmt::format("{} = {}\n", table == "example" ? "sample_out" : "expected_out",
                            referencesText(*added.outputs));
    package.setManifest(parseManifest(std::move(text)));
}

WritePlan planPackage(const Model& model, const fs::path& target, const ExportOptions& options, Progress& progress) {
    WritePlan plan;
    Package package = packageOf(model) != nullptr
                          ? *packageOf(model)
                          : newPackage(model, "model_name = " + tomlString(target.stem().string()), plan.losses);
    if (!hasExtension(target, ".toml")) {
        suitCartonsReader(package, plan.losses, progress);
        plan.files.push_back({target, layOutZip(layOutFiles(model, package, options, plan.losses, progress))});
        return plan;
    }
    plan.files.push_back({target, fileLayoutOf(package.contentOf(manifestPath))});
    if (package.files.size() > 1 || package.inner)
        plan.losses.push_back({Severity::Warning, "Only the manifest is written, and no model, tensor or other file."});
    return plan;
}

std::vector<fs::path> unpack(const Model& model, const fs::path& folder, Replace replace, Diagnostics& notes,
                             Progress& progress) {
    Package package = *packageOf(model);
    for (auto& [path, file] : package.files) {
        if (file.content)
            file.urls.clear();
        else if (!file.urls.empty())
            notes.push_back({Severity::Warning, fmt::format("'{}' is not written, as {}.", path, file.fault), path});
    }
    // The manifest is put in place last, and so after the list of hashes is written.
    if (PackagedFile& manifest = package.files.at(manifestPath); manifest.hash.empty())
        manifest.hash = sha256Of(package.contentOf(manifestPath), progress);
    std::vector<ZipMember> files = layOutFiles(model, package, {}, notes, progress);
    std::ranges::rotate(files, files.begin() + 1);
    WritePlan plan;
    std::vector<fs::path> paths;
    for (const ZipMember& file : files) {
        // A link that is in the folder already could lead a file out of it.
        paths.push_back(companionFile(folder / manifestPath, file.name));
        if (std::error_code ignored;
            fs::is_symlink(paths.back(), ignored) || (replace == Replace::No && fs::exists(paths.back(), ignored)))
            fail({.code = ErrorCode::AlreadyExists,
                  .file = paths.back().string(),
                  .cause = "the file exists",
                  .remedy = "Choose an empty folder. --force replaces files, though no links."});
        plan.files.push_back({paths.back(), file.content});
    }
    plan.superseded = leftOverIn(folder, files);
    for (const fs::path& path : paths) {
        std::error_code error;
        if (fs::create_directories(path.parent_path(), error); error)
            fail({.code = ErrorCode::Io,
                  .file = path.parent_path().string(),
                  .cause = "cannot create the folder: " + error.message()});
    }
    saveFiles(plan, model.origin, replace, progress);
    std::ranges::rotate(paths, paths.end() - 1);
    return paths;
}

}  // namespace ember::carton
