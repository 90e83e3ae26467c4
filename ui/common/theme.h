#pragma once

#include <QColor>
#include <QIcon>

#include <array>

class QWidget;

namespace ember::ui {

enum class Theme { System, Light, Dark };

/// Read these when painting. A widget that stores one reads it again on QEvent::PaletteChange.
struct Colours {
    bool dark = false;
    QColor window;   ///< Behind pages, toolbars and cards.
    QColor surface;  ///< Cards, tables and plots.
    QColor raised;   ///< Buttons, and the tracks of bars.
    QColor border;
    QColor text;
    QColor muted;  ///< Captions, axes, and what is only guessed.
    QColor accent;
    QColor onAccent;
    QColor selection;  ///< Behind a selected row, whose text keeps its colour.
    QColor error;
    QColor warning;
    QColor success;
    QColor info;
    std::array<QColor, 8> series;  ///< For categories and plot lines.
};

const Colours& colours();
/// Sets the style, the palette and the style sheet of the whole application. The sheet gives meaning to these:
/// a QFrame with the property "card", a QPushButton with "primary" or "link", and a QLabel with "muted".
void applyTheme(Theme theme);
/// Each child of `container` gets a new theme only when it is in sight, so that hidden ones cost nothing.
void styleByParts(QWidget& container);

/// `amount` of `over` laid on `under`.
QColor blend(const QColor& under, const QColor& over, double amount);
/// Steps of about a quarter of a line of text, for margins and gaps.
int space(int steps);

/// resources/icons/NAME.svg, with "currentColor" drawn in a colour of whichever theme is current.
QIcon icon(const QString& name, QColor Colours::* colour = &Colours::muted);

}  // namespace ember::ui
