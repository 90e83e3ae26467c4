// Joins the nodes in which exporters spell a layer out.

#include "core/base/text.h"
#include "core/edit/computed.h"
#include "core/edit/simplify/rewriter.h"
#include "core/graph/operators.h"
#include "core/graph/passes/constant_folding.h"
#include "core/graph/passes/patterns.h"
#include "core/graph/topology.h"

namespace ember::simplify {

class Joiner final : public PatternMatcher<GraphNode, std::string> {
public:
    explicit Joiner(Rewriter& rewriter)
        : m_rewriter(rewriter), m_shared(rewriter.m_shared), m_nodes(rewriter.m_graph.nodes), m_isGone(m_nodes.size()),
          m_isUsed(m_nodes.size()) {
        for (const GraphNode& node : m_nodes) {
            for (const std::string_view name : valuesNeededBy(node))
                m_readers[std::string(name)] = &node;
        }
    }

    void run() {
        for (const GraphNode& node : m_nodes) {
            // A node with attributes of the wrong kind stays as it is.
            if (isFree(node))
                std::ignore = attempt([&] { joinAt(node); });
            m_shared.progress.checkCancelled();
        }
        std::vector<GraphNode> kept;
        for (std::size_t position = 0; position < m_nodes.size(); ++position) {
            if (!m_isGone[position])
                kept.push_back(std::move(m_nodes[position]));
        }
        m_nodes = std::move(kept);
    }

    std::optional<double> scalarOf(const std::string& value) const override {
        const std::optional<Tensor>& tensor = known(value).constant;
        const bool isScalar = tensor && tensor->elementCount() == 1 && tensor->rank() <= 1;
        const auto numbers = isScalar ? m_rewriter.numbersOf(value) : std::nullopt;
        return numbers ? std::optional(numbers->front()) : std::nullopt;
    }

private:
    const Rewriter::Known& known(const std::string& value) const { return m_rewriter.known(value); }
    std::size_t positionOf(const GraphNode& node) const { return &node - m_nodes.data(); }

    /// Whether a pattern may take the node.
    bool isFree(const GraphNode& node) const {
        const std::size_t fewest = isOneOf(node.op, {"Add", "Sub", "Mul", "Div", "Pow", "MatMul", "Conv"}) ? 2 : 1;
        return !m_isUsed[positionOf(node)] && isDefaultDomain(node.domain) && node.outputs.size() == 1 &&
               node.inputs.size() >= fewest &&
               std::ranges::all_of(node.attributes, [](const Attribute& each) { return each.reference.empty(); });
    }

    const GraphNode* makerOf(const std::string& value, std::size_t readers) const override {
        const GraphNode* node = m_rewriter.producerOf(value);
        return node != nullptr && known(value).readers == readers && isFree(*node) ? node : nullptr;
    }
    std::string_view opOf(const GraphNode& node) const override { return node.op; }
    // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): here a step is its node
    const GraphNode& nodeOf(const GraphNode& node) const override { return node; }
    const Texts& inputsOf(const GraphNode& node) const override { return node.inputs; }

    bool averagesLastAxis(const GraphNode& mean) const override {
        const Integers listed = Attributes(mean).integers("axes");
        std::vector<double> axes(listed.begin(), listed.end());
        if (mean.inputs.size() > 1)
            axes = m_rewriter.numbersOf(mean.inputs[1]).value_or(axes);
        const std::optional<SymbolicShape>& shape = known(mean.inputs[0]).info.shape;
        return Attributes(mean).flag("keepdims", true) && axes.size() == 1 &&
               (axes[0] == -1 || (shape && axes[0] + 1 == static_cast<double>(shape->size())));
    }

    /// The node of that operator that alone reads what `node` gives.
    const GraphNode* readerOf(const GraphNode& node, std::string_view op) const {
        const auto reader = m_readers.find(node.outputs[0]);
        const bool isOnly = reader != m_readers.end() && known(node.outputs[0]).readers == 1;
        return isOnly && reader->second->op == op && isFree(*reader->second) ? reader->second : nullptr;
    }

