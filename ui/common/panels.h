#pragma once

#include <QFrame>

class QAction;
class QHBoxLayout;
class QToolButton;
class QVBoxLayout;

namespace ember::ui {

class ElidedLabel;

/// A titled surface for one picture or table.
class Panel : public QFrame {
public:
    Panel(const QString& title, QWidget* content, QWidget* parent = nullptr);
    void setTitle(const QString& title);
    /// To the right of the title.
    void addControl(QWidget* control);
    /// Below the content.
    void addFooter(QWidget* footer);

private:
    ElidedLabel* m_title;
    QHBoxLayout* m_header;
    QVBoxLayout* m_column;
};

/// A flat button with text. `name` is its object name.
QToolButton* toolButton(const QString& name, const QString& text, const QString& toolTip, bool checkable = false);
QToolButton* buttonFor(QAction* action);
/// Two buttons of which one is always checked, at first the first.
QWidget* eitherOr(QToolButton* first, QToolButton* second);

/// Layouts without margins, which nest without adding up any.
QHBoxLayout* tightRow(int spacing, QWidget* owner = nullptr);
QVBoxLayout* tightColumn(int spacing, QWidget* owner = nullptr);

}  // namespace ember::ui
