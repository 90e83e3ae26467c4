#include "core/formats/onnx/graph_writer.h"

#include "core/base/platform/spill.h"
#include "core/formats/onnx/schema.h"
#include "core/formats/onnx/value_types.h"
#include "core/graph/operators.h"
#include "core/graph/weights/graph_tensors.h"
#include "core/tensor/convert.h"
#include "core/tensor/views.h"

#include <algorithm>

namespace ember::onnx {
namespace {

/// Smaller tensors stay inside, where shape inference can see them.
constexpr std::uint64_t largeTensor = 1024;

template <typename T>
constexpr bool isList = false;
template <typename T>
constexpr bool isList<std::vector<T>> = true;

template <typename T>
std::span<const T> elementsOf(const T& single) {
    return {&single, 1};
}
template <typename T>
std::span<const T> elementsOf(const std::vector<T>& list) {
    return list;
}

void addValues(Revision& message, std::uint32_t number, const std::vector<Value>& values) {
    message.clear({number});
    for (const Value& value : values)
        message.addSized(number, layOutValue(value));
}

/// The elements at `positions`, unless another one is not zero.
std::optional<Tensor> elementsAt(const Tensor& tensor, const std::vector<std::uint64_t>& positions) {
    const std::size_t size = sizeOf(tensor.dtype());
    Spill kept;
    Scratch scratch;
    std::vector<double> values;
    auto next = positions.begin();
    for (std::uint64_t first = 0; first < tensor.elementCount(); first += Tensor::chunkLength) {
        values.resize(std::min(Tensor::chunkLength, tensor.elementCount() - first));
        const ByteSpan elements = tensor.read(first, values.size(), scratch);
        convertElements(tensor.dtype(), elements, DType::F64, reinterpret_cast<std::byte*>(values.data()));
        for (; next != positions.end() && *next < first + values.size(); ++next) {
            kept.write(elements.subspan((*next - first) * size, size));
            values[*next - first] = 0;
        }
        if (std::ranges::any_of(values, [](double value) { return value != 0; }))
            return std::nullopt;
    }
    tensor.verifyUnchanged();
    return Tensor(tensor.dtype(), {positions.size()}, kept.finish());
}

}  // namespace

FileLayout layOutOpset(const Opset& opset) {
    Revision message(opset.original);
    message.setText(OpsetProto::Domain, opset.domain);
    message.addInteger(OpsetProto::Version, opset.version);
    return message.finish();
}

void GraphWriter::placeOutside(Revision& message, const FileLayout& raw) {
    constexpr std::uint64_t page = 4096;  // runtimes map the tensors that start on one
    if (!m_data)
        m_data.emplace();
    m_data->alignTo(raw.size() >= 16 * page ? page : 64);
    message.addEntry(TensorProto::External, "location", m_dataFile);
    message.addEntry(TensorProto::External, "offset", std::to_string(m_data->size()));
    message.addEntry(TensorProto::External, "length", std::to_string(raw.size()));
    message.addInteger(TensorProto::Location, 1);
    m_data->append(raw);
}

const StoredTensor* GraphWriter::predecessorOf(const Tensor& tensor) const {
    const void* key = sourceKeyOf(beforeCasts(tensor));
    if (const auto ancestor = m_source.tensors.find(key); ancestor != m_source.tensors.end())
        return &ancestor->second;
    const auto found = m_predecessors.find(key);
    return found != m_predecessors.end() ? found->second : nullptr;
}

FileLayout GraphWriter::layOutTensor(const Tensor& tensor, const std::optional<std::string>& name) {
    const StoredTensor* before = predecessorOf(tensor);
    if (before != nullptr && !before->sparseParts.empty())
        before = m_source.find(before->sparseParts[0]);
    return layOutDense(tensor, name, before);
}

FileLayout GraphWriter::layOutDense(const Tensor& tensor, const std::optional<std::string>& name,
                                    const StoredTensor* before) {
    using namespace TensorProto;
    const StoredTensor* stored = m_source.find(tensor);
    Revision message(before != nullptr ? before->message : Bytes());
    if (name)
        message.setText(Name, *name);

    const bool wasOutside = before != nullptr && !before->dataFile.empty();
    const bool goesOutside =
        wasOutside ? m_outside != Outside::Nothing
                   : m_outside == Outside::AllLarge && tensor.hasValues() && tensor.storedSize() >= largeTensor;
    if (stored != nullptr && stored->isMissing)
        m_missingFiles.insert(stored->dataFile);
    if (stored != nullptr && stored == before && (stored->isMissing || (!wasOutside && !goesOutside)))
        return message.finish();

    message.clear({Dims, Segment, Floats, Int32s, Strings, Int64s, Raw, Doubles, Uint64s, External, Location});
    for (const std::uint64_t size : tensor.shape())
        message.addInteger(Dims, size);
    const Tensor storable = inOnnxType(tensor);
    message.addInteger(DataType, idOf(elementTypeOf(storable)));
    FileLayout raw;
    if (storable.encoding() && (storable.hasValues() || stored != nullptr))
        raw.addShared(storable.encoding()->stored);
    else
        raw.addTensor(cast(storable, storable.dtype()));
    if (goesOutside)
        placeOutside(message, raw);
    else
        message.addSized(Raw, raw);
    return message.finish();
}

/// Nothing for a tensor that is written as a dense one.
const std::optional<Tensor>& GraphWriter::sparseValuesOf(const Tensor& tensor) {
    static const std::optional<Tensor> dense;
    const StoredTensor* before = predecessorOf(tensor);
    if (before == nullptr || before->sparseParts.empty() || before->tensor.shape() != tensor.shape())
        return dense;
    const auto [entry, isNew] = m_sparseValues.try_emplace(sourceKeyOf(tensor));
    if (isNew && m_source.find(tensor) == before)
        entry->second = before->sparseParts[0];
    else if (isNew && before->sparsePositions && tensor.hasValues() && !tensor.encoding())
        entry->second = elementsAt(tensor, *before->sparsePositions);
    return entry->second;
}

FileLayout GraphWriter::layOutSparse(const Tensor& tensor, const std::optional<std::string>& name) {
    const StoredTensor& stored = *predecessorOf(tensor);
    Revision message(stored.message);
    message.addSized(SparseProto::Values,
                     layOutDense(*sparseValuesOf(tensor), name, m_source.find(stored.sparseParts[0])));
    message.addSized(SparseProto::Indices, layOutTensor(stored.sparseParts[1], std::nullopt));
    return message.finish();
}

std::uint32_t GraphWriter::addTensors(Revision& attribute, std::span<const Tensor> tensors, bool isList) {
    namespace A = AttributeProto;
    const bool sparse = !tensors.empty() &&
                        std::ranges::all_of(tensors, [this](auto& each) { return sparseValuesOf(each).has_value(); });
    const std::uint32_t field = sparse   ? (isList ? A::SparseTensors : A::SparseTensor)
                                : isList ? A::Tensors
                                         : A::Tensor;
    for (const Tensor& tensor : tensors)
        attribute.addSized(field, sparse ? layOutSparse(tensor, std::nullopt) : layOutTensor(tensor, std::nullopt));
    return field;
}

FileLayout GraphWriter::layOutAttribute(const Attribute& attribute, bool isOfConstant) {
    namespace A = AttributeProto;
    Revision message(attribute.original);
    message.setText(A::Reference, attribute.reference);
    if (std::holds_alternative<std::monostate>(attribute.content)) {
        message.setText(A::Name, attribute.name);
        return message.finish();
    }

    for (const std::uint32_t field : A::contentFields)
        message.clear({field});
    const auto addAll = [&]<typename T>(std::span<const T> elements, bool many) -> std::uint32_t {
        const auto each = [&](std::uint32_t field, auto add) {
            for (const T& element : elements)
                add(field, element);
            return field;
        };
        if constexpr (std::is_same_v<T, float>)
            return each(many ? A::Floats : A::Float, std::bind_front(&Revision::addFloat, &message));
        else if constexpr (std::is_same_v<T, std::int64_t>)
            return each(many ? A::Ints : A::Int, std::bind_front(&Revision::addInteger, &message));
        else if constexpr (std::is_same_v<T, std::string>)
            return each(many ? A::Strings : A::String, std::bind_front(&Revision::addText, &message));
        else if constexpr (std::is_same_v<T, GraphPtr>)
            return each(many ? A::Graphs : A::Graph,
                        [&](std::uint32_t field, const T& graph) { message.addSized(field, layOutGraph(*graph)); });
        else if constexpr (std::is_same_v<T, ValueType>)
            return each(many ? A::TypeProtos : A::TypeProto,
                        [&](std::uint32_t field, const T& type) { message.addSized(field, layOutType(type)); });
        else if constexpr (std::is_same_v<T, Tensor>)
            return addTensors(message, elements, many);
        else
            return 0;
    };
    const std::uint32_t field = std::visit(
        [&]<typename T>(const T& content) { return addAll(elementsOf(content), isList<T>); }, attribute.content);
    // A Constant has an attribute for each form.
    const bool isConstantTensor = isOfConstant && std::holds_alternative<Tensor>(attribute.content);
    message.setText(A::Name, !isConstantTensor ? attribute.name : field == A::Tensor ? "value" : "sparse_value");
    message.addInteger(A::Type, std::ranges::find(A::contentFields, field) - A::contentFields);
    return message.finish();
}

FileLayout GraphWriter::layOutNode(const GraphNode& node) {
    Revision message(node.original);
    message.clear({NodeProto::Input, NodeProto::Output, NodeProto::Attribute});
    for (const std::string& input : node.inputs)
        message.addText(NodeProto::Input, input);
    for (const std::string& output : node.outputs)
        message.addText(NodeProto::Output, output);
    for (const Attribute& attribute : node.attributes)
        message.addSized(NodeProto::Attribute,
                         layOutAttribute(attribute, node.op == "Constant" && isDefaultDomain(node.domain)));
    message.setText(NodeProto::Name, node.name);
    message.setText(NodeProto::Op, node.op);
    message.setText(NodeProto::Doc, node.doc);
    message.setText(NodeProto::Domain, node.domain);
    message.setText(NodeProto::Overload, node.overload);
    return message.finish();
}

FileLayout GraphWriter::layOutGraph(const Graph& graph) {
    Revision message(graph.original);
    message.clear({GraphProto::Node, GraphProto::Initializer, GraphProto::SparseInitializer});
    message.setText(GraphProto::Name, graph.name);
    message.setText(GraphProto::Doc, graph.doc);
    for (const GraphNode& node : graph.nodes)
        message.addSized(GraphProto::Node, layOutNode(node));
    for (const auto& [name, tensor, id] : graph.initializers) {
        if (sparseValuesOf(tensor))
            message.addSized(GraphProto::SparseInitializer, layOutSparse(tensor, name));
        else
            message.addSized(GraphProto::Initializer, layOutTensor(tensor, name));
    }
    addValues(message, GraphProto::Input, graph.inputs);
    addValues(message, GraphProto::Output, graph.outputs);
    addValues(message, GraphProto::ValueInfo, graph.values);
    return message.finish();
}

FileLayout GraphWriter::layOutFunction(const Function& function) {
    namespace F = FunctionProto;
    const Graph& body = *function.body;
    Revision message(body.original);
    message.clear({F::Input, F::Output, F::AttributeName, F::Attribute, F::Node, F::Opset});
    message.setText(F::Name, body.name);
    message.setText(F::Doc, body.doc);
    message.setText(F::Domain, function.domain);
    message.setText(F::Overload, function.overload);
    for (const Value& input : body.inputs)
        message.addText(F::Input, input.name);
    for (const Value& output : body.outputs)
        message.addText(F::Output, output.name);
    for (const Attribute& attribute : function.attributes) {
        if (attribute.original.empty() && std::holds_alternative<std::monostate>(attribute.content))
            message.addText(F::AttributeName, attribute.name);
        else
            message.addSized(F::Attribute, layOutAttribute(attribute, false));
    }
    for (const GraphNode& node : body.nodes)
        message.addSized(F::Node, layOutNode(node));
    for (const Opset& opset : body.opsets)
        message.addSized(F::Opset, layOutOpset(opset));
    addValues(message, F::ValueInfo, body.values);
    return message.finish();
}

}  // namespace ember::onnx
