#pragma once

#include "core/model/summary.h"
#include "ui/common/job.h"

namespace ember {
struct ForwardPass;
}

namespace ember::ui {

class EditHistory;
class ForwardState;

/// A snapshot with what every view derives from it.
struct Contents {
    Snapshot model;
    ParamMap params;
    Summary summary;
};
using ContentsPtr = std::shared_ptr<const Contents>;

/// Takes time in proportion to the number of tensors, so it belongs in a job.
ContentsPtr contentsOf(Snapshot model);

/// What the tree, the views and the inspector all follow.
struct Selection {
    std::string path;                   ///< The dotted path of any node; empty for nothing.
    std::optional<std::uint64_t> cell;  ///< The row-major position of one element of a tensor.

    bool operator==(const Selection&) const = default;
};

/// One open model: its current snapshot, its history, its forward pass, and the selection that its views share.
class Document : public QObject {
    Q_OBJECT
public:
    explicit Document(ContentsPtr contents, QObject* parent = nullptr);
    ~Document() override;

    /// Never null. A job takes a copy of this pointer as its input.
    const ContentsPtr& contents() const { return m_contents; }
    const Snapshot& snapshot() const { return m_contents->model; }
    const ParamMap& params() const { return m_contents->params; }
    const Summary& summary() const { return m_contents->summary; }
    /// Keeps the selection where the new snapshot still has it.
    void setContents(ContentsPtr contents);

    EditHistory& history() const { return *m_history; }
    ForwardState& forward() const { return *m_forward; }
    /// Whether it has unsaved edits or an unsaved sketch.
    bool isModified() const;

    /// The model with a graph: its own, or that of its forward pass. Null without one, as while a sketch has a mistake.
    Snapshot runnable() const;
    /// Null unless the graph comes from a sketch or from another file.
    const std::shared_ptr<const ForwardPass>& forwardPass() const { return m_forwardPass; }
    /// For ForwardState.
    void setForwardPass(std::shared_ptr<const ForwardPass> pass, Snapshot runnable);

    const Selection& selection() const { return m_selection; }
    void select(Selection selection);
    /// Null when nothing is selected.
    NodePtr selectedNode() const;
    /// Null unless the selection is a tensor. Valid until the contents change.
    const ParamEntry* selectedTensor() const;

signals:
    void contentsChanged();
    void runnableChanged();
    /// Also follows every `contentsChanged`, since the same path may then hold something else.
    void selectionChanged();

private:
    ContentsPtr m_contents;
    std::shared_ptr<const ForwardPass> m_forwardPass;
    Snapshot m_forwarded;
    Selection m_selection;
    std::unique_ptr<EditHistory> m_history;
    std::unique_ptr<ForwardState> m_forward;
};

}  // namespace ember::ui
