#include "ui/commands/commands.h"

#include "ui/common/theme.h"

#include <QApplication>
#include <QKeyEvent>
#include <QMenu>

namespace ember::ui {

Command& Command::withKeys(const QKeySequence& keys) {
    setShortcut(keys);
    setToolTip(toolTip() + " (" + keys.toString(QKeySequence::NativeText) + ")");
    return *this;
}

Command& Command::withIcon(const char* name) {
    setIcon(ui::icon(name));
    return *this;
}

Command& Command::withKeywords(const QString& keywords) {
    setProperty("keywords", keywords);
    return *this;
}

Command& Command::enabledIf(Condition condition) {
    m_isEnabled = std::move(condition);
    return *this;
}

Command& Command::checkedIf(Condition condition) {
    m_isChecked = std::move(condition);
    setCheckable(true);
    setIconVisibleInMenu(false);
    return *this;
}

void Command::refresh() {
    if (m_isEnabled)
        setEnabled(m_isEnabled());
    if (m_isChecked)
        setChecked(m_isChecked());
}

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

Command& Commands::add(QMenu& menu, const char* id, const QString& text, std::function<void()> run) {
    Command* command = m_commands.emplace_back(new Command(text, this));
    command->setObjectName(id);
    command->setIconVisibleInMenu(true);
    connect(command, &QAction::triggered, this, [this, run = std::move(run)] {
        run();
        refresh();
    });
    menu.addAction(command);
    return *command;
}

QAction* Commands::operator[](const char* id) const {
    return findChild<QAction*>(id);
}

void Commands::refresh() {
    for (Command* command : m_commands)
        command->refresh();
}

}  // namespace ember::ui
