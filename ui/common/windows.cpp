#include "ui/common/windows.h"

#include "ui/common/theme.h"

#include <QAction>
#include <QScreen>
#include <QWidget>

namespace ember::ui {

void resizeToFit(QWidget& window, int width, int height) {
    // The frame is not known before the window is shown.
    const QSize frame(space(8), space(14));
    window.resize(QSize(space(width), space(height)).boundedTo(window.screen()->availableSize() - frame));
}

void runCommand(const QWidget& widget, const char* id) {
    const QWidget* top = &widget;
    while (top->parentWidget())
        top = top->parentWidget();
    if (auto* action = top->findChild<QAction*>(id))
        action->trigger();
}

}  // namespace ember::ui
