#include "core/analysis/graph_changes.h"

#include "core/base/text.h"
#include "core/model/graph.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>

namespace ember {
namespace {

/// Tells whether two parts of a graph compute the same; documentation does not count.
class Comparer {
public:
    Comparer(Tolerance tolerance, Progress& progress) : m_tolerance(tolerance), m_progress(progress) {}

    bool same(const GraphNode& a, const GraphNode& b) const {
        const auto isInB = [&](const Attribute& attribute) {
            const Attribute* other = b.find(attribute.name);
            return other != nullptr && same(attribute, *other);
        };
        return a.op == b.op && a.domain == b.domain && a.overload == b.overload && a.inputs == b.inputs &&
               a.outputs == b.outputs && a.attributes.size() == b.attributes.size() &&
               std::ranges::all_of(a.attributes, isInB);
    }
    bool same(const Function& a, const Function& b) const {
        return a.domain == b.domain && a.overload == b.overload && same(a.attributes, b.attributes) &&
               a.body->name == b.body->name && same(a.body, b.body);
    }
    template <typename T>
    bool same(const std::vector<T>& a, const std::vector<T>& b) const {
        return std::ranges::equal(a, b, [this](const T& left, const T& right) { return this->same(left, right); });
    }

private:
    bool same(const Attribute& a, const Attribute& b) const {
        return a.reference == b.reference && a.content.index() == b.content.index() &&
               std::visit([&]<typename T>(const T& content) { return same(content, std::get<T>(b.content)); },
                          a.content);
    }
    bool same(const GraphPtr& a, const GraphPtr& b) const {
        return same(a->nodes, b->nodes) && same(a->initializers, b->initializers) && same(a->inputs, b->inputs) &&
               same(a->outputs, b->outputs);
    }
    bool same(const Initializer& a, const Initializer& b) const { return a.name == b.name && same(a.tensor, b.tensor); }
    bool same(const Tensor& a, const Tensor& b) const {
        if (a.typeName() != b.typeName() || a.shape() != b.shape())
            return false;
        if (a.hasValues() && b.hasValues())
            return differenceOf(a, b, m_tolerance, m_progress).changed == 0;
        return a.encoding() && b.encoding() && a.encoding()->stored.text() == b.encoding()->stored.text();
    }
    static bool same(const Value& a, const Value& b) { return a.name == b.name && a.type == b.type; }
    static bool same(float a, float b) { return a == b || (std::isnan(a) && std::isnan(b)); }
    template <typename T>
    static bool same(const T& a, const T& b) {
        return a == b;
    }

    Tolerance m_tolerance;
    Progress& m_progress;
};

/// Nodes need no name, but what they produce has one.
const std::string& labelOf(const GraphNode& node) {
    return !node.name.empty() ? node.name : !node.outputs.empty() ? node.outputs.front() : node.op;
}

std::vector<NodeChange> nodeChanges(const Graph& a, const Graph& b, const Comparer& comparer) {
    std::unordered_map<std::string_view, std::vector<std::size_t>> waiting;
    for (std::size_t position = b.nodes.size(); position-- > 0;)
        waiting[labelOf(b.nodes[position])].push_back(position);
    std::vector<bool> isPaired(b.nodes.size());
    std::vector<NodeChange> changes;
    changes.reserve(a.nodes.size());
    for (const GraphNode& node : a.nodes) {
        DiffStatus status = DiffStatus::Removed;
        if (std::vector<std::size_t>& namesakes = waiting[labelOf(node)]; !namesakes.empty()) {
            status = comparer.same(node, b.nodes[namesakes.back()]) ? DiffStatus::Same : DiffStatus::Changed;
            isPaired[namesakes.back()] = true;
            namesakes.pop_back();
        }
        changes.push_back({labelOf(node), status});
    }
    for (std::size_t position = 0; position < b.nodes.size(); ++position) {
        if (!isPaired[position])
            changes.push_back({labelOf(b.nodes[position]), DiffStatus::Added});
    }
    return changes;
}

std::string describe(const std::vector<Value>& values) {
    std::vector<std::string> parts;
    parts.reserve(values.size());
    for (const Value& value : values)
        parts.push_back(value.name + ": " + formatType(value.type));
    return join(parts, ", ");
}

std::string describe(const std::vector<Opset>& opsets) {
    std::vector<std::string> parts;
    parts.reserve(opsets.size());
    for (const Opset& opset : opsets)
        parts.push_back((opset.domain.empty() ? "ai.onnx" : opset.domain) + " " + std::to_string(opset.version));
    std::ranges::sort(parts);
    return join(parts, ", ");
}

}  // namespace

void addGraphChanges(const Graph& a, const Graph& b, ModelDiff& diff, Progress& progress) {
    progress.begin("Comparing the graphs");
    const Comparer comparer(diff.tolerance, progress);
    diff.nodes = nodeChanges(a, b, comparer);
    const auto compare = [&diff](std::string path, std::string inA, std::string inB) {
        if (inA != inB)
            diff.fields.push_back({FieldChange::Part::Graph, std::move(path), std::move(inA), std::move(inB)});
    };
    compare("inputs", describe(a.requiredInputs()), describe(b.requiredInputs()));
    compare("outputs", describe(a.outputs), describe(b.outputs));
    compare("opsets", describe(a.opsets), describe(b.opsets));
    if (!comparer.same(a.functions, b.functions))
        compare("functions", counted(a.functions.size(), "function"),
                counted(b.functions.size(), "function") + ", defined otherwise");
}

}  // namespace ember
