#pragma once

#include "core/formats/burn/templates/structure.h"
#include "core/model/modules.h"

#include <set>

namespace ember::burn {

/// What is known about a tree apart from its content.
struct Provenance {
    /// The release whose record the tree is. Nothing for a tree from a format that omits the stateless fields.
    std::optional<BurnRelease> record;
    bool savedByBurn = false;
};

/// Finds Burn's own modules in a tree and gives them the fields of the schema's release.
class ModuleAdapter {
public:
    ModuleAdapter(Schema& target, Provenance provenance) : m_target(target), m_provenance(provenance) {}

    /// The tree with Burn's modules adapted and all else as it was.
    NodePtr adapt(const NodePtr& node, const std::string& path = {});
    /// The type of an adapted tree, for bincode. Fails with NeedsTemplate, and lists what the tree leaves open.
    const Type& typeOf(const NodePtr& adapted);

    /// The signs that Burn would refuse the adapted tree. A plain model, of structs and lists of layers, shows none.
    Diagnostics harms(Needs needs) const;

private:
    NodePtr asBurnModule(const NodePtr& node, const std::string& path);
    NodePtr asEitherConvolution(const NodePtr& node, const std::string& path);
    void settleNorm(ModuleType& guess, const std::string& path);
    void noteOwnFields(const Node& node, const std::string& path);
    std::vector<std::string> ambiguousNils(Needs needs) const;
    std::vector<std::string> modulesWithTheseFields(const Node& node);
    const Type& typeAt(const Node& node, const std::string& path, std::vector<std::string>& open);

    Schema& m_target;
    Provenance m_provenance;
    std::map<BurnRelease, std::map<std::vector<std::string>, std::vector<std::string>>> m_modulesByFields;
    std::map<const Node*, const Type*> m_burnModules;
    std::vector<std::string> m_ambiguous;
    Schema m_withArrays{BurnRelease{20}};

    // What the model's own structs show.
    bool m_hasOtherModules = false;
    bool m_isModule = true;
    std::vector<std::string> m_nils;
    std::vector<std::string> m_filledFields;
    std::vector<std::string> m_enums;
    std::vector<std::string> m_unnamedNorms;
    std::set<std::string> m_moduleTypes;
    bool m_hasPositions = false;
};

}  // namespace ember::burn
