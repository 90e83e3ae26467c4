#pragma once

#include "core/base/progress.h"
#include "core/mapping/pairing_reason.h"
#include "core/mapping/twins.h"

namespace ember {

/// Two tensors that are taken for the same one, as positions in the entries of their param maps.
struct Pairing {
    std::size_t a = 0;
    std::size_t b = 0;
    PairedBy by = PairedBy::Nothing;
    bool transposed = false;  ///< B's matrix is stored as the transpose of A's.
    std::string note;         ///< What was assumed, as a lower-case clause; mostly empty.
};

/// For each entry of the two param maps, whether it has a partner already.
struct Taken {
    std::vector<bool> a;
    std::vector<bool> b;
};

/// By path, then by param id, then by content. Where one side is the port in `twin`, first of all through the layouts.
std::vector<Pairing> pairTensors(const Model& a, const ParamMap& paramsA, const Model& b, const ParamMap& paramsB,
                                 const Twin* twin, const Taken& taken, Progress& progress);

}  // namespace ember
