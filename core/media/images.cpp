#include "core/media/images.h"

#include "core/base/error.h"
#include "core/base/transformed.h"
#include "core/tensor/views.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <ranges>

namespace ember::media {
namespace {

constexpr std::size_t longestSide = 1 << 13;

constexpr Normalisation presets[] = {
    {"unit", "From 0 to 1", {0, 0, 0}, {1, 1, 1}},
    {"imagenet", "ImageNet's mean and deviation", {0.485, 0.456, 0.406}, {0.229, 0.224, 0.225}},
    {"symmetric", "From −1 to 1", {0.5, 0.5, 0.5}, {0.5, 0.5, 0.5}},
    {"mnist", "MNIST's mean and deviation", {0.1307, 0.1307, 0.1307}, {0.3081, 0.3081, 0.3081}},
    {"raw", "From 0 to 255", {0, 0, 0}, {1 / 255.0, 1 / 255.0, 1 / 255.0}},
};

const Normalisation& presetNamed(std::string_view name) {
    const auto* found = name.empty() ? presets : std::ranges::find(presets, name, &Normalisation::name);
    if (found == std::end(presets))
        fail(ErrorCode::InvalidArgument, fmt::format("there is no normalisation '{}'", name),
             "Choose unit, imagenet, symmetric, mnist or raw.");
    return *found;
}

Picture withChannels(const Picture& picture, std::size_t channels, bool inverts) {
    Picture result{picture.width, picture.height, channels,
                   std::vector<std::uint8_t>(picture.width * picture.height * channels)};
    for (std::size_t index = 0; index < result.pixels.size(); ++index) {
        const std::uint8_t* pixel = &picture.pixels[index / channels * picture.channels];
        // ITU-R 601's luma, in Pillow's fixed point.
        const int value = channels < picture.channels
                              ? (19595 * pixel[0] + 38470 * pixel[1] + 7471 * pixel[2] + 32768) >> 16
                              : pixel[index % channels % picture.channels];
        result.pixels[index] = inverts ? 255 - value : value;
    }
    return result;
}

/// As ImageOps.fit of Pillow.
Picture cropped(const Picture& picture, std::size_t width, std::size_t height) {
    const auto across = static_cast<double>(picture.width);
    const auto down = static_cast<double>(picture.height);
    const double ratio = static_cast<double>(width) / static_cast<double>(height);
    const double side = (across - std::min(across, down * ratio)) / 2;
    const double top = (down - std::min(down, across / ratio)) / 2;
    return resized(picture, width, height, Filter::Bilinear, {side, top, across - side, down - top});
}

/// As ImageOps.pad, which rounds halves to even.
Picture padded(const Picture& picture, std::size_t width, std::size_t height) {
    const auto share = [](std::size_t whole, std::size_t part, std::size_t of) {
        return std::lrint(static_cast<double>(part) / static_cast<double>(of) * static_cast<double>(whole));
    };
    const Picture inner =
        resized(picture, std::clamp<std::size_t>(share(height, picture.width, picture.height), 1, width),
                std::clamp<std::size_t>(share(width, picture.height, picture.width), 1, height), Filter::Bilinear);
    return placed(inner, width, height, share(width - inner.width, 1, 2), share(height - inner.height, 1, 2));
}

/// The layout, and how many axes at the end of the shape hold one picture.
std::optional<std::pair<ImageLayout, std::size_t>> guessLayout(const ValueType& type) {
    if (!type.shape || type.shape->empty() || type.shape->size() > 4 || type.element == ElementType::Bool)
        return std::nullopt;
    Shape sizes;
    for (const Dimension& axis : *type.shape | std::views::reverse)
        sizes.push_back(axis.size.value_or(0));
    const auto isChannels = [](std::uint64_t size) { return size == 1 || size == 3; };
    const auto areSides = [](std::uint64_t a, std::uint64_t b) {
        return a != 1 && b != 1 && std::max(a, b) <= longestSide;
    };
    if (sizes.size() >= 3 && isChannels(sizes[2]) && areSides(sizes[1], sizes[0]) &&
        (sizes.size() == 4 || sizes[2] == 3 || sizes[0] * sizes[1] > 0))
        return {{{sizes[2], false, sizes[1], sizes[0]}, 3}};
    if (sizes.size() >= 3 && isChannels(sizes[0]) && areSides(sizes[2], sizes[1]))
        return {{{sizes[0], true, sizes[2], sizes[1]}, 3}};
    constexpr std::uint64_t digit = 28;
    if (sizes.size() <= 2 && sizes[0] == digit * digit)
        return {{{1, false, digit, digit}, 1}};
    if (sizes.size() >= 2 && sizes.size() <= 3 && sizes[0] == sizes[1] && sizes[0] >= 8 && sizes[0] <= longestSide)
        return {{{1, false, sizes[1], sizes[0]}, 2}};
    return std::nullopt;
}

}  // namespace

std::span<const Normalisation> normalisations() {
    return presets;
}

std::optional<ImageLayout> imageLayoutOf(const ValueType& type) {
    const auto guess = guessLayout(type);
    return guess ? std::optional(guess->first) : std::nullopt;
}

Picture fitted(const Picture& picture, const ImageLayout& layout, const ImageOptions& options) {
    if (picture.pixels.empty() || picture.pixels.size() != picture.width * picture.height * picture.channels)
        fail(ErrorCode::InvalidArgument, "the picture is empty");
    Picture source = withChannels(picture, layout.channels, options.invert);
    if (!options.fit && !options.preprocessor.empty())
        source = resizedAsStated(source, options.preprocessor);
    const std::size_t width = layout.width > 0 ? layout.width : source.width;
    const std::size_t height = layout.height > 0 ? layout.height : source.height;
    return options.fit == ImageOptions::Fit::Crop  ? cropped(source, width, height)
           : options.fit == ImageOptions::Fit::Pad ? padded(source, width, height)
                                                   : resized(source, width, height, Filter::Bilinear);
}

Tensor inputFromPicture(const Picture& picture, const Value& input, const ImageOptions& options) {
    const auto guess = guessLayout(input.type);
    if (!guess)
        fail(ErrorCode::InvalidArgument,
             fmt::format("the input '{}' is {}, which is not the shape of a picture", input.name,
                         formatType(input.type)),
             "Give a tensor in a .npy file.");
    const auto& [layout, pictureAxes] = *guess;
    const Picture seen = fitted(picture, layout, options);
    const DType dtype = dtypeOf(input.type.element).value_or(DType::F32);
    if (dtype == DType::I8)
        fail(ErrorCode::InvalidArgument,
             fmt::format("the input '{}' is i8, which cannot hold pixels of up to 255", input.name),
             "Quantise the picture as the model expects, and give it as a .npy file.");
    const bool isStated = options.normalisation.empty() && !options.preprocessor.empty();
    const Normalisation preset =
        isStated ? statedNormalisation(options.preprocessor) : presetNamed(options.normalisation);
    const bool bgr = options.bgr || (isStated && statesBgr(options.preprocessor));
    const std::size_t area = seen.width * seen.height;
    std::vector<double> values(seen.pixels.size());
    for (std::size_t index = 0; index < values.size(); ++index) {
        const std::size_t colour = index % seen.channels;
        const std::size_t channel = bgr ? seen.channels - 1 - colour : colour;
        const double pixel = seen.pixels[index];
        values[layout.channelsLast ? index - colour + channel : channel * area + index / seen.channels] =
            kindOf(dtype) == Kind::Float ? (pixel / 255 - preset.mean[colour]) / preset.deviation[colour] : pixel;
    }
    Shape shape = transformed(*input.type.shape, [&](const Dimension& axis) { return axis.size.value_or(1); });
    if (pictureAxes == 3) {
        shape[shape.size() - (layout.channelsLast ? 3 : 2)] = seen.height;
        shape[shape.size() - (layout.channelsLast ? 2 : 1)] = seen.width;
    }
    Shape strides = rowMajorStrides(shape);
    std::fill(strides.begin(), strides.end() - pictureAxes, 0);
    return strided(tensorOf(dtype, {values.size()}, values), shape, strides, 0);
}

}  // namespace ember::media
