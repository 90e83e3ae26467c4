#pragma once

#include "core/base/progress.h"
#include "core/model/param_map.h"

#include <set>

namespace ember {

// One model in both layouts.

/// The layout that a model is taken in where its file is loaded: that of its format, or else the evident one.
std::optional<Layout> loadedLayout(const Model& model);
bool differInLayout(const Model& a, const Model& b);

/// A PyTorch model as its right port to Burn would be.
struct Twin {
    Model model;
    std::set<std::string> unsettled;  ///< The matrices that a right port may have either way round.
    std::vector<std::string> notes;

    /// The tensor of the PyTorch model that an entry is, perhaps transposed. Nothing for a part of a fused one.
    struct Source {
        ParamEntry entry;
        bool transposed = false;
    };
    static std::optional<Source> sourceOf(const ParamEntry& ported);
};

/// Where the port has a choice, it takes the one that comes nearest to `burn`.
Twin burnTwinOf(const Model& torch, const Model& burn, Progress& progress);

}  // namespace ember
