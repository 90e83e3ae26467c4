#include "core/frontends/labels.h"

#include "core/base/text.h"

namespace ember {

void setLabels(Model& model, const std::vector<std::string>& labels) {
    if (labels.empty())
        return;
    std::erase_if(model.metadata, [](const Child& entry) { return entry.name == "labels"; });
    model.metadata.push_back({"labels", scalarNode(join(labels, "\n"))});
}

}  // namespace ember
