#include "ui/common/panels.h"

#include "ui/common/controls.h"
#include "ui/common/text.h"
#include "ui/common/theme.h"

#include <QAction>
#include <QBoxLayout>
#include <QToolButton>

namespace ember::ui {
namespace {

template <typename Layout>
Layout* tight(int spacing, QWidget* owner) {
    auto* layout = new Layout(owner);
    layout->setContentsMargins({});
    layout->setSpacing(spacing);
    return layout;
}

}  // namespace

Panel::Panel(const QString& title, QWidget* content, QWidget* parent)
    : QFrame(parent), m_title(new ElidedLabel(title, TextStyle::Strong)), m_header(tightRow(space(1))),
      m_column(tightColumn(space(1), this)) {
    setProperty("card", true);
    setAccessibleName(title);
    m_column->setContentsMargins(space(2), space(2), space(2), space(2));
    m_title->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
    m_header->addWidget(m_title, 1);
    addAll(m_column, {m_header, {content, 1}});
    if (title.isEmpty())
        m_title->hide();
}

void Panel::setTitle(const QString& title) {
    setAccessibleName(title);
    m_title->setFullText(title);
    m_title->setVisible(!title.isEmpty());
}

void Panel::addControl(QWidget* control) {
    m_header->addWidget(control, m_title->isHidden() ? 1 : 0);
}

void Panel::addFooter(QWidget* footer) {
    m_column->addWidget(footer);
}

QToolButton* toolButton(const QString& name, const QString& text, const QString& toolTip, bool checkable) {
    auto* button = named(new QToolButton, name);
    button->setText(text);
    button->setToolTip(toolTip);
    button->setCheckable(checkable);
    button->setToolButtonStyle(Qt::ToolButtonTextOnly);
    button->setFocusPolicy(Qt::TabFocus);
    return button;
}

QToolButton* buttonFor(QAction* action) {
    QToolButton* button = toolButton(action->objectName() + "Button", {}, {});
    button->setDefaultAction(action);
    if (!action->icon().isNull())
        button->setToolButtonStyle(Qt::ToolButtonIconOnly);
    return button;
}

QWidget* eitherOr(QToolButton* first, QToolButton* second) {
    auto* pair = new QWidget;
    QHBoxLayout* row = tightRow(0, pair);
    for (QToolButton* button : {first, second}) {
        button->setCheckable(true);
        button->setAutoExclusive(true);
        row->addWidget(button);
    }
    first->setChecked(true);
    return pair;
}

QHBoxLayout* tightRow(int spacing, QWidget* owner) {
    return tight<QHBoxLayout>(spacing, owner);
}

QVBoxLayout* tightColumn(int spacing, QWidget* owner) {
    return tight<QVBoxLayout>(spacing, owner);
}

}  // namespace ember::ui
