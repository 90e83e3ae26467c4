#pragma once

#include "core/model/param_map.h"

namespace ember {

struct Totals {
    std::uint64_t tensors = 0;
    std::uint64_t elements = 0;
    std::uint64_t bytes = 0;  ///< As stored.

    void add(const Tensor& tensor);
    void add(const Totals& more);
};

/// How large a model is, known from its structure alone.
struct Summary {
    Totals totals;                                       ///< Storage that several tensors share counts once in `bytes`.
    std::vector<std::pair<std::string, Totals>> byType;  ///< By dtype or encoding, the largest first.
    std::vector<std::vector<std::string>> sharedStorage;  ///< The paths of each group of tensors that overlap.
};

Summary summarise(const ParamMap& params);
/// The plain sum over the tensors at and below a node.
Totals totalsOf(const Node& node);

}  // namespace ember
