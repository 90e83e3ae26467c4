#include "core/diagram/outline.h"

#include "core/analysis/diff/graph_merge.h"
#include "core/base/error.h"
#include "core/base/progress.h"
#include "core/base/text.h"
#include "core/diagram/plumbing.h"
#include "core/graph/attributes.h"
#include "core/graph/passes/constant_folding.h"
#include "core/graph/scopes.h"
#include "core/graph/topology.h"
#include "core/graph/weights/graph_tensors.h"
#include "core/graph/weights/module_names.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

namespace ember::diagram {
namespace {

using ItemKind = Item::Kind;

/// Functions that call each other can stand for exponentially many nodes. Calls past these bounds stay closed.
constexpr std::size_t mostCalledNodes = 200'000;
constexpr std::size_t deepestCall = 16;

std::uint64_t hashOf(std::string_view text) {
    return std::hash<std::string_view>()(text);
}

std::uint64_t hashOf(const ValueType& type) {
    std::uint64_t hash = hashOf(nameOf(type.element) + type.opaqueName);
    for (std::size_t axis = 0; type.shape && axis < type.shape->size(); ++axis)
        hash = mixed(hash, (*type.shape)[axis].size.value_or(UINT64_MAX));
    return hash;
}

bool movesShapes(const GraphNode& node) {
    static const std::set<std::string_view> operators{
        "Add", "Cast", "Ceil", "Concat",     "Div",     "Equal", "Floor",   "Gather", "Identity",  "Max",  "Min",
        "Mod", "Mul",  "Neg",  "ReduceProd", "Reshape", "Slice", "Squeeze", "Sub",    "Unsqueeze", "Where"};
    return operators.contains(node.op);
}

/// An input that says where the data lies, and is none itself.
bool isLayoutInput(std::string_view name) {
    return name.ends_with("attention_mask") || isOneOf(name, {"position_ids", "cache_position", "attn_mask"});
}

bool isMatrix(const Tensor& tensor) {
    return tensor.dtype() != DType::I64 && tensor.kind() != Kind::Bool &&
           std::ranges::count_if(tensor.shape(), [](std::uint64_t size) { return size > 1; }) > 1;
}

/// "attention" for "layer.0.attention" inside "layer.0". An index keeps the name before it.
std::string relativePath(const std::string& path, const std::string& outer) {
    if (path == outer)
        return {};
    if (outer.empty() || !path.starts_with(outer + '.'))
        return path;
    const bool isIndex = path.size() > outer.size() + 1 && stemOf(path.substr(outer.size() + 1, 1)).empty();
    return path.substr(isIndex ? outer.rfind('.') + 1 : outer.size() + 1);
}

/// The first word of each long symbol, where that tells it from the others.
std::map<std::string, std::string, std::less<>> shortSymbolsOf(const std::vector<std::string>& symbols) {
    const auto firstWord = [](const std::string& symbol) { return symbol.substr(0, symbol.find_first_of("_ ")); };
    std::map<std::string, int> uses;
    for (const std::string& symbol : symbols)
        ++uses[firstWord(symbol)];
    std::map<std::string, std::string, std::less<>> shortened;
    for (const std::string& symbol : symbols) {
        if (const std::string word = firstWord(symbol); symbol.size() > 8 && word.size() > 3 && uses[word] == 1)
            shortened[symbol] = word;
    }
    return shortened;
}

/// One graph while it is being added: the main one, a subgraph or a function's body.
struct Level {
    const Graph& graph;
    const GraphTypes& types;
    Level* outer = nullptr;  ///< Whose values it can read.
    std::unordered_map<std::string_view, Index> names;
    std::vector<Index> nodeOfStep;
    std::vector<Step> steps;
    /// By a value: those that folded quantise nodes make of it, which its producer writes too.
    std::unordered_map<Index, std::vector<Index>> quantized;
    /// By the position of a folded DequantizeLinear: the node that gives what was quantised, if any.
    std::unordered_map<Index, Index> producerBehind;
};

class Builder {
public:
    Builder(Outline& outline, Progress& progress) : m_outline(outline), m_progress(progress) {}

