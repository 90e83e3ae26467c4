#include "core/model/role.h"

namespace ember {

TensorRole roleOf(std::string_view path, const Node& node) {
    if (node.role)
        return *node.role;
    const std::string_view field = path.substr(path.rfind('.') + 1);
    if (field == "running_mean" || field == "running_var")
        return TensorRole::Statistic;
    return field == "num_batches_tracked" ? TensorRole::Buffer : TensorRole::Weight;
}

}  // namespace ember
