#include "core/api/json/package.h"

#include "core/api/json/values.h"

#include <map>

namespace ember::api {
namespace {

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

Json casesJson(const std::vector<PackageCase>& cases, std::string_view outputsKey) {
    const auto referencesJson = [](const References& references) {
        return Json(std::map(references.begin(), references.end()));
    };
    Json list = Json::array();
    for (const PackageCase& each : cases)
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

Json caseResultJson(const CaseResult& result) {
    const bool ran = !result.actual.empty();
    return objectOf({{"name", result.name},
                     {"status", nameOf(result.status)},
                     {"max_abs", result.maxAbs ? Json(*result.maxAbs) : Json()},
                     {"ms", ran ? Json(result.seconds * 1000) : Json()},
                     {"message", textOrNull(result.message)}});
}

}  // namespace ember::api
