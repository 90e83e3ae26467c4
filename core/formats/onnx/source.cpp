#include "core/formats/onnx/source.h"

#include "core/model/tree.h"
#include "core/tensor/views.h"

namespace ember::onnx {

const Source& sourceOf(const Model& model) {
    static const Source none;
    const auto* source = dynamic_cast<const Source*>(model.details.get());
    return source != nullptr ? *source : none;
}

Predecessors predecessorsIn(const Model& model) {
    const Source& source = sourceOf(model);
    Predecessors found;
    for (const Child& leaf : tensorsOf(model.tree)) {
        const void* key = sourceKeyOf(beforeCasts(*leaf.node->tensor));
        if (source.tensors.contains(key))
            continue;
        if (const auto stored = source.byId.find(leaf.node->tensorId); stored != source.byId.end())
            found.emplace(key, stored->second);
        else if (const auto namesake = source.byName.find(leaf.name); namesake != source.byName.end())
            found.emplace(key, namesake->second);
    }
    return found;
}

}  // namespace ember::onnx
