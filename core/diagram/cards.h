#pragma once

#include "core/diagram/outline.h"

namespace ember::diagram {

enum class Font { Title, Note, Label, Badge };

double sizeOf(Font font);
bool isBold(Font font);
/// As Roboto has it. Layout has no fonts, so whoever draws in a wider one narrows the text to this.
double widthOf(std::string_view text, Font font);

/// What a box says. All of its texts are printable and short.
struct Card {
    static constexpr double headerHeight = 26;
    static constexpr double rowHeight = 16;
    static constexpr double padding = 10;
    static constexpr double arrowWidth = 13;

    struct Row {
        std::string name;
        std::string value;
    };

    std::string title;
    std::string note;   ///< Beside the title.
    std::string badge;  ///< "× 12"
    std::vector<Row> rows;
    std::vector<std::pair<OpFamily, float>> shares;  ///< What a closed block is made of.
    bool opens = false;

    double badgeWidth() const;
    double headerWidth() const;
    double width() const;
    double height() const;
};

/// `stacked` is the number of twins that the item stands for, or zero.
Card cardOf(const Outline& outline, Index item, bool isOpen, std::size_t stacked);
/// "f32 batch × 3 × 224 × 224"
std::string edgeLabelOf(const Outline& outline, const ValueType& type);
/// "u8, scale 0.0187, zero point 114"
std::string describeQuantization(const Outline& outline, const Quantization& quantization);
/// The values of a constant that has a few, or else its shape.
std::string describeConstant(const Tensor& tensor);
/// Printable, and with its middle left out past that many characters.
std::string clipped(std::string_view text, std::size_t most);

}  // namespace ember::diagram
