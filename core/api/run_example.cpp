#include "core/api/run_example.h"

#include "core/api/json/package.h"
#include "core/api/json/values.h"
#include "core/api/running/saving.h"
#include "core/base/error.h"
#include "core/base/text.h"

#include <fmt/format.h>

namespace ember::api {
namespace {

const PackageCase& exampleOf(const Model& model, const std::string& name) {
    const Package* package = model.package.get();
    std::vector<std::string> names;
    for (std::size_t index = 0; package != nullptr && index < package->manifest.examples.size(); ++index) {
        if (names.emplace_back(package->manifest.examples[index].name) == name)
            return package->manifest.examples[index];
    }
    if (const std::uint64_t number = parseIndex(name).value_or(0); number >= 1 && number <= names.size())
        return package->manifest.examples[number - 1];
    fail({.code = ErrorCode::InvalidArgument,
          .file = model.origin.file,
          .cause = fmt::format("there is no example '{}'", name),
          .remedy = names.empty() ? "Only a Carton package has examples, and this has none."
                                  : "Give the name or the number of one: " + listSome(names, 10) + "."});
}

std::vector<runtime::NamedTensor> tensorsIn(const PackageData& outputs) {
    std::vector<runtime::NamedTensor> arrays;
    for (const auto& [name, datum] : outputs) {
        if (!datum.tensor)
            fail(ErrorCode::Unsupported,
                 fmt::format("the output '{}' is {}, and only numbers can be saved", name, datum.summary()));
        arrays.push_back({name, *datum.tensor});
    }
    return arrays;
}

}  // namespace

ExampleReport runExample(const ExampleRequest& request, Progress& progress) {
    const Snapshot model = request.model.load(progress);
    const PackageCase& example = exampleOf(*model, request.example);
    ExampleReport report{CaseRunner(model, request.tolerance).run(example, progress)};
    if (report.result.actual.empty() && !report.result.message.empty())
        fail({.code = ErrorCode::Unsupported,
              .file = model->origin.file,
              .cause = "the example cannot run: " + report.result.message});
    if (!request.outputsFile.empty())
        report.notes = saveTensors(tensorsIn(report.result.actual), request.outputsFile, request.replace, progress);
    return report;
}

Json toJson(const ExampleReport& report, OptionNames /*names*/) {
    Json outputs = Json::array();
    for (const auto& [name, datum] : report.result.actual)
        outputs.push_back(objectOf({{"name", name},
                                    {"dtype", datum.tensor ? datum.tensor->typeName() : datum.dtype},
                                    {"shape", datum.shape}}));
    return objectOf({{"outputs", outputs}, {"example", caseResultJson(report.result)}});
}

}  // namespace ember::api
