#pragma once

#include <filesystem>

namespace ember {

/// The file through which a folder opens as one model, or nothing: a format's entry point, or else its only GGUF, or
/// the only variant or ONNX export beside a config.json.
std::filesystem::path modelFileIn(const std::filesystem::path& folder);

/// The same, but fails with the choices, or with what is missing.
std::filesystem::path requireModelFileIn(const std::filesystem::path& folder);

}  // namespace ember
