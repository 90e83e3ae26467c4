#pragma once

#include "core/formats/burn/schema.h"

namespace ember::burn {

/// What is known about a tree apart from its content.
struct Provenance {
    /// The release whose record the tree is. Nothing for a tree from a format that omits the stateless fields.
    std::optional<Release> record;
};

/// Finds Burn's own modules in a tree and gives them the fields of the schema's release.
class ModuleAdapter {
public:
    ModuleAdapter(Schema& target, Provenance provenance) : m_target(target), m_provenance(provenance) {}

    /// The tree with Burn's modules adapted and all else as it was.
    NodePtr adapt(const NodePtr& tree) { return adaptAt(tree, {}); }
    /// The type of an adapted tree, for bincode. Fails with NeedsTemplate, and lists what the tree leaves open.
    const Type& typeOf(const NodePtr& adapted);

    /// What had to be assumed so far.
    std::vector<Loss> assumptions() const;

private:
    NodePtr adaptAt(const NodePtr& node, const std::string& path);
    NodePtr asBurnModule(const NodePtr& node, const std::string& path);
    std::vector<std::string> modulesWithTheseFields(const Node& node);
    const Type& typeAt(const Node& node, const std::string& path, std::vector<std::string>& open);

    Schema& m_target;
    Provenance m_provenance;
    std::map<Release, std::map<std::vector<std::string>, std::vector<std::string>>> m_modulesByFields;
    std::map<const Node*, const Type*> m_burnModules;
    std::vector<std::string> m_ambiguous;
    std::vector<std::string> m_otherNils;
    bool m_hasOtherModules = false;
    bool m_hasGru = false;
    bool m_assumedRequired = false;
};

}  // namespace ember::burn
