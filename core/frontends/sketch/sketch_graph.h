#pragma once

#include "core/frontends/sketch/item.h"
#include "core/frontends/sketch/options.h"
#include "core/graph/builder/graph_builder.h"
#include "core/model/burn_release.h"

namespace ember::sketch {

/// The graph of a sketch, whose weights are parts of a checkpoint. A size is a Number where it is fixed, and else a
/// wire that `isNumber`: an i64 vector of one.
class SketchGraph : public GraphBuilder {
public:
    /// No value gets the name of one of the checkpoint's tensors.
    explicit SketchGraph(const Model& checkpoint, Layout layout = Layout::Burn);

    /// Whose semantics the modules have.
    BurnRelease release;
    Layout layout;

    // What the rules of transformers share.
    sketch::Options options;
    /// Reads a setting of the config, or its declared default; none where there is neither.
    std::function<Item(const std::string& key)> setting = [](const std::string&) { return Item(); };
    std::optional<std::int64_t> layer;           ///< The one that a loop over `layers` has reached.
    std::string scopeOfLayers;                   ///< Where whatever all of them share belongs.
    std::map<std::string, Wire> shared;          ///< By all that went into each.
    std::map<std::string, std::int64_t> caches;  ///< Their slots, by the names of their keys and values.
    std::set<std::int64_t> layersSeen;
    std::set<std::pair<std::int64_t, std::int64_t>> headsZeroed;
    std::vector<std::pair<std::int64_t, Wire>> residuals;  ///< With the layer that each follows, or -1.
    std::map<std::string, bool> states;                    ///< By name: whether `keep` has been called.
    bool seesAhead = false;                                ///< A layer that is no encoder's attends to later tokens.
    std::uint64_t restartsAfter = 0;                       ///< See runtime::DecoderOptions.

    std::optional<Wire> tokenIds;     ///< The input that decoding feeds.
    std::optional<Wire> positionIds;  ///< That input, once there is one.

    /// Whether a value has an entry for each of those ids.
    bool followsTokens(const Wire& x) const { return tokenIds && x.rank() > 1 && x.dim(1).equals(tokenIds->dim(1)); }
    /// An i64 vector of one: the highest position plus one, or in decoding the length of the whole sequence.
    Wire sequenceLength(const Wire& positions);

    /// Floats are computed in f32, whatever they are stored in.
    Wire read(const Part& tensor);
    Wire readIfAny(const Part& tensor) { return tensor.exists() ? read(tensor) : Wire(); }

    Item size(const Wire& x, std::int64_t axis);
    /// Sizes as one i64 vector.
    Wire sizes(const std::vector<Item>& items);
    Wire sizeAsScalar(const Item& size);
    /// The i64 vector 0, 1, … up to a size.
    Wire count(const Item& size);
    /// The entry at `index` of an axis, without that axis.
    Wire take(const Wire& x, std::int64_t axis, std::int64_t index);
};

}  // namespace ember::sketch
