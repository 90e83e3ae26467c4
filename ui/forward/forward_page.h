#pragma once

#include "ui/document/forward_state.h"

#include <QWidget>

class QStackedWidget;

namespace ember::ui {

class BindingView;
class SketchView;
class SourceView;

/// Offers a checkpoint the ways to a forward pass, and then shows the one that it has.
class ForwardPage : public QWidget {
    Q_OBJECT
public:
    explicit ForwardPage(Document& document, QWidget* parent = nullptr);

    void draftSketch() { m_state.draft(); }
    void chooseSource();
    void chooseSketch();
    void chooseGraph();

signals:
    void runRequested();
    void saveRequested();

private:
    QWidget* makeInvitation();
    QWidget* makeArchitectureInvitation();
    void followState();

    Document& m_document;
    ForwardState& m_state;
    QStackedWidget* m_pages;
    QWidget* m_unknown = nullptr;
    SourceView* m_source = nullptr;
    SketchView* m_sketch = nullptr;
    BindingView* m_binding = nullptr;
};

}  // namespace ember::ui
