#include "core/media/images.h"

#include "core/base/error.h"
#include "core/base/platform/mapped_file.h"

#include <nlohmann/json.hpp>

#include <algorithm>

namespace ember::media {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

constexpr Limit configBytes{"bytes in a preprocessor's config", 1 << 20};
constexpr Limit side{"pixels on a side of a picture", 1 << 12};

/// `option` takes the place of the step that the file asks for.
[[noreturn]] void refuse(const fs::path& file, Option option, const std::string& why = {}) {
    fail({.code = ErrorCode::Unsupported,
          .file = file.string(),
          .cause = "pictures cannot be prepared as this file says" + (why.empty() ? why : ": " + why),
          .remedy =
              option == Option::Fit ? "Choose how the picture gets its size." : "Choose how its pixels become floats.",
          .option = option});
}

/// Calls `read` with the file's settings, of which those that are null count as absent.
template <typename Read>
auto withSettings(const fs::path& file, Option option, Read read) {
    const Bytes bytes = mapFile(file);
    configBytes.check(bytes.size());
    try {
        Json settings = Json::parse(bytes.text(), [](int depth, Json::parse_event_t event, const Json& value) {
            limits::nesting.check(depth);
            return event != Json::parse_event_t::value || !value.is_null();
        });
        return read(settings);
    } catch (const Json::exception& error) {
        // The library puts its own code for the error first, in brackets.
        const std::string text = error.what();
        refuse(file, option, text.substr(text.find(' ') + 1));
    }
}

std::size_t sideOf(const Json& number) {
    const auto length = number.get<std::size_t>();
    side.check(length);
    return std::max<std::size_t>(length, 1);
}

/// The width and the height; old files give one number for both.
std::pair<std::size_t, std::size_t> sidesOf(const Json& size) {
    return size.is_number() ? std::pair(sideOf(size), sideOf(size))
                            : std::pair(sideOf(size.at("width")), sideOf(size.at("height")));
}

/// What one number as the size means depends on the model.
bool keepsProportions(const Json& settings) {
    const std::string type = settings.value("image_processor_type", settings.value("feature_extractor_type", ""));
    return std::ranges::any_of(std::array{"Bit", "CLIP", "ChineseCLIP", "ConvNext", "Mobile"},
                               [&](const char* family) { return type.starts_with(family); });
}

Picture withShorterSide(const Picture& picture, std::size_t length, Filter filter) {
    const std::size_t shorter = std::min(picture.width, picture.height);
    return resized(picture, picture.width * length / shorter, picture.height * length / shorter, filter);
}

Picture centreOf(const Picture& picture, std::size_t width, std::size_t height) {
    const auto offset = [](std::size_t from, std::size_t to) { return -(static_cast<std::ptrdiff_t>(from - to) >> 1); };
    return placed(picture, width, height, offset(picture.width, width), offset(picture.height, height));
}

}  // namespace

fs::path preprocessorBeside(const fs::path& model) {
    constexpr std::string_view name = "preprocessor_config.json";
    std::error_code ignored;
    const fs::path folder = fs::absolute(model, ignored).parent_path();
    for (const fs::path& place : {folder, folder.filename() == "onnx" ? folder.parent_path() : folder}) {
        if (!model.empty() && fs::is_regular_file(place / name, ignored))
            return place / name;
    }
    return {};
}

Picture resizedAsStated(const Picture& picture, const fs::path& preprocessor) {
    return withSettings(preprocessor, Option::Fit, [&](const Json& settings) {
        // Pillow's numbers for the two.
        constexpr int bilinear = 2;
        constexpr int bicubic = 3;
        const int resample = settings.value("resample", bilinear);
        const Filter filter = resample == bicubic ? Filter::Bicubic : Filter::Bilinear;
        Picture result = picture;
        if (settings.value("do_resize", true)) {
            const Json& size = settings.at("size");
            const bool isEdge = size.is_number() ? keepsProportions(settings) : size.contains("shortest_edge");
            if ((resample != bilinear && resample != bicubic) || size.contains("longest_edge") ||
                settings.contains("max_size") || settings.value("keep_aspect_ratio", false))
                refuse(preprocessor, Option::Fit);
            const auto [width, height] = sidesOf(isEdge && size.is_object() ? size.at("shortest_edge") : size);
            const double kept = settings.value("crop_pct", 0.0);
            // From this size on, ConvNeXt's processor stretches in place of cropping.
            constexpr std::size_t stretched = 384;
            if (!isEdge || (kept > 0 && width >= stretched))
                result = resized(picture, width, height, filter);
            else if (kept > 0)
                return centreOf(
                    withShorterSide(picture, sideOf(static_cast<double>(width) / std::max(kept, 0.01)), filter), width,
                    width);
            else
                result = withShorterSide(picture, width, filter);
        }
        if (!settings.value("do_center_crop", false))
            return result;
        const auto [width, height] = sidesOf(settings.at("crop_size"));
        return centreOf(result, width, height);
    });
}

Normalisation statedNormalisation(const fs::path& preprocessor) {
    return withSettings(preprocessor, Option::Normalise, [&](const Json& settings) {
        if (settings.value("rescale_offset", false) || settings.value("include_top", false))
            refuse(preprocessor, Option::Normalise);
        const double white =
            settings.value("do_rescale", true) ? 255 * settings.value("rescale_factor", 1 / 255.0) : 255;
        const bool normalises = settings.value("do_normalize", settings.contains("image_mean"));
        const auto figure = [&](const char* key, std::size_t channel) {
            const Json& figures = settings.at(key);
            return (figures.is_array() ? figures.at(figures.size() == 1 ? 0 : channel) : figures).get<double>();
        };
        Normalisation stated{};
        for (std::size_t channel = 0; channel < stated.mean.size(); ++channel) {
            stated.mean[channel] = (normalises ? figure("image_mean", channel) : 0) / white;
            stated.deviation[channel] = (normalises ? figure("image_std", channel) : 1) / white;
        }
        return stated;
    });
}

bool statesBgr(const fs::path& preprocessor) {
    return withSettings(preprocessor, Option::Normalise,
                        [](const Json& settings) { return settings.value("do_flip_channel_order", false); });
}

}  // namespace ember::media
