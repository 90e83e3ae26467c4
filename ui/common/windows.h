#pragma once

class QWidget;

namespace ember::ui {

/// Gives a window this size in steps of `space`, or as much of it as its screen has room for.
void resizeToFit(QWidget& window, int width, int height);

/// Runs a command of the main window around `widget`, by its id, as a page's button for the next step does.
void runCommand(const QWidget& widget, const char* id);

}  // namespace ember::ui
