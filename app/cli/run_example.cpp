#include "app/cli/run_example.h"

#include "app/cli/package_output.h"
#include "app/cli/terminal.h"
#include "core/base/error.h"
#include "core/base/text.h"
#include "core/api/run_saving.h"

#include <fmt/core.h>

#include <algorithm>

namespace ember::cli {
namespace {

using namespace carton;

const Case& exampleOf(const Model& model, const std::string& name) {
    const Package* package = packageOf(model);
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

void saveOutputs(const Data& outputs, const Invocation& invocation) {
    std::vector<runtime::NamedTensor> arrays;
    for (const auto& [name, datum] : outputs) {
        if (!datum.tensor)
            fail(ErrorCode::Unsupported,
                 fmt::format("the output '{}' is {}, and only numbers can be saved", name, datum.summary()));
        arrays.push_back({name, *datum.tensor});
    }
    for (const std::string& note :
         runtime::saveTensors(arrays, invocation.text("--output"), invocation.replace(), invocation.progress()))
        printErrorLine("note: " + note);
}

}  // namespace

ExitStatus runExample(const Invocation& invocation) {
    constexpr std::array understood{"MODEL",     "--example", "--output", "--force", "--json",
                                    "--threads", "--links",   "--atol",   "--rtol"};
    for (const Invocation::Given& given : invocation.given()) {
        if (std::ranges::count(understood, given.name) == 0)
            fail(ErrorCode::InvalidArgument, given.name + " does not go with --example",
                 "Unpack the example's inputs, and give them with --input.");
    }
    const Snapshot model = invocation.open("MODEL");
    const Case& example = exampleOf(*model, invocation.text("--example"));
    const Tolerance tolerance = invocation.tolerance(runtime::defaultTestTolerance);
    const runtime::CaseResult result = runtime::CaseRunner(model, tolerance).run(example, invocation.progress());
    if (result.actual.empty() && !result.message.empty())
        fail({.code = ErrorCode::Unsupported,
              .file = model->origin.file,
              .cause = "the example cannot run: " + result.message});
    if (invocation.has("--output"))
        saveOutputs(result.actual, invocation);

    Table table("llll");
    Json outputs = Json::array();
    for (const auto& [name, datum] : result.actual) {
        const auto packaged = std::ranges::find(result.expected, name, &Data::value_type::first);
        table.add({name, "now", datum.summary(), datum.glimpse()});
        if (packaged != result.expected.end())
            table.add({"", "packaged", packaged->second.summary(), packaged->second.glimpse()});
        outputs.push_back(objectOf({{"name", name},
                                    {"dtype", datum.tensor ? datum.tensor->typeName() : datum.dtype},
                                    {"shape", datum.shape}}));
    }
    if (invocation.wantsJson()) {
        printJson(objectOf({{"outputs", outputs}, {"example", resultJson(result)}}));
        return Success;
    }
    table.print();
    printLine(!result.message.empty() ? "Beside the packaged result, " + result.message + "."
              : result.maxAbs         ? "It agrees with the packaged result; the largest difference is " +
                                    formatNumber(*result.maxAbs) + "."
                              : "There are no numbers to compare.");
    return Success;
}

}  // namespace ember::cli
