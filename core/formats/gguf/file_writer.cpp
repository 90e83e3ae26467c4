#include "core/formats/gguf/file_writer.h"

#include "core/base/error_place.h"
#include "core/base/limits.h"
#include "core/base/output.h"
#include "core/formats/gguf/header_writer.h"
#include "core/formats/gguf/tensor_types.h"
#include "core/tensor/quant/ggml_blocks.h"
#include "core/tensor/stored_tensors.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

namespace ember::gguf {
namespace {

constexpr Limit alignmentLimit{"bytes of alignment", 1 << 16};

bool isSameKey(const Child& a, const Child& b) {
    return a.name == b.name && a.node == b.node;
}

bool hasSameData(const Child& one, const Child& other) {
    const Tensor& a = *one.node->tensor;
    const Tensor& b = *other.node->tensor;
    return a.source() == b.source() && a.encoding() == b.encoding() && a.dtype() == b.dtype() && a.shape() == b.shape();
}

void addBigEndian(const Tensor& tensor, FileLayout& data) {
    data.addProduced(tensor.byteSize(), FileLayout::Size::Exact, [tensor](Output& output, Progress& progress) {
        Scratch scratch;
        for (std::uint64_t first = 0; first < tensor.elementCount(); first += Tensor::chunkLength) {
            const std::uint64_t count = std::min(Tensor::chunkLength, tensor.elementCount() - first);
            // Swapping is its own inverse.
            bigEndianTensor(tensor.dtype(), {count}, Bytes::copyOf(tensor.read(first, count, scratch)))
                .writeTo(output, progress);
        }
        tensor.verifyUnchanged();
    });
}

void addData(const Child& entry, Dialect dialect, FileLayout& data) {
    const Tensor& tensor = *entry.node->tensor;
    if (!tensor.hasValues())
        data.addShared(tensor.encoding()->stored);
    else if (!blockIdOf(tensor))
        dialect.isBigEndian ? addBigEndian(tensor, data) : data.addTensor(tensor);
    else if (!dialect.isBigEndian)
        data.addShared(blocksOf(tensor));
    else
        fail(ErrorCode::Unsupported,
             fmt::format("the blocks of '{}' cannot be written into a big-endian GGUF", entry.name),
             "Start from a little-endian file of the model.");
}

void addKeys(const Children& metadata, const StoredFile* stored, HeaderWriter& header, FileLayout& file) {
    std::unordered_map<const Node*, const Bytes*> spelt;
    for (std::size_t index = 0; stored != nullptr && index < stored->metadata.size(); ++index)
        spelt.emplace(stored->metadata[index].node.get(), &stored->values[index]);
    for (const Child& key : metadata) {
        header.text(key.name);
        if (const auto known = spelt.find(key.node.get()); known != spelt.end()) {
            file.addBytes(header.take().span());
            file.addShared(*known->second);
        } else {
            atPlace(fmt::format("key '{}'", key.name), [&] { header.typedValue(*key.node); });
        }
    }
}

void addTensorInfo(const Child& entry, std::uint64_t offset, HeaderWriter& header) {
    const Tensor& tensor = *entry.node->tensor;
    header.text(entry.name);
    header.number(static_cast<std::uint32_t>(tensor.rank()));
    // The fastest axis is first.
    std::for_each(tensor.shape().rbegin(), tensor.shape().rend(), [&](std::uint64_t size) { header.size(size); });
    header.number(blockIdOf(tensor).value_or(typeIdOf(tensor.dtype()).value_or(0)));
    header.number(offset);
}

}  // namespace

std::uint64_t alignmentOf(const Children& metadata) {
    const Node* stated = findChild(metadata, alignmentKey);
    const std::uint64_t alignment = stated != nullptr ? unsignedOf(stated).value_or(0) : usualAlignment;
    if (alignment == 0 || alignment > UINT32_MAX)
        failDamaged(fmt::format("general.alignment is {}, which nothing can be aligned to", formatValue(*stated)));
    return alignment;
}

bool keepsData(const Children& metadata, const Children& tensors, const StoredFile& stored) {
    return alignmentOf(metadata) == stored.alignment && std::ranges::equal(tensors, stored.tensors, hasSameData);
}

FileLayout layoutOf(const Children& metadata, const Children& tensors, Dialect dialect, const StoredFile* stored) {
    const bool isDataKept = stored != nullptr && keepsData(metadata, tensors, *stored);
    if (isDataKept && std::ranges::equal(metadata, stored->metadata, isSameKey) &&
        std::ranges::equal(tensors, stored->tensors, {}, &Child::name, &Child::name))
        return FileLayout::of(stored->whole);

    const std::uint64_t alignment = alignmentOf(metadata);
    alignmentLimit.check(alignment);
    FileLayout file;
    file.addText(magic);
    HeaderWriter header(dialect);
    header.number(dialect.version);
    header.size(tensors.size());
    header.size(metadata.size());
    addKeys(metadata, stored, header, file);

    FileLayout data = isDataKept ? FileLayout::of(stored->data) : FileLayout();
    for (std::size_t index = 0; index < tensors.size(); ++index) {
        addTensorInfo(tensors[index], isDataKept ? stored->offsets[index] : data.size(), header);
        if (!isDataKept) {
            addData(tensors[index], dialect, data);
            data.alignTo(alignment);
        }
    }
    file.addShared(header.take());
    limits::headerBytes.check(file.size());
    // Some writers end a file without tensors right after its header.
    if (!isDataKept || data.size() > 0 || stored->whole.size() % alignment == 0)
        file.alignTo(alignment);
    file.append(data);
    return file;
}

}  // namespace ember::gguf
