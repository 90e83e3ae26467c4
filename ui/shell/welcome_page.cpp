#include "ui/shell/welcome_page.h"

#include "core/formats/registry.h"
#include "ui/commands/commands.h"
#include "ui/common/controls.h"
#include "ui/common/text.h"
#include "ui/common/theme.h"

#include <QAction>
#include <QBoxLayout>
#include <QDir>
#include <QHeaderView>
#include <QPushButton>
#include <QScrollArea>
#include <QStyledItemDelegate>
#include <QTreeWidget>

namespace ember::ui {
namespace {

constexpr qsizetype mostShown = 5;

class RecentDelegate final : public QStyledItemDelegate {
public:
    using QStyledItemDelegate::QStyledItemDelegate;

protected:
    void initStyleOption(QStyleOptionViewItem* option, const QModelIndex& index) const override {
        QStyledItemDelegate::initStyleOption(option, index);
        if (index.column() > 0)
            option->palette.setColor(QPalette::Text, colours().muted);
    }
};

QLabel* centred(QLabel* label) {
    label->setAlignment(Qt::AlignCenter);
    return label;
}

QString formatTitles() {
    QStringList titles;
    for (const auto& format : allFormats())
        titles << toQString(format->info().title).replace(' ', QChar::Nbsp);
    return titles.join(" · ");
}

}  // namespace

WelcomePage::WelcomePage(const Commands& commands, QWidget* parent) : QWidget(parent), m_recent(new QTreeWidget) {
    QLabel* logo = centred(new QLabel);
    logo->setPixmap(icon("emberscope").pixmap(QSize(space(16), space(16)), devicePixelRatio()));
    const auto buttonFor = [&commands](const QString& text, const char* id, ButtonLook look) {
        QAction* action = commands[id];
        QPushButton* button = makeButton(text, id, look, [action] { action->trigger(); });
        button->setMinimumSize(space(32), space(9));
        return button;
    };
    QPushButton* open = buttonFor(tr("Open a Model…"), "open", ButtonLook::Primary);
    QBoxLayout* buttons = addAll(new QHBoxLayout, {Stretch{}, open});
    buttons->addWidget(buttonFor(tr("Open a Folder…"), "openFolder", ButtonLook::Plain));
    buttons->addWidget(buttonFor(tr("Open a Sample"), "openSample", ButtonLook::Plain));
    buttons->addStretch();
    setFocusProxy(open);

    auto* links = new QHBoxLayout;
    links->addStretch();
    for (const auto& [text, id] :
         {std::pair(tr("Compare Two Models…"), "compare"),
          std::pair(tr("Migrate a Folder to Burnpack…"), "convertFolder"), std::pair(tr("Read the Manual"), "manual")})
        links->addWidget(makeButton(text, id, ButtonLook::Link, [action = commands[id]] { action->trigger(); }));
    links->addStretch();

    auto* target = named(new QFrame, "dropTarget");
    QVBoxLayout* invitation = makeColumn(target, 6, 3);
    invitation->addWidget(centred(plainLabel(tr("Drop a model or a training folder here"), TextStyle::Heading)));
    addAll(invitation, {centred(paragraph(formatTitles(), TextStyle::Muted)), Gap{2}, buttons});

    auto* recentCard = new Card(tr("Recent"));
    recentCard->add(m_recent);
    m_recentCard = recentCard;
    named(m_recent, "recent", tr("Recent files"));
    m_recent->setColumnCount(2);
    m_recent->setHeaderHidden(true);
    m_recent->setRootIsDecorated(false);
    m_recent->setTextElideMode(Qt::ElideMiddle);
    m_recent->setItemDelegate(new RecentDelegate(this));
    m_recent->header()->resizeSection(0, space(55));
    const auto choose = [this](const QTreeWidgetItem* item) {
        // A double click is a click and an activation, and the first has already put a tab in front.
        if (isVisible())
            emit recentChosen(toPath(item->data(0, Qt::UserRole).toString()));
    };
    connect(m_recent, &QTreeWidget::itemClicked, this, choose);
    connect(m_recent, &QTreeWidget::itemActivated, this, choose);

    auto* middle = new QWidget;
    middle->setMaximumWidth(space(165));
    QVBoxLayout* column = makeColumn(middle, 4, 2);
    addAll(column, {Stretch{2}, logo, centred(plainLabel("Emberscope", TextStyle::Title))});
    column->addWidget(centred(plainLabel(tr("Explore, compare, edit and run models"), TextStyle::Muted)));
    addAll(column, {Gap{2}, target, links, m_recentCard, Stretch{3}});
    auto* content = new QWidget;
    (new QHBoxLayout(content))->addWidget(middle);
    makeColumn(this, 0, 0)->addWidget(makeScrolling(content));
}

void WelcomePage::setRecent(const QStringList& paths) {
    m_recent->clear();
    for (const QString& path : paths.mid(0, mostShown)) {
        QString folder = displayText(toPath(path).parent_path().native());
        if ((folder + '/').startsWith(QDir::homePath() + '/'))
            folder.replace(0, QDir::homePath().size(), "~");
        auto* item = new QTreeWidgetItem(m_recent, {fileNameOf(toPath(path)), folder});
        item->setIcon(0, icon("file"));
        item->setData(0, Qt::UserRole, path);
        item->setToolTip(1, plainToolTip(path));
    }
    m_recent->ensurePolished();
    m_recent->setFixedHeight(m_recent->topLevelItemCount() * std::max(0, m_recent->sizeHintForRow(0)) + 2);
    m_recentCard->setHidden(paths.empty());
}

}  // namespace ember::ui
