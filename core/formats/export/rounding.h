#pragma once

#include "core/formats/format.h"

namespace ember {

/// Whether the values that a conversion narrows are read while it is planned. Only a preview can do without.
enum class Scan { Now, Later };

struct Rounded {
    NodePtr tree;
    Diagnostics losses;
    std::uint64_t bytesToScan = 0;
};

/// The model's tensors in the types that the target is to hold. Learnt values take the precision that is asked for,
/// unless it would destroy them. With none asked for, a Burn record gives what its recorder would have loaded.
Rounded roundedFor(const Model& model, const FormatInfo& target, std::optional<Precision> precision, Scan scan,
                   Progress& progress);

}  // namespace ember
