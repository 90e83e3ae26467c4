#include "core/formats/tflite/tflite.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/formats/tflite/lowering.h"
#include "core/graph/scopes.h"
#include "core/model/foreign_layout.h"
#include "core/model/tree.h"

#include <fmt/format.h>

#include <algorithm>

namespace ember {
namespace {

using namespace tflite;

// The numbers of the fields of each table.
enum : unsigned { ModelVersion = 0, ModelDescription = 3, ModelMetadata = 6, ModelSignatures = 7 };
enum : unsigned { EntryName, EntryIndex };
enum : unsigned { SignatureInputs, SignatureOutputs, SignatureKey, SignatureSubgraph = 4 };

constexpr std::int64_t knownVersion = 3;

Children readMetadata(const FlatTable& root, const std::vector<Bytes>& buffers) {
    Children entries;
    if (std::string description = root.text(ModelDescription); !description.empty())
        entries.push_back({"description", scalarNode(std::move(description))});
    Names keys;
    for (const char* key : {"layout", "description", "signatures", "subgraphs"})
        keys.claimLike(key);
    for (const FlatTable& entry : root.tables(ModelMetadata)) {
        const Bytes& bytes = buffers[checkedIndex(entry.integer(EntryIndex), buffers.size(), "buffer")];
        constexpr std::uint64_t longestText = 1024;
        const std::string_view text = bytes.text().substr(0, longestText);
        const std::string_view unpadded = text.substr(0, text.find_last_not_of('\0') + 1);
        const bool isText = bytes.size() <= longestText && printable(unpadded) == unpadded;
        entries.push_back(
            {keys.claimLike(entry.text(EntryName)), isText ? scalarNode(std::string(unpadded)) : scalarNode(bytes)});
    }
    return entries;
}

/// Also gives each input and output the name that callers know it by. The metadata has the file's own.
NodePtr readSignatures(const FlatTable& root, std::vector<Subgraph>& graphs) {
    Children signatures;
    Names keys;
    for (const FlatTable& signature : root.tables(ModelSignatures)) {
        const std::int64_t index = signature.integer(SignatureSubgraph);
        Subgraph& graph = graphs[checkedIndex(index, graphs.size(), "subgraph")];
        Children parts{{"subgraph", scalarNode(index)}};
        for (const unsigned field : {SignatureInputs, SignatureOutputs}) {
            Children values;
            Names names;
            for (const FlatTable& entry : signature.tables(field)) {
                constexpr std::size_t longestName = 256;
                std::string& own =
                    graph.tensors[checkedIndex(entry.integer(EntryIndex), graph.tensors.size(), "tensor")].name;
                values.push_back({names.claimLike(entry.text(EntryName)), scalarNode(own)});
                if (values.back().name.size() <= longestName)
                    own = values.back().name;
            }
            parts.push_back({field == SignatureInputs ? "inputs" : "outputs", groupNode(NodeKind::Struct, values)});
        }
        signatures.push_back({keys.claimLike(signature.text(SignatureKey)), groupNode(NodeKind::Struct, parts)});
    }
    return groupNode(NodeKind::Struct, std::move(signatures));
}

/// The converter names a constant after an operator that reads it, as in "stem/Relu", or else "arith.constant7".
void nameFiltersAndBiases(Subgraph& graph) {
    std::unordered_map<std::int64_t, std::int64_t> widenedFrom;
    const auto sourceOf = [&](std::int64_t index) -> FileTensor& {
        return graph.tensors[widenedFrom.contains(index) ? widenedFrom[index] : index];
    };
    std::unordered_set<const FileTensor*> renamed;
    for (const FileOperator& each : graph.operators) {
        if (each.name == "DEQUANTIZE" && each.inputs.size() == 1 && each.inputs[0] >= 0 && each.outputs.size() == 1)
            widenedFrom[each.outputs[0]] = each.inputs[0];
        if (!isOneOf(each.name, {"CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "TRANSPOSE_CONV"}) ||
            each.outputs.empty() || each.inputs.size() < 2 || each.inputs[1] < 0)
            continue;
        std::vector<std::string> scopes = scopesOf({.name = sourceOf(each.inputs[1]).name});
        if (scopes.empty())
            scopes = scopesOf({.name = graph.tensors[each.outputs[0]].name});
        for (std::size_t position = 1; position < each.inputs.size() && !scopes.empty(); ++position) {
            FileTensor* tensor = each.inputs[position] < 0 ? nullptr : &sourceOf(each.inputs[position]);
            if (tensor != nullptr && tensor->constant && renamed.insert(tensor).second)
                tensor->name = scopes.back() + (position == 1 ? ".filter" : ".bias");
        }
    }
}

/// Small constants of integers are the shapes and axes of operators.
bool isWeight(const FileTensor& tensor) {
    constexpr std::uint64_t mostSettings = 64;
    return tensor.constant &&
           (tensor.constant->kind() == Kind::Float || tensor.constant->elementCount() > mostSettings);
}

/// Makes the names distinct, and gives the leaves of the tree.
Children claimNames(std::vector<Subgraph>& graphs, Names& names) {
    Children leaves;
    Names graphNames;
    for (Subgraph& graph : graphs) {
        graph.name = graphNames.claimLike(graph.name.empty() ? "subgraph" : graph.name);
        nameFiltersAndBiases(graph);
        // Inputs and outputs have the first choice.
        Integers order = graph.inputs;
        order.insert(order.end(), graph.outputs.begin(), graph.outputs.end());
        for (std::int64_t index = 0; index < std::ssize(graph.tensors); ++index)
            order.push_back(index);
        std::vector<bool> isNamed(graph.tensors.size());
        for (const std::int64_t index : order) {
            if (isNamed[index])
                continue;
            isNamed[index] = true;
            FileTensor& tensor = graph.tensors[index];
            if (isWeight(tensor))
                std::ranges::replace(tensor.name, '/', '.');
            tensor.name = names.claimLike(tensor.name);
            if (!isWeight(tensor))
                continue;
            Node leaf{.kind = NodeKind::Param, .tensor = tensor.constant};
            if (tensor.constant->rank() == 0 || tensor.constant->kind() != Kind::Float)
                leaf.role = tensor.constant->rank() == 0 ? TensorRole::Setting : TensorRole::Buffer;
            tensor.weight = leaves.emplace_back(Child{tensor.name, makeNode(std::move(leaf))}).node->tensorId;
        }
    }
    return leaves;
}

Graph lowerAll(const std::vector<Subgraph>& graphs, Names& names, Progress& progress) {
    std::uint64_t nodeCount = 0;
    const auto lower = [&](std::size_t index) {
        Graph graph = Lowering(graphs, index, names, nodeCount).run(progress);
        if (std::ranges::count(graph.nodes, ownDomain, &GraphNode::domain) > 0)
            graph.opsets.push_back({std::string(ownDomain), 1});
        if (graphs.size() > 1)
            graph.opsets.push_back({std::string(subgraphDomain), 1});
        return graph;
    };
    Graph main = lower(0);
    for (std::size_t index = 1; index < graphs.size(); ++index)
        main.functions.push_back(
            {.domain = std::string(subgraphDomain), .body = std::make_shared<const Graph>(lower(index))});
    return main;
}

class TfliteFormat final : public Format {
public:
    FormatInfo info() const override {
        return {
            .id = "tflite", .title = "TFLite", .extensions = {"tflite"}, .holds = {.metadata = true, .graph = true}};
    }

    Confidence probe(ByteSpan head) const override {
        return head.size() >= 8 && asText(head).substr(4, 4) == "TFL3" ? Confidence::Certain : Confidence::No;
    }

    Model read(const ReadRequest& request, Progress& progress) const override {
        const FlatTable root = FlatTable::rootOf(request.bytes);
        if (root.integer(ModelVersion) != knownVersion)
            fail(ErrorCode::UnsupportedVersion,
                 fmt::format("version {} of TFLite's schema is not known", root.integer(ModelVersion)),
                 fmt::format("Convert the model again, to version {}.", knownVersion));
        const std::vector<Bytes> buffers = readBuffers(root, request.bytes);
        std::vector<Subgraph> graphs = readSubgraphs(root, buffers, progress);
        if (graphs.empty())
            failDamaged("it has no subgraph");
        Model model{.metadata = readMetadata(root, buffers), .layout = Layout::PyTorch};
        stateForeignLayout(model, "tflite");
        if (NodePtr signatures = readSignatures(root, graphs); !signatures->children.empty())
            model.metadata.push_back({"signatures", std::move(signatures)});
        Names names;
        model.tree = treeFromDottedNames(claimNames(graphs, names));
        if (graphs.size() > 1) {
            std::vector<NodePtr> listed;
            listed.reserve(graphs.size());
            for (const Subgraph& graph : graphs)
                listed.push_back(scalarNode(graph.name));
            model.metadata.push_back({"subgraphs", listNode(NodeKind::Vec, std::move(listed))});
        }
        model.graph = std::make_shared<const Graph>(lowerAll(graphs, names, progress));
        return model;
    }
};

}  // namespace

std::unique_ptr<const Format> tfliteFormat() {
    return std::make_unique<TfliteFormat>();
}

}  // namespace ember
