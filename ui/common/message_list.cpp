#include "ui/common/message_list.h"

#include "core/base/text.h"
#include "ui/common/text.h"
#include "ui/common/theme.h"
#include "ui/common/widgets.h"

#include <QAction>
#include <QBoxLayout>
#include <QClipboard>
#include <QGuiApplication>
#include <QPainter>
#include <QPushButton>

namespace ember::ui {
namespace {

class MessageRow final : public QWidget {
public:
    explicit MessageRow(Message message) : m_tone(message.tone) {
        QVBoxLayout* words = makeColumn(nullptr, 0, 0);
        if (!message.subject.isEmpty())
            words->addWidget(new ElidedLabel(message.subject, TextStyle::Strong));
        if (!message.text.isEmpty())
            words->addWidget(paragraph(message.text, message.subject.isEmpty() ? TextStyle::Body : TextStyle::Muted));
        words->addStretch();
        auto* row = new QHBoxLayout(this);
        row->setContentsMargins(space(6), 0, 0, 0);
        row->addLayout(words, 1);
        if (message.button.isEmpty())
            return;
        QPushButton* button =
            makeButton(withoutMnemonics(message.button), "act", ButtonLook::Link, std::move(message.act));
        button->setAccessibleDescription(message.subject);
        row->addWidget(button, 0, Qt::AlignTop);
    }

protected:
    void paintEvent(QPaintEvent* /*event*/) override {
        QPainter painter(this);
        iconOf(m_tone).paint(&painter, QRect(0, 0, space(4), fontMetrics().height()));
    }

private:
    Banner::Tone m_tone;
};

}  // namespace

MessageList::MessageList(std::size_t pageLength, QWidget* parent)
    : QWidget(parent), m_pageLength(pageLength), m_column(makeColumn(this, 0, 0)) {
    setContextMenuPolicy(Qt::ActionsContextMenu);
    addAction(tr("Copy All"), this, [this] { QGuiApplication::clipboard()->setText(text()); });
    hide();
}

void MessageList::setMessages(std::size_t count, std::function<Message(std::size_t)> messageAt) {
    m_count = count;
    m_messageAt = std::move(messageAt);
    showPage(0);
    setHidden(count == 0);
}

void MessageList::setMessages(std::vector<Message> messages) {
    const std::size_t count = messages.size();
    setMessages(count, [messages = std::move(messages)](std::size_t index) { return messages[index]; });
}

QString MessageList::text() const {
    QString lines;
    for (std::size_t index = 0; index < m_count; ++index) {
        const Message message = m_messageAt(index);
        lines += (message.subject.isEmpty() ? message.text : message.subject + ": " + message.text) + '\n';
    }
    return lines;
}

void MessageList::showPage(std::size_t first) {
    const QWidget* focused = m_page ? m_page->focusWidget() : nullptr;
    const QString pagerInUse = focused && focused->hasFocus() ? focused->objectName() : QString();
    if (m_page) {
        // One of its buttons may be what called us.
        m_page->hide();
        m_page->deleteLater();
    }
    m_page = new QWidget;
    QVBoxLayout* rows = makeColumn(m_page, 0, 3);
    const std::size_t end = std::min(m_count, first + m_pageLength);
    for (std::size_t index = first; index < end; ++index)
        rows->addWidget(new MessageRow(m_messageAt(index)));
    if (m_count > m_pageLength) {
        auto* pager = new QHBoxLayout;
        const QString place = tr("%1 to %2 of %3").arg(first + 1).arg(end).arg(toQString(formatExactCount(m_count)));
        pager->addWidget(plainLabel(place, TextStyle::Caption), 1);
        if (first > 0)
            pager->addWidget(makeButton(tr("Previous"), "previous", ButtonLook::Link,
                                        [this, first] { showPage(first - m_pageLength); }));
        if (end < m_count)
            pager->addWidget(makeButton(tr("Next"), "next", ButtonLook::Link, [this, end] { showPage(end); }));
        rows->addLayout(pager);
    }
    m_column->addWidget(m_page);
    // The keyboard stays with the pager that it has just pressed.
    if (pagerInUse == "next" || pagerInUse == "previous") {
        auto* same = m_page->findChild<QPushButton*>(pagerInUse);
        if (QPushButton* button =
                same ? same : m_page->findChild<QPushButton*>(pagerInUse == "next" ? "previous" : "next"))
            button->setFocus();
    }
}

}  // namespace ember::ui
