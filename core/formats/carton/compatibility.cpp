#include "core/formats/packages.h"

#include "core/base/sha256.h"
#include "core/base/text_file.h"
#include "core/model/manifest/toml_fields.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <sstream>

namespace ember {
namespace {

bool isAtHand(const Package& package, std::string_view path) {
    const auto file = package.files.find(path);
    return file != package.files.end() && file->second.content;
}

bool isOnlyLinked(const Package& package, std::string_view path) {
    const auto file = package.files.find(path);
    return file != package.files.end() && !file->second.content && !file->second.urls.empty();
}

void respell(Package& package, const std::string& path, std::string_view text, Progress& progress) {
    const PackagedFile& file = package.files.at(path);
    if (file.content->text() == text)
        return;
    // A new hash would vouch for the damage.
    if (const std::string hash = sha256Of(*file.content, progress); !file.hash.empty() && hash != file.hash)
        failDamaged(fmt::format("'{}' does not have the hash that MANIFEST lists", path));
    package.setFile(path, Bytes::copyOf(asBytes(text)));
}

void respellAsUtf8(Package& package, const std::string& path, Progress& progress) {
    if (isAtHand(package, path))
        respell(package, path, std::string(decodeText(package.contentOf(path)).text()), progress);
}

/// The library needs the list of tensors even when it is empty, and `inner` on each of them.
toml::table completedIndex(Package& package, Progress& progress) {
    respellAsUtf8(package, indexPath, progress);
    toml::table index = parseToml(package.contentOf(indexPath).text());
    bool lacked = index.emplace("tensor", toml::array()).second;
    if (toml::array* entries = index["tensor"].as_array()) {
        for (toml::node& entry : *entries)
            lacked = (entry.is_table() && entry.as_table()->emplace("inner", toml::array()).second) || lacked;
    }
    if (lacked) {
        std::ostringstream text;
        text << toml::toml_formatter(index, toml::format_flags::allow_unicode_strings) << '\n';
        respell(package, indexPath, text.str(), progress);
    }
    return index;
}

/// Gives the names of the tensors that lie in a nest.
std::set<std::string> checkEntries(Package& package, const toml::table& index, Progress& progress) {
    std::set<std::string> nested;
    References readable;
    for (const toml::node* node : elementsOf(index, "tensor")) {
        const toml::table& entry = tableOf(*node, "tensor");
        const std::string name = stringOf(required(entry, "name"), "name");
        const std::string file = "tensor_data/" + optionalString(entry, "file");
        if (optionalString(entry, "dtype") == "string")
            respellAsUtf8(package, file, progress);
        for (const std::string& inner : stringsOf(entry, "inner")) {
            if (!nested.insert(inner).second)
                fail(ErrorCode::Unsupported, fmt::format("the tensor '{}' is nested twice", inner));
        }
        if (!isOnlyLinked(package, file))
            readable.emplace_back(name, std::string(tensorPrefix) + name);
    }
    package.resolve(readable);
    return nested;
}

void checkReferences(const Package& package, const std::set<std::string>& nested) {
    const std::vector<std::string> tensors = package.tensorNames();
    const auto check = [&](const References& references) {
        for (const auto& [value, reference] : references) {
            const bool isTensor = reference.starts_with(tensorPrefix);
            const std::string name = reference.substr(isTensor ? tensorPrefix.size() : 1);
            if (isTensor ? !std::ranges::binary_search(tensors, name) : !package.files.contains(name))
                fail(ErrorCode::NotFound, fmt::format("'{}' is not in the package", reference));
            if (isTensor && nested.contains(name))
                fail(ErrorCode::Unsupported, fmt::format("'{}' is used both in a nest and by itself", reference));
        }
    };
    for (const std::vector<PackageCase>* cases : {&package.manifest.selfTests, &package.manifest.examples}) {
        for (const PackageCase& each : *cases) {
            check(each.inputs);
            check(each.outputs.value_or(References()));
        }
    }
}

}  // namespace

void suitCartonsReader(Package& package, Diagnostics& losses, Progress& progress) {
    package.contentOf(manifestPath).verifyUnchanged();  // a file that was cut reads as zeros, which are no text
    respellAsUtf8(package, manifestPath, progress);
    if (!package.files.contains(indexPath))
        package.setFile(indexPath, Bytes::copyOf(asBytes("tensor = []\n")));
    if (!isAtHand(package, indexPath))
        return;
    const Result<> outcome =
        attempt([&] { checkReferences(package, checkEntries(package, completedIndex(package, progress), progress)); });
    progress.checkCancelled();
    if (outcome)
        return;
    // A file that changed under us would explain the failure.
    for (const auto& [path, file] : package.files) {
        if (file.content)
            file.content->verifyUnchanged();
    }
    losses.push_back(harmThat("Carton's library would not read this package: " + outcome.error().cause + ".",
                              "Correct carton.toml or tensor_data/index.toml."));
}

}  // namespace ember
