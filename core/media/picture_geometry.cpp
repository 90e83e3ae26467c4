#include "core/media/picture.h"
#include "core/tensor/interpolation.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace ember::media {
namespace {

/// Pillow sums in fixed point, and its results depend on that.
constexpr int fractionBits = 22;

Picture blank(std::size_t width, std::size_t height, std::size_t channels) {
    picturePixels.check(width * height);
    return {width, height, channels, std::vector<std::uint8_t>(width * height * channels)};
}

/// The weights of the pixels from `first` on that make one new pixel.
struct Taps {
    std::size_t first = 0;
    std::vector<std::int32_t> weights;
};

Taps tapsAround(double centre, double scale, std::size_t length, Filter filter) {
    const double stretch = std::max(scale, 1.0);
    const double reach = (filter == Filter::Bicubic ? 2 : 1) * stretch;
    Taps taps{static_cast<std::size_t>(std::max(centre - reach + 0.5, 0.0))};
    std::vector<double> exact(std::min(static_cast<std::size_t>(std::lround(centre + reach)), length) - taps.first);
    for (std::size_t tap = 0; tap < exact.size(); ++tap) {
        const double distance = (static_cast<double>(taps.first + tap) + 0.5 - centre) / stretch;
        exact[tap] = filter == Filter::Bicubic ? cubicWeight(distance, -0.5) : linearWeight(distance);
    }
    const double total = std::reduce(exact.begin(), exact.end());
    for (const double weight : exact)
        taps.weights.push_back(static_cast<std::int32_t>(std::lround(weight / total * (1 << fractionBits))));
    return taps;
}

/// Scales the stretch from `start` to `end` of each row to a new length, and gives the rows as columns.
Picture scaledAndTurned(const Picture& picture, std::size_t length, float start, float end, Filter filter) {
    const std::size_t channels = picture.channels;
    Picture result = blank(picture.height, length, channels);
    const double scale = static_cast<double>(end - start) / static_cast<double>(length);
    std::uint8_t* target = result.pixels.data();
    for (std::size_t index = 0; index < length; ++index) {
        const Taps taps = tapsAround(start + (static_cast<double>(index) + 0.5) * scale, scale, picture.width, filter);
        for (std::size_t row = 0; row < picture.height; ++row) {
            const std::uint8_t* first = &picture.pixels[(row * picture.width + taps.first) * channels];
            for (std::size_t channel = 0; channel < channels; ++channel) {
                std::int32_t sum = 1 << (fractionBits - 1);
                for (std::size_t tap = 0; tap < taps.weights.size(); ++tap)
                    sum += taps.weights[tap] * first[tap * channels + channel];
                *target++ = static_cast<std::uint8_t>(std::clamp(sum >> fractionBits, 0, 255));
            }
        }
    }
    return result;
}

Picture turned(const Picture& picture) {
    return scaledAndTurned(picture, picture.width, 0, static_cast<float>(picture.width), Filter::Bilinear);
}

Picture rowsThenColumns(const Picture& picture, std::size_t width, std::size_t height, Filter filter,
                        const Region& region) {
    const Picture columns =
        scaledAndTurned(picture, width, static_cast<float>(region.left), static_cast<float>(region.right), filter);
    return scaledAndTurned(columns, height, static_cast<float>(region.top), static_cast<float>(region.bottom), filter);
}

}  // namespace

Picture resized(const Picture& picture, std::size_t width, std::size_t height, Filter filter, const Region& region) {
    // Each pass rounds, and Pillow 13 starts with the columns where they lose more than twice what the rows do.
    if (height < picture.height && picture.height + 2 * width > height + 2 * picture.width)
        return turned(rowsThenColumns(turned(picture), height, width, filter,
                                      {region.top, region.left, region.bottom, region.right}));
    return rowsThenColumns(picture, width, height, filter, region);
}

Picture resized(const Picture& picture, std::size_t width, std::size_t height, Filter filter) {
    return resized(picture, width, height, filter,
                   {0, 0, static_cast<double>(picture.width), static_cast<double>(picture.height)});
}

Picture placed(const Picture& picture, std::size_t width, std::size_t height, std::ptrdiff_t left, std::ptrdiff_t top) {
    Picture result = blank(width, height, picture.channels);
    for (std::size_t y = 0; y < height; ++y) {
        for (std::size_t x = 0; x < width; ++x) {
            // What lies before the picture wraps around to far beyond it.
            const std::size_t column = x - left;
            const std::size_t row = y - top;
            if (column < picture.width && row < picture.height)
                std::copy_n(&picture.pixels[(row * picture.width + column) * picture.channels], picture.channels,
                            &result.pixels[(y * width + x) * picture.channels]);
        }
    }
    return result;
}

}  // namespace ember::media
