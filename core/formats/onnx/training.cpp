#include "core/formats/onnx/training.h"

#include "core/base/text.h"
#include "core/formats/onnx/schema.h"
#include "core/model/tree.h"
#include "core/tensor/views.h"

#include <fmt/format.h>

namespace ember::onnx {
namespace {

std::string pathOf(std::size_t index, std::uint32_t field, std::string_view name) {
    return fmt::format("training_info.{}.{}.{}", index,
                       field == TrainingProto::Algorithm ? "algorithm" : "initialization", name);
}

/// Every value of the main graph, with its dtype where it is an initializer.
std::map<std::string, std::string> valuesOf(const Graph& main) {
    std::map<std::string, std::string> values;
    for (const std::string& name : valueNames(main))
        values[name];
    for (const auto& [name, tensor, id] : main.initializers)
        values[name] = tensor.typeName();
    return values;
}

std::set<std::string> mentionedByTraining(const Source& source) {
    std::set<std::string> names;
    for (const Training& training : source.training) {
        for (const auto& [field, graph] : training.graphs)
            names.merge(valuesRead(graph));
        for (Fields field(training.message); field.next();) {
            if (field.number() == TrainingProto::InitialBinding || field.number() == TrainingProto::UpdateBinding)
                names.insert(readEntry(field.inner()).first);
        }
    }
    return names;
}

std::set<std::string> mentionedByAnnotations(const Graph& main) {
    std::set<std::string> names;
    for (Fields field(main.original); field.next();) {
        if (field.number() != GraphProto::QuantizationAnnotation)
            continue;
        for (Fields part = field.inner(); part.next();) {
            if (part.number() == AnnotationProto::Tensor)
                names.insert(part.text());
            else if (part.number() == AnnotationProto::Parameters)
                names.insert(readEntry(part.inner()).second);
        }
    }
    return names;
}

}  // namespace

void readTraining(Fields info, GraphReader& reader, Source& source, Children& leaves) {
    Training training{info.message()};
    while (info.next()) {
        if (info.number() == TrainingProto::Initialization || info.number() == TrainingProto::Algorithm)
            training.graphs[info.number()] = reader.readGraph(info.inner());
    }
    for (const auto& [field, graph] : training.graphs) {
        for (const auto& [name, tensor, id] : graph.initializers)
            leaves.push_back({pathOf(source.training.size(), field, name),
                              makeNode({.kind = NodeKind::Param, .tensor = tensor, .role = TensorRole::Buffer})});
    }
    source.training.push_back(std::move(training));
}

void noteMentionedValues(const Graph& main, Source& source) {
    const std::set<std::string> trained = mentionedByTraining(source);
    const std::set<std::string> annotated = mentionedByAnnotations(main);
    if (trained.empty() && annotated.empty())
        return;
    for (const auto& [name, dtype] : valuesOf(main)) {
        if (trained.contains(name))
            source.trainedValues[name] = dtype;
        if (annotated.contains(name))
            source.annotatedValues.push_back(name);
    }
}

std::vector<Training> bindTraining(const Model& model, const Graph& main, Diagnostics& notes) {
    const Source& source = sourceOf(model);
    if (source.training.empty() && source.annotatedValues.empty())
        return {};
    const std::map<std::string, std::string> values = valuesOf(main);
    std::vector<std::string> unannotated;
    for (const std::string& name : source.annotatedValues) {
        if (!values.contains(name))
            unannotated.push_back(name);
    }
    if (!unannotated.empty())
        notes.push_back(warningThat("The annotations of quantisation, which runtimes ignore, still name " +
                                    listSome(unannotated) + "."));

    std::vector<std::string> lost;
    for (const auto& [name, dtype] : source.trainedValues) {
        if (const auto now = values.find(name); now == values.end() || now->second != dtype)
            lost.push_back(name);
    }
    std::map<std::string, NodePtr> leaves;
    for (Child& leaf : tensorsOf(model.tree))
        leaves.emplace(std::move(leaf.name), std::move(leaf.node));
    std::vector<Training> all = source.training;
    for (std::size_t index = 0; index < all.size(); ++index) {
        for (auto& [field, graph] : all[index].graphs) {
            for (auto& [name, tensor, id] : graph.initializers) {
                const std::string path = pathOf(index, field, name);
                const auto leaf = leaves.find(path);
                if (leaf == leaves.end() || leaf->second->tensor->shape() != tensor.shape())
                    lost.push_back(path);
                else if (const Tensor& now = *leaf->second->tensor; now.source() != tensor.source())
                    tensor = cast(now, tensor.dtype());
            }
        }
    }
    if (!lost.empty())
        notes.push_back(harmThat("The model's training_info would no longer run. It needs these under their old "
                                 "names, dtypes and shapes: " +
                                     listSome(lost) + ".",
                                 "Leave them as they were."));
    return all;
}

FileLayout layOutTraining(const Training& training, GraphWriter& writer) {
    Revision message(training.message);
    for (const auto& [field, graph] : training.graphs)
        message.addSized(field, writer.layOutGraph(graph));
    return message.finish();
}

}  // namespace ember::onnx
