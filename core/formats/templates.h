#pragma once

#include "core/model/model_template.h"

#include <vector>

namespace ember {

// Files that lack names, and the files that can supply them. Only Burn's formats need this, and burn/ defines it.

/// `path` is a model, a Rust file or a folder of them. "model.rs#Name" picks a type. Empty for an empty path.
ModelTemplate readTemplate(const std::filesystem::path& path, Progress& progress);
/// The templates nearby that fit a nameless file and disagree on its names, so that none was taken.
std::vector<std::filesystem::path> suggestTemplates(const std::filesystem::path& file, Progress& progress);
/// Burn's files with names beside `file`; those of a like name come first.
std::vector<std::filesystem::path> possibleTemplates(const std::filesystem::path& file);

/// Whether the model is the state of one of Burn's optimizers, which is keyed by param ids.
bool isOptimizer(const Model& model);
/// The optimizer file that a Learner saved beside a checkpoint ("optim-3.mpk" for "model-3.mpk"); empty if none.
std::filesystem::path optimizerBeside(const std::filesystem::path& modelFile);
/// The optimizer with each state under the name of its parameter in `model`, matched by id. It exports as before.
/// Fails with TemplateMismatch where `optimizer` is none, or no id matches.
Model withParameterNames(const Model& optimizer, const Model& model);

/// Whether the model is the state of one of Burn's learning-rate schedulers: a tuple with its settings up to Burn 0.14,
/// a bare number or a list of those up to 0.21, and named scalars in a burnpack.
bool isScheduler(const Model& model);

}  // namespace ember
