#include "core/runtime/activations.h"

#include "core/base/error.h"
#include "core/base/platform/spill.h"
#include "core/tensor/legend.h"

#include <fmt/format.h>

#include <algorithm>

namespace ember::runtime {

ActivationCache::ActivationCache(std::shared_ptr<Session> session, Inputs inputs, std::uint64_t budget)
    : m_session(std::move(session)), m_inputs(std::move(inputs)), m_budget(budget) {}

Tensor ActivationCache::valueOf(const std::string& name, Progress& progress) {
    if (const auto input = m_inputs.find(name); input != m_inputs.end())
        return input->second;
    const std::vector<Initializer>& weights = m_session->graph().initializers;
    if (const auto weight = std::ranges::find(weights, name, &Initializer::name); weight != weights.end())
        return weight->tensor;

    const std::scoped_lock lock(m_mutex);
    if (const auto kept = std::ranges::find(m_kept, name, &NamedTensor::name); kept != m_kept.end()) {
        m_kept.splice(m_kept.end(), m_kept, kept);
        return kept->tensor;
    }
    std::optional<Tensor> found;
    std::uint64_t sinceFound = 0;
    m_session->trace(
        m_inputs,
        [&](const Activation& activation) {
            if (activation.name == name)
                found = activation.tensor;
            // Half of the budget is left to the values before it.
            sinceFound += found ? activation.tensor.byteSize() : 0;
            if (sinceFound > m_budget / 2 && activation.name != name)
                return false;
            keep(activation);
            return true;
        },
        progress);
    if (!found)
        found = m_session->rearrangedWeight(name);
    if (!found)
        fail(ErrorCode::NotFound, fmt::format("the run gives no tensor '{}'", name),
             "Sequences, and values inside a subgraph or a function, cannot be shown.");
    return *found;
}

std::uint64_t ActivationCache::bytesHeld() const {
    return m_held;
}

void ActivationCache::keep(const Activation& activation) {
    const std::uint64_t size = activation.tensor.byteSize();
    if (const auto kept = std::ranges::find(m_kept, activation.name, &NamedTensor::name); kept != m_kept.end())
        return m_kept.splice(m_kept.end(), m_kept, kept);
    if (size > m_budget)
        return;
    for (; m_held + size > m_budget; m_kept.pop_front())
        m_held -= m_kept.front().tensor.byteSize();
    m_kept.push_back({activation.name, activation.tensor});
    m_held += size;
}

std::vector<NamedTensor> recordActivations(Session& session, const Inputs& inputs, Progress& progress) {
    Spill spill;
    std::vector<NamedTensor> recorded;
    session.trace(
        inputs,
        [&](const Activation& activation) {
            Progress unwatched;
            activation.tensor.writeTo(spill, unwatched);
            const Tensor& value = activation.tensor;
            recorded.push_back({activation.name, Tensor(value.dtype(), value.shape(), nullptr, value.encoding())});
            return true;
        },
        progress);
    ByteReader reader(spill.finish());
    for (NamedTensor& each : recorded)
        each.tensor = withLegend(Tensor(each.tensor.dtype(), each.tensor.shape(), reader.share(each.tensor.byteSize())),
                                 legendOf(each.tensor));
    return recorded;
}

}  // namespace ember::runtime
