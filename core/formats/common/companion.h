#pragma once

#include "core/base/bytes.h"

#include <filesystem>
#include <functional>
#include <optional>
#include <string_view>

namespace ember {

/// The file that `model` refers to as `name`, which need not exist. Fails with Corrupt when the name leads out of the
/// model's folder, by itself or through a link. Links into the store that `model` is itself a link into are followed,
/// since that is how Hugging Face's cache keeps its files.
std::filesystem::path companionFile(const std::filesystem::path& model, std::string_view name);
/// Its content; nothing where it does not exist.
std::optional<Bytes> readCompanion(const std::filesystem::path& model, std::string_view name);

/// While it lives, the model that this thread reads lies in a package, and has no companions but the package's files.
class PackagedCompanions {
public:
    using Lookup = std::function<std::optional<Bytes>(std::string_view name)>;

    /// Fails for a package inside a package, which could hold itself for ever.
    explicit PackagedCompanions(Lookup lookup);
    ~PackagedCompanions();
    PackagedCompanions(const PackagedCompanions&) = delete;
    PackagedCompanions& operator=(const PackagedCompanions&) = delete;
};

}  // namespace ember