    void run() {
        const Graph& graph = *m_outline.graph;
        m_outline.itemOfNode.assign(graph.nodes.size(), noIndex);
        m_faulty.resize(graph.nodes.size());
        for (const Diagnostic& finding : m_outline.types.findings) {
            for (const std::size_t node : finding.nodes)
                m_faulty[node] = m_faulty[node] || finding.severity == Severity::Error;
        }
        for (const GraphNode& node : graph.nodes) {
            for (std::string& scope : scopesOf(node))
                m_scopes.insert(std::move(scope));
        }
        for (auto& [name, own] : moduleNamesOf(graph))
            m_outline.weightPaths.emplace(name, std::move(own.path));
        open({.label = graph.name}, noIndex);
        addGraph({graph, m_outline.types}, 0);
        close(0);
        countParameters();
    }

private:
    Item& item(Index index) { return m_outline.items[index]; }
    OutlineValue& value(Index index) { return m_outline.values[index]; }
    bool isMain(const Level& level) const { return &level.graph == m_outline.graph.get(); }
    DiffStatus statusOf(const Level& level, Index node) const {
        return isMain(level) && !m_outline.changes.empty() ? m_outline.changes[node].status : DiffStatus::Same;
    }

    Index open(Item made, Index parent) {
        made.parent = parent;
        m_outline.items.push_back(std::move(made));
        return m_outline.items.size() - 1;
    }

    void close(Index index) {
        Item& closed = item(index);
        closed.end = m_outline.items.size();
        if (closed.parent == noIndex)
            return;
        Item& parent = item(closed.parent);
        for (const auto count : {&Item::nodeCount, &Item::faults, &Item::added, &Item::removed, &Item::changed})
            parent.*count += closed.*count;
        if (!parent.node)  // a node's own estimate covers its bodies
            parent.flops += closed.flops;
    }

    Index declare(Level& level, const std::string& name) {
        const auto index = static_cast<Index>(m_outline.values.size());
        m_outline.values.push_back({.name = name, .type = &level.types.typeOf(name)});
        level.names.try_emplace(name, index);
        return index;
    }

    static Index find(const Level& innermost, std::string_view name) {
        for (const Level* level = &innermost; level; level = level->outer) {
            if (const auto found = level->names.find(name); found != level->names.end())
                return found->second;
        }
        return noIndex;
    }

    void write(Index writer, Index written) {
        if (written != noIndex) {
            value(written).producer = writer;
            value(written).slot = item(writer).writes.size();
        }
        item(writer).writes.push_back(written);
    }

    void read(Index reader, Index wanted) {
        item(reader).reads.push_back(wanted);
        if (wanted != noIndex && (value(wanted).readers.empty() || value(wanted).readers.back() != reader))
            value(wanted).readers.push_back(reader);
    }

    void addSource(Level& level, ItemKind kind, const std::string& name, Index parent) {
        const Index source = open({.kind = kind, .label = name}, parent);
        write(source, declare(level, name));
        close(source);
    }

