#pragma once

#include "core/frontends/sketch/item.h"
#include "core/graph/builder/graph_builder.h"
#include "core/model/burn_release.h"

namespace ember::sketch {

/// The graph of a sketch, whose weights are parts of a checkpoint. A size is a Number where it is fixed, and else a
/// wire that `isNumber`: an i64 vector of one.
class SketchGraph : public GraphBuilder {
public:
    /// No value gets the name of one of the checkpoint's tensors.
    explicit SketchGraph(const Model& checkpoint);

    /// Whose semantics the modules have.
    BurnRelease release;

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
