#include "core/formats/pytorch/state_dict_writer.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/formats/common/flat_models.h"
#include "core/formats/torch_pickle/nesting.h"
#include "core/formats/torch_pickle/opcodes.h"
#include "core/formats/torch_pickle/torch_types.h"
#include "core/formats/zip/zip_writer.h"
#include "core/model/tree.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

namespace ember::pytorch {
namespace {

using pickle::Op;

/// Writes protocol 2, and of that only the opcodes that PyTorch's restricted loader knows.
class Pickler {
public:
    Pickler() {
        add(Op::Proto);
        m_bytes.addLittle<std::uint8_t>(2);
    }

    void add(Op op) { m_bytes.addLittle(op); }
    void global(std::string_view module, std::string_view name) {
        add(Op::Global);
        m_bytes.addText(fmt::format("{}\n{}\n", module, name));
    }
    void add(bool value) { add(value ? Op::NewTrue : Op::NewFalse); }
    void add(double value) {
        add(Op::BinFloat);
        m_bytes.addLittle(__builtin_bswap64(std::bit_cast<std::uint64_t>(value)));
    }
    void add(std::int64_t value) { integer(value, value < 0); }
    void add(std::uint64_t value) { integer(value, false); }
    void add(const std::string& text) {
        if (!isValidUtf8(text))
            fail(ErrorCode::InvalidArgument, fmt::format("'{}' is not UTF-8, which Python needs", printable(text)),
                 "Rename or drop it.");
        add(Op::BinUnicode);
        m_bytes.addLittle<std::uint32_t>(text.size());
        m_bytes.addText(text);
    }
    void add(const Bytes& bytes) {
        std::string latin1;
        for (const unsigned char byte : bytes.text()) {
            if (byte >= 0x80)
                latin1 += static_cast<char>(0xc0 | byte >> 6);
            latin1 += static_cast<char>(byte >= 0x80 ? byte & 0xbf : byte);
        }
        global("_codecs", "encode");
        add(latin1);
        add(std::string("latin1"));
        add(Op::Tuple2);
        add(Op::Reduce);
    }
    void add(const Shape& sizes) {
        add(Op::Mark);
        for (const std::uint64_t size : sizes)
            add(size);
        add(Op::Tuple);
    }
    void emptyOrderedDict() {
        global("collections", "OrderedDict");
        add(Op::EmptyTuple);
        add(Op::Reduce);
    }
    Blueprint finish() {
        add(Op::Stop);
        return std::move(m_bytes);
    }

private:
    void integer(std::uint64_t bits, bool negative) {
        if (bits <= INT32_MAX) {
            add(Op::BinInt);
            m_bytes.addLittle<std::uint32_t>(bits);
            return;
        }
        const bool needsSignByte = !negative && bits > INT64_MAX;
        add(Op::Long1);
        m_bytes.addLittle<std::uint8_t>(needsSignByte ? 9 : 8);
        m_bytes.addLittle(bits);
        if (needsSignByte)
            m_bytes.addLittle<std::uint8_t>(0);
    }

    Blueprint m_bytes;
};

class Writer {
public:
    Blueprint write(const Model& model, std::vector<Loss>& losses) {
        m_nesting = dynamic_cast<const Nesting*>(model.details.get());
        const Children tensors = namedTensors(model);
        if (m_nesting != nullptr && m_nesting->isLoneTensor && tensors.size() == 1)
            tensor(*tensors.front().node->tensor, tensors.front().name);
        else if (model.tree->tensor)
            tensor(*model.tree->tensor, {});
        else
            container(*model.tree, m_nesting != nullptr ? m_nesting->tree : nullptr, {});
        report(losses);

        const auto record = [](const char* name, std::string_view text) {
            ZipMember member{name, {}};
            member.content.addText(text);
            return member;
        };
        m_storages.insert(m_storages.begin(),
                          {{"archive/data.pkl", m_pickler.finish()}, record("archive/byteorder", "little")});
        m_storages.push_back(record("archive/version", "3\n"));
        return layOutZip(m_storages);
    }

private:
    const Nesting::Container* containerThatWas(const NodePtr& before) const {
        if (m_nesting == nullptr)
            return nullptr;
        const auto found = m_nesting->containers.find(before);
        return found != m_nesting->containers.end() ? &found->second : nullptr;
    }

    /// Calls `visit` with each child and with the node that had its name when the file was read.
    template <typename Visit>
    static void forEachChild(const Node& node, const NodePtr& before, Visit visit) {
        std::unordered_map<std::string_view, NodePtr> earlier;
        if (before) {
            for (const Child& child : before->children)
                earlier.emplace(child.name, child.node);
        }
        for (const Child& child : node.children)
            visit(child, earlier[child.name]);
    }

    /// `before` is the node that was in this place when the file was read, if any.
    void container(const Node& node, const NodePtr& before, const std::string& path) {
        const Nesting::Container* was = containerThatWas(before);
        if (was != nullptr && !was->isDict && node.isList()) {
            const bool isTuple = node.kind == NodeKind::Tuple;
            if (!isTuple)
                m_pickler.add(Op::EmptyList);
            m_pickler.add(Op::Mark);
            forEachChild(node, before, [&](const Child& child, const NodePtr& earlier) {
                value(*child.node, earlier, childPath(path, child.name));
            });
            m_pickler.add(isTuple ? Op::Tuple : Op::Appends);
            return;
        }
        m_pickler.add(Op::EmptyDict);
        m_pickler.add(Op::Mark);
        entries(node, before, path, {});
        m_pickler.add(Op::SetItems);
    }

