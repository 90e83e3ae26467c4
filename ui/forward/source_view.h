#pragma once

#include "ui/document/forward_state.h"

#include <QSplitter>

class QComboBox;
class QLabel;
class QToolButton;

namespace ember::ui {

class GraphPanel;
class MessageList;
class SourceListing;
struct Message;

/// A model's Rust, with each line's shape, beside the graph that it makes. The line, the node and the document's
/// selection follow each other.
class SourceView : public QSplitter {
    Q_OBJECT
public:
    explicit SourceView(Document& document, QWidget* parent = nullptr);

signals:
    void runRequested();
    void otherSourceRequested();
    void graphRequested();

protected:
    void showEvent(QShowEvent* event) override;

private:
    QWidget* makeToolbar();
    void present();
    void listMethods();
    void listFiles();
    void showMessages(const Runnable& result);
    Message messageOn(const Error& refusal);
    /// Whether the graph in view is that of the listed lines.
    bool isInStep() const;
    void followLine(std::size_t line);
    void followGraph();
    void followDocument();

    Document& m_document;
    ForwardState& m_state;
    std::shared_ptr<const rust::Reading> m_reading;
    std::shared_ptr<const rust::Reading> m_drawn;  ///< While a mistake is half typed, the one before.
    std::filesystem::path m_source;
    std::string m_path;  ///< The document's selection as this view last took or gave it.
    SourceListing* m_code;
    QLabel* m_nothing;
    GraphPanel* m_graph;
    QComboBox* m_files;
    QComboBox* m_methods;
    QToolButton* m_sketch = nullptr;
    MessageList* m_messages;
    bool m_followsLine = false;
    bool m_followsDocument = false;
};

}  // namespace ember::ui
