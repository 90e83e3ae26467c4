#include "core/api/running/fitting.h"

#include <algorithm>

namespace ember::api {
namespace {

/// The shape that the source has where `axes` of its input may have any size. Empty where it tells none.
Shape shapeOf(const InputSource& source, const std::vector<std::size_t>& axes) {
    if (const auto* tensor = std::get_if<Tensor>(&source.content))
        return tensor->shape();
    const auto* text = std::get_if<std::string>(&source.content);
    if (text == nullptr)
        return {};
    // A flat list can tell the size of one axis only.
    Value open = source.input;
    if (axes.size() == 1)
        open.type.shape->at(axes.front()) = {};
    // A lone value fills the input, whatever its shape.
    const bool isList = text->find_first_of(", \t\r\n[", text->find_first_not_of(' ')) < text->find_last_not_of(' ');
    return isList ? attempt([&] { return inputFromText(*text, open).shape(); }).value_or(Shape()) : Shape();
}

}  // namespace

std::optional<Forwarded> fittedTo(const Forwarded& model, const std::vector<InputSource>& sources, Progress& progress) {
    if (!model.forwardPass || !model.forwardPass->project)
        return std::nullopt;
    ForwardPass pass = *model.forwardPass;
    bool differs = false;
    for (const InputSource& source : sources) {
        const Shape fixed = concreteShapeOf(source.input);
        std::vector<std::size_t> axes;
        for (const rust::OpenSetting& setting : model.settings) {
            if (setting.input == source.input.name && setting.axis < fixed.size() &&
                !pass.choices.settings.contains(setting.name))
                axes.push_back(setting.axis);
        }
        const Shape shape = axes.empty() ? Shape() : shapeOf(source, axes);
        if (shape.size() != fixed.size() ||
            std::ranges::all_of(axes, [&](std::size_t axis) { return shape[axis] == fixed[axis]; }))
            continue;
        pass.choices.inputShapes.erase("");
        pass.choices.inputShapes[source.input.name] = shape;
        differs = true;
    }
    const Runnable runnable = differs ? withForwardPass(*model.checkpoint, pass, progress) : Runnable();
    if (!runnable.model)
        return std::nullopt;
    Forwarded fitted = model;
    fitted.model = runnable.model;
    fitted.settings = runnable.reading->settings;
    fitted.forwardPass = std::make_shared<const ForwardPass>(std::move(pass));
    return fitted;
}

Forwarded forwardFor(const ModelSource& source, ForwardRequest request, InputRequest& inputs, Progress& progress) {
    const Snapshot model = source.load(progress);
    if (!model->graph)
        request.choices.inputShapes = shapesOf(inputs, progress);
    Forwarded forwarded = forward(model, request, ForwardSearch::Needed, progress);
    if (forwarded.settings.empty())
        return forwarded;
    const std::size_t given = inputs.sizes.size();
    for (const rust::OpenSetting& setting : forwarded.settings) {
        if (const auto size = inputs.sizes.find(setting.name); size != inputs.sizes.end() && !setting.input.empty()) {
            request.choices.settings[setting.name] = std::to_string(size->second);
            inputs.sizes.erase(size);
        }
    }
    if (inputs.sizes.size() < given)
        forwarded = forward(model, request, ForwardSearch::Needed, progress);
    return fittedTo(forwarded, sourcesFor(inputs, *forwarded.model->graph, *forwarded.model, progress), progress)
        .value_or(forwarded);
}

}  // namespace ember::api