    /// Recurses on the nesting of subgraphs and calls only, which is bounded.
    void addGraph(Level level, Index parent) {
        const Graph& graph = level.graph;
        level.names.reserve(graph.nodes.size() + graph.initializers.size());
        for (const Initializer& initializer : graph.initializers) {
            OutlineValue& weight = value(declare(level, initializer.name));
            weight.constant = initializer.tensor;
            weight.weight = initializer.name;
            const auto renamed = m_outline.weightPaths.find(initializer.name);
            weight.path = renamed != m_outline.weightPaths.end() ? renamed->second : weight.weight;
        }
        for (const Value& input : graph.inputs) {
            if (!level.names.contains(input.name))
                addSource(level, ItemKind::Input, input.name, parent);
        }
        const Topology topology(graph);
        const std::vector<std::pair<Index, Index>> folded = declareOutputs(level, topology);
        for (Index source = parent + 1, end = m_outline.items.size(); source < end && !level.quantized.empty();
             ++source) {
            if (item(source).parent == parent && item(source).kind == ItemKind::Input)
                writeQuantized(level, source);
        }
        addMissing(level, parent);
        describeSteps(level, topology);
        const std::string outerPath = item(parent).path;
        for (const Group& group : groupSteps(level.steps, m_progress))
            addGroup(level, group, parent, outerPath);
        for (const Value& output : graph.outputs) {
            const Index sink = open({.kind = ItemKind::Output, .label = output.name}, parent);
            read(sink, find(level, output.name));
            close(sink);
        }
        for (const auto& [node, constant] : folded) {
            if (!isMain(level) || value(constant).readers.empty())
                continue;
            m_outline.itemOfNode[node] = value(constant).readers.front();
            if (const auto& quantization = value(constant).quantization; quantization && quantization->quantize)
                m_outline.itemOfNode[quantization->quantize - graph.nodes.data()] = m_outline.itemOfNode[node];
        }
    }

    /// The tensor of an initializer or a Constant node, which need not have been reached yet.
    std::optional<Tensor> constantNamed(const Level& level, const Topology& topology, const std::string& name) {
        if (const Index found = find(level, name); found != noIndex)
            return value(found).quantization ? std::nullopt : value(found).constant;
        const auto producer = topology.producers.find(name);
        return producer != topology.producers.end() ? tensorOfConstant(level.graph.nodes[producer->second])
                                                    : std::nullopt;
    }

    /// Whether a node is of that operator, has a constant scale and zero point, and need not be seen for itself.
    bool isFoldable(const Level& level, const Topology& topology, Index position, std::string_view op) {
        const GraphNode& node = level.graph.nodes[position];
        const auto isConstant = [&](const std::string& name) {
            return constantNamed(level, topology, name).has_value();
        };
        return node.op == op && m_outline.quantizeNodes == QuantizeNodes::Folded && node.outputs.size() == 1 &&
               !node.outputs[0].empty() && node.inputs.size() >= 2 && node.inputs.size() <= 3 &&
               std::ranges::all_of(std::span(node.inputs).subspan(1), isConstant) &&
               statusOf(level, position) == DiffStatus::Same && !(isMain(level) && m_faulty[position]) &&
               find(level, node.outputs[0]) == noIndex;
    }

    /// Whether only DequantizeLinear nodes read the codes, and each with the same scale and zero point.
    bool isUndone(const Level& level, const Topology& topology, Index position) {
        const GraphNode& quantize = level.graph.nodes[position];
        const auto isSame = [&](const std::string& one, const std::string& other) {
            const auto numbersOf = [&](const std::string& name) {
                const Tensor tensor = *constantNamed(level, topology, name);
                return tensor.elementCount() <= Tensor::chunkLength ? folding::valuesOf(tensor) : std::vector<double>();
            };
            return one == other || attempt([&] {
                                       return !numbersOf(one).empty() && numbersOf(one) == numbersOf(other);
                                   }).value_or(false);
        };
        const auto undoes = [&](std::size_t reader) {
            const GraphNode& node = level.graph.nodes[reader];
            return isFoldable(level, topology, reader, "DequantizeLinear") &&
                   std::ranges::equal(std::span(node.inputs).subspan(1), std::span(quantize.inputs).subspan(1), isSame);
        };
        return !topology.successors[position].empty() && std::ranges::all_of(topology.successors[position], undoes) &&
               std::ranges::count(level.graph.outputs, quantize.outputs[0], &Value::name) == 0;
    }

