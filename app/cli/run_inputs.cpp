#include "app/cli/run_inputs.h"

namespace ember::cli {

std::vector<OptionSpec> inputOptions() {
    std::vector<std::string> presets;
    for (const media::Normalisation& preset : media::normalisations())
        presets.emplace_back(preset.name);
    using Takes = OptionSpec::Takes;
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

api::InputRequest inputRequestOf(const Invocation& invocation) {
    using Fit = media::ImageOptions::Fit;
    api::InputRequest request{.restIsRandom = invocation.has("--random"),
                              .sizes = invocation.sizes("--size"),
                              .seed = invocation.wholeNumber("--seed", 0),
                              .image = {.bgr = invocation.has("--bgr"),
                                        .invert = invocation.has("--invert"),
                                        .normalisation = invocation.text("--normalise")}};
    if (const std::string fit = invocation.text("--fit"); !fit.empty())
        request.image.fit = fit == "crop" ? Fit::Crop : fit == "pad" ? Fit::Pad : Fit::Stretch;
    for (const auto& [option, text] : invocation.given()) {
        if (option == "--input")
            request.given.push_back({.content = std::filesystem::path(text)});
        else if (option == "--value")
            request.given.push_back({.content = text});
    }
    return request;
}

}  // namespace ember::cli
