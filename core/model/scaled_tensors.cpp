#include "core/model/scaled_tensors.h"

#include "core/base/transformed.h"
#include "core/model/packed_weights.h"
#include "core/model/tree.h"
#include "core/tensor/views.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <map>

namespace ember {
namespace {

struct ScaleSpelling {
    PartName name;
    bool forFloats = true;
    bool forIntegers = true;
    float factor = 1;
};
/// Despite its name, `_scale_inv` multiplies like the others. bitsandbytes keeps the largest magnitude of each row.
constexpr ScaleSpelling scaleSpellings[] = {{{"_scale"}},
                                            {{"_scale_inv"}},
                                            {{"scale_weight", false}},
                                            {{"scale", false}, true, false},
                                            {{"SCB", false}, false, true, 1.0F / 127}};
constexpr PartName zeroPointName{"_zero_point"};
/// These quantise the layer's activations for its codes, and mean nothing beside plain values.
constexpr PartName activationParts[] = {
    {"input_scale", false}, {"input_zero_point", false}, {"scale_input", false}, {"activation_scale", false}};
/// With one of these, the scale is not all there is to know: a second scale, or groups in another order.
constexpr PartName furtherParts[] = {{"_scale_2"}, {"_global_scale"}, {"_g_idx"}, {"_offset"}};

/// The ends of the names of packed codes, and of a tensor that they come with.
constexpr std::pair<std::string_view, std::string_view> packedSpellings[] = {
    {"qweight", "scales"},                    // GPTQ, AWQ
    {"weight", "weight.absmax"},              // bitsandbytes in 4 bits
    {"weight_packed", "weight_scale"},        // compressed-tensors
    {"weight", "scales"},                     // MLX
    {"_blocks", "_scales"},                   // MXFP4
    {"W_q", "scale"},                         // HQQ
    {"codes", "codebooks"},                   // AQLM
    {"q_weight", "q_scale"},                  // EXL2
    {"weight._data", "weight._scale"},        // quanto
    {"weight._data._data", "weight._scale"},  // quanto in 4 bits
    {"_weight_qdata", "_weight_scale"},       // torchao
};

/// One value for each block of a tensor.
struct Grid {
    Tensor values;
    Shape block;  ///< Its length along each axis of the codes.
};

std::uint64_t blocksAlong(std::uint64_t length, std::uint64_t block) {
    return (length + block - 1) / block;
}

class ScaledSource final : public ElementSource {
public:
    ScaledSource(Tensor codes, Grid scales, std::optional<Tensor> zeroPoints, float factor)
        : m_codes(std::move(codes)), m_scales(std::move(scales)), m_zeroPoints(std::move(zeroPoints)),
          m_factor(factor) {}

    ByteSpan read(std::uint64_t first, std::uint64_t count, Scratch& scratch) const override {
        const std::span<std::byte> room = scratch.take(count * sizeof(float));
        const std::span values(reinterpret_cast<float*>(room.data()), count);
        m_codes.readValues(first, values, scratch.inner());
        const std::uint64_t width = m_codes.shape().back();
        const std::uint64_t block = m_scales.block.back();
        std::vector<float> scales;
        std::vector<float> zeroPoints;
        for (std::uint64_t done = 0; done < count;) {
            std::uint64_t column = (first + done) % width;
            const std::uint64_t end = std::min(width, column + count - done);
            const std::uint64_t firstScale = scalesBefore((first + done) / width) + column / block;
            scales.resize((end - 1) / block - column / block + 1);
            zeroPoints.resize(scales.size());
            m_scales.values.readValues(firstScale, scales, scratch.inner());
            if (m_zeroPoints)
                m_zeroPoints->readValues(firstScale, zeroPoints, scratch.inner());
            for (std::size_t index = 0; index < scales.size(); ++index) {
                const float scale = scales[index] * m_factor;
                for (const std::uint64_t stop = std::min(end, (column / block + 1) * block); column < stop; ++column) {
                    values[done] = (values[done] - zeroPoints[index]) * scale;
                    ++done;
                }
            }
        }
        return room;
    }