    /// Declares the output of a quantise node that is drawn as a mark, and gives it. None for any other node.
    Index foldQuantizeNode(Level& level, const Topology& topology, Index position, std::set<Index>& foldedPairs) {
        const GraphNode& node = level.graph.nodes[position];
        m_outline.foldableQuantizeNodes += node.op == "QuantizeLinear" || node.op == "DequantizeLinear" ? 1 : 0;
        if (isFoldable(level, topology, position, "QuantizeLinear")) {
            if (!level.names.contains(node.inputs[0]) || !isUndone(level, topology, position))
                return noIndex;
            foldedPairs.insert(position);
            return declare(level, node.outputs[0]);
        }
        if (!isFoldable(level, topology, position, "DequantizeLinear"))
            return noIndex;
        const auto producer = topology.producers.find(node.inputs[0]);
        const bool isPair = producer != topology.producers.end() && foldedPairs.contains(producer->second);
        const GraphNode& first = isPair ? level.graph.nodes[producer->second] : node;
        const Quantization quantization{isPair ? &first : nullptr,
                                        &node,
                                        level.types.typeOf(node.inputs[0]).element,
                                        find(level, first.inputs[0]),
                                        find(level, first.inputs[1]),
                                        first.inputs.size() > 2 ? find(level, first.inputs[2]) : noIndex};
        if (quantization.source == noIndex || quantization.scale == noIndex ||
            (!isPair && (!value(quantization.source).constant || topology.successors[position].empty())))
            return noIndex;
        const Index made = declare(level, node.outputs[0]);
        const OutlineValue& source = value(quantization.source);
        value(made).constant = source.constant;
        value(made).weight = source.weight;
        value(made).path = source.path;
        value(made).quantization = quantization;
        if (!isPair)
            value(made).quantization->codes = elementTypeOf(*source.constant);
        if (source.constant)
            return made;
        level.quantized[quantization.source].push_back(made);
        if (const auto behind = topology.producers.find(first.inputs[0]); behind != topology.producers.end()) {
            const auto further = level.producerBehind.find(behind->second);
            const Index giver = further != level.producerBehind.end() ? further->second : behind->second;
            level.producerBehind[position] = giver;
        }
        return made;
    }

    void writeQuantized(const Level& level, Index writer) {
        for (std::size_t slot = 0; slot < item(writer).writes.size(); ++slot) {
            if (const auto made = level.quantized.find(item(writer).writes[slot]); made != level.quantized.end()) {
                for (const Index each : made->second)
                    write(writer, each);
            }
        }
    }

    /// Sorts the nodes into steps and folded constants, and returns the latter with their values.
    std::vector<std::pair<Index, Index>> declareOutputs(Level& level, const Topology& topology) {
        std::vector<std::pair<Index, Index>> folded;
        std::set<Index> foldedPairs;
        for (const std::size_t position : readingOrder(level.graph, topology)) {
            const GraphNode& node = level.graph.nodes[position];
            const DiffStatus status = statusOf(level, position);
            const bool mayFold = node.outputs.size() == 1 && isDefaultDomain(node.domain) &&
                                 !topology.successors[position].empty() && find(level, node.outputs[0]) == noIndex &&
                                 status != DiffStatus::Changed && !(isMain(level) && m_faulty[position]);
            Index constant = foldQuantizeNode(level, topology, position, foldedPairs);
            if (mayFold && node.op == "Constant") {
                if (auto tensor = attempt([&] { return constantOf(node); }).value_or(std::nullopt)) {
                    constant = declare(level, node.outputs[0]);
                    value(constant).constant = std::move(tensor);
                }
            } else if (mayFold && node.op == "Identity" && node.inputs.size() == 1) {
                if (const Index same = find(level, node.inputs[0]);
                    same != noIndex && value(same).constant && !value(same).quantization)
                    level.names[node.outputs[0]] = constant = same;
            }
            if (constant != noIndex) {
                folded.emplace_back(position, constant);
                continue;
            }
            level.nodeOfStep.push_back(position);
            for (const std::string& output : node.outputs) {
                if (!output.empty() && !level.names.contains(output))
                    declare(level, output);
            }
        }
        return folded;
    }

    void addMissing(Level& level, Index parent) {
        const auto require = [&](const std::string& name) {
            if (!name.empty() && find(level, name) == noIndex)
                addSource(level, ItemKind::Missing, name, parent);
        };
        for (const GraphNode& node : level.graph.nodes)
            std::ranges::for_each(node.inputs, require);
        for (const Value& output : level.graph.outputs)
            require(output.name);
    }

