#include "core/formats/onnx/value_types.h"

#include "core/base/limits.h"
#include "core/formats/onnx/schema.h"

#include <algorithm>

namespace ember::onnx {
namespace {

using Form = ValueType::Form;

// Each form's message has up to two fields: first its element or key, then its shape, value or name.
constexpr std::uint32_t first = 1;
constexpr std::uint32_t second = 2;

Dimension readDimension(Fields fields) {
    Dimension dimension;
    while (fields.next()) {
        if (fields.number() == first && fields.integer() >= 0)  // some exporters write -1 for "unknown"
            dimension.size = fields.integer();
        else if (fields.number() == second)
            dimension.symbol = fields.text();
    }
    return dimension;
}

std::vector<Dimension> readShape(Fields fields) {
    std::vector<Dimension> shape;
    while (fields.next()) {
        if (fields.number() == first)
            shape.push_back(readDimension(fields.inner()));
        limits::rank.check(shape.size());
    }
    return shape;
}

FileLayout layOutShape(const std::vector<Dimension>& shape) {
    Revision message;
    for (const Dimension& axis : shape) {
        Revision dimension;
        if (axis.size)
            dimension.addInteger(first, *axis.size);
        else
            dimension.setText(second, axis.symbol);
        message.addSized(first, dimension.finish());
    }
    return message.finish();
}

bool hasElement(Form form) {
    return form == Form::Tensor || form == Form::SparseTensor || form == Form::Map;
}

ValueType readForm(Form form, Fields fields, std::size_t depth) {
    ValueType type{form};
    while (fields.next()) {
        const bool isFirst = fields.number() == first;
        if (fields.number() > second || (form == Form::Opaque && isFirst))
            continue;
        if (form == Form::Opaque)
            type.opaqueName = fields.text();
        else if (isFirst && hasElement(form))
            type.element = ElementType{fields.integer()};
        else if (isFirst || form == Form::Map)
            type.inner = {readType(fields.inner(), depth + 1)};
        else if (hasElement(form))
            type.shape = readShape(fields.inner());
    }
    return type;
}

}  // namespace

ValueType readType(Fields type, std::size_t depth) {
    limits::nesting.check(depth);
    while (type.next()) {
        const auto* field = std::ranges::find(TypeProto::formFields, type.number());
        if (field != std::end(TypeProto::formFields))
            return readForm(static_cast<Form>(field - TypeProto::formFields), type.inner(), depth);
    }
    return {};
}

FileLayout layOutType(const ValueType& type) {
    Revision form;
    if (hasElement(type.form))
        form.addInteger(first, idOf(type.element));
    if (type.form == Form::Opaque)
        form.addText(second, type.opaqueName);
    if (type.shape)
        form.addSized(second, layOutShape(*type.shape));
    if (!type.inner.empty())
        form.addSized(type.form == Form::Map ? second : first, layOutType(type.inner.front()));
    Revision message;
    if (type.form != Form::Unknown)
        message.addSized(TypeProto::formFields[static_cast<std::size_t>(type.form)], form.finish());
    return message.finish();
}

Value readValue(Fields value) {
    Value read{.original = value.message()};
    while (value.next()) {
        if (value.number() == ValueProto::Name)
            read.name = value.text();
        else if (value.number() == ValueProto::Type)
            read.type = readType(value.inner());
        else if (value.number() == ValueProto::Doc)
            read.doc = value.text();
    }
    return read;
}

FileLayout layOutValue(const Value& value) {
    Revision message(value.original);
    message.setText(ValueProto::Name, value.name);
    message.setText(ValueProto::Doc, value.doc);
    if (readValue(Fields(value.original)).type != value.type)
        message.addSized(ValueProto::Type, layOutType(value.type));
    return message.finish();
}

}  // namespace ember::onnx
