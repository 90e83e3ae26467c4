#pragma once

#include "core/graph/node_view.h"
#include "core/graph/operators.h"

namespace ember::rules {

struct Registry {
    std::multimap<OpFamily, std::vector<Operator>> tables;

    /// A new table, as a family may be spread over several files.
    std::vector<Operator>& tableFor(OpFamily family) { return tables.insert({family, {}})->second; }
};

void registerElementwise(Registry& all);
void registerLayers(Registry& all);
void registerSpatial(Registry& all);
void registerLayout(Registry& all);
void registerIndexing(Registry& all);
void registerReductions(Registry& all);
void registerGenerators(Registry& all);
void registerControlFlow(Registry& all);

}  // namespace ember::rules
