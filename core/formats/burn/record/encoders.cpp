#include "core/formats/burn/record/encoders.h"

#include "core/base/output.h"
#include "core/formats/burn/record/spelling.h"
#include "core/formats/burn/record/tensor_data.h"
#include "core/tensor/convert.h"
#include <algorithm>

namespace ember::burn {

void Encoder::tree(const Node& node, const Dialect& dialect) {
    if (node.kind == NodeKind::Param) {
        beginMap(2);
        key("id");
        scalar(node.id->text());
        key("param");
        tensor(*node.tensor, dialect);
        endMap();
    } else if (node.tensor) {
        tensor(*node.tensor, dialect);
    } else if (node.scalar) {
        scalar(*node.scalar);
    } else if (node.kind == NodeKind::Tuple && node.children.empty()) {
        marker();
    } else if (node.isList()) {
        beginArray(node.children.size());
        for (const Child& child : node.children) {
            element();
            tree(*child.node, dialect);
        }
        endArray();
    } else if (!node.children.empty() || node.kind == NodeKind::Struct || node.kind == NodeKind::Map) {
        beginMap(node.children.size());
        for (const Child& child : node.children) {
            key(child.name);
            tree(*child.node, dialect);
        }
        endMap();
    } else {
        null();
    }
}

void Encoder::tensor(const Tensor& tensor, const Dialect& dialect) {
    const auto shape = [&] {
        key("shape");
        tree(*shapeNode(tensor.shape()), dialect);
    };
    if (dialect.hasValueLists()) {
        beginMap(2);
        key("value");
        valueList(tensor);
        shape();
    } else {
        const StoredTensor stored = storedTensor(tensor, dialect.release);
        beginMap(3);
        key("bytes");
        byteString(stored.bytes);
        shape();
        key("dtype");
        tree(*stored.dtype, dialect);
    }
    endMap();
}

void addEncodedChunks(FileLayout& layout, const Tensor& numbers, std::uint64_t bytesPerElement,
                      std::function<void(ByteSpan, bool, std::string&)> encode) {
    const auto produce = [numbers, bytesPerElement, encode = std::move(encode)](Output& output, Progress& progress) {
        Scratch scratch;
        std::string encoded;
        for (std::uint64_t first = 0; first < numbers.elementCount(); first += Tensor::chunkLength) {
            const std::uint64_t count = std::min(Tensor::chunkLength, numbers.elementCount() - first);
            encoded.clear();
            encode(numbers.read(first, count, scratch), first == 0, encoded);
            output.write(encoded);
            progress.advance(count * bytesPerElement);
        }
        numbers.verifyUnchanged();
    };
    layout.addProduced(numbers.elementCount() * bytesPerElement, FileLayout::Size::Estimated, produce);
}

Scalar scalarAt(DType dtype, const std::byte* element) {
    switch (dtype) {
    case DType::F64: return load<double>(element);
    case DType::F32: return load<float>(element);
    case DType::U64: return load<std::uint64_t>(element);
    case DType::U16: return std::uint64_t{load<std::uint16_t>(element)};
    case DType::Bool: return *element != std::byte{0};
    default: break;
    }
    std::byte wide[sizeof(std::int64_t)];
    convertElements(dtype, ByteSpan(element, sizeOf(dtype)), DType::I64, wide);
    return load<std::int64_t>(wide);
}

}  // namespace ember::burn
