#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace ember {

/// What is known of the order of a PyTorch model's `named_parameters()`. A safetensors file does not keep it.
class ParameterOrder {
public:
    /// What holds for any module: its own parameters come before its children's, a weight before its bias, and the
    /// items of a list by index. For some of transformers' `model_type`s, the order of the children is known too.
    static ParameterOrder ofModelType(std::string_view modelType);
    /// From the keys of a state dict.
    static ParameterOrder ofPaths(std::span<const std::string> inOrder);

    /// This order with each order of the outermost modules of `paths` that it leaves possible. One of them is true.
    std::vector<ParameterOrder> withEachTopOrder(std::span<const std::string> paths) const;

    /// Whether `a` is certain to come before `b`.
    bool precedes(std::string_view a, std::string_view b) const;
    /// For each of the paths, its position among them, where that is certain.
    std::vector<std::optional<std::size_t>> positionsOf(std::span<const std::string> paths) const;

private:
    using Positions = std::vector<std::optional<std::size_t>>;

    void place(std::span<const std::string> paths, const std::vector<std::size_t>& members, std::size_t prefix,
               std::size_t first, Positions& positions) const;

    std::vector<std::vector<std::string_view>> m_chains;  ///< Names of siblings, in their order.
    std::vector<std::string> m_topModules;
    std::map<std::string, std::size_t, std::less<>> m_listed;
};

}  // namespace ember