    static const std::string& otherOperand(const GraphNode& node, const std::string& operand) {
        return node.inputs[node.inputs[0] == operand ? 1 : 0];
    }

    /// Inside a function, only the constants tell.
    ElementType elementOf(const Match& match) const {
        ElementType element = known(match.input).info.element;
        for (const GraphNode* part : match.parts) {
            for (std::size_t input = 0; input < 2 && isOneOf(part->op, {"Add", "Mul", "Div"}); ++input)
                element = element != ElementType::Unknown ? element : known(part->inputs[input]).info.element;
        }
        return element;
    }

    /// Runtimes have the joined operators for these types, and a norm computes in f32.
    static bool isUsual(ElementType element) { return element == ElementType::F32 || element == ElementType::F16; }

    bool hasOperator(const std::string& op, std::int64_t firstOpset) {
        if (m_rewriter.m_opset < firstOpset)
            m_shared.wanted[op] = firstOpset;
        return m_rewriter.m_opset >= firstOpset;
    }

    /// The new node takes the place and the output of the last part, and the module of `named`.
    void replace(const Parts& parts, const GraphNode& named, GraphNode joined, const std::string& kind) {
        const GraphNode* last = std::ranges::max(parts);
        joined.outputs = last->outputs;
        joined.scopes = named.scopes;
        joined.original = named.original;
        joined.name = named.name;
        if (named.op != joined.op && named.name.starts_with('/'))
            joined.name = freeName(named.name.substr(0, named.name.rfind('/') + 1) + joined.op, m_shared.nodeNames);
        for (const GraphNode* part : parts) {
            m_isUsed[positionOf(*part)] = true;
            m_isGone[positionOf(*part)] = part != last;
        }
        m_nodes[positionOf(*last)] = std::move(joined);
        ++m_shared.joined[kind];
        ++m_shared.changes;
    }

    void joinAt(const GraphNode& node) {
        if (node.op == "BatchNormalization")
            joinBatchNorm(node);
        else if (node.op == "MatMul")
            joinBias(node);
        else if (const std::optional<Match> layerNorm = layerNormEndingAt(node))
            joinNorm(*layerNorm, "LayerNormalization", 17);
        else if (const std::optional<Match> rmsNorm = rmsNormEndingAt(node))
            joinNorm(*rmsNorm, "RMSNormalization", 23);
        else if (const std::optional<Match> activation = activationEndingAt(node))
            joinActivation(*activation);
    }

    void joinActivation(const Match& match) {
        const bool isGelu = match.layer == SpelledOut::GeluErf || match.layer == SpelledOut::GeluTanh;
        GraphNode joined{.op = isGelu ? "Gelu" : "HardSwish", .inputs = {match.input}};
        if (match.layer == SpelledOut::GeluTanh)
            joined.attributes.push_back({"approximate", std::string("tanh")});
        // Swish has an operator only from opset 24 on, which few runtimes have.
        if (match.layer != SpelledOut::Swish && isUsual(elementOf(match)) && hasOperator(joined.op, isGelu ? 20 : 14))
            replace(match.parts, *match.parts.front(), joined, joined.op);
    }

    /// x / √(mean(x²) + epsilon) over the last axis, also as a product with the reciprocal.
    std::optional<Match> rmsNormEndingAt(const GraphNode& node) const {
        for (std::size_t side = 0; side < (node.op == "Mul" ? 2 : node.op == "Div" ? 1 : 0); ++side) {
            Match match{.input = node.inputs[side], .parts = {&node}};
            const auto take = [&](const std::string& value, std::string_view op) {
                return match.parts.emplace_back(maker(value, op));
            };
            const GraphNode* root = take(node.inputs[1 - side], {});
            if (root != nullptr && node.op == "Mul") {
                const bool inverts = root->op == "Reciprocal" || (root->op == "Div" && scalarOf(root->inputs[0]) == 1);
                root = inverts ? take(root->inputs.back(), "Sqrt") : nullptr;
            }
            const GraphNode* guarded = root != nullptr && root->op == "Sqrt" ? take(root->inputs[0], "Add") : nullptr;
            if (guarded == nullptr)
                continue;
            const std::size_t place = scalarOf(guarded->inputs[0]) ? 0 : 1;
            const std::optional<double> epsilon = scalarOf(guarded->inputs[place]);
            const GraphNode* mean = take(guarded->inputs[1 - place], "ReduceMean");
            if (!epsilon || mean == nullptr || !averagesLastAxis(*mean))
                continue;
            const Product square = productOf(mean->inputs[0], match.parts);
            match.parameter = *epsilon;
            if (square.coefficient == 1 && square.factors == Texts{match.input, match.input})
                return match;
        }
        return std::nullopt;
    }

