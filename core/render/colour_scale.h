#pragma once

#include <cstdint>
#include <string>

namespace ember {

/// 0xffRRGGBB, as QRgb has it.
using Rgb = std::uint32_t;

enum class ColourMap {
    Diverging,  ///< Blue below zero and red above; zero has the colour of the page.
    Ember,      ///< For magnitudes: black through red to pale yellow.
    Grey,
};

// No colour map has colours close to these.
inline constexpr Rgb nanColour = 0xff19d94f;
inline constexpr Rgb infinityColour = 0xffff2bf1;

struct ValueRange {
    double low = 0;
    double high = 0;

    bool operator==(const ValueRange&) const = default;
    /// Zero at `low` and one at `high`, without overflow; a half where the range is a point.
    double fractionOf(double value) const;
    double valueAt(double fraction) const { return low * (1 - fraction) + high * fraction; }
    /// The narrowest range around zero that holds this one.
    ValueRange symmetric() const;
};

/// Turns values into colours. Lightness changes evenly along each map, or along each half of the diverging one.
struct ColourScale {
    ColourMap map = ColourMap::Diverging;
    ValueRange range{-1, 1};
    bool dark = false;  ///< Whether the page behind is dark.

    bool operator==(const ColourScale&) const = default;
    /// Values outside the range take the colour of its nearer end.
    Rgb colourOf(double value) const;
    Rgb colourAt(double fraction) const;
};

/// Diverging where there are both signs or nothing but zero, and otherwise for magnitudes.
ColourScale scaleFor(ValueRange range);

/// Oklab's lightness, from 0 for black to 1 for white.
double lightnessOf(Rgb colour);
std::string cssColour(Rgb colour);  ///< "#19d94f"

}  // namespace ember
