#pragma once

#include "core/formats/format.h"

#include <array>

namespace ember::api {

/// What an export is for. It settles the format and the layout, and which choices are left to make.
enum class Purpose { Burn, OlderBurn, PyTorch, HuggingFace, HubFolder, LlamaCpp, OnnxRuntime, Carton, AsItIs, Other };

inline constexpr std::array allPurposes{
    Purpose::Burn,     Purpose::OlderBurn,   Purpose::PyTorch, Purpose::HuggingFace, Purpose::HubFolder,
    Purpose::LlamaCpp, Purpose::OnnxRuntime, Purpose::Carton,  Purpose::AsItIs,      Purpose::Other};

/// The id of its usual format; empty where the user or the source picks it.
std::string formatOf(Purpose purpose);
/// The purpose that a format implies by itself.
Purpose purposeOf(const FormatInfo& format);
/// The purpose that these options describe. Where they name no format, the likeliest for this model.
Purpose purposeFor(const Model& model, const ExportOptions& options);

/// A way to save a model, under the name that Burn has for it.
struct Recorder {
    std::string title;
    std::string format;
    std::string extension;
    std::string preset;  ///< Empty for one whose precision is free.
};
const std::vector<Recorder>& allRecorders();

}  // namespace ember::api
