#include "core/runtime/kernels/toolkit.h"

#include "core/base/error.h"
#include "core/graph/decoding.h"
#include "core/graph/operators.h"
#include "core/runtime/classical/classical.h"
#include "core/runtime/decoding/key_value_cache.h"
#include "core/runtime/kernels/recent.h"
#include "core/runtime/microsoft/kernels.h"
#include "core/runtime/quantised/kernels.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

namespace ember::runtime {

namespace {

const Kernel* kernelNamed(const std::string& op) {
    static const auto kernels = [] {
        std::unordered_map<std::string_view, Kernel> all;
        for (const auto family : {arithmeticKernels,
                                  blockKernels,
                                  codeConvolutionKernels,
                                  codeProductKernels,
                                  linearCodeKernels,
                                  attentionKernels,
                                  castKernels,
                                  controlFlowKernels,
                                  convolutionKernels,
                                  generatorKernels,
                                  indexingKernels,
                                  layoutKernels,
                                  microsoftAttentionKernels,
                                  microsoftLayerKernels,
                                  normalisationKernels,
                                  orderingKernels,
                                  poolingKernels,
                                  productKernels,
                                  recurrentKernels,
                                  reductionKernels,
                                  resizeKernels,
                                  samplingKernels,
                                  sequenceKernels,
                                  signalKernels,
                                  unaryKernels,
                                  recentKernels,
                                  treeKernels,
                                  linearModelKernels,
                                  featureKernels,
                                  textKernels}) {
            for (const Kernel& kernel : family())
                all[kernel.op] = kernel;
        }
        return all;
    }();
    const auto found = kernels.find(op);
    return found != kernels.end() ? &found->second : nullptr;
}

/// Empty if the kernel implements all that the node asks for.
std::string obstacleIn(const GraphNode& node, const Operator& known, const Kernel& kernel, std::int64_t opset) {
    // A newer opset may have given the operator an attribute that changes what it does. Other domains add attributes
    // without a new version.
    if (opset > newestOpset || &known != findOperator(node.op)) {
        const std::vector<AttributeSpec> specs = known.attributes(std::min(opset, newestOpset));
        for (const Attribute& attribute : node.attributes) {
            if (std::ranges::count(specs, attribute.name, &AttributeSpec::name) == 0)
                return fmt::format("the attribute '{}'", attribute.name);
        }
    }
    // An attribute of the wrong kind is reported with its node when that runs, and a reference once it is bound.
    std::string lacked;
    if (kernel.lacks != nullptr)
        attempt([&] { lacked = kernel.lacks(node); });
    return lacked;
}

}  // namespace

const Kernel* findKernel(const GraphNode& node, std::int64_t opset) {
    const Operator* known = findOperator(node, opset);
    if (known != nullptr && known->name == decoding::attention)
        return cachedAttentionKernel(node);
    const Kernel* kernel = known != nullptr ? kernelNamed(qualifiedOp(node)) : nullptr;
    return kernel != nullptr && obstacleIn(node, *known, *kernel, opset).empty() ? kernel : nullptr;
}

std::string describeMissing(const GraphNode& node, std::int64_t opset) {
    const std::string op = qualifiedOp(node);
    const Operator* known = findOperator(node, opset);
    const Kernel* kernel = kernelNamed(op);
    return known != nullptr && kernel != nullptr ? op + " with " + obstacleIn(node, *known, *kernel, opset) : op;
}

}  // namespace ember::runtime
