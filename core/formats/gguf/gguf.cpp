#include "core/formats/gguf/gguf.h"

#include "core/base/limits.h"
#include "core/base/text.h"
#include "core/formats/common/errors.h"
#include "core/formats/common/stored_tensors.h"
#include "core/formats/gguf/blocks.h"
#include "core/model/tree.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

namespace ember {
namespace {

constexpr std::string_view magic = "GGUF";
constexpr std::uint64_t usualAlignment = 32;

enum class ValueType : std::uint32_t { U8, I8, U16, I16, U32, I32, F32, Bool, String, Array, U64, I64, F64 };

struct TensorInfo {
    std::string name;
    Shape shape;
    std::uint32_t type;
    std::uint64_t offset;
};

class Reader {
public:
    Reader(const Bytes& file, Progress& progress) : m_reader(file, magic.size()), m_progress(progress) {
        m_version = m_reader.little<std::uint32_t>("the version");
        m_bigEndian = m_version % 0x10000 == 0;
        m_version = m_bigEndian ? __builtin_bswap32(m_version) : m_version;
        if (m_version < 1 || m_version > 3)
            fail({.code = ErrorCode::UnsupportedVersion,
                  .offset = magic.size(),
                  .cause = fmt::format("version {} of GGUF is not known", m_version),
                  .remedy = "Emberscope reads versions 1 to 3."});
    }

    Model read() {
        const std::uint64_t tensorCount = size();
        const std::uint64_t keyCount = size();
        limits::tensors.check(tensorCount);
        Model model{.layout = Layout::PyTorch};
        readMetadata(keyCount, model);
        std::vector<TensorInfo> infos;
        while (infos.size() < tensorCount)
            infos.push_back(tensorInfo());

        const std::uint64_t alignment = alignmentOf(model.metadata);
        m_dataStart = (m_reader.position() + alignment - 1) / alignment * alignment;
        for (const TensorInfo& info : infos)
            m_offsets.insert(info.offset);
        Children tensors;
        tensors.reserve(infos.size());
        for (const TensorInfo& info : infos)
            tensors.push_back(
                {info.name, paramNode(atPlace(fmt::format("tensor '{}'", info.name), [&] { return tensor(info); }))});
        model.tree = treeFromDottedNames(std::move(tensors));
        if (const auto parts = unsignedOf(findChild(model.metadata, "split.count")); parts > 1U)
            model.warnings.push_back(
                fmt::format("This is one of {} files of a split model; only its own tensors are shown.", *parts));
        return model;
    }

private:
    template <typename T>
    T number() {
        return m_bigEndian ? m_reader.big<T>("the header") : m_reader.little<T>("the header");
    }
    std::uint64_t size() { return m_version == 1 ? number<std::uint32_t>() : number<std::uint64_t>(); }
    std::string text() {
        const std::uint64_t length = size();
        limits::headerBytes.check(length);
        const ByteSpan letters = m_reader.take(length, "a string of the header");
        limits::headerBytes.check(m_reader.position());
        return std::string(asText(letters));
    }

    void expectEntries(std::uint64_t count) {
        limits::treeNodes.check(count);
        limits::treeNodes.check(m_entries += count);
        m_progress.checkCancelled();
    }

    NodePtr array(std::size_t depth) {
        limits::nesting.check(depth);
        const auto type = number<ValueType>();
        const std::uint64_t count = size();
        expectEntries(count);
        std::vector<NodePtr> elements;
        while (elements.size() < count)
            elements.push_back(value(type, depth + 1));
        return listNode(NodeKind::Vec, std::move(elements));
    }

    NodePtr value(ValueType type, std::size_t depth) {
        switch (type) {
        case ValueType::U8: return scalarNode(std::uint64_t{number<std::uint8_t>()});
        case ValueType::I8: return scalarNode(std::int64_t{number<std::int8_t>()});
        case ValueType::U16: return scalarNode(std::uint64_t{number<std::uint16_t>()});
        case ValueType::I16: return scalarNode(std::int64_t{number<std::int16_t>()});
        case ValueType::U32: return scalarNode(std::uint64_t{number<std::uint32_t>()});
        case ValueType::I32: return scalarNode(std::int64_t{number<std::int32_t>()});
        case ValueType::U64: return scalarNode(number<std::uint64_t>());
        case ValueType::I64: return scalarNode(number<std::int64_t>());
        case ValueType::F32: return scalarNode(number<float>());
        case ValueType::F64: return scalarNode(number<double>());
        case ValueType::Bool: return scalarNode(number<std::uint8_t>() != 0);
        case ValueType::String: return scalarNode(text());
        case ValueType::Array: return array(depth);
        }
        failCorrupt(m_reader.position(), fmt::format("{} is not a type of metadata", static_cast<std::uint32_t>(type)));
    }