    void verifyUnchanged() const override {
        m_codes.verifyUnchanged();
        m_scales.values.verifyUnchanged();
        if (m_zeroPoints)
            m_zeroPoints->verifyUnchanged();
    }

private:
    /// The position of the first scale of a row.
    std::uint64_t scalesBefore(std::uint64_t row) const {
        const Shape& shape = m_codes.shape();
        std::uint64_t position = 0;
        std::uint64_t stride = blocksAlong(shape.back(), m_scales.block.back());
        for (std::size_t axis = shape.size() - 1; axis-- > 0;) {
            position += row % shape[axis] / m_scales.block[axis] * stride;
            stride *= blocksAlong(shape[axis], m_scales.block[axis]);
            row /= shape[axis];
        }
        return position;
    }

    Tensor m_codes;
    Grid m_scales;
    std::optional<Tensor> m_zeroPoints;
    float m_factor;
};

bool isFp8(DType dtype) {
    return kindOf(dtype) == Kind::Float && sizeOf(dtype) == 1 && dtype != DType::F8E8M0;
}

/// The length of the blocks that cut `length` into `count`, of which the last may be short.
std::optional<std::uint64_t> blockLength(std::uint64_t length, std::uint64_t count, std::uint64_t stated) {
    constexpr std::uint64_t smallestUsual = 32;
    if (count == 0 || count > length)
        return std::nullopt;
    const auto fits = [&](std::uint64_t block) { return block > 0 && blocksAlong(length, block) == count; };
    const std::uint64_t shortest = blocksAlong(length, count);
    const std::uint64_t power = std::bit_ceil(shortest);
    if (count == 1)
        return length;
    if (fits(stated))
        return stated;
    if (fits(power) && (power >= smallestUsual || length % count != 0))
        return power;
    return fits(shortest) && (length % count == 0 || !fits(shortest + 1)) ? std::optional(shortest) : std::nullopt;
}

/// Scales of a lower rank go with the first axes, or else with the last.
std::optional<Shape> blockOf(const Shape& codes, const Tensor& scales, const Shape& stated) {
    Shape counts = scales.elementCount() == 1 ? Shape() : scales.shape();
    if (counts.size() > codes.size())
        return std::nullopt;
    const bool leads = std::equal(counts.begin(), counts.end(), codes.begin());
    if (counts.size() < codes.size() && !leads && !std::equal(counts.rbegin(), counts.rend(), codes.rbegin()))
        return std::nullopt;
    counts.insert(leads ? counts.end() : counts.begin(), codes.size() - counts.size(), 1);
    Shape block;
    for (std::size_t axis = 0; axis < codes.size(); ++axis) {
        const std::size_t fromEnd = codes.size() - axis;
        const auto length =
            blockLength(codes[axis], counts[axis], fromEnd <= stated.size() ? stated[stated.size() - fromEnd] : 0);
        if (!length)
            return std::nullopt;
        block.push_back(*length);
    }
    return block;
}

Shape blockStatedIn(const Assets& assets) {
    const NodePtr config = assets.json("config.json");
    for (const char* path :
         {"quantization_config.weight_block_size", "text_config.quantization_config.weight_block_size",
          "quantization_config.config_groups.group_0.weights.block_structure"}) {
        if (const NodePtr sizes = config ? nodeAt(config, path) : nullptr; sizes && sizes->isList()) {
            return transformed(sizes->children,
                               [&](const Child& size) { return unsignedOf(size.node.get()).value_or(0); });
        }
    }
    return {};
}

/// Microscaling keeps its powers of two as plain bytes.
std::optional<Tensor> scaleValuesOf(const Tensor& stored) {
    if (!stored.hasValues())
        return std::nullopt;
    if (stored.dtype() == DType::U8)
        return Tensor(DType::F8E8M0, stored.shape(), stored.source());
    return stored.kind() == Kind::Float ? std::optional(stored) : std::nullopt;
}

/// The tensors of a tree by path.
class Entries {
public:
    explicit Entries(const NodePtr& tree) {
        for (Child& entry : tensorsOf(tree))
            m_nodes.emplace(std::move(entry.name), std::move(entry.node));
    }

    const std::map<std::string, NodePtr>& all() const { return m_nodes; }

