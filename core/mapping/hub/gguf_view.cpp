#include "core/base/limits.h"
#include "core/base/text.h"
#include "core/mapping/hub/gguf_family.h"
#include "core/mapping/hub/hybrids.h"
#include "core/model/hub.h"
#include "core/model/tree.h"
#include "core/tensor/views.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstring>

namespace ember::hub {
namespace {

constexpr Limit layerCount{"layers", 10'000};
constexpr Limit settingValues{"values in a tensor of settings", 1 << 16};
constexpr Limit reorderedRows{"rows of a GGUF's queries or keys", 1 << 20};
constexpr auto convertAgain = "Convert the model again, or open the folder that it was made from.";

/// The entries of one axis in another order.
class ReorderedSource final : public ElementSource {
public:
    ReorderedSource(Tensor base, std::size_t axis, std::vector<std::int64_t> order)
        : m_base(std::move(base)), m_order(std::move(order)), m_entries(m_base.shape().at(axis)),
          m_run(elementCount(Shape(m_base.shape().begin() + std::ptrdiff_t(axis) + 1, m_base.shape().end()))) {}

    ByteSpan read(std::uint64_t first, std::uint64_t count, Scratch& scratch) const override {
        const std::size_t size = sizeOf(m_base.dtype());
        const std::span<std::byte> room = scratch.take(count * size);
        for (std::uint64_t done = 0; done < count;) {
            const std::uint64_t entry = (first + done) / m_run;
            const std::uint64_t within = (first + done) % m_run;
            const std::uint64_t length = std::min(m_run - within, count - done);
            const std::uint64_t stored = entry / m_order.size() * m_entries + m_order[entry % m_order.size()];
            std::memcpy(room.data() + done * size, m_base.read(stored * m_run + within, length, scratch.inner()).data(),
                        length * size);
            done += length;
        }
        return room;
    }
    void verifyUnchanged() const override { m_base.verifyUnchanged(); }

private:
    Tensor m_base;
    std::vector<std::int64_t> m_order;
    std::uint64_t m_entries;
    std::uint64_t m_run;  ///< The elements of one entry.
};

class ShiftedSource final : public ElementSource {
public:
    ShiftedSource(Tensor base, float offset, bool isLogOfNegated)
        : m_base(std::move(base)), m_offset(offset), m_isLogOfNegated(isLogOfNegated) {}

    ByteSpan read(std::uint64_t first, std::uint64_t count, Scratch& scratch) const override {
        const std::span<std::byte> room = scratch.take(count * sizeof(float));
        const std::span values(reinterpret_cast<float*>(room.data()), count);
        m_base.readValues(first, values, scratch.inner());
        for (float& value : values)
            value = m_isLogOfNegated ? std::log(-(value + m_offset)) : value + m_offset;
        return room;
    }
    void verifyUnchanged() const override { m_base.verifyUnchanged(); }

private:
    Tensor m_base;
    float m_offset;
    bool m_isLogOfNegated;
};

[[noreturn]] void refuseTensor(const std::string& path, std::string_view problem) {
    fail(ErrorCode::Unsupported, fmt::format("the tensor '{}' {}", printable(path), problem), convertAgain);
}

}  // namespace

Tensor restored(const StoredAs& stored, const std::optional<Shape>& wanted) {
    Tensor tensor = stored.node->tensor.value();
    const auto require = [&, shape = tensor.shape()](bool fits) {
        if (!fits)
            refuseTensor(stored.path, fmt::format("is {}, which does not fit the file's settings", formatShape(shape)));
    };
    const auto reorder = [&](std::size_t axis, const std::vector<std::int64_t>& order) {
        if (order.empty())
            return;
        Shape shape = tensor.shape();
        require(axis < shape.size() &&
                std::ranges::all_of(order, [&](std::uint64_t entry) { return entry < shape[axis]; }));
        shape[axis] = order.size();
        tensor = Tensor(tensor.dtype(), std::move(shape), std::make_shared<ReorderedSource>(tensor, axis, order));
    };
    reorder(0, stored.rows);
    reorder(1, stored.columns);
    if (stored.isTransposed) {
        require(tensor.rank() == 2);
        tensor = permuted(tensor, {1, 0});
    }
    if (stored.offset != 0 || stored.isLogOfNegated)
        tensor = Tensor(DType::F32, tensor.shape(),
                        std::make_shared<ShiftedSource>(tensor, float(stored.offset), stored.isLogOfNegated));
    if (!wanted || *wanted == tensor.shape())
        return tensor;
    require(elementCount(*wanted) == tensor.elementCount());
    return reshaped(tensor, *wanted);
}

std::vector<std::int64_t> interleavedRows(const StoredAs& stored, std::uint64_t heads) {
    const Shape& shape = stored.node->tensor.value().shape();
    if (shape.empty() || shape[0] == 0 || heads == 0 || heads > shape[0] || shape[0] % (2 * heads) != 0)
        refuseTensor(stored.path, fmt::format("is {}, which does not split into {} of an even width",
                                              formatShape(shape), counted(heads, "head")));
    reorderedRows.check(shape[0]);
    const auto half = static_cast<std::int64_t>(shape[0] / heads / 2);
    std::vector<std::int64_t> rows(shape[0]);
    for (std::int64_t row = 0; row < std::ssize(rows); ++row)
        rows[row] = row / (2 * half) * 2 * half + row % half * 2 + row / half % 2;
    return rows;
}

std::optional<std::pair<std::string_view, std::string_view>> match(std::string_view pattern, std::string_view path) {
    std::string_view number;
    if (const std::size_t mark = pattern.find('#'); mark != std::string_view::npos) {
        if (!path.starts_with(pattern.substr(0, mark)))
            return std::nullopt;
        number = path.substr(mark, path.find('.', mark) - mark);
        if (!parseIndex(number))
            return std::nullopt;
        path.remove_prefix(mark + number.size());
        pattern.remove_prefix(mark + 1);
    }
    return path.starts_with(pattern) ? std::optional(std::pair(path.substr(pattern.size()), number)) : std::nullopt;
}

namespace {

std::optional<std::int64_t> countIn(const Node* node) {
    const std::optional<std::uint64_t> value = unsignedOf(node);
    return value && *value <= INT32_MAX ? std::optional(static_cast<std::int64_t>(*value)) : std::nullopt;
}

/// An f32 becomes the decimal that it was made from: 1e-5, not 9.99999974e-6.
NodePtr asInJson(const Scalar& value) {
    const float* single = std::get_if<float>(&value);
    return scalarNode(single != nullptr ? parseNumber<double>(fmt::format("{}", *single)).value_or(*single) : value);
}

const GgufFamily* familyFor(const GgufView& view, std::string_view architecture) {
    static const std::vector<GgufFamilies> all{decoderFamilies(), hybridFamilies(), encoderFamilies()};
    const GgufFamily* usual = nullptr;
    for (const GgufFamilies& families : all) {
        for (const GgufFamily& family : families) {
            if (family.architecture != architecture)
                continue;
            if (family.fits == nullptr)
                usual = &family;
            else if (family.fits(view))
                return &family;
        }
    }
    return usual;
}

}  // namespace

GgufView::GgufView(const Model& model, std::string architecture)
    : model(model), m_prefix(std::move(architecture) + '.') {
    for (Child& entry : tensorsOf(model.tree))
        m_tensors.emplace(std::move(entry.name), std::move(entry.node));
}

const Node* GgufView::peek(std::string_view key) const {
    return findChild(model.metadata, m_prefix + std::string(key));
}

const Node* GgufView::read(std::string_view key) {
    m_read.emplace(key);
    return peek(key);
}

void GgufView::refuse(std::string_view key, std::string_view problem) const {
    fail(ErrorCode::Unsupported, fmt::format("the key '{}{}' {}", m_prefix, key, problem), convertAgain);
}

std::int64_t GgufView::count(std::string_view key, std::optional<std::int64_t> fallback) {
    const Node* node = read(key);
    const std::optional<std::int64_t> value = node != nullptr ? countIn(node) : fallback;
    if (!value)
        refuse(key, node != nullptr ? "has to be one whole number" : "is missing");
    return *value;
}

double GgufView::real(std::string_view key, std::optional<double> fallback) {
    const Node* node = read(key);
    const std::optional<double> value =
        node == nullptr ? fallback : realOf(node->scalar ? asInJson(*node->scalar).get() : nullptr);
    if (!value || !std::isfinite(*value))
        refuse(key, node != nullptr ? "has to be one finite number" : "is missing");
    return *value;
}

std::vector<std::int64_t> GgufView::perLayer(std::string_view key) {
    const std::int64_t layers = count("block_count");
    layerCount.check(layers);
    const Node* list = read(key);
    std::vector<std::int64_t> values(layers, list != nullptr && list->isList() ? 0 : count(key));
    if (list == nullptr || !list->isList())
        return values;
    if (lengthOf(*list) != values.size())
        refuse(key, fmt::format("has to have an entry for each of {}", counted(layers, "layer")));
    const LongList::Cursor next = cursorOn(*list);
    for (std::int64_t& value : values) {
        const NodePtr entry = next();
        const std::optional<bool> truth = truthOf(entry.get());
        const std::optional<std::int64_t> number = truth ? std::optional<std::int64_t>(*truth) : countIn(entry.get());
        if (!number)
            refuse(key, "has to hold whole numbers");
        value = *number;
    }
    return values;
}

StoredAs GgufView::take(const std::string& tensor) {
    const auto found = m_tensors.find(tensor);
    if (found == m_tensors.end())
        refuseTensor(tensor, "is missing");
    StoredAs stored;
    stored.path = tensor;
    stored.node = std::move(found->second);
    m_tensors.erase(found);
    return stored;
}

NodePtr GgufView::takeValues(const std::string& tensor) {
    const Tensor stored = take(tensor).node->tensor.value();
    settingValues.check(stored.elementCount());
    std::vector<float> values(stored.elementCount());
    Scratch scratch;
    stored.readValues(0, values, scratch);
    stored.verifyUnchanged();
    std::vector<NodePtr> entries;
    entries.reserve(values.size());
    for (const float value : values)
        entries.push_back(asInJson(value));
    return listNode(NodeKind::Vec, std::move(entries));
}

void GgufView::add(std::string name, StoredAs stored, const std::optional<Shape>& shape) {
    Node node{.kind = NodeKind::Param, .tensor = restored(stored, shape), .tensorId = stored.node->tensorId};
    node.details = std::make_shared<const StoredAs>(std::move(stored));
    m_added.push_back({std::move(name), makeNode(std::move(node))});
}

void GgufView::setKey(const KeyRow& row) {
    const Node* node = read(row.gguf);
    if (row.config.empty() || (node == nullptr && !row.isRequired))
        return;
    if (node == nullptr)
        refuse(row.gguf, "is missing");
    if (node->scalar) {
        config.set(row.config, asInJson(*node->scalar));
        return;
    }
    const std::vector<std::int64_t> values = perLayer(row.gguf);
    if (values.empty() || std::ranges::count(values, values.front()) != std::ssize(values))
        refuse(row.gguf, "differs from layer to layer, which is not implemented");
    config.set(row.config, values.front());
}

void GgufView::addTensor(const std::string& path, const std::vector<TensorRow>& rows) {
    for (const TensorRow& row : rows) {
        const auto found = match(row.gguf, path);
        const bool isBias = found && found->first == ".bias" && row.mayHaveBias;
        if (!found || (!found->first.empty() && found->first != ".weight" && !isBias))
            continue;
        std::string name = std::string(row.name).append(found->first);
        if (const std::size_t mark = name.find('#'); mark != std::string::npos)
            name.replace(mark, 1, found->second);
        StoredAs stored = take(path);
        const auto headsIn = [&](std::string_view key) { return unsignedOf(config.find(key)).value_or(0); };
        switch (row.conversion) {
        case Conversion::None: break;
        case Conversion::InterleavesQueries:
            stored.rows = interleavedRows(stored, headsIn("num_attention_heads"));
            break;
        case Conversion::InterleavesKeys: stored.rows = interleavedRows(stored, headsIn("num_key_value_heads")); break;
        case Conversion::AddsOne: stored.offset = -1; break;
        case Conversion::Transposes: stored.isTransposed = !isBias; break;
        }
        add(std::move(name), std::move(stored));
        return;
    }
}

void GgufView::apply(const GgufFamily& family) {
    config.set("model_type", std::string(family.modelType));
    if (!family.task.empty())
        config.set("architectures", listNode(NodeKind::Vec, {scalarNode(std::string(family.task))}));
    std::set<std::string_view> seen;
    for (const KeyRow& row : family.keys) {
        if (seen.insert(row.gguf).second)
            setKey(row);
    }
    if (family.configure != nullptr)
        family.configure(*this);
    for (const Child& entry : tensorsOf(model.tree)) {
        if (has(entry.name))
            addTensor(entry.name, family.tensors);
    }
    refuseTheRest();
}

void GgufView::refuseTheRest() const {
    std::vector<std::string> keys;
    for (const Child& entry : model.metadata) {
        // The weights of such a file are rotated, and so have to be the activations.
        const bool rotates = entry.name.starts_with("prism.hadamard.");
        if (rotates || (entry.name.starts_with(m_prefix) && !m_read.contains(entry.name.substr(m_prefix.size()))))
            keys.push_back(fmt::format("'{}'", printable(entry.name)));
    }
    std::vector<std::string> tensors;
    tensors.reserve(m_tensors.size());
    for (const auto& [path, node] : m_tensors)
        tensors.push_back(fmt::format("'{}'", printable(path)));
    for (const auto& [noun, names] : {std::pair("key", &keys), std::pair("tensor", &tensors)}) {
        const bool isOne = names->size() == 1;
        if (!names->empty())
            fail(ErrorCode::Unsupported,
                 fmt::format("the {}{} {} {} not implemented for this architecture", noun, isOne ? "" : "s",
                             listSome(*names), isOne ? "is" : "are"),
                 "Open the folder that the GGUF was made from, or the model's ONNX export.");
    }
}

NodePtr GgufView::tree() const {
    return treeFromDottedNames(m_added);
}

HubView viewOfGguf(const Model& model, const std::string& architecture) {
    GgufView gguf(model, architecture);
    HubView view{.modelType = architecture, .tree = model.tree, .configFile = model.origin.file};
    const auto translate = [&] {
        const GgufFamily* family = familyFor(gguf, architecture);
        if (family == nullptr)
            fail(ErrorCode::Unsupported,
                 fmt::format("GGUFs of the architecture '{}' are not implemented", printable(architecture)),
                 "Open the folder that the GGUF was made from, or the model's ONNX export.");
        view.modelType = family->modelType;
        gguf.apply(*family);
        view.tree = gguf.tree();
    };
    if (const Result<> outcome = attempt(translate, model.origin.file); !outcome)
        view.refusal = outcome.error();
    view.config = gguf.config.node();
    return view;
}

}  // namespace ember::hub
