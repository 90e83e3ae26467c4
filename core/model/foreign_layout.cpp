#include "core/model/foreign_layout.h"

#include "core/base/text.h"
#include "core/model/layout.h"

namespace ember {

std::string foreignLayoutOf(const Model& model) {
    const std::string* name = textOf(findChild(model.metadata, layoutKey));
    return name != nullptr && isOneOf(*name, {kerasLayout, "tflite", mixedLayout}) ? *name : std::string();
}

void stateForeignLayout(Model& model, std::string_view name) {
    std::erase_if(model.metadata, [](const Child& entry) { return entry.name == layoutKey; });
    model.metadata.push_back({std::string(layoutKey), scalarNode(std::string(name))});
    model.layout = Layout::PyTorch;
    model.layoutGuessed = true;
}

Diagnostic obstacleToPort(const Model& model) {
    const std::string name = foreignLayoutOf(model);
    if (name == mixedLayout)
        return harmThat("The file holds several models whose layouts differ, so they cannot be ported as one.",
                        "Unpack them and convert each, or copy the tensors as they are.", Option::Layout);
    return harmThat(std::string("The weights have ") + (name == kerasLayout ? "Keras" : "TFLite") +
                        "'s layout, which is neither Burn's nor PyTorch's and is not ported: kernels, gates and "
                        "flattened channels are in another order.",
                    "Export the model to ONNX, or copy the tensors as they are.", Option::Layout);
}

}  // namespace ember
