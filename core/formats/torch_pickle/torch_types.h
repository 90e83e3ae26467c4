#pragma once

#include "core/tensor/dtype.h"

namespace ember::pytorch {

/// One of PyTorch's element types.
struct TorchType {
    std::string_view name;     ///< "float32"
    std::string_view storage;  ///< "FloatStorage"; empty for the types that came after typed storages.
    std::size_t size;
    std::optional<DType> dtype;  ///< Of the stored elements, where we have such a type.
};

// Both take a global's full name, such as "torch.float32", and give null for one that is not known.
const TorchType* typeNamed(std::string_view global);
const TorchType* typeOfStorage(std::string_view global);
const TorchType& torchTypeOf(DType dtype);

}  // namespace ember::pytorch
