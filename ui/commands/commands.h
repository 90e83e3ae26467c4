#pragma once

#include <QAction>

#include <functional>

class QMenu;

namespace ember::ui {

/// An action that knows when it is enabled and checked. Its setters can be chained.
class Command : public QAction {
public:
    using Condition = std::function<bool()>;
    using QAction::QAction;

    Command& withKeys(const QKeySequence& keys);
    Command& withIcon(const char* name);
    /// Other words by which the command palette finds it.
    Command& withKeywords(const QString& keywords);
    Command& enabledIf(Condition condition);
    /// Makes it checkable.
    Command& checkedIf(Condition condition);
    void refresh();

private:
    Condition m_isEnabled;
    Condition m_isChecked;
};

/// One action per command, which serves the menus, the toolbar and the command palette.
class Commands : public QObject {
public:
    explicit Commands(QObject* window);

    /// `id` is stable, and becomes the action's object name.
    Command& add(QMenu& menu, const char* id, const QString& text, std::function<void()> run);
    /// The id must exist.
    QAction* operator[](const char* id) const;
    /// Asks every command whether it is enabled and checked.
    void refresh();

protected:
    bool eventFilter(QObject* watched, QEvent* event) override;

private:
    std::vector<Command*> m_commands;
};

}  // namespace ember::ui
