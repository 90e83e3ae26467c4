#include "core/frontends/rust/library/support.h"

#include "core/base/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace ember::rust {

Builtins standardBuiltins() {
    using namespace standard;
    Builtins builtins;
    for (const auto add : {addAdapters, addCells, addComparisons, addConsumers, addConversions, addIntegers,
                           addFormatting, addMaps, addReals, addSlices, addSources, addStrings, addVectors})
        add(builtins);
    return builtins;
}

}  // namespace ember::rust

namespace ember::rust::standard {

void Table::add(std::string_view names, Value (*run)(Invocation&), unsigned traits) const {
    for (const std::string_view owner : split(m_owners, ' ')) {
        for (const std::string_view name : split(names, ' '))
            m_builtins.push_back({owner, name, run, traits});
    }
}

void panic(const std::string& cause) {
    fail(ErrorCode::Unsupported, "the code panics: " + cause);
}

void refuse(Interpreter& interpreter, const Value& value, std::string_view wanted) {
    if (value.unknown() != nullptr || value.size() != nullptr)
        throw Undecided(value.plain(), interpreter.here());
    fail(ErrorCode::Unsupported, fmt::format("{} is needed here, but this is {}", wanted, value.describe()));
}

Value some(Interpreter& interpreter, Value value) {
    return interpreter.make("Option", "Some", {std::move(value)});
}

Value none(Interpreter& interpreter) {
    return interpreter.make("Option", "None", {});
}

Value optionOf(Interpreter& interpreter, std::optional<Value> value) {
    return value ? some(interpreter, std::move(*value)) : none(interpreter);
}

Value ok(Interpreter& interpreter, Value value) {
    return interpreter.make("Result", "Ok", {std::move(value)});
}

Value err(Interpreter& interpreter, Value value) {
    return interpreter.make("Result", "Err", {std::move(value)});
}

std::optional<Value> payloadOf(Interpreter& interpreter, const Value& value) {
    if (!isStandard(value, "Option") && !isStandard(value, "Result"))
        refuse(interpreter, value, "an Option or a Result");
    if (value.is("None") || value.is("Err"))
        return std::nullopt;
    return value.object()->fields.at(0);
}

bool isStandard(const Value& value, std::string_view type) {
    const Object* object = value.object();
    return object != nullptr && object->type->name == type && object->type->where.file->isLibrary();
}

const Value& receiver(const Invocation& call) {
    return passed(call, 0);
}

const Value& passed(const Invocation& call, std::size_t index) {
    return index < call.arguments.size() ? call.arguments[index] : call[index];
}

std::size_t countOf(Interpreter& interpreter, const Value& value) {
    const std::int64_t count = interpreter.integer(value);
    if (count < 0)
        panic(fmt::format("{} is no length or position", count));
    return static_cast<std::size_t>(count);
}

Value countValue(std::size_t count) {
    return integerValue(static_cast<std::int64_t>(count));
}

const KnownType& resultType(const Invocation& call) {
    return !call.generics.empty() && call.generics.front().isKnown() ? call.generics.front() : call.expected;
}

Reference referenceTo(const Value& value) {
    const Reference* reference = std::get_if<Reference>(&value);
    return reference != nullptr ? *reference : Reference{std::make_shared<Value>(value), {}};
}

Reference partOf(Reference whole, std::size_t index) {
    whole.steps.push_back(index);
    return whole;
}

Value replaceAt(const Reference& place, Value value) {
    const std::size_t depth = depthOf(value);
    Value old = std::exchange(place.change(), std::move(value));
    place.deepen(depth);
    return old;
}

void deepen(const Reference& whole, std::span<const Value> items) {
    std::size_t depth = 0;
    for (const Value& item : items)
        depth = std::max(depth, depthOf(item));
    whole.deepen(depth + 1);
}

Value Slice::part(std::size_t from, std::size_t to) const {
    auto slice = std::make_shared<Slice>(*this);
    slice->begin = begin + from;
    slice->end = begin + to;
    return NativePtr(std::move(slice));
}

Slice sliceOf(Interpreter& interpreter, const Value& value) {
    const std::size_t size = itemsOf(interpreter, value).size();
    if (const auto* slice = value.native<Slice>())
        return *slice;
    Slice slice;
    slice.whole = referenceTo(value);
    slice.end = size;
    return slice;
}

Items itemsOf(Interpreter& interpreter, const Value& value) {
    const auto* slice = value.native<Slice>();
    const Value& whole = slice != nullptr ? slice->whole.get().plain() : value.plain();
    const auto* sequence = std::get_if<Sequence>(&whole);
    if (sequence == nullptr)
        refuse(interpreter, whole, "an array or a Vec");
    const std::span<const Value> all(*sequence->items);
    if (slice == nullptr)
        return {all, sequence->items};
    if (slice->end > all.size())
        fail(ErrorCode::Unsupported, "this slice has outlived its items");
    return {all.subspan(slice->begin, slice->size()), sequence->items};
}

Values& itemsToChange(Interpreter& interpreter, Value& sequence) {
    const auto* reference = std::get_if<Reference>(&sequence);
    auto* held = std::get_if<Sequence>(reference != nullptr ? &reference->change() : &sequence);
    if (held == nullptr)
        refuse(interpreter, sequence, "an array or a Vec");
    if (held->items.use_count() > 1) {
        allocate(interpreter, held->items->size());
        held->items = std::make_shared<Values>(*held->items);
    }
    return const_cast<Values&>(*held->items);
}

void allocate(Interpreter& interpreter, std::size_t count, std::size_t present) {
    mostItems.check(count);
    mostItems.check(count + present);
    interpreter.spend(count);
}

Value copyOf(Interpreter& interpreter, std::span<const Value> items) {
    allocate(interpreter, items.size());
    return listValue(Values(items.begin(), items.end()));
}

std::optional<std::pair<std::size_t, std::size_t>> boundsOf(Interpreter& interpreter, const Value& range,
                                                            std::size_t length) {
    const Object* object = range.object();
    if (object == nullptr || !object->type->name.starts_with("Range") || !isStandard(range, object->type->name))
        refuse(interpreter, range, "a range");
    const Value* start = object->find("start");
    const Value* last = object->find("end");
    const std::size_t begin = start != nullptr ? countOf(interpreter, *start) : 0;
    std::size_t end = last != nullptr ? countOf(interpreter, *last) : length;
    if (object->type->name.ends_with("Inclusive"))
        ++end;
    return begin <= end && end <= length ? std::optional(std::pair(begin, end)) : std::nullopt;
}

std::pair<std::size_t, std::size_t> boundsWithin(Interpreter& interpreter, const Value& range, std::size_t length) {
    const auto bounds = boundsOf(interpreter, range, length);
    if (!bounds)
        panic(fmt::format("the range is out of bounds for a length of {}", length));
    return *bounds;
}

Value defaultValue(Interpreter& interpreter, const KnownType& type) {
    if (!type.isKnown())
        return interpreter.unknown("the type of this default value is not written nearby");
    return interpreter.callAssociated(type, "default", {});
}

Value textValue(Interpreter& interpreter, std::string text) {
    mostText.check(text.size());
    interpreter.spend(text.size() / 8);
    return text;
}

}  // namespace ember::rust::standard
