#pragma once

#include "ui/graph/graph_view.h"

#include <filesystem>

class QHBoxLayout;
class QLabel;
class QLineEdit;

namespace ember::ui {

class Banner;
class MessageList;
class SymbolBar;

/// A graph with its tools: search, folding, highlighting, the sizes of its symbols, its findings, and export.
class GraphPanel : public QWidget {
    Q_OBJECT

public:
    /// Runs in the background, so it must own its input.
    using Source = std::function<diagram::OutlinePtr(const SymbolSizes&, diagram::QuantizeNodes, Progress&)>;

    explicit GraphPanel(QWidget* parent = nullptr);

    /// Leaves out the buttons that highlight. Their keys remain.
    void makeNarrow();
    /// The work waits until the panel is shown. What was open stays open. Pictures are saved beside `file`.
    void setSource(Source source, std::filesystem::path file = {});
    /// Every node has a box, so that each can show its heat.
    void setGraph(GraphPtr graph);
    GraphView& view() const { return *m_view; }
    void setHeat(NodeHeat heat) { m_view->setHeat(std::move(heat)); }
    /// A position in `Graph::nodes`; none while a block, an input or nothing is selected.
    std::optional<std::size_t> selectedNode() const;
    void selectNode(std::size_t position);
    /// As SVG or PNG, by the extension.
    void savePicture(const std::filesystem::path& file);

signals:
    void selectionChanged();
    /// Another graph, or the same with other sizes, is now in the view.
    void drawn();

protected:
    void showEvent(QShowEvent* event) override;

private:
    QHBoxLayout* makeToolbar();
    QAction* addTool(const char* name, const QString& text, const QString& keys, std::function<void()> act);
    void addHighlightTools(QHBoxLayout& row);
    void draw();
    void present(diagram::ScenePtr scene);
    void search();
    void stepToMatch(int step);

    Source m_source;
    std::filesystem::path m_file;
    bool m_isStale = false;
    JobRunner m_job;
    JobRunner m_searchJob;
    JobRunner m_saveJob;
    GraphView* m_view;
    Banner* m_banner;
    MessageList* m_findings;
    SymbolBar* m_symbols;
    QLineEdit* m_search;
    QLabel* m_matchCount;
    QAction* m_quantizeNodes = nullptr;
    std::vector<QWidget*> m_highlightButtons;
    std::vector<diagram::Index> m_matches;  ///< Without words to search for: the nodes that differ.
    std::ptrdiff_t m_match = -1;
};

}  // namespace ember::ui
