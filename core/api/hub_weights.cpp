#include "core/api/hub_weights.h"

#include "core/base/parallel.h"
#include "core/base/text.h"
#include "core/mapping/hub/folder_config.h"
#include "core/mapping/model_part.h"
#include "core/model/aliases.h"
#include "core/tensor/views.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

namespace ember::api {
namespace {

bool overflows(const Tensor& tensor, DType type, Progress& progress) {
    const auto witness = std::make_shared<CastWitness>();
    const Tensor narrow = cast(tensor, type, witness);
    Scratch scratch;
    for (std::uint64_t first = 0; first < narrow.elementCount() && !witness->overflow; first += Tensor::chunkLength) {
        const std::uint64_t count = std::min(Tensor::chunkLength, narrow.elementCount() - first);
        narrow.read(first, count, scratch);
        progress.advance(count);
    }
    narrow.verifyUnchanged();
    return witness->overflow;
}

}  // namespace

Model withoutForwardPass(Model model) {
    if (!model.origin.format.holds.graph)
        model.graph = nullptr;
    return model;
}

Model withoutWrapper(Model model, Diagnostics& losses) {
    if (modelPartOf(model.tree).path.empty())
        return model;
    model = withAliasesAsTensors(std::move(model));
    const ModelPart part = modelPartOf(model.tree);
    model.tree = part.tree;
    losses.push_back(noteThat(fmt::format("The names lose their prefix '{}.'.", printable(part.path))));
    if (!part.others.empty())
        losses.push_back(
            warningThat(fmt::format("Only the model is kept, so this drops {}.", printable(listSome(part.others)))));
    return model;
}

HubView requireHubView(const Model& model) {
    if (std::optional<HubView> view = hubViewOf(model))
        return std::move(*view);
    hub::refuseIncomplete(model);
    fail({.code = ErrorCode::Unsupported,
          .file = model.origin.file,
          .cause = "this is neither a Hugging Face model with its config.json nor a GGUF of a model",
          .remedy = "Give the folder that transformers saved, or write safetensors."});
}

Runnable underArchitecture(const Model& model, Progress& progress) {
    return withForwardPass(model, architectureFor(model).value(), progress);
}

void castWeights(Children& tensors, const std::function<DType(const Child&)>& typeFor, Diagnostics& diagnostics,
                 Progress& progress) {
    std::vector<DType> types;
    std::uint64_t total = 0;
    const auto mayOverflow = [&](std::size_t index) {
        return types[index] == DType::F16 && !holdsExactly(DType::F16, tensors[index].node->tensor.value().dtype());
    };
    for (const Child& entry : tensors) {
        types.push_back(typeFor(entry));
        total += mayOverflow(types.size() - 1) ? entry.node->tensor.value().elementCount() : 0;
    }
    std::vector<char> isTooLarge(tensors.size());
    if (total > 0) {
        progress.begin("Checking the range of the values", total);
        parallelFor(tensors.size(), [&](std::size_t index, unsigned /*worker*/) {
            if (mayOverflow(index) && overflows(tensors[index].node->tensor.value(), DType::F16, progress))
                isTooLarge[index] = 1;
        });
    }
    std::vector<std::string> spared;
    std::map<DType, std::size_t> rounded;
    for (std::size_t index = 0; index < tensors.size(); ++index) {
        const Tensor tensor = tensors[index].node->tensor.value();
        if (isTooLarge[index] != 0) {
            spared.push_back(printable(tensors[index].name));
            types[index] = tensor.dtype() == DType::BF16 ? DType::BF16 : DType::F32;
        }
        if (!holdsExactly(types[index], tensor.dtype()))
            ++rounded[types[index]];
        if (types[index] != tensor.dtype() || tensor.encoding())
            tensors[index].node = paramNode(cast(tensor, types[index]));
    }
    if (!spared.empty())
        diagnostics.push_back(warningThat(
            fmt::format("Tensors with values that would overflow f16 keep their wider type: {}.", listSome(spared))));
    for (const auto& [type, count] : rounded)
        diagnostics.push_back(
            noteThat(fmt::format("The values of {} are rounded to {}.", counted(count, "tensor"), nameOf(type))));
}

DType mainFloatType(const Children& tensors) {
    std::map<DType, std::uint64_t> counts{{DType::F32, 0}};
    for (const Child& entry : tensors) {
        const Tensor& tensor = entry.node->tensor.value();
        if (tensor.rank() > 1 && tensor.kind() == Kind::Float && sizeOf(tensor.dtype()) > 1)
            counts[tensor.dtype()] += tensor.elementCount();
    }
    return std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; })->first;
}

}  // namespace ember::api
