#pragma once

#include "core/model/node.h"

namespace ember::exported {

/// A part of the JSON that torch.export writes. Each getter fails with Corrupt where the part is of another kind.
class Json {
public:
    /// Both have to outlive it.
    Json(const Node& node, std::string_view name) : m_node(&node), m_name(name) {}

    /// Its key in the object around it.
    std::string_view name() const { return m_name; }
    Json operator[](std::string_view key) const;
    /// Nothing for a member that is missing or null.
    std::optional<Json> find(std::string_view key) const;
    /// Of a list or an object.
    std::vector<Json> items() const;
    /// The one member of a union, whose name tells its kind: "as_tensor".
    Json choice() const;

    std::int64_t integer() const;
    double real() const;
    bool flag() const;
    const std::string& text() const;

private:
    [[noreturn]] void failAsNot(std::string_view kind) const;

    const Node* m_node;
    std::string_view m_name;
};

/// Also takes the bare Infinity and NaN that Python writes.
NodePtr parseJson(std::string_view text);

/// The name of an element type in PyTorch, such as "float32", by its number in the schema.
std::string typeNameOf(const Json& scalarType);
/// Nothing for a type that we have no dtype for.
std::optional<DType> dtypeOf(const Json& scalarType);

}  // namespace ember::exported
