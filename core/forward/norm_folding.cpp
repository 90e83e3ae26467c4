#include "core/forward/norm_folding.h"

#include "core/base/text.h"
#include "core/edit/computed.h"
#include "core/model/tree.h"

#include <algorithm>
#include <cmath>

namespace ember {
namespace {

constexpr double epsilon = 1e-5;

std::vector<double> valuesOf(const Tensor* tensor, std::uint64_t count, double fallback) {
    std::vector<double> values(count, fallback);
    if (tensor != nullptr) {
        Scratch scratch;
        tensor->readValues(0, std::span(values), scratch);
        tensor->verifyUnchanged();
    }
    return values;
}

/// Zero for anything but a BatchNorm.
std::uint64_t channelsOfNorm(const Node& node) {
    const Tensor* variance = node.findTensor("running_var");
    const bool isNorm = variance != nullptr && node.findTensor("running_mean") != nullptr &&
                        std::ranges::all_of(node.children, [&](const Child& field) {
                            return !field.node->tensor || field.name == "num_batches_tracked" ||
                                   field.node->tensor->shape() == variance->shape();
                        });
    return isNorm ? variance->elementCount() : 0;
}

bool isConvolution(const Node& node, std::uint64_t channels) {
    const Tensor* weight = node.findTensor("weight");
    const Tensor* bias = node.findTensor("bias");
    return weight != nullptr && weight->rank() > 2 && weight->shape()[0] == channels && weight->elementCount() > 0 &&
           (bias == nullptr || bias->elementCount() == channels);
}

NodePtr merged(const Node& convolution, const Node& norm) {
    const std::uint64_t channels = channelsOfNorm(norm);
    const auto either = [&](const char* burn, const char* torch) {
        return norm.findTensor(burn) != nullptr ? norm.findTensor(burn) : norm.findTensor(torch);
    };
    std::vector<double> scales = valuesOf(either("gamma", "weight"), channels, 1);
    std::vector<double> bias = valuesOf(convolution.findTensor("bias"), channels, 0);
    const std::vector<double> shifts = valuesOf(either("beta", "bias"), channels, 0);
    const std::vector<double> means = valuesOf(norm.findTensor("running_mean"), channels, 0);
    const std::vector<double> variances = valuesOf(norm.findTensor("running_var"), channels, 1);
    for (std::uint64_t channel = 0; channel < channels; ++channel) {
        scales[channel] /= std::sqrt(variances[channel] + epsilon);
        bias[channel] = (bias[channel] - means[channel]) * scales[channel] + shifts[channel];
    }
    const Tensor& weight = *convolution.findTensor("weight");
    const auto scale = [scales, run = weight.elementCount() / channels](std::uint64_t first, std::span<double> values) {
        for (double& value : values)
            value *= scales[first++ / run];
    };
    return groupNode(NodeKind::Struct, {{"weight", paramNode(withValuesChanged(cast(weight, DType::F32), scale))},
                                        {"bias", paramNode(tensorOf(DType::F32, {channels}, bias))}});
}

NodePtr fold(const NodePtr& node, const std::string& path, std::vector<std::string>& norms) {
    if (node->children.empty())
        return node;
    Node result = *node;
    std::erase_if(result.children, [](const Child& child) { return !holdsTensors(*child.node); });
    for (auto norm = result.children.begin(); norm != result.children.end(); ++norm) {
        const std::uint64_t channels = channelsOfNorm(*norm->node);
        if (channels == 0) {
            norm->node = fold(norm->node, childPath(path, norm->name), norms);
            continue;
        }
        const std::string_view number = digitsAtEnd(norm->name);
        auto partner = node->isList() || number.empty()
                           ? result.children.end()
                           : std::ranges::find_if(result.children, [&](const Child& each) {
                                 return digitsAtEnd(each.name) == number && isConvolution(*each.node, channels);
                             });
        if (partner == result.children.end() && norm != result.children.begin())
            partner = std::prev(norm);
        if (partner == result.children.end() || !isConvolution(*partner->node, channels))
            continue;
        partner->node = merged(*partner->node, *norm->node);
        norms.push_back(childPath(path, norm->name));
        norm->node = noneNode();
    }
    return makeNode(std::move(result));
}

}  // namespace

Folded withNormsFolded(const Model& model) {
    Folded folded{model};
    folded.model.tree = fold(model.tree, "", folded.norms);
    return folded;
}

}  // namespace ember
