#include "core/formats/hdf5/file.h"

#include "core/base/error_place.h"
#include "core/base/text.h"
#include "core/formats/hdf5/library.h"
#include "core/model/hub.h"
#include "core/model/json_tree.h"
#include "core/model/tree.h"
#include "core/tensor/stored_tensors.h"

#include <fmt/format.h>

#include <algorithm>
#include <mutex>

namespace ember::hdf5 {
namespace {

Tensor tensorOver(const Bytes& bytes, DType dtype, const Shape& shape, bool isBigEndian) {
    return isBigEndian ? bigEndianTensor(dtype, shape, bytes) : Tensor(dtype, shape, bytes);
}

class UnpackedSource final : public ElementSource {
public:
    UnpackedSource(Bytes file, std::function<Tensor()> unpack) : m_file(std::move(file)), m_unpack(std::move(unpack)) {}

    ByteSpan read(std::uint64_t first, std::uint64_t count, Scratch& scratch) const override {
        return unpacked().read(first, count, scratch);
    }
    void verifyUnchanged() const override { m_file.verifyUnchanged(); }

private:
    const Tensor& unpacked() const {
        const std::lock_guard lock(m_mutex);
        return m_tensor ? *m_tensor : m_tensor.emplace(m_unpack());
    }

    Bytes m_file;
    std::function<Tensor()> m_unpack;
    mutable std::mutex m_mutex;
    mutable std::optional<Tensor> m_tensor;
};

std::string textAt(const Node& record, std::string_view key) {
    const std::string* text = textOf(record.find(key));
    return text != nullptr ? *text : std::string();
}

class Builder {
public:
    Builder(const Bytes& bytes, const std::string& name) : m_bytes(bytes), m_name(name) {}

    void add(const Node& record) {
        const std::size_t depth = unsignedOf(record.find("depth")).value_or(0);
        if (depth > m_open.size() || (depth == 0) != m_open.empty())
            failDamaged("the groups of the HDF5 file are out of order");
        m_open.resize(depth);
        const std::string kind = textAt(record, "kind");
        Object object{textAt(record, "name")};
        const std::string path = depth == 0 ? "" : m_open.back().second + "/" + object.name;
        pathBytes.check(m_pathBytes += path.size());
        if (kind == "alias") {
            m_aliases.push_back(path);
            return;
        }
        if (const Node* attributes = record.find("attributes"))
            object.attributes = attributes->children;
        if (const std::string why = textAt(record, "why"); !why.empty())
            m_unread[why].push_back(path);
        if (kind == "outside")
            object.value = groupNode(NodeKind::Opaque, {}, "not read");
        else if (kind == "dataset")
            object.value = atPlace(fmt::format("dataset '{}'", path), [&] { return datasetOf(record, path); });
        Object& placed = depth == 0 ? m_file.root : m_open.back().first->members.emplace_back();
        placed = std::move(object);
        if (kind == "group")
            m_open.emplace_back(&placed, path);
    }

    File finish() {
        for (const auto& [why, paths] : m_unread)
            m_file.omissions.push_back(harmThat(
                fmt::format("Not read, as {} {}: {}.", paths.size() > 1 ? "each" : "it", why, listSome(paths)),
                "If you trust the file, copy its datasets into a new one with h5py, plain or compressed with gzip."));
        if (!m_aliases.empty())
            m_file.warnings.push_back(noteThat(fmt::format(
                "These are further names for parts of the file, and are not shown: {}.", listSome(m_aliases))));
        return std::move(m_file);
    }

private:
    NodePtr datasetOf(const Node& record, const std::string& path) {
        if (const Node* text = record.find("text"); text != nullptr && text->kind != NodeKind::None)
            return makeNode(*text);
        Shape shape;
        if (const Node* axes = record.find("shape")) {
            for (const Child& axis : axes->children)
                shape.push_back(unsignedOf(axis.node.get()).value_or(0));
        }
        const std::string type = textAt(record, "type");
        const std::string why = textAt(record, "why");
        const std::optional<DType> dtype = dtypeNamed(type);
        if (!dtype || !why.empty())
            return paramNode(
                undecodedTensor(type, why.empty() ? "values of this type are not available" : "it " + why, shape, {}));

        const std::uint64_t size = elementCount(shape) * sizeOf(*dtype);
        const bool isBigEndian = truthOf(record.find("big")).value_or(false);
        if (const std::optional<std::uint64_t> offset = unsignedOf(record.find("offset")); offset || size == 0)
            return paramNode(
                tensorOver(m_bytes.slice(offset.value_or(0), size, "the dataset"), *dtype, shape, isBigEndian));
        limits::decompressedBytes.check(m_packedBytes += size);
        const auto unpackIt = [=, bytes = m_bytes, name = m_name] {
            return inFile(name, [&] { return tensorOver(unpack(bytes, path, size), *dtype, shape, isBigEndian); });
        };
        return paramNode(Tensor(*dtype, shape, std::make_shared<UnpackedSource>(m_bytes, unpackIt)));
    }

    const Bytes& m_bytes;
    const std::string& m_name;
    File m_file;
    std::vector<std::pair<Object*, std::string>> m_open;  ///< The groups around the next object, with their paths.
    std::map<std::string, std::vector<std::string>> m_unread;
    std::vector<std::string> m_aliases;
    std::uint64_t m_packedBytes = 0;
    std::uint64_t m_pathBytes = 0;
};

}  // namespace

bool isHdf5(ByteSpan head) {
    // A block of the user's may come first, as in MATLAB's files.
    for (std::size_t at = 0; at < head.size(); at = std::max<std::size_t>(512, 2 * at)) {
        if (asText(head).substr(at).starts_with("\x89HDF\r\n\x1a\n"))
            return true;
    }
    return false;
}

const Object* Object::find(std::string_view member) const {
    const auto found = std::ranges::find(members, member, &Object::name);
    return found != members.end() ? &*found : nullptr;
}

std::string Object::text(std::string_view attribute) const {
    const std::string* found = textOf(findChild(attributes, attribute));
    return found != nullptr ? *found : std::string();
}

File readFile(const Bytes& bytes, const std::string& name, Progress& progress) {
    const Bytes lines = describe(bytes, progress);
    Builder builder(bytes, name);
    for (const std::string_view line : split(lines.text(), '\n')) {
        progress.checkCancelled();
        if (!line.empty())
            builder.add(*parseJsonTree(line));
    }
    return builder.finish();
}

NodePtr treeOf(const Object& object, std::optional<TensorRole> role) {
    if (object.value && object.value->tensor && role)
        return makeNode({.kind = NodeKind::Param, .tensor = object.value->tensor, .role = role});
    if (object.value)
        return object.value;
    Children leaves;
    for (const Object& member : object.members)
        leaves.push_back({member.name, treeOf(member, role)});
    return treeFromDottedNames(std::move(leaves));
}

}  // namespace ember::hdf5
