#include "core/frontends/rust/modules/loading.h"

#include "core/base/text.h"
#include "core/frontends/rust/modules/params.h"
#include "core/model/tree.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace ember::rust {
namespace {

using modules::asBurns;
using modules::isSkipped;
using sketch::Part;

bool isBurnsType(const KnownType& type, std::string_view name) {
    return type.name == name && type.item != nullptr && modules::isBurns(*type.item);
}

std::string firstTensorIn(const Part& part) {
    return part.node->tensor ? part.path : firstTensorIn(part.parts().front());
}

std::string quoted(const Part& part) {
    return part.path.empty() ? "the model" : fmt::format("'{}'", part.path);
}

std::string formatSizes(const Values& sizes) {
    std::vector<std::string> texts;
    for (const Value& size : sizes) {
        const Unknown* unknown = size.unknown();
        texts.push_back(size.integer() != nullptr                      ? std::to_string(size.integer()->value)
                        : unknown != nullptr && !unknown->name.empty() ? unknown->name
                                                                       : "?");
    }
    return texts.empty() ? "scalar" : join(texts, " × ");
}

/// The variant that the checkpoint names at this place, if it is one of the type's.
std::string variantIn(const Node* node, const Item& type) {
    const std::string* text = textOf(node);
    const std::string name = text != nullptr                                 ? *text
                             : node != nullptr && node->children.size() == 1 ? node->children.front().name
                                                                             : "";
    return std::ranges::count(type.variants, name, &Variant::name) != 0 ? name : "";
}

class Loader {
public:
    Loader(Interpreter& interpreter, const Model& checkpoint) : m_interpreter(interpreter), m_checkpoint(checkpoint) {}

    Loaded run(const Value& constructed) {
        m_loaded.model = loaded(constructed, {}, {"", m_checkpoint.tree.get(), ""});
        // A square matrix fits either way round.
        if (m_checkpoint.layout == Layout::PyTorch && m_hasLinear && !(m_checkpoint.layoutGuessed && m_showsLayout))
            differ("the checkpoint has PyTorch's layout, and the source has Burn's",
                   "Port the checkpoint to Burn first, by converting it to a .bpk or an .mpk.");
        return std::move(m_loaded);
    }

private:
    void differ(std::string cause, std::string remedy = {}) {
        if (m_loaded.difference)
            return;
        if (remedy.empty())
            remedy = "Use the source and the settings that this checkpoint was saved with.";
        m_loaded.difference = m_where.file != nullptr ? errorAt(m_where, std::move(cause), std::move(remedy))
                                                      : Error{.cause = std::move(cause), .remedy = std::move(remedy)};
        m_loaded.difference->code = ErrorCode::TemplateMismatch;
    }

    Value unloaded(const Value& value, const Part& part, std::string_view what) {
        if (part.exists())
            differ(fmt::format("the checkpoint has '{}', and in the source {} is {}", firstTensorIn(part), quoted(part),
                               what));
        return value.plain();
    }

    Value loaded(const Value& value, const KnownType& type, const Part& part) {
        m_interpreter.spend(1);
        const Object* object = value.object();
        if (const Object* param = asBurns(value, "Param"))
            return parameter(*param, type.argument(0), part);
        // The checkpoint gives a Param all that it has, whatever made it.
        if (object == nullptr && isBurnsType(type, "Param"))
            return loaded(modules::newParam(m_interpreter, modules::sizesOf(m_interpreter, value)), type, part);
        if (const Unknown* unknown = value.unknown())
            return unknownPart(value, type.isKnown() ? type : unknown->type, part);
        if (value.items() != nullptr)
            return list(std::get<Sequence>(value.plain()), type, part);
        if (object == nullptr)
            return unloaded(value, part,
                            value.tensor() != nullptr ? "a Tensor and no Param, so it is not saved" : "not saved");
        if (asBurns(value, "Option") != nullptr)
            return option(value, type, part);
        if (asBurns(value, "RunningState") != nullptr) {
            Object state = *object;
            state.fields.front() = loaded(state.fields.front(), type, part);
            return objectValue(std::move(state));
        }
        if (!object->type->derives("Module"))
            return unloaded(value, part,
                            fmt::format("of the type {}, which does not derive Module", object->type->name));

        const Location outer = m_where;
        if (object->made.file != nullptr && !object->made.file->isLibrary())
            m_where = object->made;
        Value result = module(*object, type, part);
        m_where = outer;
        return result;
    }

    Value unknownPart(const Value& value, const KnownType& type, const Part& part) {
        if (isBurnsType(type, "RunningState"))
            return loaded(m_interpreter.make("RunningState", "", {modules::newParam(m_interpreter, value)}), type,
                          part);
        if (isBurnsType(type, "Option") && isBurnsType(type.argument(0), "Param"))
            return part.exists() ? m_interpreter.make("Option", "Some", {loaded(value, type.argument(0), part)})
                                 : m_interpreter.make("Option", "None", {});
        return value.plain();
    }

