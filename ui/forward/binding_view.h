#pragma once

#include "ui/document/forward_state.h"

#include <QWidget>

class QCheckBox;
class QLineEdit;

namespace ember::ui {

class ElidedLabel;
class MatchTable;
class MessageList;
class RowTable;

/// Which tensor of the checkpoint fills each weight of a bound graph. The user may choose otherwise.
class BindingView : public QWidget {
    Q_OBJECT
public:
    explicit BindingView(Document& document, QWidget* parent = nullptr);

signals:
    void runRequested();

private:
    void present();
    void applyOptions();
    void choose(std::size_t line, int choice);

    ForwardState& m_state;
    std::shared_ptr<const MatchTable> m_match;
    ElidedLabel* m_title;
    QCheckBox* m_accept;
    QCheckBox* m_guess;
    QWidget* m_folding;
    QLineEdit* m_epsilon;
    MessageList* m_messages;
    RowTable* m_table;
    JobRunner m_listing;
};

}  // namespace ember::ui
