#include "core/api/diffing/dequantised_graph.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/graph/attributes.h"
#include "core/mapping/stored_weights.h"
#include "core/model/tree.h"
#include "core/tensor/joined.h"
#include "core/tensor/views.h"

#include <algorithm>
#include <unordered_map>

namespace ember::api {
namespace {

/// (code − zero point) × scale, of three tensors of one shape.
class DequantisedSource final : public ElementSource {
public:
    DequantisedSource(Tensor codes, Tensor zeros, Tensor scales)
        : m_terms{std::move(codes), std::move(zeros), std::move(scales)} {}

    ByteSpan read(std::uint64_t first, std::uint64_t count, Scratch& scratch) const override {
        const std::span room(reinterpret_cast<float*>(scratch.take(3 * count * sizeof(float)).data()), 3 * count);
        for (std::size_t term = 0; term < m_terms.size(); ++term)
            m_terms[term].readValues(first, room.subspan(term * count, count), scratch.inner());
        for (std::size_t at = 0; at < count; ++at)
            room[at] = (room[at] - room[count + at]) * room[2 * count + at];
        return std::as_bytes(room.first(count));
    }
    void verifyUnchanged() const override {
        for (const Tensor& term : m_terms)
            term.verifyUnchanged();
    }

private:
    std::array<Tensor, 3> m_terms;
};

void require(bool fits) {
    if (!fits)
        fail(ErrorCode::Unsupported, "the scales do not fit the codes");
}

/// A value for each code, from one for all, one for each entry of `axis`, or one for each `block` of entries.
Tensor spread(const Tensor& values, const Shape& shape, std::size_t axis, std::uint64_t block) {
    Shape strides(shape.size(), 0);
    if (values.elementCount() == 1)
        return strided(values, shape, strides, 0);
    const std::uint64_t length = shape[axis];
    if (block == 0) {
        require(values.elementCount() == length);
        strides[axis] = 1;
        return strided(values, shape, strides, 0);
    }
    block = std::min(block, length);
    const std::uint64_t blocks = (length + block - 1) / block;
    const std::uint64_t inner = rowMajorStrides(shape)[axis];
    const std::uint64_t outer = elementCount(shape) / length / inner;
    require(values.elementCount() == outer * blocks * inner);
    const Tensor repeated = strided(values, {outer, blocks, block, inner}, {blocks * inner, inner, 0, 1}, 0);
    return reshaped(sliced(reshaped(repeated, {outer, blocks * block, inner}), 1, 0, length), shape);
}

Tensor dequantised(const Tensor& codes, const Tensor& zeros, const Tensor& scales, std::int64_t axis,
                   std::int64_t block) {
    require(codes.hasValues() && codes.rank() > 0 && codes.elementCount() > 0 && block >= 0);
    const bool isPerTensor = scales.elementCount() == 1 && zeros.elementCount() == 1;
    const std::size_t along = isPerTensor ? 0 : resolveAxis(axis, codes.rank());
    const auto each = [&](const Tensor& values) { return spread(values, codes.shape(), along, block); };
    return {DType::F32, codes.shape(), std::make_shared<DequantisedSource>(codes, each(zeros), each(scales))};
}

/// An operator that takes a weight's codes, scales and zero points, by the positions of its inputs.
struct QuantisedOp {
    std::string_view op;
    std::string_view plain;
    std::size_t codes;
    std::size_t scales;  ///< Zero where a later Mul applies them.
    std::size_t zeros;
    std::size_t bias = 0;
};

constexpr QuantisedOp quantisedOps[] = {
    {"MatMulInteger", "MatMul", 1, 0, 3},
    {"ConvInteger", "Conv", 1, 0, 3},
    {"QLinearMatMul", "MatMul", 3, 4, 5},
    {"QLinearConv", "Conv", 3, 4, 5},
    {"QGemm", "Gemm", 3, 4, 5},
    {"DynamicQuantizeMatMul", "MatMul", 1, 2, 3, 4},
    {"MatMulIntegerToFloat", "MatMul", 1, 3, 5, 6},
    {"MatMulNBits", "MatMul", 1, 2, 3, 5},
};

std::string inputOf(const GraphNode& node, std::size_t position) {
    return position < node.inputs.size() ? node.inputs[position] : "";
}

class Dequantiser {
public:
    Dequantiser(const Model& model, Progress& progress) : m_model(model), m_progress(progress) {
        for (const Child& entry : tensorsOf(model.tree))
            m_constants.emplace(entry.name, *entry.node->tensor);
        for (const GraphNode& node : model.graph->nodes) {
            if (node.outputs.empty())
                continue;
            m_producers.emplace(node.outputs[0], &node);
            for (const std::string& input : node.inputs)
                m_readers.emplace(input, &node);
            if (const std::optional<Tensor> value = node.op == "Constant" ? constantOf(node) : std::nullopt)
                m_constants.emplace(node.outputs[0], *value);
        }
    }

