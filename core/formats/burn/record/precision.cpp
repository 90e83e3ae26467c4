#include "core/formats/burn/record/precision.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/model/tree.h"
#include "core/tensor/views.h"

#include <fmt/format.h>

#include <algorithm>

namespace ember::burn {

bool valuesFit(const Tensor& tensor, DType dtype, Progress& progress) {
    if (holdsExactly(dtype, tensor.dtype()))
        return true;
    const auto witness = std::make_shared<CastWitness>();
    const Tensor narrowed = cast(tensor, dtype, witness);
    Scratch scratch;
    for (std::uint64_t first = 0; first < tensor.elementCount(); first += Tensor::chunkLength) {
        narrowed.read(first, std::min(Tensor::chunkLength, tensor.elementCount() - first), scratch);
        progress.checkCancelled();
    }
    return !witness->overflow;
}

std::optional<Precision> precisionOfFloats(const NodePtr& tree) {
    Children floats = tensorsOf(tree);
    std::erase_if(floats, [](const Child& leaf) {
        return leaf.node->tensor->kind() != Kind::Float || leaf.node->tensor->encoding();
    });
    if (floats.empty())
        return std::nullopt;
    for (const Precision precision : {Precision::Half, Precision::BF16, Precision::Full}) {
        if (std::ranges::all_of(floats, [&](const Child& leaf) {
                return holdsExactly(floatTypeOf(precision), leaf.node->tensor->dtype());
            }))
            return precision;
    }
    return Precision::Double;
}

NodePtr withInts(const NodePtr& tree, DType dtype, std::vector<std::string>& tooWide, Progress& progress) {
    return mapTensors(tree, [&](const std::string& path, const Tensor& tensor) {
        if (tensor.kind() != Kind::Int)
            return tensor;
        if (valuesFit(tensor, dtype, progress))
            return cast(tensor, dtype);
        tooWide.push_back(path);
        return tensor;
    });
}

NodePtr withUniformTypes(const NodePtr& tree, const Dialect& dialect, Progress& progress) {
    const NodePtr widened = mapTensors(tree, [&](const std::string& /*path*/, const Tensor& tensor) {
        return tensor.kind() == Kind::Float ? cast(tensor, dialect.floatType) : tensor;
    });
    std::vector<std::string> tooWide;
    NodePtr uniform = withInts(widened, dialect.intType, tooWide, progress);
    if (!tooWide.empty())
        fail(ErrorCode::Unsupported,
             fmt::format("the values of {} do not fit {}, which is the one int type of this record", listSome(tooWide),
                         nameOf(dialect.intType)),
             "Choose a higher precision.");
    return uniform;
}

}  // namespace ember::burn