    Value parameter(Object param, const KnownType& type, const Part& part) {
        if (part.node == nullptr || !part.node->tensor) {
            differ(part.exists() ? fmt::format("{} is a Param in the source, and the checkpoint has '{}'", quoted(part),
                                               firstTensorIn(part))
                                 : fmt::format("the source has {}, and the checkpoint does not", quoted(part)));
            return objectValue(std::move(param));
        }
        if (type.isKnown())
            param.arguments = {type};
        const bool hasKind = checkKind(type.argument(1).name, part);
        if (checkShape(param, type.argument(0).number, part) && hasKind)
            ++m_loaded.agreeing;
        param.part = part;
        return objectValue(std::move(param));
    }

    bool checkKind(const std::string& declared, const Part& part) {
        const Tensor& tensor = part.tensor();
        const Kind kind = declared == "Int" ? Kind::Int : declared == "Bool" ? Kind::Bool : Kind::Float;
        if (!isOneOf(declared, {"Float", "Int", "Bool"}) || kind == tensor.kind())
            return true;
        const bool isMisread = part.node->dtypeGuessed && kind != Kind::Bool && sizeOf(tensor.dtype()) == 2;
        if (isMisread || kind == Kind::Float)
            differ(fmt::format("{} holds {}s in the source and {}s in the checkpoint", quoted(part), nameOf(kind),
                               nameOf(tensor.kind())),
                   isMisread ? "The file does not state its dtypes. Name the source as its template." : "");
        return !isMisread && kind != Kind::Float;
    }

    bool checkShape(const Object& param, std::optional<std::int64_t> rank, const Part& part) {
        const Shape& shape = part.tensor().shape();
        const Values* stated = modules::fieldOf(param, "sizes").items();
        // A mapper may give the tensor any other shape.
        if (stated == nullptr || modules::fieldOf(param, "on_load").is("Some")) {
            if (rank && *rank != std::ssize(shape))
                differ(fmt::format("{} has {} in the source, and is {} in the checkpoint", quoted(part),
                                   counted(*rank, "axis", "axes"), formatShape(shape)));
            return !rank || *rank == std::ssize(shape);
        }
        Values sizes = *stated;
        if (modules::isTransposed(param))
            std::ranges::reverse(sizes);
        bool fits = sizes.size() == shape.size();
        for (std::size_t axis = 0; axis < sizes.size() && sizes.size() == shape.size(); ++axis) {
            const auto actual = static_cast<std::int64_t>(shape[axis]);
            if (const Integer* size = sizes[axis].integer())
                fits &= size->value == actual;
            else if (sizes[axis].unknown() != nullptr)
                m_loaded.sizes.emplace_back(sizes[axis], actual);
        }
        if (!fits)
            differ(fmt::format("{} is {} in the source and {} in the checkpoint", quoted(part), formatSizes(sizes),
                               formatShape(shape)));
        return fits;
    }

    bool hasParams(const Value& value) {
        bool has = false;
        modules::forEachParam(m_interpreter, value, [&](const Value& each) { has |= each.unknown() == nullptr; });
        return has;
    }

    Value option(const Value& value, const KnownType& type, const Part& part) {
        if (value.is("None"))
            return unloaded(value, part, "None");
        Object some = *value.object();
        if (!part.exists() && hasParams(value))
            differ(fmt::format("{} is Some in the source and None in the checkpoint", quoted(part)),
                   part.name == "bias" ? "If the layer has no bias, build it with_bias(false)." : "");
        some.fields.front() = loaded(some.fields.front(), type.argument(0), part);
        return objectValue(std::move(some));
    }

    Value list(const Sequence& sequence, const KnownType& type, const Part& part) {
        const Values& items = *sequence.items;
        const bool isPlain = !sequence.isTuple && !items.empty() &&
                             (items.front().integer() != nullptr || items.front().real() != nullptr);
        if (isPlain)
            return unloaded(sequence, part, "not saved");
        // A store leaves out the entries that have no tensors.
        std::vector<const Node*> nodes(items.size());
        std::uint64_t length = 0;
        for (const Part& entry : part.parts()) {
            const std::optional<std::uint64_t> index = parseIndex(entry.name);
            if (!index)
                return unloaded(sequence, part, "a list");
            length = std::max(length, *index + 1);
        }
        if (part.node != nullptr && part.node->tensor)
            return unloaded(sequence, part, "a list");
        for (const Child& child : part.node != nullptr ? part.node->children : Children()) {
            if (const auto index = parseIndex(child.name); index && *index < nodes.size())
                nodes[*index] = child.node.get();
        }
        const bool isShort = length < items.size() && nodes.back() == nullptr && hasParams(items.back());
        if (length > items.size() || (isShort && part.node != nullptr))
            differ(fmt::format("{} has {} in the source and {} in the checkpoint", quoted(part),
                               counted(items.size(), "entry", "entries"),
                               formatExactCount(std::max<std::uint64_t>(length, part.node->children.size()))));
        Values result;
        for (std::size_t index = 0; index < items.size(); ++index) {
            const std::string name = std::to_string(index);
            result.push_back(loaded(items[index], type.argument(sequence.isTuple ? index : 0),
                                    {childPath(part.path, name), nodes[index], name}));
        }
        return sequence.isTuple ? tupleValue(std::move(result)) : listValue(std::move(result));
    }