    DequantisedGraph run() {
        Graph graph = *m_model.graph;
        for (GraphNode& node : graph.nodes) {
            m_progress.checkCancelled();
            const auto* row = std::ranges::find(quantisedOps, node.op, &QuantisedOp::op);
            if (node.outputs.empty() || (row == std::end(quantisedOps) && node.op != "DequantizeLinear"))
                continue;
            const auto plain = [&] { return row != std::end(quantisedOps) ? plainProduct(node, *row) : passOn(node); };
            if (Result<GraphNode> rewritten = attempt(plain))
                node = std::move(*rewritten);
        }
        if (m_result.codes.empty())
            return {m_model};
        std::set<std::string> scales;
        for (const auto& [name, codes] : m_result.codes)
            scales.insert(codes.scales.begin(), codes.scales.end());
        Children leaves;
        for (const Child& entry : tensorsOf(m_model.tree)) {
            if (const auto renamed = m_renames.find(entry.name); renamed != m_renames.end()) {
                const DequantisedGraph::Codes& codes = m_result.codes.at(renamed->second);
                leaves.push_back(
                    {renamed->second, paramNode(codes.isTurned ? permuted(codes.values, {1, 0}) : codes.values)});
            } else if (!scales.contains(entry.name)) {
                leaves.push_back(entry);
            }
        }
        m_result.model.tree = treeFromDottedNames(std::move(leaves));
        m_result.model.graph = std::make_shared<const Graph>(withReadsRedirected(std::move(graph), m_renames));
        return std::move(m_result);
    }

private:
    using Nodes = std::unordered_map<std::string, const GraphNode*>;

    static const GraphNode* nodeIn(const Nodes& nodes, const std::string& value, std::string_view op) {
        const auto found = nodes.find(value);
        return found != nodes.end() && found->second->op == op ? found->second : nullptr;
    }

    const Tensor& constant(const std::string& name) const {
        require(m_constants.contains(name));
        return m_constants.at(name);
    }

    Tensor zerosNamed(const std::string& name, double usual = 0) const {
        return name.empty() ? filledTensor(DType::F32, {1}, usual) : constant(name);
    }

    void add(DequantisedGraph::Codes codes) {
        std::string name = codes.path;
        for (const std::string_view suffix : {"_quantized", "_DQ_Q4", "_Q4", "_Q8"}) {
            if (name.ends_with(suffix))
                name.resize(name.size() - suffix.size());
        }
        if (m_constants.contains(name) || m_result.codes.contains(name))
            name = codes.path;
        std::erase(codes.scales, "");
        if (m_renames.emplace(codes.path, name).second)
            m_result.codes.emplace(std::move(name), std::move(codes));
    }

    void addAffine(const std::string& path, const std::string& scales, const std::string& zeros, std::int64_t axis,
                   std::int64_t block = 0) {
        const Tensor& codes = constant(path);
        add({path,
             {scales, zeros},
             withTypeOf(dequantised(codes, zerosNamed(zeros), constant(scales), axis, block), codes)});
    }

    /// The codes are a constant, or the rows of one that a Gather picks.
    GraphNode passOn(GraphNode node) {
        const GraphNode* gather = nodeIn(m_producers, inputOf(node, 0), "Gather");
        require(gather == nullptr || constant(inputOf(node, 1)).elementCount() == 1);
        const Attributes attributes(node);
        addAffine(inputOf(gather != nullptr ? *gather : node, 0), inputOf(node, 1), inputOf(node, 2),
                  attributes.integer("axis", 1), attributes.integer("block_size", 0));
        node.op = "Identity";
        node.inputs.resize(1);
        return node;
    }

