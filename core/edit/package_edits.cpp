#include "core/edit/package_edits.h"

#include "core/base/platform/mapped_file.h"
#include "core/base/text.h"
#include "core/base/transformed.h"
#include "core/edit/edit_kind.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <fmt/ranges.h>
#include <utility>

namespace ember {
namespace {

using Type = Parameter::Type;

/// Changes the model's package, which is made first where there is none, and lists what is then wrong with it.
void changePackage(Draft& draft, const std::function<void(Package&)>& change) {
    auto package = std::make_shared<Package>(
        draft.model.package ? *draft.model.package
                            : draft.context.packageAround(draft.model, "", draft.notes, draft.progress));
    change(*package);
    for (const Diagnostic& finding : draft.context.checkManifest(draft.model, *package, draft.progress))
        draft.notes.push_back(
            {finding.severity == Severity::Note ? Severity::Note : Severity::Warning, finding.message});
    draft.model.package = std::move(package);
}

void setManifest(Draft& draft, const Arguments& arguments) {
    changePackage(draft, [&](Package& package) {
        if (arguments.has("toml"))
            package.setManifest(parseManifest(arguments.text("toml")));
    });
}

void setCard(Draft& draft, const Arguments& arguments) {
    References texts;
    for (const std::string_view key : cardKeys)
        texts.emplace_back(key, arguments.text(key));
    changePackage(draft, [&](Package& package) {
        const auto isComment = [](std::string_view line) { return line.starts_with('#'); };
        const auto comments = std::ranges::count_if(split(package.manifest.text, '\n'), isComment);
        package.setManifest(withCardTexts(package.manifest, texts));
        if (std::ranges::count_if(split(package.manifest.text, '\n'), isComment) < comments)
            draft.warn("This drops the manifest's comments. Editing its TOML keeps them.");
    });
}

const std::string& pathIn(const Arguments& arguments) {
    const std::string& path = arguments.text("at");
    if (!isPackagePath(path) ||
        !(path.starts_with("misc/") || path.starts_with("model/") || path.starts_with("tensor_data/")))
        refuse(fmt::format("'{}' is no path below misc/, model/ or tensor_data/", path),
               "Write it like misc/picture.png.");
    return path;
}

void refuseTheModelsFile(const Package& package, const std::string& path) {
    if (path == package.modelPath && package.inner)
        refuse("that is the file of the model that is shown", "Edit the model itself, or pack another one.");
}

void addFile(Draft& draft, const Arguments& arguments) {
    changePackage(draft, [&](Package& package) {
        refuseTheModelsFile(package, pathIn(arguments));
        if (package.files.contains(pathIn(arguments)))
            draft.note("It replaces the file that is there.");
        package.setFile(pathIn(arguments), mapFile(arguments.text("file")));
    });
}

void removeFile(Draft& draft, const Arguments& arguments) {
    changePackage(draft, [&](Package& package) {
        refuseTheModelsFile(package, pathIn(arguments));
        if (package.files.erase(pathIn(arguments)) == 0)
            refuse(fmt::format("the package has no file '{}'", pathIn(arguments)));
        package.modelHash.clear();
    });
}

void linkFiles(Draft& draft, const Arguments& arguments) {
    const auto absentIn = [](const Model& model) {
        return std::ranges::count_if(model.package->files, [](const auto& entry) { return !entry.second.content; });
    };
    if (!draft.model.package)
        refuse("the model is in no package");
    const Model before =
        std::exchange(draft.model, withLinkedFiles(draft.model, arguments.text("folder"), draft.progress));
    if (absentIn(draft.model) == absentIn(before))
        refuse("no file in that folder has the hash of a linked one", "Download the files from their URLs first.");
}

/// "f32 1,3 0000803f…": the dtype, the shape, and the little-endian bytes in hex.
std::string formatTensor(const Tensor& tensor, Progress& progress) {
    const Bytes bytes = tensor.contiguous(progress);
    const std::span units(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
    return fmt::format("{} {} {:02x}", nameOf(tensor.dtype()), fmt::join(tensor.shape(), ","), fmt::join(units, ""));
}

Tensor parseTensor(const std::string& name, std::string_view text) {
    const std::vector<std::string_view> parts = split(text, ' ');
    bool isValid = parts.size() == 3 && dtypeNamed(parts[0]) && parts[2].size() % 2 == 0;
    Shape shape;
    std::vector<std::byte> bytes(isValid ? parts[2].size() / 2 : 0);
    for (const std::string_view axis :
         isValid && !parts[1].empty() ? split(parts[1], ',') : std::vector<std::string_view>()) {
        isValid = isValid && parseIndex(axis);
        shape.push_back(parseIndex(axis).value_or(0));
    }
    for (std::size_t index = 0; index < bytes.size(); ++index) {
        const std::string_view digits = parts[2].substr(2 * index, 2);
        isValid =
            isValid &&
            std::from_chars(digits.begin(), digits.end(), reinterpret_cast<unsigned char&>(bytes[index]), 16).ptr ==
                digits.end();
    }
    if (!isValid)
        refuse(fmt::format("'{}' is not a dtype, a shape and bytes in hex", name), "Write it like 'u8 1,2 00ff'.");
    return {*dtypeNamed(parts[0]), std::move(shape), Bytes::owning(std::move(bytes))};
}

void addCase(Draft& draft, const Arguments& arguments) {
    const auto parsed = [](const auto& each) { return std::pair(each.first, parseTensor(each.first, each.second)); };
    changePackage(draft, [&](Package& package) {
        const NamedTensors inputs = transformed(arguments.pairs("inputs"), parsed);
        recordCase(package, arguments.text("kind"), arguments.text("name"), inputs,
                   transformed(arguments.pairs("outputs"), parsed), draft.progress);
    });
}

}  // namespace

void recordCase(Package& package, std::string_view kind, std::string name, const NamedTensors& inputs,
                const NamedTensors& outputs, Progress& progress, const std::map<std::string, std::string>& media) {
    const bool isTest = kind == "self_test";
    if (name.empty())
        name = fmt::format("{} {}", isTest ? "test" : "example",
                           (isTest ? package.manifest.selfTests : package.manifest.examples).size() + 1);
    References given;
    for (const auto& [input, tensor] : inputs)
        given.emplace_back(package.inputNameFor(input),
                           media.contains(input) ? media.at(input) : package.addTensor(tensor, progress));
    References expected;
    for (const auto& [output, tensor] : outputs)
        expected.emplace_back(package.outputNameFor(output), package.addTensor(tensor, progress));
    package.addCase(kind, {std::move(name), {}, std::move(given), std::move(expected)});
}

Edit caseEdit(std::string_view kind, const std::string& name, const NamedTensors& inputs, const NamedTensors& outputs,
              Progress& progress) {
    const auto formatted = [&progress](const auto& each) {
        return std::pair(each.first, formatTensor(each.second, progress));
    };
    return {"add_case",
            {{"kind", std::string(kind)},
             {"name", name},
             {"inputs", transformed(inputs, formatted)},
             {"outputs", transformed(outputs, formatted)}}};
}

std::vector<EditKind> packageEdits() {
    const Parameter at{"at", "Path in the package", Type::Text, {}, false, {}, "Such as misc/picture.png."};
    return {
        {"set_manifest",
         "Edit the Manifest",
         "The package's carton.toml: its specs, tests, examples, runner and platforms. Comments and unknown keys stay.",
         {{.name = "toml", .label = "TOML", .type = Type::Document, .optional = true}},
         setManifest,
         [](const Arguments& given) {
             return std::string(given.has("toml") ? "Edit the manifest" : "Put into a package");
         }},
        {"set_card",
         "Edit the Model Card",
         "What the package says about its model.",
         {{"model_name", "Name", Type::Text, ""},
          {"short_description", "In short", Type::Text, "", false, {}, "At most 100 characters."},
          {"license", "Licence", Type::Text, "", false, {}, "An SPDX expression, such as MIT OR Apache-2.0."},
          {"repository", "Repository", Type::Text, ""},
          {"homepage", "Homepage", Type::Text, ""},
          {.name = "model_description",
           .label = "Description",
           .type = Type::Document,
           .fallback = "",
           .help = "Markdown. A picture is ![text](@misc/name.png)."}},
         setCard,
         summary("Edit the model card")},
        {"add_package_file",
         "Add a File to the Package",
         "Adds a picture for the description, or any other file.",
         {{"file", "File", Type::File}, at},
         addFile,
         summary("Add {at}")},
        {"remove_package_file",
         "Remove a File from the Package",
         "Takes one file out of the package.",
         {at},
         removeFile,
         summary("Remove {at}")},
        {"link_files",
         "Find Linked Files",
         "Takes the files that LINKS names from a folder, by their hashes.",
         {{"folder", "Folder", Type::File}},
         linkFiles,
         summary("Find linked files")},
        {"add_case",
         "Keep a Run",
         "Adds inputs and outputs to the package, as a self-test or an example.",
         {{.name = "kind", .label = "Kind", .choices = {"self_test", "example"}},
          {"name", "Name", Type::Text, ""},
          {"inputs", "Inputs", Type::Pairs},
          {"outputs", "Outputs", Type::Pairs}},
         addCase,
         [](const Arguments& given) {
             return std::string(given.text("kind") == "example" ? "Keep a run as an example"
                                                                : "Keep a run as a self-test");
         }},
    };
}

}  // namespace ember
