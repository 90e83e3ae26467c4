#pragma once

#include "core/diagram/grouping.h"

namespace ember::diagram {

/// What a step reads besides other steps. Of several, the last here counts.
enum class Feed {
    Constants,  ///< Or nothing.
    Layout,     ///< An input that is a mask or gives positions.
    Data,       ///< Any other input, or a matrix of weights. A step that gives an output counts too.
    Shape,      ///< Only the shape of whatever it reads.
};

/// Marks the steps that depend on shapes, masks and positions alone as `computesShape`. An exporter computes such a
/// value once, in the first module that uses it; it then moves out to where all of its readers are.
void setPlumbingAside(std::vector<Step>& steps, const std::vector<Feed>& feeds);

}  // namespace ember::diagram
