#pragma once

#include "core/model/assets.h"

#include <map>

namespace ember {

/// How a part is named after its weight: by a suffix, or by a name of its own in the module of a `weight`.
struct PartName {
    std::string_view text;
    bool isSuffix = true;

    std::string beside(const std::string& weight) const {
        return weight.substr(0, isSuffix ? weight.size() : weight.rfind('.') + 1).append(text);
    }
    bool serves(std::string_view weight) const { return isSuffix || weight.substr(weight.rfind('.') + 1) == "weight"; }
};

/// Of a tensor that stands for several entries of its file.
struct ScaledEncoding final : Encoding {
    std::vector<std::pair<PartName, NodePtr>> parts;  ///< The codes first.
};

/// A weight of GPTQ, AWQ, bitsandbytes in 4 bits or MXFP4, under the name and in the shape that transformers gives it
/// when it is not quantised. The tensor has a ScaledEncoding.
struct PackedWeight {
    std::string path;
    Tensor tensor;
};

/// The weights among `tensors`, which lie in place, whose parts are complete and agree. GPTQ and AWQ also need their
/// config among the assets, as their tensors do not tell which of several conventions they follow.
std::vector<PackedWeight> packedWeightsIn(const std::map<std::string, NodePtr>& tensors, const Assets& assets);

}  // namespace ember
