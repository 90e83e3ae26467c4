#include "ui/shell/command_palette.h"

#include "ui/common/theme.h"
#include "ui/common/widgets.h"

#include <QBoxLayout>
#include <QCoreApplication>
#include <QHeaderView>
#include <QKeyEvent>
#include <QLineEdit>
#include <QMenuBar>
#include <QTreeWidget>

namespace ember::ui {
namespace {

QString titleOf(const QAction& action) {
    QString title = action.text();
    for (qsizetype at = title.indexOf('&'); at >= 0; at = title.indexOf('&', at + 1))
        title.remove(at, 1);
    return title;
}

}  // namespace

CommandPalette::CommandPalette(QMenuBar& menus)
    : QFrame(menus.window(), Qt::Popup), m_query(new QLineEdit), m_list(new QTreeWidget) {
    setAttribute(Qt::WA_DeleteOnClose);
    setProperty("popup", true);
    m_query->setPlaceholderText(tr("Search the commands"));
    m_query->setAccessibleName(m_query->placeholderText());
    m_query->addAction(icon("search"), QLineEdit::LeadingPosition);
    m_query->installEventFilter(this);
    m_list->setAccessibleName(tr("Commands"));
    m_list->setColumnCount(3);
    m_list->setHeaderHidden(true);
    m_list->setRootIsDecorated(false);
    m_list->setFocusPolicy(Qt::NoFocus);
    m_list->setTextElideMode(Qt::ElideMiddle);
    m_list->header()->setStretchLastSection(false);
    m_list->header()->setSectionResizeMode(0, QHeaderView::Stretch);
    collect(menus.actions(), {});
    filter({});

    QVBoxLayout* column = makeColumn(this, 2, 2);
    column->addWidget(m_query);
    column->addWidget(m_list);
    connect(m_query, &QLineEdit::textChanged, this, &CommandPalette::filter);
    connect(m_query, &QLineEdit::returnPressed, this, &CommandPalette::runCurrent);
    connect(m_list, &QTreeWidget::itemClicked, this, &CommandPalette::runCurrent);

    resize(space(140), space(95));
    move(parentWidget()->mapToGlobal(QPoint((parentWidget()->width() - width()) / 2, space(20))));
    m_query->setFocus();
}

void CommandPalette::collect(const QList<QAction*>& actions, const QString& menu) {
    for (QAction* action : actions) {
        if (action->isSeparator() || !action->isEnabled())
            continue;
        if (action->menu()) {
            collect(action->menu()->actions(), titleOf(*action));
            continue;
        }
        auto* item = new QTreeWidgetItem(
            m_list, {titleOf(*action), menu, action->shortcut().toString(QKeySequence::NativeText)});
        item->setForeground(1, colours().muted);
        item->setForeground(2, colours().muted);
        item->setTextAlignment(2, Qt::AlignRight | Qt::AlignVCenter);
        m_actions << action;
    }
}

void CommandPalette::filter(const QString& query) {
    const QStringList words = query.split(' ', Qt::SkipEmptyParts);
    QTreeWidgetItem* first = nullptr;
    for (int row = 0; row < m_list->topLevelItemCount(); ++row) {
        QTreeWidgetItem* item = m_list->topLevelItem(row);
        const QString text = item->text(0) + ' ' + item->text(1);
        item->setHidden(
            !std::ranges::all_of(words, [&](const QString& word) { return text.contains(word, Qt::CaseInsensitive); }));
        if (!first && !item->isHidden())
            first = item;
    }
    m_list->setCurrentItem(first);
}

void CommandPalette::runCurrent() {
    const QPointer<QAction> action = m_actions.value(m_list->currentIndex().row());
    if (!action)
        return;
    close();
    action->trigger();
}

bool CommandPalette::eventFilter(QObject* /*watched*/, QEvent* event) {
    const int key = event->type() == QEvent::KeyPress ? static_cast<QKeyEvent*>(event)->key() : 0;
    if (key != Qt::Key_Up && key != Qt::Key_Down && key != Qt::Key_PageUp && key != Qt::Key_PageDown)
        return false;
    QCoreApplication::sendEvent(m_list, event);
    return true;
}

}  // namespace ember::ui
