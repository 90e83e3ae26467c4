#include "core/formats/onnx/source.h"

#include "core/formats/carton/package.h"
#include "core/model/tree.h"
#include "core/tensor/views.h"

namespace ember::onnx {

const Source& sourceOf(const Model& model) {
    static const Source none;
    const carton::Package* package = carton::packageOf(model);
    const Model& inner = package != nullptr && package->inner ? *package->inner : model;
    const auto* source = dynamic_cast<const Source*>(inner.details.get());
    return source != nullptr ? *source : none;
}

Predecessors predecessorsIn(const Model& model) {
    const Source& source = sourceOf(model);
    Predecessors found;
    for (const Child& leaf : tensorsOf(model.tree)) {
        const void* identity = identityOf(beforeCasts(*leaf.node->tensor));
        if (source.tensors.contains(identity))
            continue;
        const auto* lineage = dynamic_cast<const Lineage*>(leaf.node->details.get());
        if (const auto ancestor = source.tensors.find(lineage != nullptr ? lineage->identity : nullptr);
            ancestor != source.tensors.end())
            found.emplace(identity, &ancestor->second);
        else if (const auto namesake = source.byName.find(leaf.name); namesake != source.byName.end())
            found.emplace(identity, namesake->second);
    }
    return found;
}

}  // namespace ember::onnx
