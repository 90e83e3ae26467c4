#include "core/mapping/model_part.h"

#include "core/model/layout.h"
#include "core/model/tree.h"

#include <algorithm>

namespace ember {
namespace {

bool isWrapper(const Child& child) {
    return child.name == "module" || child.name == "_orig_mod" || child.name.ends_with("state_dict") ||
           child.name == "model_state";
}

/// These are also common names of a module, so they count only beside the state of a training run.
bool mayNameTheModel(const Child& child) {
    constexpr std::string_view names[] = {"model", "net", "network", "weights", "params"};
    return isWrapper(child) || std::ranges::count(names, child.name) > 0;
}

bool isTrainingState(const Child& child) {
    return child.node->find("param_groups") != nullptr || child.name.starts_with("optim") ||
           (!child.node->tensor && !holdsTensors(*child.node) && !child.name.starts_with('_') &&
            child.node->kind != NodeKind::None);
}

}  // namespace

ModelPart modelPartOf(const NodePtr& root) {
    ModelPart part{root};
    while (true) {
        const Children& entries = part.tree->children;
        Children models;
        std::ranges::copy_if(entries, std::back_inserter(models),
                             [](const Child& child) { return hasLayers(*child.node); });
        // A pickled module has a class, and its plain attributes are no training state.
        const bool isCheckpoint = part.tree->find("training") == nullptr &&
                                  std::ranges::any_of(entries, isTrainingState) &&
                                  std::ranges::any_of(models, mayNameTheModel);
        if (isCheckpoint && models.size() > 1) {
            for (const Child& model : models)
                part.rivals.push_back(childPath(part.path, model.name));
        }
        if (models.size() != 1 || !(isCheckpoint || (entries.size() == 1 && isWrapper(models.front()))))
            return part;
        for (const Child& entry : entries) {
            if (entry.name != models.front().name)
                part.others.push_back(childPath(part.path, entry.name));
        }
        part.path = childPath(part.path, models.front().name);
        part.tree = models.front().node;
    }
}

}  // namespace ember
