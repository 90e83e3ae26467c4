#pragma once

#include "core/edit/edit.h"
#include "ui/common/document.h"
#include "ui/shell/settings.h"

#include <QSplitter>

class QStackedWidget;
class QTabWidget;

namespace ember::ui {

class ForwardPage;
class GraphPage;
class ModuleTree;
class RunPage;

/// The panes around one document: its tree, its views and the inspector.
class Workspace : public QSplitter {
    Q_OBJECT
public:
    explicit Workspace(ContentsPtr contents, QWidget* parent = nullptr);
    ~Workspace() override;

    Document& document() { return m_document; }
    ModuleTree& tree() const { return *m_tree; }

    void showSummary();
    void showViewer();
    /// Does nothing for a model without one.
    void showGraph();
    /// The model must have a graph.
    RunPage& showRun();
    /// The model must have a graph.
    void showCode();
    /// The model must be a package.
    void showManifest();
    /// Adds the page on which a checkpoint gets a graph.
    void offerForwardPass();
    bool offersForwardPass() const { return m_forwardSlot != nullptr; }
    /// It must be offered.
    ForwardPage& showForwardPass();
    void arrange(const Panes& panes);

signals:
    /// The user has dragged a divider.
    void panesChanged(const ember::ui::Panes& panes);
    void reloadRequested();
    void changesRequested();
    void recipeRequested();
    void sketchSaveRequested();
    void packRequested(const ember::ui::ContentsPtr& contents, const ember::Edit& kept);
    void comparisonRequested(const ember::Snapshot& a, const ember::Snapshot& b);

protected:
    void resizeEvent(QResizeEvent* event) override;

private:
    void makeViewer();
    void addHistory();
    void offerGraph();
    void offerManifest();
    void followWideTabs();
    void chooseInspector();

    Document m_document;
    Panes m_panes;
    QSplitter* m_left;  ///< The tree above the history.
    ModuleTree* m_tree;
    QTabWidget* m_views;
    QStackedWidget* m_inspectors;  ///< That of the tree, then that of the graph.
    GraphPage* m_graph = nullptr;
    QWidget* m_forwardSlot = nullptr;
    QWidget* m_runSlot = nullptr;
    QWidget* m_codeSlot = nullptr;
    QWidget* m_manifest = nullptr;
    QWidget* m_viewerSlot;  ///< Stays empty until it is first looked at.
};

}  // namespace ember::ui
