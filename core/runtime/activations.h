#pragma once

#include "core/runtime/session.h"

#include <list>
#include <mutex>

namespace ember::runtime {

/// The inner values of one run, computed when they are asked for. Any thread may call it.
class ActivationCache {
public:
    static constexpr std::uint64_t defaultBudget = std::uint64_t{512} << 20;

    ActivationCache(std::shared_ptr<Session> session, Inputs inputs, std::uint64_t budget = defaultBudget);

    /// An input, a weight or a node's output. A miss runs the graph again, and keeps the values around the one asked
    /// for as far as the budget goes. A value larger than the budget is returned and not kept.
    Tensor valueOf(const std::string& name, Progress& progress);
    std::uint64_t bytesHeld() const;

private:
    void keep(const Activation& activation);

    std::shared_ptr<Session> m_session;
    Inputs m_inputs;
    std::uint64_t m_budget;
    std::mutex m_mutex;
    std::list<NamedTensor> m_kept;  ///< The most recently used is last.
    std::atomic<std::uint64_t> m_held = 0;
};

/// Every value that a node gives. They are spilled to a temporary file, so memory does not limit them.
std::vector<NamedTensor> recordActivations(Session& session, const Inputs& inputs, Progress& progress);

}  // namespace ember::runtime
