#pragma once

#include "core/formats/format.h"

// What writing a model's weights alone does to the Hugging Face folder that they are a part of.
namespace ember::api {

/// Whether `target` names the very file, or the other form of the shards, that the model was read from.
bool savesInPlace(const Model& model, const std::filesystem::path& target);

/// The weights of sentence-transformers' steps that stay behind and, for a save in place, whatever the config beside
/// the file would no longer describe. Fails where the folder's weights would be replaced by another format.
Diagnostics harmsToFolder(const Model& model, const Format& format, const std::filesystem::path& target,
                          const ExportOptions& options, Progress& progress);

/// For edits that have left config.json behind.
Diagnostics harmsOfMisfit(const Model& model, Progress& progress);
/// Whether a weight that its file has in fp8, GPTQ or the like has become plain floats.
bool hasDequantisedWeights(const Model& model, Progress& progress);

}  // namespace ember::api
