#include "core/formats/numpy/pickled_arrays.h"

#include "core/base/error.h"
#include "core/formats/torch_pickle/plain_pickle.h"
#include "core/model/tree.h"

#include <algorithm>
#include <unordered_set>

namespace ember::numpy {
namespace {

bool isUnedited(const Child& now, const Child& old) {
    const std::optional<Tensor>& tensor = now.node->tensor;
    const std::optional<Tensor>& read = old.node->tensor;
    return now.name == old.name && (now.node == old.node || (tensor && read && tensor->source() == read->source() &&
                                                             tensor->shape() == read->shape()));
}

}  // namespace

NodePtr unpickledTreeOf(const Array& array, Progress& progress) {
    if (array.tensor.hasValues() || array.tensor.typeName() != "object")
        return nullptr;
    ByteReader reader(array.tensor.encoding()->stored);
    const Result<Model> model = attempt([&] { return pytorch::readPlainPickle(reader, progress); });
    progress.checkCancelled();
    // Anything else stays an array without values, of which nothing is lost or converted.
    if (!model || !reader.atEnd() || !model->omissions.empty() || leavesOf(model->tree).empty())
        return nullptr;
    return holdsTensors(*model->tree) || model->tree->kind == NodeKind::Struct ? model->tree : nullptr;
}

Children leavesToSave(const NodePtr& root, std::span<const Unpickled> unpickled, Diagnostics& losses) {
    Children leaves = leavesOf(root);
    Children arrays;
    std::unordered_set<std::string> folded;
    for (const Unpickled& each : unpickled) {
        const NodePtr now = each.path.empty() ? root : nodeAt(root, each.path);
        if (!now)
            continue;
        const Children inside = leavesOf(now);
        if (!std::ranges::equal(inside, leavesOf(each.tree), isUnedited)) {
            losses.push_back(harmThat((each.path.empty() ? "The pickled object" : "The pickled '" + each.path + "'") +
                                          " was edited, and would be written as plain arrays, not as that object.",
                                      "Write a .npz or a safetensors file of its arrays."));
            continue;
        }
        for (const Child& leaf : inside)
            folded.insert(childPath(each.path, leaf.name));
        arrays.push_back({each.path, each.array});
    }
    std::erase_if(leaves, [&](const Child& leaf) { return folded.contains(leaf.name); });
    leaves.insert(leaves.end(), arrays.begin(), arrays.end());
    return leaves;
}

}  // namespace ember::numpy
