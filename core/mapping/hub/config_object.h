#pragma once

#include "core/model/node.h"

namespace ember::hub {

/// An object of a config, while it is put together. Its keys keep their order.
class ConfigObject {
public:
    ConfigObject() = default;
    /// As in Python, a key that comes again keeps its place and takes the later value.
    explicit ConfigObject(const Children& entries);

    const Children& entries() const { return m_entries; }
    /// Null for a key that is absent or holds JSON's null.
    const Node* find(std::string_view key) const;
    /// The same, and removes the key.
    NodePtr take(std::string_view key);

    /// A null pointer changes nothing.
    void set(std::string_view key, NodePtr value);
    void set(std::string_view key, Scalar value) { set(key, scalarNode(std::move(value))); }
    /// Changes nothing where the key has a value.
    void setDefault(std::string_view key, NodePtr value);

    NodePtr node() const { return groupNode(NodeKind::Struct, m_entries); }

private:
    Children m_entries;
};

}  // namespace ember::hub
