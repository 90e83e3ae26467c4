#include "core/frontends/torchscript/sequences.h"

#include <fmt/format.h>

namespace ember::torchscript::sequences {
namespace {

/// Its size along an axis that has no name need not be that of another member.
ValueInfo typeOfMember(ScriptGraph& graph, const Wire& sequence) {
    ValueInfo member = tensorInfo(sequence.info.element, sequence.shape());
    for (SymbolicDim& size : member.shape.value())
        size = size.isNameless() ? SymbolicDim() : size;
    return withNewSizes(graph, std::move(member));
}

Datum asSequence(ScriptGraph& graph, const Datum& list) {
    if (const Datum* sequence = list.sequence())
        return *sequence;
    Wires members;
    Storage shared;
    ValueInfo type = list.list().at(0).wire().info;
    for (const Datum& item : list.list()) {
        widen(type, members.emplace_back(item.wire()).info);
        shared.mayBe(*item.cell->storage);
    }
    Wire wire = of(graph, members, withNewSizes(graph, type));
    wire.isNumber = members[0].isNumber;
    Datum sequence = *listOf(wire).sequence();
    sequence.cell->storage->mayBe(shared);
    return sequence;
}

}  // namespace

ValueInfo infoOf(const ValueInfo& member) {
    ValueInfo info = tensorInfo(member.element, member.shape);
    info.form = ValueType::Form::Sequence;
    return info;
}

Datum listOf(Wire sequence) {
    Datum item(std::move(sequence));
    item.type = Datum::Type::Sequence;
    return {Datum::Type::List, std::vector{item}};
}

Wire of(ScriptGraph& graph, const Wires& members, const ValueInfo& member) {
    if (members.empty())
        return graph.applyTyped("SequenceEmpty", {}, {{"dtype", idOf(member.element)}}, {infoOf(member)})[0];
    return graph.applyTyped("SequenceConstruct", members, {}, {infoOf(member)})[0];
}

void widen(ValueInfo& type, const ValueInfo& other) {
    type = tensorInfo(type.element, type.shape);
    SymbolicShape& shape = type.shape.value();
    if (type.element != other.element || shape.size() != other.shape.value().size())
        refuse(fmt::format("the inputs decide whether a value is {} or {}", formatType(typeOf(type)),
                           formatType(typeOf(tensorInfo(other.element, other.shape)))));
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        if (!shape[axis].equals(other.shape->at(axis)))
            shape[axis] = {};
    }
}

ValueInfo withNewSizes(ScriptGraph& graph, ValueInfo type) {
    for (SymbolicDim& size : type.shape.value())
        size = size.isUnknown() ? graph.sizeDependingOn({}) : size;
    return type;
}

void append(ScriptGraph& graph, const Datum& list, const Datum& item) {
    const Datum* before = list.sequence();
    if (before == nullptr) {
        list.append(item);
        return;
    }
    ValueInfo member = before->wire().info;
    widen(member, item.wire().info);
    Wire longer =
        graph.applyTyped("SequenceInsert", {before->wire(), item.wire()}, {}, {infoOf(withNewSizes(graph, member))})[0];
    longer.isNumber = item.wire().isNumber;
    const Datum after = *listOf(longer).sequence();
    after.cell->storage->mayBe(*before->cell->storage);
    after.cell->storage->mayBe(*item.cell->storage);
    *list.items = {after};
}

Wire lengthOf(ScriptGraph& graph, const Datum& list) {
    if (list.sequence() == nullptr)
        return integerLiteral(std::ssize(list.list()));
    Wire length = graph.applyTyped("SequenceLength", {list.sequence()->wire()}, {},
                                   {tensorInfo(ElementType::I64, SymbolicShape())})[0];
    length.isNumber = true;
    return length;
}

Datum itemOf(ScriptGraph& graph, const Datum& list, const Wire& index) {
    if (list.sequence() == nullptr && (list.list().empty() || index.asSize().number())) {
        const std::int64_t count = std::ssize(list.list());
        const std::int64_t position = index.asSize().number().value_or(0);
        if (position < -count || position >= count)
            refuse(fmt::format("a list of {} has no item {}", count, position));
        return list.list()[position < 0 ? position + count : position];
    }
    index.asSize();
    const Datum sequence = asSequence(graph, list);
    Wire member =
        graph.applyTyped("SequenceAt", {sequence.wire(), index}, {}, {typeOfMember(graph, sequence.wire())})[0];
    member.isNumber = sequence.wire().isNumber;
    Datum item(member);
    item.cell->storage->mayBe(*sequence.cell->storage);
    return item;
}

Wire joined(ScriptGraph& graph, const Datum& list, std::int64_t axis, bool stacks) {
    const Wire sequence = asSequence(graph, list).wire();
    ValueInfo type = typeOfMember(graph, sequence);
    SymbolicShape& shape = type.shape.value();
    axis = sequence.axis(axis, stacks ? 1 : 0);
    if (stacks)
        shape.insert(shape.begin() + axis, SymbolicDim());
    shape[axis] = graph.sizeDependingOn({});
    return graph.applyTyped("ConcatFromSequence", {sequence}, {{"axis", axis}, {"new_axis", std::int64_t{stacks}}},
                            {type})[0];
}

}  // namespace ember::torchscript::sequences
