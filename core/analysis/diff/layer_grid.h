#pragma once

#include "core/analysis/diff/diff.h"

namespace ember {

/// The change of a model that repeats its layers, by layer and by kind of weight.
struct LayerGrid {
    struct Cell {
        std::size_t row = 0;  ///< Of the diff: the tensor that changed most, or one that has no measure.
        /// That tensor's ‖B − A‖ / ‖A‖, and 0 within the tolerance. Nothing where it is added, removed, reshaped or
        /// not finite.
        std::optional<double> change;
        std::size_t tensors = 0;  ///< Zero where the layer has none of this kind.
    };

    std::vector<std::string> layers;  ///< "0", "1"; with their stack's name where there are several: "encoder.block.0".
    std::vector<std::string> kinds;   ///< "q", "k", "v", "o", "gate", "up", "down", "norm", "bias"
    std::vector<Cell> cells;          ///< A layer after another.

    const Cell& at(std::size_t layer, std::size_t kind) const { return cells[layer * kinds.size() + kind]; }
    double largestChange() const;
};

/// `names` has one for each row. Empty for fewer than two layers or kinds, and for more than 1,024 layers.
LayerGrid layerGridOf(std::span<const DiffRow> rows, std::span<const std::string> names);

}  // namespace ember
