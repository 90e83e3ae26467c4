#pragma once

#include "core/frontends/forward_pass.h"

namespace ember {

/// Reads the Rust source that `named` is, or else the Cargo project around the checkpoint, or the Rust files beside it.
/// Nothing where there is none, or the file is no checkpoint in Burn's layout. `named` may be empty, or a template that
/// is no source. "model.rs#Name" picks a type.
std::optional<ForwardPass> sourceFor(const Model& checkpoint, const std::filesystem::path& named, Progress& progress);

/// A ModuleDescriber. A model in PyTorch's layout is described as it would be after a port.
DescribedModules describeModules(const Model& model, const std::filesystem::path& named, Progress& progress);

/// The checkpoint with the types that its source gives its modules; itself where it has no source that fits.
Snapshot withSourceTypes(Snapshot checkpoint, const std::filesystem::path& named, Progress& progress);

}  // namespace ember