    void readMetadata(std::uint64_t count, Model& model) {
        expectEntries(count);
        std::set<std::string> keys;
        for (std::uint64_t index = 0; index < count; ++index) {
            std::string key = text();
            NodePtr node = atPlace(fmt::format("key '{}'", key), [&] { return value(number<ValueType>(), 0); });
            if (keys.insert(key).second)
                model.metadata.push_back({std::move(key), std::move(node)});
            else
                model.warnings.push_back(fmt::format(
                    "The key '{}' comes twice. The first value is shown; the other is {}.", key, formatValue(*node)));
        }
    }

    static std::uint64_t alignmentOf(const Children& metadata) {
        const Node* stated = findChild(metadata, "general.alignment");
        const std::uint64_t alignment = stated != nullptr ? unsignedOf(stated).value_or(0) : usualAlignment;
        if (alignment == 0 || alignment > UINT32_MAX)
            failDamaged(fmt::format("general.alignment is {}, which nothing can be aligned to", formatValue(*stated)));
        return alignment;
    }

    TensorInfo tensorInfo() {
        TensorInfo info{.name = text()};
        const auto rank = number<std::uint32_t>();
        limits::rank.check(rank);
        info.shape.resize(rank);
        std::generate(info.shape.rbegin(), info.shape.rend(), [this] { return size(); });  // the fastest axis is first
        info.type = number<std::uint32_t>();
        info.offset = number<std::uint64_t>();
        if (info.offset > INT64_MAX)
            failCorrupt(m_reader.position() - sizeof info.offset, "a tensor's offset is out of range");
        return info;
    }

    /// All up to the next tensor, for a type whose size we do not know.
    Bytes bytesUpToNext(std::uint64_t offset) const {
        const Bytes& file = m_reader.bytes();
        const std::uint64_t begin = m_dataStart + offset;
        const auto next = m_offsets.upper_bound(offset);
        return file.slice(begin, next != m_offsets.end() ? *next - offset : file.size() - std::min(begin, file.size()));
    }

    Tensor tensor(const TensorInfo& info) const {
        const gguf::BlockType* type = gguf::blockTypeWithId(info.type);
        if (type == nullptr)
            return undecodedTensor(fmt::format("ggml_{}", info.type), "values of this type are not available",
                                   info.shape, bytesUpToNext(info.offset));
        if ((info.shape.empty() ? 1 : info.shape.back()) % type->length != 0)
            failDamaged(fmt::format("the rows of shape {} are not whole {} blocks of {}", formatShape(info.shape),
                                    type->name, type->length));
        const std::uint64_t size = elementCount(info.shape) / type->length * type->size;
        const Bytes bytes = size == 0 ? Bytes() : m_reader.bytes().slice(m_dataStart + info.offset, size);
        if (const auto dtype = dtypeNamed(type->name))
            return m_bigEndian ? bigEndianTensor(*dtype, info.shape, bytes) : Tensor(*dtype, info.shape, bytes);
        if (type->decode != nullptr && !m_bigEndian)
            return gguf::dequantisedTensor(*type, info.shape, bytes);
        // Some writers swap the scales inside a big-endian file's blocks and some do not.
        return undecodedTensor(std::string(type->name),
                               type->decode != nullptr ? "values of big-endian blocks are not available"
                                                       : "values of this type are not available",
                               info.shape, bytes);
    }

    ByteReader m_reader;
    Progress& m_progress;
    std::uint32_t m_version;
    bool m_bigEndian;
    std::uint64_t m_entries = 0;
    std::uint64_t m_dataStart = 0;
    std::set<std::uint64_t> m_offsets;
};

class GgufFormat final : public Format {
public:
    FormatInfo info() const override { return {.id = "gguf", .title = "GGUF", .extensions = {"gguf"}}; }

    Confidence probe(ByteSpan head) const override {
        return asText(head).starts_with(magic) ? Confidence::Certain : Confidence::No;
    }

    Model read(const ReadRequest& request, Progress& progress) const override {
        return Reader(request.bytes, progress).read();
    }
};

}  // namespace

std::unique_ptr<const Format> ggufFormat() {
    return std::make_unique<GgufFormat>();
}

}  // namespace ember
