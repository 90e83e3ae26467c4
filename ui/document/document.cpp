#include "ui/document/document.h"

#include "core/model/tree.h"
#include "ui/document/edit_history.h"
#include "ui/document/forward_state.h"

namespace ember::ui {

ContentsPtr contentsOf(Snapshot model) {
    auto contents = std::make_shared<Contents>();
    contents->params = ParamMap(*model);
    contents->summary = summarise(contents->params);
    contents->model = std::move(model);
    return contents;
}

Document::Document(ContentsPtr contents, QObject* parent)
    : QObject(parent), m_contents(std::move(contents)), m_history(std::make_unique<EditHistory>(*this)),
      m_forward(std::make_unique<ForwardState>(*this)) {}

Document::~Document() {
    discardLater(std::move(m_contents));
    discardLater(std::move(m_forwarded));
}

void Document::setContents(ContentsPtr contents) {
    ContentsPtr before = std::exchange(m_contents, std::move(contents));
    const NodePtr node = selectedNode();
    if (!node)
        m_selection = {};
    else if (m_selection.cell && (!node->tensor || *m_selection.cell >= node->tensor->elementCount()))
        m_selection.cell.reset();
    emit contentsChanged();
    if (!m_forwardPass)
        emit runnableChanged();
    emit selectionChanged();
    discardLater(std::move(before));
}

bool Document::isModified() const {
    return m_history->isModified() || m_forward->isModified();
}

Snapshot Document::runnable() const {
    return m_forwardPass ? m_forwarded : snapshot()->graph ? snapshot() : nullptr;
}

void Document::setForwardPass(std::shared_ptr<const ForwardPass> pass, Snapshot runnable) {
    m_forwardPass = std::move(pass);
    discardLater(std::exchange(m_forwarded, std::move(runnable)));
    emit runnableChanged();
}

void Document::select(Selection selection) {
    if (selection == m_selection)
        return;
    m_selection = std::move(selection);
    emit selectionChanged();
}

NodePtr Document::selectedNode() const {
    if (const ParamEntry* entry = selectedTensor())
        return entry->node;
    return m_selection.path.empty() ? nullptr : nodeAt(snapshot()->tree, m_selection.path);
}

const ParamEntry* Document::selectedTensor() const {
    return params().find(m_selection.path);
}

}  // namespace ember::ui
