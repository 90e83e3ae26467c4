#pragma once

#include "ui/document/document.h"
#include "ui/graph/graph_panel.h"

namespace ember::ui {

class NodeDetails;

/// What an item stands for in the document's tree: its first weight, or else its module. Empty where it has neither.
std::string pathInTree(const diagram::Outline& outline, diagram::Index item, const Document& document);

/// The graph of a document. It shares the document's selection, and offers the edits of what is selected.
class GraphPage : public GraphPanel {
    Q_OBJECT

public:
    explicit GraphPage(Document& document, QWidget* parent = nullptr);

    /// For the inspector's pane. It has to go before the page does.
    NodeDetails* makeDetails();
    /// False after a tensor was picked elsewhere, whose own details then matter more.
    bool wantsDetails() const { return m_wantsDetails; }

signals:
    void wantsDetailsChanged();
    void viewerRequested();

private:
    void reload();
    void followDocument();
    void tellDocument();
    void openWeight(const std::string& name);
    void setWantsDetails(bool wanted);
    void showMenu(const QPoint& position);

    Document& m_document;
    std::string m_path;  ///< The document's selection as the graph last took or gave it.
    bool m_isFollowing = false;
    bool m_wantsDetails = true;
};

}  // namespace ember::ui
