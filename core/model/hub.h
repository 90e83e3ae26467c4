#pragma once

#include "core/model/model.h"

// The files that Hugging Face's libraries keep beside a model's weights.
namespace ember {

/// The file of that name beside the weights or, for "onnx/model.onnx", one folder up. Nothing where there is none.
std::optional<Bytes> hubFile(const Model& model, std::string_view name);
/// Where that file is or would be, for messages.
std::filesystem::path hubPath(const Model& model, std::string_view name);
/// Null where there is no such file. Fails, naming the file, for one that is not JSON.
NodePtr hubJson(const Model& model, std::string_view name);

/// "HuggingFaceTB/SmolLM2-135M" for a path in Hugging Face's cache, whose folders have hashes for names; else empty.
std::string cachedRepositoryOf(const std::filesystem::path& path);

/// The value of a node that holds a number of any type.
std::optional<double> realOf(const Node* node);
std::optional<bool> truthOf(const Node* node);

}  // namespace ember
