#pragma once

#include "core/formats/torch_pickle/provenance.h"

namespace ember::pytorch {

/// The model that a checkpoint's root object describes. A module stands for its state dict, and for any other tensors
/// that only it holds. Storages that the tree does not show are among the omissions.
Model modelFromObject(const pickle::Object& root, TensorRebuilder& tensors, Progress& progress);

struct TracedModel {
    Model model;
    std::shared_ptr<const Provenance> provenance;
    std::vector<std::string> unusedStorages;  ///< The keys that no object of the pickle refers to.
};
/// The same, with what a save needs. The unused storages are left to the caller to report.
TracedModel modelFromPickle(const std::shared_ptr<const PickleFile>& file, Progress& progress);

/// The role of a module's buffer of that name.
TensorRole roleOfBuffer(std::string_view name, const Node& node);
Diagnostic omissionOfUnused(const std::vector<std::string>& storages);

}  // namespace ember::pytorch
