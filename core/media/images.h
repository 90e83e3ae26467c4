#pragma once

#include "core/base/error.h"
#include "core/media/picture.h"
#include "core/model/graph.h"
#include "core/model/model.h"

#include <array>

namespace ember::media {

/// A channel's value becomes (pixel / 255 − mean) / deviation. The figures are in RGB order.
struct Normalisation {
    std::string_view name;  ///< Stable, for scripts: "imagenet"
    std::string_view description;
    std::array<double, 3> mean;
    std::array<double, 3> deviation;
};

/// The first is the default.
std::span<const Normalisation> normalisations();

/// The file that says how pictures are prepared for a Hugging Face model.
struct Preprocessor {
    std::filesystem::path file;  ///< For messages. Empty where the model has none.
    std::string content;
    std::string modelType;            ///< Tells the kind of processor where the file does not.
    std::optional<Error> unreadable;  ///< Matters only once a picture is given.

    bool empty() const { return file.empty(); }
};

struct ImageOptions {
    enum class Fit { Stretch, Crop, Pad };  ///< Crop keeps the centre; Pad adds black bars.

    std::optional<Fit> fit;  ///< By default as the preprocessor says, or else Stretch.
    bool bgr = false;
    bool invert = false;        ///< For dark ink on paper, where the model knows light on dark.
    std::string normalisation;  ///< A preset's name. An input of integers takes the pixels as they are.
    Preprocessor preprocessor;  ///< If there is one, it settles `fit` and `normalisation` where those are open.
};

/// How an input holds a picture, as guessed from its shape.
struct ImageLayout {
    std::size_t channels = 3;
    bool channelsLast = false;
    std::size_t height = 0;  ///< Zero where the axis is open, so that a picture keeps its size.
    std::size_t width = 0;
};
/// Nothing where the input cannot be a picture. A row of 784 values counts as a grey one of 28 × 28.
std::optional<ImageLayout> imageLayoutOf(const ValueType& type);

/// The picture as the model will see it, but for channel order and normalisation: for a preview.
Picture fitted(const Picture& picture, const ImageLayout& layout, const ImageOptions& options);
/// A batch of a fixed size is filled with copies.
Tensor inputFromPicture(const Picture& picture, const Value& input, const ImageOptions& options);

/// From the model's processor_config.json, its preprocessor_config.json or timm's config.json, in that order.
Preprocessor preprocessorOf(const Model& model);

// These fail where the file asks for a step that we do not have, and name the option that takes its place.
Picture resizedAsStated(const Picture& picture, const Preprocessor& preprocessor);
Normalisation statedNormalisation(const Preprocessor& preprocessor);
bool statesBgr(const Preprocessor& preprocessor);

}  // namespace ember::media
