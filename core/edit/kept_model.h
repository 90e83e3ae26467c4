#pragma once

#include "core/model/model.h"

namespace ember {

/// One state of an edit history. Snapshots share the nodes that an edit leaves alone, but each has its own copy of
/// every group around the change, and of a changed graph. This keeps only what differs from the state before.
/// Copies are cheap, and any thread may use them.
class KeptModel {
public:
    KeptModel() = default;
    /// Keeps all of it.
    explicit KeptModel(Snapshot model);
    KeptModel(const KeptModel& before, Snapshot model);

    /// The snapshot itself while something else holds it, and otherwise an equal one with the same tensors.
    Snapshot model() const;

    bool operator==(const KeptModel&) const = default;

private:
    struct State;
    std::shared_ptr<State> m_state;
};

}  // namespace ember
