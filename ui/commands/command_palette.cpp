#include "ui/commands/command_palette.h"

#include "ui/common/controls.h"
#include "ui/common/text.h"
#include "ui/common/theme.h"
#include "ui/hub/addresses.h"

#include <QAbstractButton>
#include <QBoxLayout>
#include <QCoreApplication>
#include <QDir>
#include <QHeaderView>
#include <QKeyEvent>
#include <QLabel>
#include <QLineEdit>
#include <QMainWindow>
#include <QMenu>
#include <QMenuBar>
#include <QPointer>
#include <QRegularExpression>
#include <QTabWidget>
#include <QToolButton>
#include <QTreeWidget>

namespace ember::ui {
namespace {

constexpr int addressRole = Qt::UserRole + 1;

QString plainTitle(QString title) {
    for (qsizetype at = title.indexOf('&'); at >= 0; at = title.indexOf('&', at + 1))
        title.remove(at, 1);
    return title.remove(" ▾");
}

/// 0 where the title starts with the word, 1 where one of its words does, and so on; nothing for no match.
std::optional<int> distanceOf(const QString& word, const QString& title, const QString& rest) {
    const QRegularExpression startOfWord("(^|\\W)" + QRegularExpression::escape(word),
                                         QRegularExpression::CaseInsensitiveOption);
    const std::array matches{title.startsWith(word, Qt::CaseInsensitive), title.contains(startOfWord),
                             rest.contains(startOfWord), title.contains(word, Qt::CaseInsensitive)};
    const auto* first = std::ranges::find(matches, true);
    return first != matches.end() ? std::optional(static_cast<int>(first - matches.begin())) : std::nullopt;
}

}  // namespace

CommandPalette::CommandPalette(QMainWindow& window)
    : QFrame(&window, Qt::Popup), m_query(new QLineEdit), m_list(new QTreeWidget) {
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
    m_list->header()->resizeSection(1, space(42));
    m_list->header()->resizeSection(2, space(22));
    collect(window.menuBar()->actions(), {});
    addPage(*window.centralWidget());

    QBoxLayout* column = addAll(makeColumn(this, 2, 2), {m_query, m_list});
    connect(m_query, &QLineEdit::textChanged, this, &CommandPalette::filter);
    connect(m_query, &QLineEdit::returnPressed, this, &CommandPalette::runCurrent);
    connect(m_list, &QTreeWidget::itemClicked, this, [this](const QTreeWidgetItem* item) {
        if (!item->isDisabled())
            runCurrent();
    });

    column->setSizeConstraint(QLayout::SetFixedSize);
    m_query->setFixedWidth(space(136));
    filter({});
    adjustSize();
    move(parentWidget()->mapToGlobal(QPoint((parentWidget()->width() - width()) / 2, space(20))));
    m_query->setFocus();
}

void CommandPalette::collect(const QList<QAction*>& actions, const QString& place) {
    for (QAction* action : actions) {
        if (action->text().isEmpty() || !action->isVisible() || m_listed.contains(action))
            continue;
        m_listed << action;
        if (action->menu()) {
            collect(action->menu()->actions(), plainTitle(action->text()));
            continue;
        }
        Entry& entry = m_entries.emplace_back(Entry{plainTitle(action->text()), place,
                                                    action->shortcut().toString(QKeySequence::NativeText),
                                                    action->property("keywords").toString()});
        if (action->isEnabled())
            entry.run = [action = QPointer(action)] {
                if (action)
                    action->trigger();
            };
    }
}

void CommandPalette::addButton(QAbstractButton& button, const QString& place) {
    const auto* tool = qobject_cast<QToolButton*>(&button);
    if (tool && tool->menu())
        return collect(tool->menu()->actions(), place);
    if (tool && tool->defaultAction())
        return collect({tool->defaultAction()}, place);
    const QString title = button.text().isEmpty() ? button.accessibleName() : plainTitle(button.text());
    if (title.isEmpty())
        return;
    const QString subject = button.accessibleDescription();
    Entry& entry =
        m_entries.emplace_back(Entry{subject.isEmpty() ? title : title + ": " + subject, place, {}, button.toolTip()});
    if (button.isEnabled())
        entry.run = [button = QPointer(&button)] {
            if (button)
                button->click();
        };
}

/// Pages need not register what they offer: whatever is in sight is found.
void CommandPalette::addPage(const QWidget& page) {
    const QString place = tr("This page");
    for (QWidget* widget : page.findChildren<QWidget*>()) {
        if (!widget->isVisible() || widget->isWindow())
            continue;
        if (auto* button = qobject_cast<QAbstractButton*>(widget)) {
            addButton(*button, place);
        } else if (auto* tabs = qobject_cast<QTabWidget*>(widget)) {
            for (int index = 0; index < tabs->count(); ++index) {
                if (tabs->isTabVisible(index) && index != tabs->currentIndex())
                    m_entries.push_back({tr("Go to %1").arg(plainTitle(tabs->tabText(index))),
                                         place,
                                         {},
                                         {},
                                         [tabs = QPointer(tabs), index] {
                                             if (tabs)
                                                 tabs->setCurrentIndex(index);
                                         }});
            }
        } else if (!qobject_cast<QLabel*>(widget)) {
            const QString name = widget->accessibleName();
            collect(widget->actions(), name.isEmpty() ? place : name);
        }
    }
}

void CommandPalette::filter(const QString& query) {
    const QStringList words = query.split(' ', Qt::SkipEmptyParts);
    // What can be done comes first, and of that the nearest match.
    std::vector<std::tuple<bool, int, int>> ranked;
    for (int index = 0; const Entry& entry : m_entries) {
        // A file's name is no command, and yields to one.
        std::optional<int> total = entry.title.contains(QDir::separator()) && !words.empty() ? 1 : 0;
        for (const QString& word : words) {
            const auto distance = distanceOf(word, entry.title, entry.place + ' ' + entry.keywords);
            total = total && distance ? std::optional(*total + *distance) : std::nullopt;
        }
        if (total)
            ranked.emplace_back(!entry.run, *total, index);
        ++index;
    }
    std::ranges::sort(ranked);

    m_list->clear();
    for (const auto& [isDisabled, distance, index] : ranked) {
        const Entry& entry = m_entries[index];
        auto* item = new QTreeWidgetItem(m_list, {entry.title, entry.place, entry.keys});
        item->setData(0, Qt::UserRole, index);
        item->setTextAlignment(2, Qt::AlignRight | Qt::AlignVCenter);
        item->setDisabled(isDisabled);
        for (int column = 1; column < m_list->columnCount() && !isDisabled; ++column)
            item->setForeground(column, colours().muted);
    }
    if (const auto address = hubAddressOrPath(query); address && *address) {
        const QString text = fromPath(**address);
        (new QTreeWidgetItem(m_list, {tr("Open %1").arg(text), tr("Hugging Face Hub")}))->setData(0, addressRole, text);
    }
    if (m_list->topLevelItemCount() == 0)
        (new QTreeWidgetItem(m_list, {tr("No command matches")}))->setDisabled(true);
    constexpr int mostRows = 14;
    m_list->ensurePolished();
    m_list->setFixedHeight(std::min(m_list->topLevelItemCount(), mostRows) * m_list->sizeHintForRow(0) + 2);
    if (!m_list->topLevelItem(0)->isDisabled())
        m_list->setCurrentItem(m_list->topLevelItem(0));
}

void CommandPalette::runCurrent() {
    const QTreeWidgetItem* item = m_list->currentItem();
    if (!item || item->isDisabled())
        return;
    if (const QString address = item->data(0, addressRole).toString(); !address.isEmpty()) {
        close();
        emit addressChosen(toPath(address));
        return;
    }
    const std::function<void()> run = m_entries[item->data(0, Qt::UserRole).toInt()].run;
    close();
    run();
}

bool CommandPalette::eventFilter(QObject* /*watched*/, QEvent* event) {
    const int key = event->type() == QEvent::KeyPress ? static_cast<QKeyEvent*>(event)->key() : 0;
    if (key != Qt::Key_Up && key != Qt::Key_Down && key != Qt::Key_PageUp && key != Qt::Key_PageDown)
        return false;
    QCoreApplication::sendEvent(m_list, event);
    return true;
}

}  // namespace ember::ui
