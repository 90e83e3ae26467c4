#pragma once

#include "core/frontends/rust/language/interpreter.h"

namespace ember::rust {

/// What serde would read from the JSON. Nothing where it does not fit the type. A part whose type we do not know, such
/// as an optimizer's config, is an Unknown.
std::optional<Value> valueFromJson(Interpreter& interpreter, const Node& json, const KnownType& type);

/// The settings that a training saved beside its checkpoint.
class SavedConfig {
public:
    /// Empty where there is no such file. Fails where there is one that cannot be read, since the source's own values
    /// may not be those of the training.
    static SavedConfig beside(const std::filesystem::path& checkpoint);

    static SavedConfig read(const std::filesystem::path& file);

    bool empty() const { return m_json == nullptr; }
    const std::filesystem::path& file() const { return m_file; }
    /// The whole file as a value of this struct, if it is one.
    std::optional<Value> whole(Interpreter& interpreter, const Item& type) const;
    /// That, or else the one object in it that is.
    std::optional<Value> anywhere(Interpreter& interpreter, const Item& type) const;

private:
    std::filesystem::path m_file;
    NodePtr m_json;
};

}  // namespace ember::rust
