#include "app/cli/package_output.h"

#include "app/cli/terminal.h"
#include "core/base/text.h"

#include <fmt/core.h>

namespace ember::cli {
namespace {

using namespace carton;

Json textOrNull(const std::string& text) {
    return text.empty() ? Json() : Json(text);
}

Json specsJson(const std::vector<TensorSpec>& specs) {
    Json list = Json::array();
    for (const TensorSpec& spec : specs) {
        Json shape = spec.shape.index() == 0 ? Json(std::get<0>(spec.shape)) : Json::array();
        for (const Dimension& axis : spec.shape.index() == 1 ? std::get<1>(spec.shape) : std::vector<Dimension>())
            shape.push_back(axis.size ? Json(*axis.size) : Json(axis.symbol.empty() ? "*" : axis.symbol));
        list.push_back(objectOf({{"name", spec.name},
                                 {"dtype", spec.dtype},
                                 {"shape", shape},
                                 {"description", textOrNull(spec.description)},
                                 {"internal_name", textOrNull(spec.internalName)}}));
    }
    return list;
}

Json casesJson(const std::vector<Case>& cases, std::string_view outputsKey) {
    const auto referencesJson = [](const References& references) {
        return Json(std::map(references.begin(), references.end()));
    };
    Json list = Json::array();
    for (const Case& each : cases)
        list.push_back(objectOf({{"name", each.name},
                                 {"description", textOrNull(each.description)},
                                 {"inputs", referencesJson(each.inputs)},
                                 {outputsKey, each.outputs ? referencesJson(*each.outputs) : Json()}}));
    return list;
}

}  // namespace

Json manifestJson(const Package& package) {
    const Manifest& manifest = package.manifest;
    Json json = objectOf({{"spec_version", manifest.specVersion}, {"model_hash", textOrNull(package.modelHash)}});
    for (const std::string_view key : cardKeys)
        json[std::string(key)] = manifest.card.contains(key) ? Json(manifest.cardText(key)) : Json();
    Json files = Json::array();
    for (const auto& [path, file] : package.files)
        files.push_back(objectOf({{"path", path},
                                  {"bytes", file.content ? Json(file.content->size()) : Json()},
                                  {"sha256", textOrNull(file.hash)},
                                  {"urls", file.urls},
                                  {"symlink", textOrNull(file.symlink)}}));
    json.update(objectOf({{"required_platforms", manifest.platforms},
                          {"inputs", specsJson(manifest.inputs)},
                          {"outputs", specsJson(manifest.outputs)},
                          {"self_tests", casesJson(manifest.selfTests, "expected_out")},
                          {"examples", casesJson(manifest.examples, "sample_out")},
                          {"runner", objectOf({{"runner_name", manifest.runner},
                                               {"required_framework_version", manifest.frameworkVersion},
                                               {"runner_compat_version", manifest.compatVersion},
                                               {"opts", toJson(manifest.options)}})},
                          {"files", files}}));
    return json;
}

void printManifest(const Package& package) {
    const Manifest& manifest = package.manifest;
    Table table("ll");
    for (const std::string_view key : cardKeys) {
        if (manifest.card.contains(key))
            table.add({std::string(key), shortened(manifest.cardText(key))});
    }
    table.add({"model hash", package.modelHash.empty() ? "none" : package.modelHash});
    table.add({"runner", fmt::format("{} {}, compat version {}", manifest.runner, manifest.frameworkVersion,
                                     manifest.compatVersion)});
    for (const Child& option : manifest.options)
        table.add({"option", option.name + " = " + formatValue(*option.node)});
    table.add({"platforms", manifest.platforms.empty() ? "any" : join(manifest.platforms, ", ")});
    for (const auto& [title, specs] : {std::pair{"input", &manifest.inputs}, {"output", &manifest.outputs}}) {
        for (const TensorSpec& spec : *specs)
            table.add({title, fmt::format("{}: {} {}", spec.name, spec.dtype, spec.shapeText())});
    }
    for (const auto& [title, cases] : {std::pair{"self-test", &manifest.selfTests}, {"example", &manifest.examples}}) {
        for (const Case& each : *cases)
            table.add({title, each.name + (each.description.empty() ? "" : ": " + shortened(each.description))});
    }
    for (const auto& [path, file] : package.files)
        table.add(
            {"holds", fmt::format("{} ({})", path, file.content ? formatBytes(file.content->size()) : file.fault)});
    printLine();
    table.print();
}

Json resultJson(const runtime::CaseResult& result) {
    const bool ran = !result.actual.empty();
    return objectOf({{"name", result.name},
                     {"status", nameOf(result.status)},
                     {"max_abs", result.maxAbs ? Json(*result.maxAbs) : Json()},
                     {"ms", ran ? Json(result.seconds * 1000) : Json()},
                     {"message", textOrNull(result.message)}});
}

}  // namespace ember::cli
