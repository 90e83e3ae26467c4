#pragma once

#include "core/base/progress.h"
#include "core/frontends/sketch/item.h"

namespace ember::sketch {

/// A part of a checkpoint as a draft sees it: one of Burn's modules, a bare tensor, or a group of those.
struct Stage {
    enum class Kind { Group, Tensor, Embedding, Linear, Convolution, ChannelNorm, FeatureNorm, Sequence, Other };

    Part part;
    std::string reference;  ///< How a sketch names it.
    Kind kind = Kind::Group;
    std::optional<ModuleType> type;
    std::uint64_t in = 0;  ///< Channels or features; zero where any number will do.
    std::uint64_t out = 0;
    Shape kernel;

    std::vector<Stage> stages;  ///< Of a group, in the order in which they probably run.
    bool isResidual = false;    ///< A group whose input is added to its result.
    bool isShortcut = false;    ///< The branch of such a group that the input takes.

    bool isNorm() const { return kind == Kind::ChannelNorm || kind == Kind::FeatureNorm; }
};

Stage stagesOf(const Model& checkpoint, Progress& progress);

}  // namespace ember::sketch
