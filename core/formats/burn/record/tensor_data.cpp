#include "core/formats/burn/record/tensor_data.h"

#include "core/base/text.h"
#include "core/formats/burn/record/spelling.h"
#include "core/model/tree.h"
#include "core/tensor/views.h"

#include <fmt/format.h>

namespace ember::burn {
namespace {

/// The elements of a tensor whose dtype has a spelling of its own in the file: Flex32, or a bool kept in a u8 or a u32.
struct Respelt final : ElementSource {
    Respelt(Tensor elements, NodePtr spelling, Bytes bytes, BurnRelease release)
        : plain(std::move(elements)), dtype(std::move(spelling)), stored(std::move(bytes)), since(release) {}

    ByteSpan read(std::uint64_t first, std::uint64_t count, Scratch& scratch) const override {
        return plain.read(first, count, scratch);
    }
    void verifyUnchanged() const override { plain.verifyUnchanged(); }
    Bytes storage() const override { return plain.source()->storage(); }

    Tensor plain;
    NodePtr dtype;
    Bytes stored;
    BurnRelease since;
};

NodePtr dtypeNode(DType dtype, BurnRelease release) {
    if (dtype == DType::Bool)
        return variantNode("Bool", release >= BurnRelease{21} ? variantNode("Native") : nullptr);
    return variantNode(toUpperAscii(nameOf(dtype)));
}

/// The narrowest type of the release that holds every value of `dtype`.
DType storableType(DType dtype, BurnRelease release) {
    if (kindOf(dtype) == Kind::Float && sizeOf(dtype) == 1)
        return DType::F32;
    return dtype == DType::U16 && release < BurnRelease{16} ? DType::U32 : dtype;
}

}  // namespace

Tensor tensorFrom(const Bytes& bytes, const Shape& shape, const NodePtr& dtype) {
    const std::string name = variantOf(dtype.get());
    const Node* payload = payloadOf(dtype.get());
    if (name == "QFloat" && payload != nullptr)
        return quantisedTensor(dtype->children.front().node, shape, bytes);
    const auto respelt = [&](const Tensor& elements, BurnRelease since) {
        return Tensor(elements.dtype(), shape, std::make_shared<Respelt>(elements, dtype, bytes, since));
    };
    if (name == "Bool" && (variantOf(payload) == "U32" || variantOf(payload) == "U8"))
        return respelt(cast(Tensor(variantOf(payload) == "U8" ? DType::U8 : DType::U32, shape, bytes), DType::Bool),
                       {21});
    if (name == "Flex32")
        return respelt(Tensor(DType::F32, shape, bytes), {17});
    const std::optional<DType> plain = plainDTypeNamed(name);
    return plain ? Tensor(*plain, shape, bytes) : opaqueTensor(dtype, shape, bytes);
}

StoredTensor storedTensor(const Tensor& tensor, BurnRelease release) {
    if (tensor.encoding())
        return storedEncoding(tensor, release).value();
    StoredTensor stored{dtypeNode(tensor.dtype(), release)};
    const auto* respelt = dynamic_cast<const Respelt*>(tensor.source().get());
    if (respelt != nullptr && release >= respelt->since && tensor.dtype() == respelt->plain.dtype() &&
        tensor.elementCount() == respelt->plain.elementCount()) {
        stored.dtype = respelt->dtype;
        stored.bytes.addShared(respelt->stored);
    } else {
        stored.bytes.addTensor(tensor);
    }
    return stored;
}

NodePtr withTensorsFor(const NodePtr& tree, BurnRelease release, Diagnostics& diagnostics) {
    std::vector<std::string> dequantised;
    std::vector<std::string> widened;
    NodePtr result = mapTensors(tree, [&](const std::string& path, const Tensor& tensor) {
        if (tensor.encoding() && storedEncoding(tensor, release))
            return tensor;
        const DType dtype = storableType(tensor.dtype(), release);
        if (!tensor.encoding() && dtype == tensor.dtype())
            return tensor;
        (tensor.encoding() ? dequantised : widened).push_back(path);
        return cast(tensor, dtype);
    });
    if (!dequantised.empty())
        diagnostics.push_back(warningThat(
            fmt::format("Burn {} cannot hold the quantisation of {}, so the dequantised values are written.",
                        release.text(), listSome(dequantised))));
    if (!widened.empty())
        diagnostics.push_back(noteThat(fmt::format("Burn {} lacks the dtype of {}, so a wider one is written.",
                                                   release.text(), listSome(widened))));
    return result;
}

Tensor asListedNumbers(const Tensor& tensor) {
    return tensor.dtype() == DType::F16 || tensor.dtype() == DType::BF16 ? reinterpreted(tensor, DType::U16) : tensor;
}

Tensor reinterpreted(const Tensor& tensor, DType dtype) {
    return {dtype, tensor.shape(), tensor.source()};
}

}  // namespace ember::burn
