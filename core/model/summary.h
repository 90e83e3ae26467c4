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
    std::uint64_t parameters = 0;                        ///< The elements of the weights. Tied ones count once.
    std::vector<std::pair<std::string, Totals>> byType;  ///< By dtype or encoding, the largest first.
    std::vector<std::vector<std::string>> sharedStorage;  ///< The paths of each group of tensors that overlap.
};

/// Equal for the tensors of one model that are tied: one parameter under several paths.
using TieKey = std::tuple<std::uint64_t, const void*, std::uint64_t, std::uint64_t>;
TieKey tieKeyOf(const Node& node);

Summary summarise(const ParamMap& params);
/// The plain sum over the tensors at and below a node.
Totals totalsOf(const Node& node);

}  // namespace ember
