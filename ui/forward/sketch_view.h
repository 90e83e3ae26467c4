#pragma once

#include "ui/document/forward_state.h"

#include <QSplitter>

class QLabel;
class QToolButton;

namespace ember::ui {

class ElidedLabel;
class GraphPanel;
class MessageList;
class SketchEditor;

/// A sketch beside the graph that it makes. The caret's line and the selected node follow each other.
class SketchView : public QSplitter {
    Q_OBJECT
public:
    explicit SketchView(Document& document, QWidget* parent = nullptr);

signals:
    void runRequested();
    void saveRequested();

private:
    QWidget* makeToolbar();
    void present();
    void showMessages(const Runnable& result);
    void followCaret();
    void followGraph();

    Document& m_document;
    ForwardState& m_state;
    std::shared_ptr<const sketch::Compiled> m_compiled;
    SketchEditor* m_editor;
    GraphPanel* m_graph;
    ElidedLabel* m_file;
    QLabel* m_signature;
    MessageList* m_messages;
    QToolButton* m_nextGuess = nullptr;
    QToolButton* m_accept = nullptr;
    QToolButton* m_save = nullptr;
    QToolButton* m_source = nullptr;
    bool m_isFollowing = false;
};

}  // namespace ember::ui
