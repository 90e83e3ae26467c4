#include "ui/shell/commands.h"

#include "ui/common/theme.h"

#include <QApplication>
#include <QKeyEvent>
#include <QMenu>

namespace ember::ui {

Commands::Commands(QObject* window) : QObject(window) {
    qApp->installEventFilter(this);
}

/// On X11 a text field claims Ctrl+D, Ctrl+E and Ctrl+K, and two of those would delete text in place of a command.
bool Commands::eventFilter(QObject* watched, QEvent* event) {
    if (event->type() != QEvent::ShortcutOverride)
        return false;
    const auto* widget = qobject_cast<QWidget*>(watched);
    const auto* key = static_cast<QKeyEvent*>(event);
    return widget && widget->window() == parent() && key->modifiers() == Qt::ControlModifier &&
           (key->key() == Qt::Key_D || key->key() == Qt::Key_E || key->key() == Qt::Key_K);
}

QAction* Commands::add(QMenu& menu, Command command) {
    auto* action = new QAction(command.text, this);
    action->setObjectName(command.id);
    action->setProperty("keywords", command.keywords);
    action->setShortcut(command.keys);
    action->setCheckable(command.isChecked != nullptr);
    action->setIconVisibleInMenu(!action->isCheckable());
    if (command.icon)
        action->setIcon(icon(command.icon));
    if (!command.keys.isEmpty())
        action->setToolTip(action->toolTip() + " (" + command.keys.toString(QKeySequence::NativeText) + ")");
    connect(action, &QAction::triggered, this, [this, run = command.run] {
        run();
        refresh();
    });
    menu.addAction(action);
    m_commands.emplace_back(action, std::move(command));
    return action;
}

QAction* Commands::operator[](const char* id) const {
    return findChild<QAction*>(id);
}

void Commands::refresh() {
    for (const auto& [action, command] : m_commands) {
        if (command.isEnabled)
            action->setEnabled(command.isEnabled());
        if (command.isChecked)
            action->setChecked(command.isChecked());
    }
}

}  // namespace ember::ui