    GraphNode plainProduct(GraphNode node, const QuantisedOp& row) {
        const std::string codes = inputOf(node, row.codes);
        const std::string scales = row.scales != 0 ? inputOf(node, row.scales) : followToScales(node);
        const bool isByRows = row.plain == "Conv" || (row.plain == "Gemm" && Attributes(node).flag("transB"));
        if (row.op == "MatMulNBits")
            addPacked(node);
        else
            addAffine(codes, scales, inputOf(node, row.zeros), isByRows ? 0 : -1);
        const std::string bias = row.bias != 0 ? inputOf(node, row.bias) : "";
        node.op = row.plain;
        node.inputs = {inputOf(node, 0), codes};
        if (!bias.empty())
            node.inputs.push_back(bias);
        return node;
    }

    /// An integer product is cast, and multiplied by the product of two scales. The node gets that result's name.
    std::string followToScales(GraphNode& node) const {
        const GraphNode* cast = nodeIn(m_readers, node.outputs[0], "Cast");
        const GraphNode* scaling = cast != nullptr ? nodeIn(m_readers, cast->outputs[0], "Mul") : nullptr;
        if (scaling == nullptr)
            fail(ErrorCode::Unsupported, "no scales follow the product");
        const GraphNode* both =
            nodeIn(m_producers, inputOf(*scaling, inputOf(*scaling, 0) == cast->outputs[0] ? 1 : 0), "Mul");
        if (both == nullptr || m_constants.contains(inputOf(*both, 0)) == m_constants.contains(inputOf(*both, 1)))
            fail(ErrorCode::Unsupported, "the weight's scales cannot be told from the input's");
        node.outputs[0] = scaling->outputs[0];
        return inputOf(*both, m_constants.contains(inputOf(*both, 0)) ? 0 : 1);
    }

    /// MatMulNBits has a row of whole blocks for each output, and pads each row of zero points to whole bytes.
    void addPacked(const GraphNode& node) {
        const Attributes attributes(node);
        const std::int64_t bits = attributes.integer("bits", 4);
        const std::int64_t block = attributes.integer("block_size");
        require((bits == 2 || bits == 4 || bits == 8) && block > 0 && attributes.integer("N") > 0 &&
                attributes.integer("K") > 0 && inputOf(node, 4).empty());
        const auto rows = static_cast<std::uint64_t>(attributes.integer("N"));
        const auto columns = static_cast<std::uint64_t>(attributes.integer("K"));
        const auto unpacked = [&](const Tensor& bytes, std::uint64_t width) {
            require(bytes.dtype() == DType::U8);
            const Shape shape{rows, bytes.elementCount() * (8 / bits) / rows};
            const Tensor whole =
                bits == 8 ? reshaped(bytes, shape)
                          : packedTensor(bits == 4 ? Packed::U4 : Packed::U2, shape, bytes.contiguous(m_progress));
            return withTypeOf(sliced(whole, 1, 0, width), whole);
        };
        const Tensor codes = unpacked(constant(inputOf(node, 1)), columns);
        Tensor zeros = zerosNamed(inputOf(node, 3), 1 << (bits - 1));
        if (zeros.dtype() == DType::U8)
            zeros = unpacked(zeros, (columns - 1) / block + 1);
        const Tensor values = dequantised(codes, zeros, constant(inputOf(node, 2)), 1, block);
        add({inputOf(node, 1), {inputOf(node, 2), inputOf(node, 3)}, withTypeOf(values, codes), true});
    }

    const Model& m_model;
    Progress& m_progress;
    std::unordered_map<std::string, Tensor> m_constants;
    Nodes m_producers;
    Nodes m_readers;  ///< The first of each value.
    Renames m_renames;
    DequantisedGraph m_result;
};

}  // namespace

DequantisedGraph dequantisedGraphOf(const Model& model, Progress& progress) {
    const auto isQuantised = [](const GraphNode& node) {
        return node.op == "DequantizeLinear" || std::ranges::count(quantisedOps, node.op, &QuantisedOp::op) > 0;
    };
    return std::ranges::any_of(model.graph->nodes, isQuantised) ? Dequantiser(model, progress).run()
                                                                : DequantisedGraph{model};
}

}  // namespace ember::api
