#pragma once

#include "core/model/model.h"

namespace ember::ui {

/// Whether the model is the weights of a Hugging Face folder.
bool hasConfigBeside(const Model& model);

/// A place and a name, without an extension, for a whole model that is made from this one. A Hugging Face folder gives
/// its own name, since its weights have the one that all have. Nothing is suggested inside the Hub's cache.
std::filesystem::path stemForSaving(const Model& model);

}  // namespace ember::ui
