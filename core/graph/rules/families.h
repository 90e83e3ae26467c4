#pragma once

#include "core/graph/node_view.h"
#include "core/graph/operators.h"

namespace ember::rules {

using Operators = std::vector<Operator>;

void addFamily(Operators& all, OpFamily family, const Operators& members);

void registerElementwise(Operators& all);
void registerLayers(Operators& all);
void registerSpatial(Operators& all);
void registerLayout(Operators& all);
void registerIndexing(Operators& all);
void registerReductions(Operators& all);
void registerGenerators(Operators& all);
void registerControlFlow(Operators& all);

}  // namespace ember::rules
