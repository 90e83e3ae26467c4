#include "ui/generate/look.h"

namespace ember::ui {

Look::Look(api::Insight insight) : api::Insight(std::move(insight)) {
    for (const runtime::AttentionRows& rows : attention) {
        for (std::size_t index = 0; index < rows.heads; ++index) {
            const Head head{rows.layer, index, rows.isCross};
            const std::span<const float> weights = weightsOf(head);
            float& peak = peaks[head];
            for (const float weight : weights.subspan(rows.isCross || weights.size() < 2 ? 0 : 1))
                peak = std::max(peak, weight);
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
