#pragma once

#include "core/media/picture.h"

#include <array>

namespace ember::media {

/// A channel's value becomes (pixel / 255 − mean) / deviation. The figures are in RGB order.
struct Normalisation {
    std::string_view name;  ///< Stable, for scripts: "imagenet"
    std::string_view description;
    std::array<double, 3> mean;
    std::array<double, 3> deviation;
};

/// The preprocessor_config.json of a Hugging Face model: beside it or, for "onnx/model.onnx", one folder up. Empty
/// where there is none.
std::filesystem::path preprocessorBeside(const std::filesystem::path& model);

// These fail where the file asks for a step that we do not have, and name the option that takes its place.
Picture resizedAsStated(const Picture& picture, const std::filesystem::path& preprocessor);
Normalisation statedNormalisation(const std::filesystem::path& preprocessor);
bool statesBgr(const std::filesystem::path& preprocessor);

}  // namespace ember::media
