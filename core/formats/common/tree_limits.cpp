#include "core/formats/common/tree_limits.h"

namespace ember {
namespace {

struct Tally {
    std::uint64_t nodes = 0;
    std::uint64_t tensors = 0;
    std::uint64_t paths = 0;

    void add(const Node& node, std::size_t depth, std::uint64_t pathLength) {
        limits::treeNodes.check(++nodes);
        limits::tensors.check(tensors += node.tensor ? 1 : 0);
        pathBytes.check(paths += pathLength);
        for (const Child& child : node.children) {
            limits::nesting.check(depth);
            add(*child.node, depth + 1, pathLength + child.name.size() + 1);
        }
    }
};

}  // namespace

void checkLimits(const Node& root) {
    Tally().add(root, 0, 0);
}

}  // namespace ember