    Value module(Object object, const KnownType& type, const Part& part) {
        if (object.arguments.empty() && type.item == object.type)
            object.arguments = type.arguments;
        object.part = part;
        Part inner = part;
        if (object.variant != nullptr) {
            // A store may have been told to leave the variants out of its paths.
            const std::string saved = variantIn(part.node, *object.type);
            if (!saved.empty() && saved != object.variant->name) {
                differ(fmt::format("{} is {}::{} in the source and {}::{} in the checkpoint", quoted(part),
                                   object.type->name, object.variant->name, object.type->name, saved));
                return objectValue(std::move(object));
            }
            inner = !saved.empty() || !part.exists() ? part / object.variant->name : part;
            if (object.fields.size() == 1 && object.declared().front().name == "0") {
                object.fields.front() = loaded(object.fields.front(), m_interpreter.typeOfField(object, 0), inner);
                return objectValue(std::move(object));
            }
        }
        if (inner.node != nullptr && inner.node->tensor)
            return unloaded(objectValue(object), inner, "of the type " + object.type->name);
        for (std::size_t index = 0; index < object.fields.size(); ++index) {
            const Field& field = object.declared()[index];
            Value& value = object.fields[index];
            value = isSkipped(field) ? unloaded(value, inner / field.name, "skipped")
                                     : loaded(value, m_interpreter.typeOfField(object, index), inner / field.name);
        }
        for (const Part& other : inner.parts()) {
            if (object.find(other.name) == nullptr)
                differ(fmt::format("the checkpoint has '{}', and the source's {} has no field '{}'",
                                   firstTensorIn(other), object.type->name, other.name));
        }
        if (object.type->name == "Linear" && modules::isBurns(*object.type))
            noteLinear(object);
        return objectValue(std::move(object));
    }

    void noteLinear(const Object& linear) {
        const Object* weight = asBurns(modules::fieldOf(linear, "weight"), "Param");
        const Values* sizes = weight != nullptr ? modules::fieldOf(*weight, "sizes").items() : nullptr;
        m_hasLinear = true;
        m_showsLayout |= sizes != nullptr && sizes->size() == 2 && sizes->front().integer() != nullptr &&
                         sizes->back().integer() != nullptr &&
                         sizes->front().integer()->value != sizes->back().integer()->value;
    }

    Interpreter& m_interpreter;
    const Model& m_checkpoint;
    Loaded m_loaded;
    Location m_where;  ///< Where the user's source made the innermost module around the value at hand.
    bool m_hasLinear = false;
    bool m_showsLayout = false;
};

/// Compares names down to a few levels, where most types differ already.
bool mayHoldAt(Interpreter& interpreter, const KnownType& type, const Node* node, std::size_t levels) {
    const bool hasTensors = node != nullptr && holdsTensors(*node);
    if (isBurnsType(type, "Param") || isBurnsType(type, "RunningState"))
        return hasTensors && node->tensor;
    if (isBurnsType(type, "Option"))
        return !hasTensors || mayHoldAt(interpreter, type.argument(0), node, levels);
    if (levels == 0 || type.item == nullptr || !type.item->derives("Module") || type.item->form != Item::Form::Struct)
        return true;
    const Object object{.type = type.item, .arguments = type.arguments};
    for (const Part& part : Part{"", node, ""}.parts()) {
        if (std::ranges::count(type.item->fields, part.name, &Field::name) == 0)
            return false;
    }
    for (std::size_t index = 0; index < type.item->fields.size(); ++index) {
        const Field& field = type.item->fields[index];
        const Node* inner = node != nullptr ? node->find(field.name) : nullptr;
        if (!isSkipped(field) && !mayHoldAt(interpreter, interpreter.typeOfField(object, index), inner, levels - 1))
            return false;
        interpreter.spend(1);
    }
    return true;
}

}  // namespace

Loaded load(Interpreter& interpreter, const Value& constructed, const Model& checkpoint) {
    return Loader(interpreter, checkpoint).run(constructed);
}

bool mayHold(Interpreter& interpreter, const Item& type, const Node& tree) {
    constexpr std::size_t levels = 3;
    if (type.form == Item::Form::Enum)
        return !variantIn(&tree, type).empty();
    return mayHoldAt(interpreter, {type.name, &type}, &tree, levels);
}

}  // namespace ember::rust
