#pragma once

#include "core/frontends/forward_pass.h"

namespace ember {

/// Whether the path is a Cargo.toml, a Rust file, or a folder that holds a Cargo.toml.
bool isProject(const std::filesystem::path& path);

/// The Rust source that `named` is, or else the Cargo project around the checkpoint, or the folder of the Rust files
/// beside it. Empty where there is none, or the file is no checkpoint. `named` may be empty, or a template that is no
/// source. "model.rs#Name" picks a type.
std::filesystem::path sourcePathFor(const Model& checkpoint, const std::filesystem::path& named);

/// Reads that source. Nothing where there is none, or the checkpoint is not in Burn's layout. Fails only when it is
/// cancelled.
std::optional<ForwardPass> sourceFor(const Model& checkpoint, const std::filesystem::path& named, Progress& progress);

/// The source as it is on the disk now.
ForwardPass readAgain(ForwardPass source, Progress& progress);

/// A ModuleDescriber. A model in PyTorch's layout is described as it would be after a port.
DescribedModules describeModules(const Model& model, const std::filesystem::path& named, Progress& progress);

/// The checkpoint with the types that its source gives its modules; itself where it has no source that fits.
Snapshot withSourceTypes(Snapshot checkpoint, const std::filesystem::path& named, Progress& progress);

}  // namespace ember