    NodePtr partOf(const std::string& codes, const PartName& name) const {
        const auto found = name.serves(codes) ? m_nodes.find(name.beside(codes)) : m_nodes.end();
        return found != m_nodes.end() ? found->second : nullptr;
    }

    const ScaleSpelling* scaleOf(const std::string& codes, DType dtype) const {
        const auto* found = std::ranges::find_if(scaleSpellings, [&](const ScaleSpelling& spelling) {
            return (isFp8(dtype) ? spelling.forFloats : spelling.forIntegers) && partOf(codes, spelling.name);
        });
        return found != std::end(scaleSpellings) ? found : nullptr;
    }

    /// For an entry that has not been joined.
    bool holdsCodes(const std::string& path, const Tensor& tensor) const {
        const bool isCoded = tensor.kind() == Kind::Int || isFp8(tensor.dtype()) || tensor.typeName() == "f4e2m1";
        if (isCoded && tensor.rank() >= 2 && std::ranges::any_of(scaleSpellings, [&](const ScaleSpelling& scale) {
                return partOf(path, scale.name) != nullptr;
            }))
            return true;
        return std::ranges::any_of(packedSpellings, [&](const auto& spelling) {
            // bitsandbytes can disguise its bytes as floats.
            return (isCoded || spelling.second == "weight.absmax") && path.ends_with(spelling.first) &&
                   m_nodes.contains(path.substr(0, path.size() - spelling.first.size()).append(spelling.second));
        });
    }

private:
    std::map<std::string, NodePtr> m_nodes;
};

/// New nodes by path; a null one takes its entry out.
using Changes = std::map<std::string, NodePtr>;

bool joinAt(const std::string& path, const NodePtr& node, const Entries& entries, const std::function<Shape()>& stated,
            Changes& changes) {
    const Tensor& codes = *node->tensor;
    const bool isInteger = codes.dtype() == DType::I8;
    if (codes.encoding() || codes.rank() < 2 || (!isInteger && !isFp8(codes.dtype())))
        return false;
    const ScaleSpelling* spelling = entries.scaleOf(path, codes.dtype());
    if (spelling == nullptr ||
        std::ranges::any_of(furtherParts, [&](const PartName& name) { return entries.partOf(path, name) != nullptr; }))
        return false;
    const NodePtr scale = entries.partOf(path, spelling->name);
    const NodePtr zeroPoint = entries.partOf(path, zeroPointName);
    const std::optional<Tensor> scales = scaleValuesOf(*scale->tensor);
    // Beside powers of two, int8 holds pairs of four-bit floats.
    if (!scales || (isInteger && scales->dtype() == DType::F8E8M0) ||
        (zeroPoint && (!zeroPoint->tensor->hasValues() || zeroPoint->tensor->elementCount() != scales->elementCount())))
        return false;
    const std::optional<Shape> block = blockOf(codes.shape(), *scales, stated());
    if (!block)
        return false;

    auto encoding = std::make_shared<ScaledEncoding>();
    encoding->name = fmt::format("{}_scaled", nameOf(codes.dtype()));
    encoding->description =
        fmt::format("{} codes with {}", nameOf(codes.dtype()),
                    scales->elementCount() == 1 ? "one scale" : "a scale for each " + formatShape(*block));
    encoding->stored = codes.source()->storage();
    encoding->codes = std::make_shared<const Tensor>(codes);
    encoding->parts.emplace_back(PartName{""}, node);
    encoding->parts.emplace_back(spelling->name, scale);
    if (zeroPoint)
        encoding->parts.emplace_back(zeroPointName, zeroPoint);
    for (const PartName& name : activationParts) {
        if (NodePtr part = entries.partOf(path, name)) {
            encoding->description += fmt::format(", and with {}", name.text);
            encoding->parts.emplace_back(name, std::move(part));
        }
    }
    for (const auto& [name, part] : encoding->parts)
        changes[name.beside(path)] = nullptr;
    Node joined = *node;
    joined.tensor =
        Tensor(DType::F32, codes.shape(),
               std::make_shared<ScaledSource>(codes, Grid{*scales, *block},
                                              zeroPoint ? zeroPoint->tensor : std::nullopt, spelling->factor),
               std::move(encoding));
    changes[path] = makeNode(std::move(joined));
    return true;
}

/// Keeps a cast from rounding the floats that codes depend on, which are named after them or lie in their module.
void markParts(const std::string& codes, const Entries& entries, Changes& changes) {
    const std::string module = codes.substr(0, codes.rfind('.') + 1);
    for (auto entry = entries.all().lower_bound(module);
         entry != entries.all().end() && entry->first.starts_with(module); ++entry) {
        const auto& [path, node] = *entry;
        const bool isCodes = path == codes;
        if (changes.contains(path) || path.ends_with("bias") ||
            (path.find('.', module.size()) != std::string::npos && !path.starts_with(codes + ".")) ||
            (isCodes ? node->tensor->kind() != Kind::Float : entries.holdsCodes(path, *node->tensor)))
            continue;
        Node marked = *node;
        marked.role = isCodes ? TensorRole::Buffer : TensorRole::Scale;
        changes[path] = makeNode(std::move(marked));
    }
}

NodePtr changed(const NodePtr& node, const std::string& path, const Changes& changes) {
    if (const auto change = node->tensor ? changes.find(path) : changes.end(); change != changes.end())
        return change->second;
    if (node->children.empty())
        return node;
    Node copy = *node;
    for (Child& child : copy.children)
        child.node = changed(child.node, childPath(path, child.name), changes);
    std::erase_if(copy.children, [](const Child& child) { return !child.node; });
    return makeNode(std::move(copy));
}

const ScaledEncoding* encodingOf(const Tensor& tensor) {
    return dynamic_cast<const ScaledEncoding*>(tensor.encoding().get());
}

}  // namespace

NodePtr joinScales(const NodePtr& tree, const Assets& assets) {
    const Entries entries(tree);
    std::optional<Shape> block;
    const auto stated = [&] { return block ? *block : block.emplace(blockStatedIn(assets)); };
    Changes changes;
    std::vector<std::string> undecoded;
    for (const auto& [path, node] : entries.all()) {
        if (!joinAt(path, node, entries, stated, changes) && entries.holdsCodes(path, *node->tensor))
            undecoded.push_back(path);
    }
    for (const std::string& path : undecoded)
        markParts(path, entries, changes);
    return changes.empty() ? tree : changed(tree, {}, changes);
}

NodePtr joinPackedWeights(const NodePtr& tree, const Assets& assets) {
    const std::vector<PackedWeight> weights = packedWeightsIn(Entries(tree).all(), assets);
    if (weights.empty())
        return tree;
    // Each weight takes the place of its codes.
    std::map<std::string, const PackedWeight*> places;
    for (const PackedWeight& weight : weights) {
        const auto& parts = encodingOf(weight.tensor)->parts;
        for (const auto& part : parts)
            places.emplace(part.first.beside(weight.path), &part == &parts.front() ? &weight : nullptr);
    }
    Children leaves;
    for (Child& entry : leavesOf(tree)) {
        if (const auto place = places.find(entry.name); place == places.end())
            leaves.push_back(std::move(entry));
        else if (place->second != nullptr)
            leaves.push_back({place->second->path, paramNode(place->second->tensor)});
    }
    return treeFromDottedNames(std::move(leaves));
}

bool isScaled(const Tensor& tensor) {
    return encodingOf(tensor) != nullptr;
}

Children codesAndScalesOf(const Child& entry) {
    const ScaledEncoding* encoding = entry.node->tensor ? encodingOf(*entry.node->tensor) : nullptr;
    if (encoding == nullptr)
        return {entry};
    Children entries;
    for (const auto& [name, part] : encoding->parts) {
        if (!name.serves(entry.name))  // no reader would find the scale of such a name
            return {{entry.name, paramNode(cast(*entry.node->tensor, DType::F32))}};
        entries.push_back({name.beside(entry.name), part});
    }
    return entries;
}

std::vector<std::string> undecodedWeightsIn(const NodePtr& tree) {
    const Entries entries(tree);
    std::vector<std::string> paths;
    for (const auto& [path, node] : entries.all()) {
        if (entries.holdsCodes(path, *node->tensor))
            paths.push_back(path);
    }
    return paths;
}

}  // namespace ember
