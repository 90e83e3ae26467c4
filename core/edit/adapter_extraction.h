#pragma once

#include "core/model/model.h"

namespace ember {

struct ExtractedChange {
    std::string path;
    bool isWhole = false;  ///< The fine-tune's tensor is saved as it is.
    double squaredNorm = 0;
    double kept = 1;  ///< The share of that which the adapter has.
};

struct ExtractedAdapter {
    Model tensors;       ///< For adapter_model.safetensors.
    std::string config;  ///< adapter_config.json
    std::vector<ExtractedChange> changes;
    Diagnostics notes;
};

/// The PEFT LoRA of that rank which takes `base` nearest to `tuned`. Changed tensors that are not a linear layer's
/// matrix are saved whole. Fails with the first difference where the two are not of one architecture.
ExtractedAdapter extractAdapter(const Model& base, const Model& tuned, std::uint64_t rank, Progress& progress);

}  // namespace ember
