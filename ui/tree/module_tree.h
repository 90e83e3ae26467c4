#pragma once

#include "core/edit/edit.h"
#include "ui/document/document.h"
#include "ui/tree/outline_model.h"

#include <QWidget>

#include <set>

class QLineEdit;
class QTreeView;

namespace ember::ui {

class ElidedLabel;

/// The record tree of a document under a filter. It follows the document's selection and sets it.
class ModuleTree : public QWidget {
    Q_OBJECT
public:
    explicit ModuleTree(Document& document, QWidget* parent = nullptr);

    void focusFilter();
    void setShowsStateless(bool shows);
    void setMarks(std::shared_ptr<const Marks> marks);
    /// Opens branches level by level, and stops where the view would grow slow.
    void expandAll();
    void collapseAll();

signals:
    void tensorActivated();
    /// A row was dragged onto a module, or deleted.
    void editRequested(const ember::Edit& edit);
    /// The user wants the form of this edit for the selection.
    void formRequested(const std::string& op);
    void contextMenuRequested(const QPoint& globalPosition);

protected:
    void resizeEvent(QResizeEvent* event) override;
    bool eventFilter(QObject* watched, QEvent* event) override;

private:
    void setUpView();
    void enterView();
    void sortBy(int section);
    void rebuild();
    void present(std::shared_ptr<const Outline> outline, bool filtered);
    void expandLevels(std::size_t mostRows, bool wholeLevelsOnly);
    void remember(const QModelIndex& index, bool expanded);
    void followSelection();
    void describe();

    Document& m_document;
    OutlineOptions m_options;
    JobRunner m_jobs;
    OutlineModel* m_model;
    QLineEdit* m_filter;
    QTreeView* m_view;
    ElidedLabel* m_footer;
    std::set<std::string> m_expanded;  ///< The open branches of the unfiltered tree.
    bool m_filtered = false;           ///< Whether what is shown, not what is typed, is filtered.
    bool m_steering = false;           ///< The view is being changed by us and not by the user.
};

}  // namespace ember::ui
