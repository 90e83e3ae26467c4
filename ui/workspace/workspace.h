#pragma once

#include "core/edit/edit.h"
#include "ui/document/document.h"
#include "ui/workspace/pages.h"

#include <QSplitter>

class QStackedWidget;
class QTabWidget;

namespace ember::ui {

class ModuleTree;

/// How the panes around a model are arranged. A width of zero means the default.
struct Panes {
    int treeWidth = 0;
    int inspectorWidth = 0;
    bool showsTree = true;
    bool showsInspector = true;
    bool showsStateless = false;
};

/// The panes around one document, which must outlive them: its tree, its pages and the inspector.
class Workspace : public QSplitter {
    Q_OBJECT
public:
    explicit Workspace(Document& document, QWidget* parent = nullptr);
    ~Workspace() override;

    Document& document() const { return m_document; }
    ModuleTree& tree() const { return *m_tree; }

    /// Brings the page of that id to the front. Null where it is not enabled.
    template <typename Page = QWidget>
    Page* showPage(std::string_view id) {
        return qobject_cast<Page*>(bringToFront(id));
    }
    void showViewer() { bringToFront("viewer"); }
    /// While they are wanted and the page is in front, its own details take the inspector's place.
    void setDetails(const QWidget& page, QWidget& details, bool isWanted);
    /// Whether the page in front needs a graph, and the model has none just now.
    bool showsStalePage();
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
    struct Slot {
        const PageKind* kind;
        QWidget* tab = nullptr;  ///< An eager page itself, or else the widget that holds the page once it is made.
        QWidget* page = nullptr;
    };

    void addHistory();
    void offerPages();
    QWidget* bringToFront(std::string_view id);
    Slot& currentSlot();
    void followTab();
    void chooseInspector();
    void placeInspector(bool isUnderTree);

    Document& m_document;
    Panes m_panes;
    int m_columnWidth = 0;  ///< Of the tree with the inspector under it, once the user has chosen one.
    QSplitter* m_left;      ///< The tree above the history.
    ModuleTree* m_tree;
    QTabWidget* m_views;
    QStackedWidget* m_inspectors;  ///< That of the tree, then the details of pages.
    std::vector<Slot> m_slots;
    QHash<const QWidget*, QWidget*> m_details;
};

}  // namespace ember::ui
