#pragma once

#include "core/analysis/statistics/statistics.h"

#include <QString>

namespace ember::ui {

/// "[3, 17] = 0.0125", with the exact value.
QString elementReadout(const Tensor& tensor, std::uint64_t position);
/// The exact text of an element, or a question mark where it cannot be read.
QString exactValue(const Tensor& tensor, std::uint64_t position);
/// Why a tensor cannot be drawn, as a sentence; empty where it can.
QString whyNotDrawable(const Tensor& tensor);
/// "f32  768 × 3072".
QString typeAndShape(const Tensor& tensor);
/// "from -0.5 to 0.7 · mean 0.01 · std 0.2 · 3 NaN".
QString briefStatistics(const Statistics& statistics);

/// Stands between the parts of a caption.
inline const char* const dot = " · ";

}  // namespace ember::ui