    /// Of what a node does, apart from its names and the values of its weights.
    static std::uint64_t signatureOf(const GraphNode& node) {
        std::uint64_t hash = mixed(mixed(hashOf(node.op), hashOf(node.domain)), node.inputs.size());
        for (const Attribute& attribute : node.attributes)
            hash = mixed(mixed(hash, hashOf(attribute.name)), hashOf(formatAttribute(attribute)));
        for (const GraphPtr& subgraph : node.subgraphs()) {
            for (const GraphNode& inner : subgraph->nodes)
                hash = mixed(hash, signatureOf(inner));
        }
        return mixed(hash, node.outputs.size());
    }

    void describeSteps(Level& level, const Topology& topology) {
        std::vector<Index> stepOfNode(level.graph.nodes.size(), noIndex);
        level.steps.reserve(level.nodeOfStep.size());
        std::vector<Feed> feeds;
        std::vector<bool> givesOutput(level.graph.nodes.size());
        for (const Value& output : level.graph.outputs) {
            if (const auto producer = topology.producers.find(output.name); producer != topology.producers.end())
                givesOutput[producer->second] = true;
        }
        for (const Index position : level.nodeOfStep) {
            m_progress.checkCancelled();
            const GraphNode& node = level.graph.nodes[position];
            Step step{.scopes = scopesFor(level, node), .signature = signatureOf(node)};
            for (const std::size_t before : topology.predecessors[position]) {
                const auto behind = level.producerBehind.find(before);
                if (const Index need = stepOfNode[behind != level.producerBehind.end() ? behind->second : before];
                    need != noIndex)
                    step.needs.push_back(need);
            }
            Feed feed = givesOutput[position] || !node.subgraphs().empty() ? Feed::Data : Feed::Constants;
            bool readsOnlyShapes = !step.needs.empty() && movesShapes(node);
            for (const std::string& input : node.inputs) {
                Index read = find(level, input);
                for (; read != noIndex && value(read).quantization; read = value(read).quantization->source)
                    step.signature = mixed(step.signature, hashOf(nameOf(value(read).quantization->codes)));
                if (read != noIndex && value(read).constant) {
                    const Tensor& tensor = *value(read).constant;
                    feed = isMatrix(tensor) && !value(read).weight.empty() ? Feed::Data : feed;
                    for (const std::uint64_t size : tensor.shape())
                        step.signature = mixed(step.signature, size);
                    readsOnlyShapes = readsOnlyShapes && tensor.elementCount() <= 8;
                } else if (read != noIndex && !topology.producers.contains(value(read).name)) {
                    feed = std::max(feed, isLayoutInput(input) ? Feed::Layout : Feed::Data);
                    readsOnlyShapes = false;
                    step.outerReads.push_back(read);
                }
            }
            feeds.push_back(node.op == "Shape" || node.op == "Size" ? Feed::Shape : feed);
            step.computesShape = node.op == "Shape" || node.op == "Size" ||
                                 (readsOnlyShapes && std::ranges::all_of(step.needs, [&](Index need) {
                                      return level.steps[need].computesShape;
                                  }));
            // A nameless node of constants is labelled after a weight, so its reader's scope is the better one.
            if (node.name.empty() && step.needs.empty() && step.outerReads.empty())
                step.scopes.clear();
            // A stack shows the types of one member, so all members must have the same.
            for (const std::string& output : node.outputs)
                step.signature = mixed(step.signature, hashOf(level.types.typeOf(output)));
            // A changed or faulty node must not be hidden behind one that is fine.
            step.signature = mixed(step.signature, static_cast<std::uint64_t>(statusOf(level, position)));
            step.signature = mixed(step.signature, isMain(level) && m_faulty[position] ? position + 1 : 0);
            stepOfNode[position] = level.steps.size();
            level.steps.push_back(std::move(step));
        }
        adoptStrays(level);
        setPlumbingAside(level.steps, feeds);
    }

