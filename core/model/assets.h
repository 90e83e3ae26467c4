#pragma once

#include "core/model/node.h"

#include <filesystem>
#include <functional>

namespace ember {

/// The files that travel with a model's weights, such as its config.json, its labels or its external data. They lie
/// beside its file or in its package, and are read when asked for.
class Assets {
public:
    using Lookup = std::function<std::optional<Bytes>(std::string_view name)>;

    Assets() = default;
    explicit Assets(Lookup lookup) : m_lookup(std::move(lookup)) {}
    /// The files in the folder of `model`, found as by `companionFile`.
    static Assets beside(const std::filesystem::path& model);

    /// Nothing where there is no such file.
    std::optional<Bytes> read(std::string_view name) const { return m_lookup ? m_lookup(name) : std::nullopt; }
    /// Null where there is none that can be read as JSON.
    NodePtr json(std::string_view name) const;

private:
    Lookup m_lookup;
};

/// The file that `model` refers to as `name`, which need not exist. Fails with Corrupt when the name leads out of the
/// model's folder, by itself or through a link. Links into the store that `model` is itself a link into are followed,
/// since that is how Hugging Face's cache keeps its files.
std::filesystem::path companionFile(const std::filesystem::path& model, std::string_view name);

}  // namespace ember