    void joinNorm(Match match, const std::string& op, std::int64_t firstOpset) {
        const std::optional<SymbolicShape>& shape = known(match.input).info.shape;
        std::optional<std::int64_t> width = shape && !shape->empty() ? shape->back().number() : std::nullopt;
        GraphNode joined{.op = op,
                         .inputs = {match.input},
                         .attributes = {{"axis", std::int64_t{-1}}, {"epsilon", static_cast<float>(match.parameter)}}};
        const GraphNode& first = *match.parts.front();
        const GraphNode* last = &first;
        const auto absorb = [&](std::string_view next) {
            const GraphNode* reader = readerOf(*last, next);
            const std::string operand = reader != nullptr ? otherOperand(*reader, last->outputs[0]) : "";
            const Shape own = fixedShapeOf(known(operand).info).value_or(Shape());
            if (own.size() != 1 || (width ? std::cmp_not_equal(own[0], *width) : own[0] < 2))
                return false;
            width = static_cast<std::int64_t>(own[0]);
            joined.inputs.push_back(operand);
            match.parts.push_back(last = reader);
            return true;
        };
        const ElementType element = elementOf(match);
        const bool hasGain = absorb("Mul");
        constexpr std::int64_t widest = 1 << 16;
        if (!isUsual(element) || (!hasGain && (!width || *width > widest)) || !hasOperator(op, firstOpset))
            return;
        if (!hasGain) {
            const auto count = static_cast<std::uint64_t>(*width);
            joined.inputs.push_back(m_rewriter.addConstant(
                first.outputs[0] + "_gain", tensorOf(*dtypeOf(element), {count}, std::vector<double>(count, 1))));
        }
        if (op == "LayerNormalization")
            absorb("Add");
        replace(match.parts, first, std::move(joined), op);
    }

    /// Gemm takes only matrices, so a product over a batch of them stays as it is.
    void joinBias(const GraphNode& product) {
        const GraphNode* sum = readerOf(product, "Add");
        const auto isMatrix = [&](const std::string& name) {
            const ValueInfo& info = known(name).info;
            return info.shape && info.shape->size() == 2 && isUsual(info.element);
        };
        if (sum == nullptr || m_rewriter.m_opset < 7 || !std::ranges::all_of(product.inputs, isMatrix))
            return;
        const std::string& bias = otherOperand(*sum, product.outputs[0]);
        const Shape shape = fixedShapeOf(known(bias).info).value_or(Shape());
        const bool isRow = shape.size() == 1 || (shape.size() == 2 && shape[0] == 1);
        if (isRow && known(product.inputs[1]).info.shape->back().is(static_cast<std::int64_t>(shape.back())))
            replace({&product, sum}, product, {.op = "Gemm", .inputs = {product.inputs[0], product.inputs[1], bias}},
                    "Gemm");
    }

    /// The values of a constant with one for each channel.
    std::optional<std::vector<double>> perChannel(const std::string& name, std::uint64_t channels) const {
        const std::optional<Tensor>& tensor = known(name).constant;
        const bool fits = tensor && tensor->hasValues() && tensor->shape() == Shape{channels};
        return fits ? std::optional(folding::valuesOf(*tensor)) : std::nullopt;
    }

    bool isOnlyRead(const std::string& name) const {
        const auto own = m_rewriter.m_values.find(name);
        return own != m_rewriter.m_values.end() && own->second.constant && own->second.readers == 1;
    }

