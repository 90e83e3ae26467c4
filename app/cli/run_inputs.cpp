#include "app/cli/run_inputs.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/graph/inference.h"
#include "core/api/inputs.h"

#include <fmt/core.h>

#include <algorithm>

namespace ember::cli {
namespace {

using runtime::ImageOptions;

/// The input that NAME=REST names, and the rest. A graph with one input needs no name.
std::pair<Value, std::string> assignmentOf(const Invocation::Given& given, const Graph& graph) {
    const std::string& text = given.value;
    for (const Value& input : graph.inputs) {
        if (text.starts_with(input.name + "="))
            return {input, text.substr(input.name.size() + 1)};
    }
    const std::vector<Value> required = graph.requiredInputs();
    std::error_code ignored;
    if (required.size() == 1 && (text.find('=') == std::string::npos || std::filesystem::exists(text, ignored)))
        return {required[0], text};
    std::vector<std::string> names(required.size());
    std::ranges::transform(required, names.begin(), [](const Value& input) {
        return fmt::format("'{}' ({})", input.name, formatType(input.type));
    });
    fail(ErrorCode::InvalidArgument, fmt::format("{} {} names no input of the graph", given.name, text),
         fmt::format("Put a name and = in front. The graph takes {}.", names.empty() ? "nothing" : join(names, ", ")));
}

}  // namespace

SymbolSizes sizesOf(const Invocation& invocation, const Graph& graph) {
    const std::vector<std::string> symbols = symbolsOf(graph);
    SymbolSizes sizes;
    for (const auto& [option, text] : invocation.given()) {
        if (option != "--size")
            continue;
        const std::string symbol = text.substr(0, text.rfind('='));
        const auto size = parseIndex(std::string_view(text).substr(text.rfind('=') + 1));
        if (!size || std::ranges::count(symbols, symbol) == 0)
            fail(ErrorCode::InvalidArgument, fmt::format("--size takes SYMBOL=NUMBER, not '{}'", text),
                 fmt::format("The symbols of this graph: {}.", symbols.empty() ? "none" : join(symbols, ", ")));
        sizes[symbol] = *size;
    }
    return sizes;
}

std::vector<Option> inputOptions() {
    std::vector<std::string> presets;
    for (const runtime::Normalisation& preset : runtime::normalisations())
        presets.emplace_back(preset.name);
    using Takes = Option::Takes;
    return {{"--input", "An input from a .npy, an ONNX .pb or a picture", Takes::Values, "NAME=FILE"},
            {"--value", "An input from numbers, such as 1,2,3 or [[1,2],[3,4]]", Takes::Values, "NAME=TEXT"},
            flag("--random", "Fill the other inputs with random values"),
            {"--size", "The size of a named axis, for --random and --value", Takes::Values, "SYMBOL=N"},
            {"--seed", "For --random and for random operators; the default is 0", Takes::Value, "N"},
            {"--fit", "How a picture gets the input's size", Takes::Value, "HOW", {"stretch", "crop", "pad"}},
            {"--normalise", "How pixels become floats; by default as preprocessor_config.json says, or from 0 to 1",
             Takes::Value, "NAME", presets},
            flag("--bgr", "Give a picture's channels as blue, green, red"),
            flag("--invert", "Swap light and dark in a picture")};
}

runtime::Inputs inputsOf(const Invocation& invocation, const Graph& graph) {
    using Fit = ImageOptions::Fit;
    ImageOptions image{.bgr = invocation.has("--bgr"),
                       .invert = invocation.has("--invert"),
                       .normalisation = invocation.text("--normalise"),
                       .preprocessor = runtime::preprocessorBeside(invocation.text("MODEL"))};
    if (const std::string fit = invocation.text("--fit"); !fit.empty())
        image.fit = fit == "crop" ? Fit::Crop : fit == "pad" ? Fit::Pad : Fit::Stretch;
    std::vector<runtime::InputSource> sources;
    std::set<std::string> named;
    for (const Invocation::Given& given : invocation.given()) {
        if (given.name != "--input" && given.name != "--value")
            continue;
        const auto [input, text] = assignmentOf(given, graph);
        if (!named.insert(input.name).second)
            fail(ErrorCode::InvalidArgument, fmt::format("the input '{}' is given twice", input.name));
        if (given.name == "--value")
            sources.push_back({input, text});
        else
            sources.push_back({input, runtime::inputFromFile(text, input, image, invocation.progress())});
    }
    for (const Value& input : graph.requiredInputs()) {
        if (invocation.has("--random") && !named.contains(input.name))
            sources.push_back({input});
    }
    return runtime::inputsFrom(std::move(sources), sizesOf(invocation, graph), invocation.wholeNumber("--seed", 0));
}

}  // namespace ember::cli
