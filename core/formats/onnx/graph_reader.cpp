#include "core/formats/onnx/graph_reader.h"

#include "core/base/error.h"
#include "core/base/limits.h"
#include "core/base/text.h"
#include "core/formats/onnx/schema.h"
#include "core/formats/onnx/value_types.h"

#include <algorithm>

namespace ember::onnx {
namespace {

template <typename T>
void append(std::vector<T>& list, T element) {
    limits::graphNodes.check(list.size() + 1);
    list.push_back(std::move(element));
}

/// Every field of one number, each read by `read`.
template <typename Read>
auto collect(Fields fields, std::uint32_t number, Read read) {
    std::vector<decltype(read(fields))> list;
    while (fields.next()) {
        if (fields.number() == number)
            append(list, read(fields));
    }
    return list;
}

template <typename T>
std::vector<T> numbers(Fields fields, std::uint32_t number) {
    std::vector<T> list;
    while (fields.next()) {
        if (fields.number() == number)
            fields.appendTo(list);
    }
    return list;
}

/// Protobuf lets the last value win, and a writer may leave out a zero.
template <typename T>
T lastOf(const std::vector<T>& list) {
    return list.empty() ? T() : list.back();
}

template <typename T>
Attribute::Content oneOrAll(std::vector<T> list, bool wantsOne) {
    if (!wantsOne)
        return list;
    return list.empty() ? Attribute::Content() : std::move(list.back());
}

}  // namespace

Opset readOpset(const Fields& opset) {
    return {.domain = lastOf(collect(opset, OpsetProto::Domain, std::mem_fn(&Fields::text))),
            .version = lastOf(numbers<std::int64_t>(opset, OpsetProto::Version)),
            .original = opset.message()};
}

Attribute::Content GraphReader::readContent(const Fields& attribute, std::uint32_t field) {
    namespace A = AttributeProto;
    const auto each = [&](auto read) { return collect(attribute, field, read); };
    switch (field) {
    case A::Float: return lastOf(numbers<float>(attribute, field));
    case A::Floats: return numbers<float>(attribute, field);
    case A::Int: return lastOf(numbers<std::int64_t>(attribute, field));
    case A::Ints: return numbers<std::int64_t>(attribute, field);
    case A::String: return lastOf(each(std::mem_fn(&Fields::text)));
    case A::Strings: return each(std::mem_fn(&Fields::text));
    case A::Tensor:
    case A::Tensors:
        return oneOrAll(each([this](const Fields& at) { return m_tensors.read(at.inner()).tensor; }),
                        field == A::Tensor);
    case A::SparseTensor:
    case A::SparseTensors:
        return oneOrAll(each([this](const Fields& at) { return m_tensors.readSparse(at.inner()).tensor; }),
                        field == A::SparseTensor);
    case A::Graph:
    case A::Graphs:
        return oneOrAll(each([this](const Fields& at) { return std::make_shared<const Graph>(readGraph(at.inner())); }),
                        field == A::Graph);
    case A::TypeProto:
    case A::TypeProtos:
        return oneOrAll(each([](const Fields& at) { return readType(at.inner()); }), field == A::TypeProto);
    default: return {};
    }
}

Attribute GraphReader::readAttribute(Fields attribute) {
    using AttributeProto::contentFields;
    const Fields start = attribute;
    Attribute read{.original = attribute.message()};
    std::uint64_t type = 0;
    std::uint32_t present = 0;  // the first files do not state the type
    while (attribute.next()) {
        if (attribute.number() == AttributeProto::Name)
            read.name = attribute.text();
        else if (attribute.number() == AttributeProto::Reference)
            read.reference = attribute.text();
        else if (attribute.number() == AttributeProto::Type)
            type = attribute.integer();
        else if (std::ranges::count(contentFields, attribute.number()) > 0)
            present = attribute.number();
    }
    if (read.reference.empty() && type < std::size(contentFields))
        read.content = readContent(start, type == 0 ? present : contentFields[type]);
    return read;
}

/// PyTorch's exporter writes a Python list, from the model down to the node: "['', 'layer1', 'layer1.0', 'relu']".
void GraphReader::readScopes(Fields entry, GraphNode& node) {
    std::string_view key;
    std::string_view list;
    while (entry.next()) {
        if (entry.number() == EntryProto::Key || entry.number() == EntryProto::Value)
            (entry.number() == EntryProto::Key ? key : list) = entry.bytes().text();
    }
    if (key != "pkg.torch.onnx.name_scopes")
        return;
    list = list.substr(0, list.rfind('\''));
    const auto [known, isNew] = m_scopes.try_emplace(list.substr(0, list.rfind('\'')));  // without the node itself
    if (isNew) {
        const std::vector<std::string_view> parts = split(known->first, '\'');
        std::vector<std::string> scopes;
        for (std::size_t part = 1; part < parts.size() && scopes.size() < GraphNode::mostScopes; part += 2) {
            // The exporter makes up this module for the nodes that one of its own passes has added.
            if (!parts[part].empty() && parts[part] != "_empty_nn_module_stack_from_metadata_hook")
                scopes.emplace_back(parts[part]);
        }
        if (!scopes.empty())
            known->second = std::make_shared<const std::vector<std::string>>(std::move(scopes));
    }
    node.scopes = known->second;
}

GraphNode GraphReader::readNode(Fields node) {
    limits::graphNodes.check(++m_nodes);
    m_progress.checkCancelled();
    GraphNode read{.original = node.message()};
    while (node.next()) {
        switch (node.number()) {
        case NodeProto::Input: append(read.inputs, node.text()); break;
        case NodeProto::Output: append(read.outputs, node.text()); break;
        case NodeProto::Name: read.name = node.text(); break;
        case NodeProto::Op: read.op = node.text(); break;
        case NodeProto::Attribute: append(read.attributes, readAttribute(node.inner())); break;
        case NodeProto::Doc: read.doc = node.text(); break;
        case NodeProto::Domain: read.domain = node.text(); break;
        case NodeProto::Overload: read.overload = node.text(); break;
        // Damaged metadata costs only the scopes.
        case NodeProto::Metadata: std::ignore = attempt([&] { readScopes(node.inner(), read); }); break;
        default: break;
        }
    }
    return read;
}

Graph GraphReader::readGraph(Fields graph) {
    limits::nesting.check(++m_depth);
    Graph read{.original = graph.message()};
    while (graph.next()) {
        switch (graph.number()) {
        case GraphProto::Node: read.nodes.push_back(readNode(graph.inner())); break;
        case GraphProto::Name: read.name = graph.text(); break;
        case GraphProto::Initializer:
            m_progress.reach(graph.inner().offset());
            read.initializers.push_back(m_tensors.read(graph.inner()));
            break;
        case GraphProto::SparseInitializer: read.initializers.push_back(m_tensors.readSparse(graph.inner())); break;
        case GraphProto::Doc: read.doc = graph.text(); break;
        case GraphProto::Input: append(read.inputs, readValue(graph.inner())); break;
        case GraphProto::Output: append(read.outputs, readValue(graph.inner())); break;
        case GraphProto::ValueInfo: append(read.values, readValue(graph.inner())); break;
        default: break;
        }
    }
    --m_depth;
    return read;
}

Function GraphReader::readFunction(const Fields& function) {
    namespace F = FunctionProto;
    const auto text = [&](std::uint32_t number) {
        return lastOf(collect(function, number, std::mem_fn(&Fields::text)));
    };
    const auto untyped = [](const Fields& at) { return Value{at.text()}; };
    Graph body{.name = text(F::Name),
               .doc = text(F::Doc),
               .nodes = collect(function, F::Node, [this](const Fields& at) { return readNode(at.inner()); }),
               .inputs = collect(function, F::Input, untyped),
               .outputs = collect(function, F::Output, untyped),
               .values = collect(function, F::ValueInfo, [](const Fields& at) { return readValue(at.inner()); }),
               .opsets = collect(function, F::Opset, [](const Fields& at) { return readOpset(at.inner()); }),
               .original = function.message()};
    auto attributes = collect(function, F::AttributeName, [](const Fields& at) { return Attribute{at.text()}; });
    std::ranges::move(collect(function, F::Attribute, [this](const Fields& at) { return readAttribute(at.inner()); }),
                      std::back_inserter(attributes));
    return {text(F::Domain), text(F::Overload), std::move(attributes), std::make_shared<const Graph>(std::move(body))};
}

}  // namespace ember::onnx