    void changeConstant(const std::string& name, Tensor tensor) {
        Rewriter::Known& value = m_rewriter.m_values.at(name);
        value.info = infoOf(tensor);
        value.constant = std::move(tensor);
        m_rewriter.m_kept.erase(name);
    }

    void joinBatchNorm(const GraphNode& norm) {
        const GraphNode* layer = maker(norm.inputs[0]);
        const Attributes attributes(norm);
        if (layer == nullptr || !isOneOf(layer->op, {"Conv", "ConvTranspose"}) || layer->inputs.size() < 2 ||
            norm.inputs.size() != 5 || m_rewriter.m_opset < 7 || attributes.flag("training_mode") ||
            !attributes.flag("spatial", true) || !isOnlyRead(layer->inputs[1]))
            return;
        const Tensor weight = *known(layer->inputs[1]).constant;
        const auto groups = static_cast<std::uint64_t>(Attributes(*layer).integer("group", 1));
        if (!weight.hasValues() || weight.encoding() || weight.kind() != Kind::Float || weight.rank() < 3 ||
            weight.elementCount() == 0 || groups == 0 || weight.shape()[0] % groups != 0)
            return;
        const bool isTransposed = layer->op == "ConvTranspose";
        const std::uint64_t rows = weight.shape()[0];
        const std::uint64_t columns = weight.shape()[1];
        const std::uint64_t channels = isTransposed ? columns * groups : rows;
        const auto gain = perChannel(norm.inputs[1], channels);
        const auto shift = perChannel(norm.inputs[2], channels);
        const auto mean = perChannel(norm.inputs[3], channels);
        const auto variance = perChannel(norm.inputs[4], channels);
        const bool hasBias = layer->inputs.size() > 2 && !layer->inputs[2].empty();
        auto bias = hasBias ? perChannel(layer->inputs[2], channels) : std::vector<double>(channels);
        if (!gain || !shift || !mean || !variance || !bias)
            return;
        std::vector<double> factors(channels);
        for (std::size_t channel = 0; channel < channels; ++channel) {
            factors[channel] = (*gain)[channel] / std::sqrt((*variance)[channel] + attributes.real("epsilon", 1e-5F));
            (*bias)[channel] = ((*bias)[channel] - (*mean)[channel]) * factors[channel] + (*shift)[channel];
        }
        if (!std::ranges::all_of(*bias, [](double value) { return std::isfinite(value); }))
            return;

        const std::uint64_t kernel = weight.elementCount() / (rows * columns);
        const auto scale = [=](std::uint64_t first, std::span<double> values) {
            for (double& value : values) {
                const std::uint64_t cell = first++ / kernel;
                const std::uint64_t row = cell / columns;
                value *= factors[isTransposed ? row / (rows / groups) * columns + cell % columns : row];
            }
        };
        GraphNode joined = *layer;
        const std::string& name = layer->inputs[1];
        changeConstant(name, withValuesChanged(weight, scale));
        const Tensor sums = tensorOf(weight.dtype(), {channels}, *bias);
        joined.inputs.resize(3);
        if (hasBias && isOnlyRead(joined.inputs[2]))
            changeConstant(joined.inputs[2], sums);
        else
            joined.inputs[2] = m_rewriter.addConstant(
                name.ends_with("weight") ? name.substr(0, name.size() - 6) + "bias" : name + "_bias", sums);
        replace({layer, &norm}, *layer, std::move(joined), layer->op + " with its BatchNorm");
    }

    Rewriter& m_rewriter;
    Shared& m_shared;
    std::vector<GraphNode>& m_nodes;
    std::vector<bool> m_isGone;
    std::vector<bool> m_isUsed;                                   ///< Gone, or the outcome of a join in this round.
    std::unordered_map<std::string, const GraphNode*> m_readers;  ///< The last of each value.
};

void Rewriter::joinLayers() {
    Joiner(*this).run();
    countReaders();
}

}  // namespace ember::simplify
