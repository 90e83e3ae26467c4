#include "core/media/images.h"

#include "core/base/error.h"
#include "core/base/platform/mapped_file.h"
#include "core/base/text_file.h"
#include "core/model/assets.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>

namespace ember::media {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

constexpr Limit configBytes{"bytes in a preprocessor's config", 1 << 20};
constexpr Limit side{"pixels on a side of a picture", 1 << 12};
// Pillow's numbers for the two filters.
constexpr int bilinear = 2;
constexpr int bicubic = 3;

/// `option` takes the place of the step that the file asks for.
[[noreturn]] void refuse(const fs::path& file, Option option, const std::string& why = {}) {
    fail({.code = ErrorCode::Unsupported,
          .file = file.string(),
          .cause = "pictures cannot be prepared as this file says" + (why.empty() ? why : ": " + why),
          .remedy =
              option == Option::Fit ? "Choose how the picture gets its size." : "Choose how its pixels become floats.",
          .option = option});
}

/// timm's settings for evaluation, under transformers' keys.
Json fromTimm(const Json& stated) {
    const Json& size = stated.at("input_size");
    const std::string filter = stated.value("interpolation", "bicubic");
    const bool isUsual = stated.value("crop_mode", "center") == "center" && size.at(1) == size.at(2) &&
                         (filter == "bilinear" || filter == "bicubic");
    return {
        {"image_processor_type", "timm"},
        {"size",
         {{"shortest_edge", std::floor(size.at(1).get<double>() / std::max(stated.value("crop_pct", 0.875), 0.01))}}},
        {"resample", !isUsual              ? -1
                     : filter == "bicubic" ? bicubic
                                           : bilinear},
        {"do_center_crop", true},
        {"crop_size", size.at(1)},
        {"image_mean", stated.at("mean")},
        {"image_std", stated.at("std")}};
}

/// Calls `read` with the file's settings, of which those that are null count as absent.
template <typename Read>
auto withSettings(const fs::path& file, Option option, Read read) {
    const Bytes bytes = mapFile(file);
    configBytes.check(bytes.size());
    try {
        Json settings =
            Json::parse(decodeText(bytes).text(), [](int depth, Json::parse_event_t event, const Json& value) {
                limits::nesting.check(depth);
                return event != Json::parse_event_t::value || !value.is_null();
            });
        if (settings.contains("image_processor"))
            return read(settings.at("image_processor"));
        return read(settings.contains("pretrained_cfg") ? fromTimm(settings.at("pretrained_cfg")) : settings);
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

/// Of half a pixel, transformers drops the half, and torchvision rounds it to even.
Picture centreOf(const Picture& picture, std::size_t width, std::size_t height, bool rounds = false) {
    const auto offset = [&](std::size_t from, std::size_t to) {
        const auto excess = static_cast<std::ptrdiff_t>(from - to);
        return -(rounds && excess > 0 ? std::lrint(static_cast<double>(excess) / 2) : excess >> 1);
    };
    return placed(picture, width, height, offset(picture.width, width), offset(picture.height, height));
}

}  // namespace

fs::path preprocessorBeside(const fs::path& model) {
    if (model.empty())
        return {};
    std::error_code ignored;
    const fs::path whole = fs::absolute(model, ignored);
    const fs::path folder = fs::is_directory(whole, ignored) ? whole : whole.parent_path();
    for (const fs::path& place : {folder, folder.filename() == "onnx" ? folder.parent_path() : folder}) {
        if (fs::is_regular_file(place / "preprocessor_config.json", ignored))
            return place / "preprocessor_config.json";
        for (const auto& [name, key] :
             {std::pair("processor_config.json", "image_processor"), {"config.json", "pretrained_cfg"}}) {
            if (const NodePtr settings = Assets::beside(place / name).json(name);
                settings && settings->find(key) != nullptr)
                return place / name;
        }
    }
    return {};
}

Picture resizedAsStated(const Picture& picture, const fs::path& preprocessor) {
    return withSettings(preprocessor, Option::Fit, [&](const Json& settings) {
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
        return centreOf(result, width, height, settings.value("image_processor_type", "") == "timm");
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