    /// An optimiser's fused nodes have lost their scopes, and a convolution that has taken in its BatchNorm has the
    /// norm's. Their weights still tell the module.
    std::vector<std::string> scopesFor(const Level& level, const GraphNode& node) {
        std::vector<std::string> scopes = scopesOf(node);
        const bool isFused = scopes.empty() && !m_scopes.empty() && isMain(level);
        if (!isFused && (node.op != "Conv" || !node.scopes || scopes.empty()))
            return scopes;
        for (const std::string& input : node.inputs) {
            const Index read = find(level, input);
            const std::string_view path = read == noIndex ? "" : value(read).path;
            const std::size_t dot = path.rfind('.');
            if (dot == std::string_view::npos || path.starts_with('/') || path.find("weight", dot) != dot + 1)
                continue;
            const std::string module(path.substr(0, dot));
            if (!isFused) {
                if (scopes.size() == 1 ? module.find('.') == std::string::npos
                                       : module.starts_with(scopes[scopes.size() - 2] + '.'))
                    scopes.back() = module;
                return scopes;
            }
            // The blocks around it are those that other nodes have.
            for (std::size_t end = module.find('.'); end != std::string::npos; end = module.find('.', end + 1)) {
                if (scopes.size() + 1 < GraphNode::mostScopes && m_scopes.contains(module.substr(0, end)))
                    scopes.push_back(module.substr(0, end));
            }
            if (!scopes.empty())
                scopes.push_back(module);
            break;
        }
        return scopes;
    }

    /// A node that a tool put in without a scope joins the module that is on both sides of it.
    static void adoptStrays(Level& level) {
        for (Index index = 0; index < level.steps.size(); ++index) {
            const Step& user = level.steps[index];
            for (const Index need : user.needs) {
                Step& stray = level.steps[need];
                const bool isUnplaced =
                    stray.scopes.empty() && !level.graph.nodes[level.nodeOfStep[need]].name.starts_with('/');
                if (!isUnplaced)
                    continue;
                const std::vector<std::string>& before =
                    stray.needs.empty() ? user.scopes : level.steps[stray.needs.front()].scopes;
                stray.scopes.assign(user.scopes.begin(), std::ranges::mismatch(user.scopes, before).in1);
            }
        }
    }

    void addGroup(Level& level, const Group& group, Index parent, const std::string& outerPath) {
        Item made{.label = group.path.empty() ? "" : relativePath(group.path, outerPath), .path = group.path};
        switch (group.kind) {
        case Group::Kind::Step: addNode(level, group.step, std::move(made), parent); return;
        case Group::Kind::Scope: break;
        case Group::Kind::Shapes: made = {.kind = ItemKind::Shapes, .label = "shape", .computesShape = true}; break;
        case Group::Kind::Section: made = {.kind = ItemKind::Section}; break;
        case Group::Kind::Repeat: made = {.kind = ItemKind::Repeat}; break;
        }
        const Index block = open(std::move(made), parent);
        for (const Group& child : group.children)
            addGroup(level, child, block, group.path.empty() ? outerPath : group.path);
        close(block);
        if (group.kind == Group::Kind::Shapes)
            item(block).label = plumbingLabel(level, group, outerPath);
        if (group.kind == Group::Kind::Repeat && !childrenAreAlike(block))
            item(block).kind = ItemKind::Section;
        if (item(block).kind == ItemKind::Section)
            item(block).label = sectionLabel(block);
        else if (item(block).kind == ItemKind::Repeat)
            item(block).label = repeatLabel(block);
    }

    /// The module that holds nothing else, or else what the nodes work out.
    std::string plumbingLabel(const Level& level, const Group& group, const std::string& outerPath) {
        bool makesMask = false;
        bool makesValues = false;
        for (const Group& child : group.children) {
            const GraphNode& node = level.graph.nodes[level.nodeOfStep[child.step]];
            const ElementType element = level.types.typeOf(node.outputs.empty() ? "" : node.outputs[0]).element;
            const bool readsMask = node.op != "Shape" && std::ranges::any_of(node.inputs, [](const std::string& name) {
                                       return name.ends_with("_mask");
                                   });
            makesMask = makesMask || readsMask || isOneOf(node.op, {"And", "Trilu"});
            makesValues = makesValues || (element == ElementType::F32 && isOneOf(node.op, {"Sin", "Cos"}));
        }
        const std::string module = relativePath(group.children.front().path, outerPath);
        return makesMask ? "mask" : !makesValues ? "shape" : module.empty() ? "positions" : module;
    }

