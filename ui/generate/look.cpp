#include "ui/generate/look.h"

namespace ember::ui {

Look::Look(api::Insight insight) : api::Insight(std::move(insight)) {
    const auto strongestOf = [](std::span<const float> weights) {
        float strongest = 0;
        for (const float weight : weights)
            strongest = std::max(strongest, weight);
        return strongest;
    };
    std::pair best(false, -1.0F);
    for (const runtime::AttentionRows& rows : attention) {
        for (std::size_t index = 0; index < rows.heads; ++index) {
            const Head head{rows.layer, index, rows.isCross};
            const std::span<const float> weights = weightsOf(head).subspan(rows.isCross || rows.keys < 2 ? 0 : 1);
            peaks[head] = strongestOf(weights);
            const std::size_t near = std::min<std::size_t>(weights.size(), 2);
            if (const std::pair interest(rows.isCross, strongestOf(weights.first(weights.size() - near)));
                interest > best) {
                best = interest;
                telling = head;
            }
        }
    }
}

std::span<const float> Look::weightsOf(const Head& head) const {
    for (const runtime::AttentionRows& rows : attention) {
        if (rows.layer == head.layer && rows.isCross == head.isCross && head.index < rows.heads)
            return std::span(rows.weights).subspan(head.index * rows.keys, rows.keys);
    }
    return {};
}

}  // namespace ember::ui
