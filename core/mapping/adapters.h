#pragma once

#include "core/model/model.h"

// PEFT's LoRA adapters: a folder with adapter_config.json and adapter_model.safetensors.
namespace ember {

/// Also true of the kinds that `withAdapter` refuses.
bool isAdapter(const Model& model);

struct AdapterUse {
    double strength = 1;           ///< Multiplies the low-rank changes.
    std::optional<DType> savedAs;  ///< With any type but their own, the changed tensors stay f32.
};

/// `base` as PEFT's merge_and_unload leaves it, lazily, in its own names and dtypes. Untouched tensors are those of
/// `base`, which may be a GGUF. Fails with the first difference where the adapter was made for another base, and names
/// an option that is not implemented.
Model withAdapter(const Model& base, const Model& adapter, Diagnostics& notes, Progress& progress,
                  const AdapterUse& use = {});

}  // namespace ember
