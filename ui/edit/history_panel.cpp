#include "ui/edit/history_panel.h"

#include "ui/common/controls.h"
#include "ui/common/message_list.h"
#include "ui/common/text.h"
#include "ui/common/theme.h"
#include "ui/common/wording.h"
#include "ui/document/edit_history.h"

#include <QBoxLayout>
#include <QPushButton>
#include <QScrollArea>
#include <QUndoStack>
#include <QUndoView>

namespace ember::ui {

HistoryPanel::HistoryPanel(EditHistory& history) {
    setAutoFillBackground(true);
    setBackgroundRole(QPalette::Base);
    auto* steps = named(new QUndoView(&history.stack()), "history", tr("History"));
    steps->setEmptyLabel(tr("As opened"));
    steps->setTextElideMode(Qt::ElideMiddle);
    steps->setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    auto* notes = named(new MessageList(20), "historyNotes");
    QScrollArea* notesArea = makeScrolling(notes);
    notesArea->setBackgroundRole(QPalette::Base);

    steps->setMinimumHeight(space(11));
    notesArea->setMinimumHeight(space(8));

    auto* heading = new QHBoxLayout;
    heading->setSpacing(0);
    heading->addWidget(plainLabel(tr("History"), TextStyle::Strong), 1);
    heading->addWidget(
        makeButton(tr("Show My Changes"), "showChanges", ButtonLook::Link, [this] { emit changesRequested(); }));
    heading->addWidget(
        makeButton(tr("Save Recipe…"), "saveRecipe", ButtonLook::Link, [this] { emit recipeRequested(); }));
    addAll(makeColumn(this, 2, 1), {heading, {steps, 1}, {notesArea, 1}});

    hide();
    connect(&history, &EditHistory::changed, this, [=, this, &history] {
        const Diagnostics remarks = history.notes();
        notes->setMessages(remarks.size(), [remarks](std::size_t index) { return messageOf(remarks[index]); });
        notesArea->setHidden(remarks.empty());
        setHidden(history.stack().count() == 0);
    });
}

QSize HistoryPanel::sizeHint() const {
    return {space(60), space(38)};
}

}  // namespace ember::ui
