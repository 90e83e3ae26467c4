#include "core/formats/onnx/source.h"

#include "core/formats/carton/package.h"

namespace ember::onnx {

const Source& sourceOf(const Model& model) {
    static const Source none;
    const carton::Package* package = carton::packageOf(model);
    const Model& inner = package != nullptr && package->inner ? *package->inner : model;
    const auto* source = dynamic_cast<const Source*>(inner.details.get());
    return source != nullptr ? *source : none;
}

}  // namespace ember::onnx