    /// Signatures can collide, and one call of a function may be open and the next not.
    bool childrenAreAlike(Index block) {
        const Index length = item(block + 1).end - (block + 1);
        for (Index index = block + 1 + length; index < item(block).end; ++index) {
            if (item(index).end != item(index - length).end + length || item(index).kind != item(index - length).kind)
                return false;
        }
        return true;
    }

    std::string repeatLabel(Index block) {
        const auto nameOf = [](const Item& member) { return member.node ? member.node->op : member.label; };
        std::string first = nameOf(item(block + 1));
        const std::string last = nameOf(item(m_outline.childrenOf(block).back()));
        first.erase(std::ranges::mismatch(first, last).in1, first.end());
        if (first != last)
            first.erase(first.find_last_not_of("0123456789._ ") + 1);
        return first;
    }

    /// The operators that say most about it: "Conv · Relu · Add".
    std::string sectionLabel(Index block) {
        constexpr std::size_t mostNamed = 3;
        std::vector<const Item*> distinct;
        for (Index index = block; index < item(block).end && distinct.size() < 32; ++index) {
            const Item& inner = item(index);
            const auto isSame = [&](const Item* other) { return other->node->op == inner.node->op; };
            if (inner.node && !inner.computesShape && std::ranges::none_of(distinct, isSame))
                distinct.push_back(&inner);
        }
        std::ranges::stable_sort(distinct, {}, [](const Item* each) { return each->family; });
        distinct.resize(std::min(distinct.size(), mostNamed));
        std::ranges::sort(distinct);
        std::string label;
        for (const Item* each : distinct)
            label += (label.empty() ? "" : " · ") + each->node->op;
        return label.empty() ? "shape" : label;
    }

    void addNode(Level& level, Index step, Item made, Index parent) {
        const Index position = level.nodeOfStep[step];
        const GraphNode& node = level.graph.nodes[position];
        const DiffStatus status = statusOf(level, position);
        made.kind = ItemKind::Operation;
        made.node = &node;
        made.family = familyOf(node);
        made.computesShape = level.steps[step].computesShape;
        made.nodeCount = 1;
        made.flops = position < level.types.flops.size() ? level.types.flops[position] : Flops();
        made.added = status == DiffStatus::Added ? 1 : 0;
        made.removed = status == DiffStatus::Removed ? 1 : 0;
        made.changed = status == DiffStatus::Changed ? 1 : 0;
        const Index index = open(std::move(made), parent);
        if (isMain(level)) {
            item(index).position = position;
            item(index).faults = m_faulty[position] ? 1 : 0;
            m_outline.itemOfNode[position] = index;
        }
        for (const std::string& input : node.inputs)
            read(index, input.empty() ? noIndex : find(level, input));
        for (const std::string& output : node.outputs) {
            const Index written = output.empty() ? noIndex : find(level, output);
            const bool isTaken = written != noIndex && (value(written).producer != noIndex || value(written).constant);
            write(index, isTaken ? declare(level, output) : written);
        }
        writeQuantized(level, index);
        addBodies(level, position, index);
        close(index);
    }

