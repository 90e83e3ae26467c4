#include "tests/support/random_edits.h"

#include "core/model/tree.h"

namespace ember::test {

Edit randomEdit(const Model& model, std::mt19937& random) {
    const auto below = [&random](std::size_t end) { return static_cast<std::int64_t>(random() % end); };
    const Children tensors = tensorsOf(model.tree);
    const auto anyTensor = [&] {
        return tensors.empty() ? Child{"none", paramNode({})} : tensors[below(tensors.size())];
    };
    const auto [path, node] = anyTensor();
    const std::string module = path.substr(0, path.rfind('.'));
    const std::string fresh = "n" + std::to_string(below(20)) + ".é\"" + std::to_string(below(3));
    const std::vector<Edit> edits{
        {"rename", {{"path", below(2) == 0 ? path : module}, {"to", fresh}}},
        {"rename_matching", {{"match", "^([a-l])"}, {"to", "$1$1"}}},
        {"delete", {{"path", path}}},
        {"duplicate", {{"path", module}, {"to", fresh}}},
        {"renumber", {{"path", path.substr(0, path.find('.'))}, {"start", below(3)}}},
        {"renew_ids", {{"seed", below(100)}}},
        {"set_metadata", {{"key", fresh}, {"value", "a\nb"}}},
        {"cast", {{"path", module}, {"to", Texts{"f16", "bf16", "f64", "i32"}[below(4)]}}},
        {"transpose", {{"path", path}}},
        {"reshape", {{"path", path}, {"shape", Integers{1 + below(3), -1}}}},
        {"slice", {{"path", path}, {"axis", -below(2)}, {"start", below(2)}}},
        {"pad", {{"path", module}, {"before", below(3)}, {"fill", "mean"}}},
        {"resize", {{"path", path}, {"size", below(6)}, {"axis", std::int64_t{-1}}}},
        {"split", {{"path", path}, {"into", Texts{fresh + "a", fresh + "b"}}}},
        {"concatenate", {{"path", path}, {"with", Texts{anyTensor().name}}, {"to", fresh}}},
        {"scale", {{"path", module}, {"by", static_cast<double>(below(100)) / 7}}},
        {"clamp", {{"match", "bias"}, {"min", -0.1}}},
        {"fill", {{"path", path}, {"value", below(2) == 0 ? "inf" : "3"}}},
        {"replace_non_finite", {}},
        {"prune", {{"path", path}, {"fraction", 0.3}}},
        {"set_cell", {{"path", path}, {"index", Integers(node->tensor->rank(), 0)}, {"value", "7"}}},
        {"port", {{"to", below(2) == 0 ? "burn" : "pytorch"}}},
    };
    return edits[below(edits.size())];
}

}  // namespace ember::test
