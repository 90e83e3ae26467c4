#pragma once

#include <algorithm>
#include <cstdint>

namespace ember::diagram {

using Index = std::uint32_t;
inline constexpr Index noIndex = UINT32_MAX;

/// In pixels at a zoom of 100%. Doubles, since an unfolded graph can be millions of pixels tall.
struct Point {
    double x = 0;
    double y = 0;

    Point operator+(Point other) const { return {x + other.x, y + other.y}; }
    Point operator-(Point other) const { return {x - other.x, y - other.y}; }
};

struct Rect {
    double x = 0;
    double y = 0;
    double width = 0;
    double height = 0;

    double right() const { return x + width; }
    double bottom() const { return y + height; }
    Point corner() const { return {x, y}; }
    Point centre() const { return {x + width / 2, y + height / 2}; }
    Rect moved(Point by) const { return {x + by.x, y + by.y, width, height}; }
    Rect grown(double by) const { return {x - by, y - by, width + 2 * by, height + 2 * by}; }
    bool contains(Point point) const {
        return x <= point.x && point.x <= right() && y <= point.y && point.y <= bottom();
    }
    bool touches(const Rect& other) const {
        return x <= other.right() && other.x <= right() && y <= other.bottom() && other.y <= bottom();
    }
    Rect united(const Rect& other) const {
        const double left = std::min(x, other.x);
        const double top = std::min(y, other.y);
        return {left, top, std::max(right(), other.right()) - left, std::max(bottom(), other.bottom()) - top};
    }
};

/// A piece of an edge: straight down from `from` to the height `bend`, then in an S to `to`.
struct Route {
    Point from;
    double bend = 0;
    Point to;

    Route moved(Point by) const { return {from + by, bend + by.y, to + by}; }
    Rect bounds() const {
        return {std::min(from.x, to.x), from.y, std::max(from.x, to.x) - std::min(from.x, to.x), to.y - from.y};
    }
};

}  // namespace ember::diagram
