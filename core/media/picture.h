#pragma once

#include "core/base/bytes.h"
#include "core/base/limits.h"

#include <filesystem>
#include <vector>

namespace ember::media {

inline constexpr Limit picturePixels{"pixels in a picture", 1 << 28};

/// Eight bits a channel, row by row from the top.
struct Picture {
    std::size_t width = 0;
    std::size_t height = 0;
    std::size_t channels = 3;  ///< 1 for grey, 3 for RGB.
    std::vector<std::uint8_t> pixels;
};

/// PNG, JPEG, WebP, BMP, GIF or TIFF.
bool isPicture(ByteSpan head);
/// The first frame, as Pillow's `exif_transpose` and `convert("RGB")` give it: upright, with the stored values. Gamma,
/// colour profiles and alpha are dropped. Of 16 bits the upper 8 are kept.
Picture decodePicture(ByteSpan content);
Picture readPicture(const std::filesystem::path& file);

enum class Filter { Bilinear, Bicubic };

/// A part of a picture, in pixels.
struct Region {
    double left = 0;
    double top = 0;
    double right = 0;
    double bottom = 0;
};

/// As Pillow's `resize`, to the last bit. Shrinking averages all that a pixel covers.
Picture resized(const Picture& picture, std::size_t width, std::size_t height, Filter filter, const Region& region);
Picture resized(const Picture& picture, std::size_t width, std::size_t height, Filter filter);
/// A black picture of that size, with this one laid on it and cut to it.
Picture placed(const Picture& picture, std::size_t width, std::size_t height, std::ptrdiff_t left, std::ptrdiff_t top);

}  // namespace ember::media