    /// Writes the keys and values below `node`. Groups that were no containers only lengthen the keys.
    void entries(const Node& node, const NodePtr& before, const std::string& path, const std::string& prefix) {
        const Nesting::Container* was = containerThatWas(before);
        forEachChild(node, before, [&](const Child& child, const NodePtr& earlier) {
            const Node& inner = *child.node;
            const std::string key = childPath(prefix, child.name);
            const std::string place = childPath(path, child.name);
            if (inner.kind >= NodeKind::Struct && containerThatWas(earlier) == nullptr &&
                (inner.kind != NodeKind::Opaque || !inner.children.empty())) {
                entries(inner, earlier, place, key);
            } else if (inner.tensor || m_nesting != nullptr) {
                if (was != nullptr && prefix.empty() && was->integerKeys.contains(key))
                    m_pickler.add(std::int64_t{std::stoll(key)});
                else
                    m_pickler.add(key);
                value(inner, earlier, place);
            } else if (inner.scalar || inner.kind == NodeKind::Opaque) {
                m_dropped.push_back(place);
            }
        });
    }

    void value(const Node& node, const NodePtr& before, const std::string& path) {
        if (node.tensor) {
            tensor(*node.tensor, path);
        } else if (node.scalar) {
            std::visit([this](const auto& scalar) { m_pickler.add(scalar); }, *node.scalar);
        } else if (node.kind < NodeKind::Struct || (node.kind == NodeKind::Opaque && node.children.empty())) {
            if (node.kind == NodeKind::Opaque)
                m_dropped.push_back(path);
            m_pickler.add(Op::None);
        } else {
            container(node, before, path);
        }
    }

    void tensor(const Tensor& tensor, const std::string& path) {
        if (!tensor.hasValues())
            fail(ErrorCode::Unsupported,
                 fmt::format("the values of '{}' ({}) are not available, so it cannot be written", path,
                             tensor.typeName()),
                 "Drop that tensor first.");
        if (tensor.encoding())
            m_dequantised.push_back(path);
        const auto [storage, isNew] = m_keys.try_emplace(tensor.source().get(), m_storages.size());
        if (isNew)
            m_storages.emplace_back(ZipMember{fmt::format("archive/data/{}", storage->second), {}})
                .content.addTensor(tensor);

        const TorchType& type = torchTypeOf(tensor.dtype());
        const bool isTyped = !type.storage.empty();
        m_pickler.global("torch._utils", isTyped ? "_rebuild_tensor_v2" : "_rebuild_tensor_v3");
        m_pickler.add(Op::Mark);
        m_pickler.add(Op::Mark);
        m_pickler.add(std::string("storage"));
        m_pickler.global(isTyped ? "torch" : "torch.storage", isTyped ? type.storage : "UntypedStorage");
        m_pickler.add(std::to_string(storage->second));
        m_pickler.add(std::string("cpu"));
        m_pickler.add(isTyped ? tensor.elementCount() : tensor.byteSize());
        m_pickler.add(Op::Tuple);
        m_pickler.add(Op::BinPersId);
        m_pickler.add(std::uint64_t{0});  // offset
        m_pickler.add(tensor.shape());
        m_pickler.add(rowMajorStrides(tensor.shape()));
        m_pickler.add(false);          // requires_grad
        m_pickler.emptyOrderedDict();  // backward hooks
        if (!isTyped)
            m_pickler.global("torch", type.name);
        m_pickler.add(Op::Tuple);
        m_pickler.add(Op::Reduce);
    }

    void report(std::vector<Loss>& losses) const {
        using Severity = Loss::Severity;
        if (!m_dropped.empty())
            losses.push_back({Severity::Warning, fmt::format("A state dict has no place for {}: {}.",
                                                             counted(m_dropped.size(), "value"), listSome(m_dropped))});
        if (!m_dequantised.empty())
            losses.push_back({Severity::Warning, "Quantised tensors are written as their dequantised values: " +
                                                     listSome(m_dequantised) + "."});
        if (m_nesting != nullptr && !m_nesting->simplified.empty()) {
            const std::vector types(m_nesting->simplified.begin(), m_nesting->simplified.end());
            losses.push_back({Severity::Warning,
                              "Python objects are written as plain dicts, lists and tensors, and modules as their "
                              "state dicts: " +
                                  listSome(types) + "."});
        }
    }

    const Nesting* m_nesting = nullptr;
    Pickler m_pickler;
    std::vector<ZipMember> m_storages;
    std::unordered_map<const ElementSource*, std::size_t> m_keys;  ///< Tied weights stay tied.
    std::vector<std::string> m_dropped;
    std::vector<std::string> m_dequantised;
};

}  // namespace

Blueprint layOutCheckpoint(const Model& model, std::vector<Loss>& losses) {
    return Writer().write(model, losses);
}

}  // namespace ember::pytorch
