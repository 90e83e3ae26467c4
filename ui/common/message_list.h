#pragma once

#include "ui/common/banner.h"

#include <memory>

class QVBoxLayout;

namespace ember::ui {

struct Message {
    Banner::Tone tone = Banner::Tone::Info;
    QString subject;  ///< May be empty.
    QString text;
    QString button;  ///< Empty for none.
    std::function<void()> act;
};

/// Findings, losses and reports: wrapped messages, each with a mark for its tone and perhaps a button.
/// Only a page of them is made at a time, so the list may be of any length.
class MessageList : public QWidget {
    Q_OBJECT
public:
    explicit MessageList(std::size_t pageLength, QWidget* parent = nullptr);

    void setMessages(std::size_t count, std::function<Message(std::size_t)> messageAt);
    void setMessages(std::vector<Message> messages);
    std::size_t count() const { return m_count; }
    /// Every message, a line each.
    QString text() const;

private:
    void showPage(std::size_t first);

    std::size_t m_pageLength;
    std::size_t m_count = 0;
    std::function<Message(std::size_t)> m_messageAt;
    QVBoxLayout* m_column;
    QWidget* m_page = nullptr;
};

}  // namespace ember::ui
