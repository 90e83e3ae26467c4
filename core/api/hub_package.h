#pragma once

#include "core/model/package.h"

// What a package takes over from a Hugging Face folder or a GGUF.
namespace ember::api {

/// The TOML of a model's name and, where its card has one, its licence.
std::string manifestFor(const Model& model);
/// Puts the files that turn text, pictures and sound into its inputs beside the packed model.
void addHubFiles(Package& package, const Model& model, Diagnostics& notes);

}  // namespace ember::api
