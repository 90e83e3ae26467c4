#pragma once

#include "ui/document/forward_state.h"

#include <QSplitter>

class QComboBox;
class QToolButton;

namespace ember::ui {

class CodeView;
class GraphPanel;
class MessageList;

/// A model's Rust, with each line's shape, beside the graph that it makes. The line and the node follow each other.
class SourceView : public QSplitter {
    Q_OBJECT
public:
    explicit SourceView(Document& document, QWidget* parent = nullptr);

signals:
    void runRequested();
    void otherSourceRequested();
    void graphRequested();

private:
    QWidget* makeToolbar();
    void present();
    void showFile(std::size_t file);
    void goTo(rust::SourceLine line);
    void showMessages(const Runnable& result);
    std::optional<rust::SourceLine> placeOfRefusal() const;
    void followLine(std::size_t line);
    void followGraph();

    ForwardState& m_state;
    std::shared_ptr<const rust::Reading> m_reading;
    CodeView* m_code;
    GraphPanel* m_graph;
    QComboBox* m_files;
    QComboBox* m_methods;
    QToolButton* m_sketch = nullptr;
    MessageList* m_messages;
    bool m_isFollowing = false;
};

}  // namespace ember::ui
