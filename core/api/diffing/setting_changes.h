#pragma once

#include "core/analysis/diff/diff.h"

namespace ember::api {

/// Adds what differs beside the weights of two Hugging Face folders, GGUFs or adapters: the configs by their keys, the
/// tokenizer and the chat template. Each is a scalar, and so makes the models differ.
void addSettingChanges(const Model& a, const Model& b, ModelDiff& diff, Progress& progress);

}  // namespace ember::api