    void addBodies(Level& level, Index position, Index owner) {
        static const GraphTypes unknown;
        const GraphNode& node = level.graph.nodes[position];
        const auto inferred = level.types.bodies.find(position);
        const auto typesOf = [&](std::size_t body) -> const GraphTypes& {
            return inferred != level.types.bodies.end() && body < inferred->second.size() ? inferred->second[body]
                                                                                          : unknown;
        };
        std::size_t bodies = 0;
        const auto addSubgraph = [&](const Graph& subgraph, const std::string& name) {
            const Index body = open({.kind = ItemKind::Body, .label = name}, owner);
            addGraph({subgraph, typesOf(bodies++), &level}, body);
            close(body);
        };
        for (const Attribute& attribute : node.attributes) {
            if (const auto* one = std::get_if<GraphPtr>(&attribute.content)) {
                addSubgraph(**one, attribute.name);
            } else if (const auto* several = std::get_if<std::vector<GraphPtr>>(&attribute.content)) {
                for (const GraphPtr& each : *several)
                    addSubgraph(*each, fmt::format("{} {}", attribute.name, bodies));
            }
        }
        const Function* function = bodies == 0 ? functionCalledBy(node, *m_outline.graph) : nullptr;
        if (!function || m_calls.size() == deepestCall || std::ranges::count(m_calls, function) > 0 ||
            m_calledNodes + function->body->nodes.size() > mostCalledNodes)
            return;
        m_calledNodes += function->body->nodes.size() + function->body->inputs.size() + 1;
        m_calls.push_back(function);
        addGraph({*function->body, typesOf(0)}, owner);
        m_calls.pop_back();
    }

    void countParameters() {
        std::vector<Index> lastCounted(m_outline.items.size(), noIndex);
        std::vector<std::pair<Index, Index>> weights;  // several nodes may dequantise one
        for (Index index = 0; index < m_outline.values.size(); ++index) {
            if (isParameter(value(index)))
                weights.emplace_back(value(index).quantization ? value(index).quantization->source : index, index);
        }
        std::ranges::sort(weights);
        for (const auto& [stored, index] : weights) {
            for (Index holder : value(index).readers) {
                for (; holder != noIndex && lastCounted[holder] != stored; holder = item(holder).parent) {
                    lastCounted[holder] = stored;
                    item(holder).parameters += value(index).constant->elementCount();
                }
            }
        }
    }

    Outline& m_outline;
    Progress& m_progress;
    std::vector<bool> m_faulty;
    std::unordered_set<std::string> m_scopes;  ///< Those of the main graph's nodes.
    std::vector<const Function*> m_calls;
    std::size_t m_calledNodes = 0;
};

OutlinePtr built(Outline start, QuantizeNodes quantizeNodes, Progress& progress) {
    auto outline = std::make_shared<Outline>(std::move(start));
    outline->quantizeNodes = quantizeNodes;
    outline->symbols = symbolsOf(*outline->graph);
    outline->shortSymbols = shortSymbolsOf(outline->symbols);
    progress.begin("Folding the graph");
    Builder(*outline, progress).run();
    return outline;
}

}  // namespace

OutlinePtr outlineOf(GraphPtr graph, const SymbolSizes& sizes, Progress& progress, QuantizeNodes quantizeNodes) {
    GraphTypes types = inferTypes(*graph, sizes, progress);
    return built({std::move(graph), std::move(types)}, quantizeNodes, progress);
}

OutlinePtr outlineWithFindings(GraphPtr graph, Diagnostics findings, Progress& progress, QuantizeNodes quantizeNodes) {
    GraphTypes types = inferTypes(*graph, {}, progress);
    types.findings = std::move(findings);
    return built({std::move(graph), std::move(types)}, quantizeNodes, progress);
}

OutlinePtr outlineOfChanges(const Graph& a, const Graph& b, const std::vector<NodeChange>& changes,
                            const SymbolSizes& sizes, Progress& progress, QuantizeNodes quantizeNodes) {
    MergedGraph merged = mergeGraphs(a, b, changes);
    Graph computed = merged.graph;
    for (std::size_t node = 0; node < computed.nodes.size(); ++node)
        computed.nodes[node].inputs.resize(merged.ownInputs[node]);
    GraphTypes types = inferTypes(computed, sizes, progress);
    types.findings.clear();  // a removed node need not fit what is now around it
    return built({std::make_shared<const Graph>(std::move(merged.graph)), std::move(types), std::move(merged.changes)},
                 quantizeNodes, progress);
}

}  // namespace ember::diagram
