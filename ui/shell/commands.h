#pragma once

#include <QKeySequence>
#include <QObject>

#include <functional>
#include <vector>

class QAction;
class QMenu;

namespace ember::ui {

struct Command {
    const char* id = "";  ///< Stable; it is the action's object name.
    QString text;
    QKeySequence keys;
    const char* icon = nullptr;
    std::function<void()> run;
    std::function<bool()> isEnabled;  ///< Always, when empty.
    std::function<bool()> isChecked;  ///< Makes the action checkable.
    QString keywords;                 ///< Other words by which the command palette finds it.
};

/// One action per command, which serves the menus, the toolbar and the command palette.
class Commands : public QObject {
public:
    explicit Commands(QObject* window);

    QAction* add(QMenu& menu, Command command);
    /// The id must exist.
    QAction* operator[](const char* id) const;
    /// Asks every command whether it is enabled and checked.
    void refresh();

protected:
    bool eventFilter(QObject* watched, QEvent* event) override;

private:
    std::vector<std::pair<QAction*, Command>> m_commands;
};

}  // namespace ember::ui
