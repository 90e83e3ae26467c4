#include "core/render/colour_scale.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <vector>

namespace ember {
namespace {

/// A colour in Oklab's polar form, where equal steps look equal. The hue is in degrees.
struct Stop {
    double lightness;
    double chroma;
    double hue;
};

constexpr std::size_t rampLength = 511;  // Odd, so that zero has an entry of its own.
using Ramp = std::array<Rgb, rampLength>;

Rgb encoded(double linear) {
    const double value = std::clamp(linear, 0.0, 1.0);
    return std::lround(255 * (value <= 0.0031308 ? 12.92 * value : 1.055 * std::pow(value, 1 / 2.4) - 0.055));
}

double decoded(Rgb channel) {
    const double value = (channel & 0xff) / 255.0;
    return value <= 0.04045 ? value / 12.92 : std::pow((value + 0.055) / 1.055, 2.4);
}

Rgb rgbOf(const Stop& stop) {
    const double a = stop.chroma * std::cos(stop.hue * std::numbers::pi / 180);
    const double b = stop.chroma * std::sin(stop.hue * std::numbers::pi / 180);
    const double l = std::pow(stop.lightness + 0.3963377774 * a + 0.2158037573 * b, 3);
    const double m = std::pow(stop.lightness - 0.1055613458 * a - 0.0638541728 * b, 3);
    const double s = std::pow(stop.lightness - 0.0894841775 * a - 1.2914855480 * b, 3);
    return 0xff000000 | encoded(4.0767416621 * l - 3.3077115913 * m + 0.2309699292 * s) << 16 |
           encoded(-1.2684380046 * l + 2.6097574011 * m - 0.3413193965 * s) << 8 |
           encoded(-0.0041960863 * l - 0.7034186147 * m + 1.7076147010 * s);
}

Ramp rampThrough(const std::vector<Stop>& stops) {
    Ramp ramp{};
    for (std::size_t entry = 0; entry < rampLength; ++entry) {
        const double place = static_cast<double>(entry * (stops.size() - 1)) / (rampLength - 1);
        const std::size_t index = std::min(static_cast<std::size_t>(place), stops.size() - 2);
        const Stop& from = stops[index];
        const Stop& to = stops[index + 1];
        const double along = place - index;
        // A grey has no hue of its own to blend from.
        const double hue = std::lerp(from.chroma > 0 ? from.hue : to.hue, to.chroma > 0 ? to.hue : from.hue, along);
        ramp[entry] =
            rgbOf({std::lerp(from.lightness, to.lightness, along), std::lerp(from.chroma, to.chroma, along), hue});
    }
    return ramp;
}

const Ramp& rampOf(ColourMap map, bool dark) {
    static const Ramp onLight = rampThrough({{0.38, 0.13, 262},
                                             {0.53, 0.145, 253},
                                             {0.68, 0.125, 244},
                                             {0.83, 0.075, 235},
                                             {0.98, 0, 0},
                                             {0.83, 0.095, 58},
                                             {0.68, 0.165, 42},
                                             {0.53, 0.18, 29},
                                             {0.38, 0.14, 18}});
    static const Ramp onDark = rampThrough({{0.88, 0.075, 220},
                                            {0.715, 0.135, 238},
                                            {0.55, 0.14, 251},
                                            {0.385, 0.095, 259},
                                            {0.22, 0, 0},
                                            {0.385, 0.11, 27},
                                            {0.55, 0.165, 37},
                                            {0.715, 0.165, 54},
                                            {0.88, 0.11, 82}});
    static const Ramp ember = rampThrough({{0.16, 0.04, 285},
                                           {0.32, 0.12, 308},
                                           {0.48, 0.16, 360},
                                           {0.64, 0.18, 397},
                                           {0.80, 0.15, 432},
                                           {0.96, 0.07, 462}});
    static const Ramp grey = rampThrough({{0.12, 0, 0}, {0.99, 0, 0}});
    if (map == ColourMap::Diverging)
        return dark ? onDark : onLight;
    return map == ColourMap::Ember ? ember : grey;
}

}  // namespace

double ValueRange::fractionOf(double value) const {
    const double halfWidth = high / 2 - low / 2;
    return halfWidth > 0 ? (value / 2 - low / 2) / halfWidth : 0.5;
}

ValueRange ValueRange::symmetric() const {
    const double reach = std::max(std::abs(low), std::abs(high));
    return {0 - reach, reach};
}

Rgb ColourScale::colourOf(double value) const {
    if (!std::isfinite(value))
        return std::isnan(value) ? nanColour : infinityColour;
    return colourAt(value < range.low ? 0 : value > range.high ? 1 : range.fractionOf(value));
}

Rgb ColourScale::colourAt(double fraction) const {
    return rampOf(map, dark)[std::lrint(std::clamp(fraction, 0.0, 1.0) * (rampLength - 1))];
}

ColourScale scaleFor(ValueRange range) {
    if ((range.low < 0 && range.high > 0) || range == ValueRange{})
        return {ColourMap::Diverging, range.symmetric()};
    return {ColourMap::Ember, range};
}

double lightnessOf(Rgb colour) {
    const double red = decoded(colour >> 16);
    const double green = decoded(colour >> 8);
    const double blue = decoded(colour);
    return 0.2104542553 * std::cbrt(0.4122214708 * red + 0.5363325363 * green + 0.0514459929 * blue) +
           0.7936177850 * std::cbrt(0.2119034982 * red + 0.6806995451 * green + 0.1073969566 * blue) -
           0.0040720468 * std::cbrt(0.0883024619 * red + 0.2817188376 * green + 0.6299787005 * blue);
}

std::string cssColour(Rgb colour) {
    return fmt::format("#{:06x}", colour & 0xffffff);
}

}  // namespace ember
