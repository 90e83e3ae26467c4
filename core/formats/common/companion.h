#pragma once

#include <filesystem>
#include <string_view>

namespace ember {

/// The file that `model` refers to as `name`, which need not exist. Fails with Corrupt when the name leads out of the
/// model's folder, by itself or through a link. Links into the store that `model` is itself a link into are followed,
/// since that is how Hugging Face's cache keeps its files.
std::filesystem::path companionFile(const std::filesystem::path& model, std::string_view name);

}  // namespace ember
