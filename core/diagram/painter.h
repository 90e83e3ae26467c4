#pragma once

#include "core/diagram/scene.h"
#include "core/render/colour_scale.h"

namespace ember::diagram {

inline constexpr Rgb noColour = 0;

struct Pen {
    Rgb colour = noColour;
    double width = 1;
    bool dashed = false;
};

/// What a picture is drawn on: the window, an SVG file or a bitmap.
class Canvas {
public:
    virtual ~Canvas() = default;
    /// The two radii are those of the upper and of the lower corners.
    virtual void box(const Rect& rect, double upperRadius, double lowerRadius, Rgb fill, const Pen& pen) = 0;
    virtual void line(const Route& route, const Pen& pen) = 0;
    virtual void triangle(Point a, Point b, Point c, Rgb fill) = 0;
    /// From the left end of its baseline, and no wider than `widthOf` says.
    virtual void text(Point start, const std::string& text, Font font, Rgb colour) = 0;
};

struct Palette {
    bool dark = false;
    Rgb page;
    Rgb card;
    Rgb text;
    Rgb muted;
    Rgb line;
    Rgb accent;
    Rgb added;
    Rgb removed;
    Rgb changed;

    static const Palette& of(bool dark);
    Rgb colourOf(OpFamily family) const;
    /// The colour that says what became of an item or that it is at fault; none for an ordinary one.
    Rgb markOf(const Item& item) const;
};

/// What is laid over a scene without moving anything in it. Each list is empty or has an element for each of its kind.
struct Overlay {
    struct Heat {
        Rgb colour = noColour;
        std::string text;
    };

    Index selected = noIndex;  ///< A box.
    Index hovered = noIndex;
    std::vector<bool> litBoxes;  ///< All others fade.
    std::vector<bool> litValues;
    std::vector<bool> found;  ///< Boxes that are, or hide, a match of the search.
    std::vector<Heat> heat;   ///< By box; takes the place of the families' colours.

    /// Lights an item and all that is upstream or downstream of it.
    void light(const Scene& scene, Index item, Outline::Direction direction);
};

/// Draws what touches `area`, and leaves out what would be too small to read at that zoom.
void paintScene(const Scene& scene, const Overlay& overlay, const Palette& palette, const Rect& area, double zoom,
                Canvas& canvas);

}  // namespace ember::diagram
