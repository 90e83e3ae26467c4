#include "core/runtime/kernels/toolkit.h"

#include "core/graph/decoding.h"
#include "core/graph/operators.h"
#include "core/runtime/decoding/key_value_cache.h"

#include <algorithm>
#include <unordered_map>

namespace ember::runtime {

namespace {

/// A newer opset may have given the operator an attribute that changes what it does.
bool isUnderstood(const GraphNode& node, const Operator& known, std::int64_t opset) {
    return opset >= known.opsets.first &&
           (opset <= newestOpset || std::ranges::all_of(node.attributes, [&](const Attribute& attribute) {
                return std::ranges::count(known.attributes(newestOpset), attribute.name, &AttributeSpec::name) > 0;
            }));
}

}  // namespace

const Kernel* findKernel(const GraphNode& node, std::int64_t opset) {
    static const auto kernels = [] {
        std::unordered_map<std::string_view, Kernel> all;
        for (const auto family :
             {arithmeticKernels, attentionKernels, castKernels, controlFlowKernels, convolutionKernels,
              generatorKernels, indexingKernels, layoutKernels, normalisationKernels, orderingKernels, poolingKernels,
              productKernels, recurrentKernels, reductionKernels, resizeKernels, samplingKernels, sequenceKernels,
              signalKernels, unaryKernels}) {
            for (const Kernel& kernel : family())
                all[kernel.op] = kernel;
        }
        return all;
    }();
    const Operator* known = findOperator(node);
    if (known != nullptr && known->name == decoding::attention)
        return cachedAttentionKernel(node);
    const auto found = kernels.find(node.op);
    return known != nullptr && isUnderstood(node, *known, opset) && found != kernels.end() ? &found->second : nullptr;
}

}  // namespace ember::runtime
