#pragma once

#include "core/base/diagnostic.h"
#include "core/formats/burn/record/envelope.h"
#include "core/formats/burn/record/value_builder.h"

namespace ember::burn {

/// The tree of a named record, with what its tensors tell about the release that wrote it.
struct RecordTree {
    NodePtr root;
    bool hasValueLists = false;
    bool hasByteTensors = false;
    Diagnostics omissions;
};

/// Finds the tensors, parameters, enums and maps in a record's `item`.
RecordTree interpretItem(const Document& document, const NodePtr& item, const Dialect& dialect);

/// Turns the `State` tree of Burn 0.3 to 0.6 into the tree of a record: parameters get their ids, the `data` steps
/// go, and `mod-3` becomes index 3.
NodePtr recordTreeOfState(const NodePtr& state);

/// Whether integers up to `highest` are likelier to be an int tensor than the bit patterns of a half one.
bool looksLikeCounts(double highest);

}  // namespace ember::burn
