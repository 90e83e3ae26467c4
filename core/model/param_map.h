#pragma once

#include "core/model/model.h"
#include "core/model/modules.h"

namespace ember {

/// A name with the type of the container that owns it, as Burn's own visitors report it: ("weight", "Struct:Linear").
struct PathStep {
    std::string name;
    std::string container;
    bool containerGuessed = false;
};

struct ParamEntry {
    std::string path;  ///< Dotted.
    std::vector<PathStep> steps;
    NodePtr node;

    const Tensor& tensor() const { return *node->tensor; }
    const std::optional<ParamId>& id() const { return node->id; }
    Kind kind() const { return tensor().kind(); }
};

/// Every tensor of a model, bare ones included, by path.
class ParamMap {
public:
    ParamMap() = default;
    explicit ParamMap(const Model& model);

    /// In file order.
    const std::vector<ParamEntry>& entries() const { return m_entries; }
    /// Positions in `entries`, sorted by path.
    const std::vector<std::size_t>& sorted() const { return m_sorted; }
    const ParamEntry* find(std::string_view path) const;

private:
    std::vector<ParamEntry> m_entries;
    std::vector<std::size_t> m_sorted;
};

}  // namespace ember
