#include "core/frontends/rust/language/value.h"

#include "core/base/text.h"
#include "core/frontends/rust/language/limits.h"
#include "core/frontends/rust/tensors/tracer.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

namespace ember::rust {
namespace {

/// An Unknown that is deeper than this keeps only the named Unknowns that it came from.
constexpr std::size_t longestHistory = 64;

template <typename T>
const T* heldBy(const Value& value) {
    const auto* pointer = std::get_if<std::shared_ptr<const T>>(&value.plain());
    return pointer != nullptr ? pointer->get() : nullptr;
}

std::size_t depthAround(const Values& parts) {
    std::size_t depth = 0;
    for (const Value& part : parts)
        depth = std::max(depth, depthOf(part));
    return depth + 1;
}

Value sequenceValue(bool isTuple, Values items) {
    const std::size_t depth = depthAround(items);
    language::limit::valueDepth.check(depth);
    return Sequence{isTuple, std::make_shared<Values>(std::move(items)), depth};
}

Values namedAmong(const Values& operands) {
    constexpr std::size_t mostLists = 256;
    constexpr std::size_t mostNamed = 16;
    Values named;
    std::set<const Values*> seen;
    std::vector<const Values*> waiting{&operands};
    for (std::size_t next = 0; next < std::min(waiting.size(), mostLists); ++next) {
        for (std::size_t index = 0; index < std::min(waiting[next]->size(), mostLists); ++index) {
            const Value& value = (*waiting[next])[index];
            const Unknown* unknown = value.unknown();
            const Values* parts = unknown != nullptr          ? &unknown->operands
                                  : value.object() != nullptr ? &value.object()->fields
                                                              : value.items();
            if (parts == nullptr || !seen.insert(parts).second)
                continue;
            if (unknown == nullptr || unknown->name.empty())
                waiting.push_back(parts);
            else if (named.size() < mostNamed)
                named.push_back(value.plain());
        }
    }
    return named;
}

std::string withArticle(std::string_view noun) {
    const bool isVowel = !noun.empty() && std::string_view("AEIOaeio").find(noun.front()) != std::string_view::npos;
    return fmt::format("{} {}", isVowel ? "an" : "a", noun);
}

}  // namespace

const KnownType& KnownType::argument(std::size_t index) const {
    static const KnownType unknown;
    return index < arguments.size() ? arguments[index] : unknown;
}

std::string KnownType::text() const {
    if (name == "const" || name.empty())
        return number ? std::to_string(*number) : "_";
    std::string inner;
    for (const KnownType& each : arguments)
        inner += (inner.empty() ? "" : ", ") + each.text();
    if (name == "()")
        return "(" + inner + ")";
    if (name == "[]")
        return number ? fmt::format("[{}; {}]", argument(0).text(), *number) : "[" + argument(0).text() + "]";
    return inner.empty() ? name : fmt::format("{}<{}>", name, inner);
}

const Value* Object::find(std::string_view field) const {
    const auto index =
        static_cast<std::size_t>(std::ranges::find(declared(), field, &Field::name) - declared().begin());
    return index < std::min(fields.size(), declared().size()) ? &fields[index] : nullptr;
}

Value::Value() noexcept = default;
Value::Value(const Value& other) = default;
Value::Value(Value&& other) noexcept = default;
Value::~Value() = default;

// `other` may be a part of this value, so it is taken out first.
Value& Value::operator=(const Value& other) {
    return *this = Value(other);
}

Value& Value::operator=(Value&& other) noexcept {
    Value taken(std::move(other));
    variant::operator=(std::move(taken));
    return *this;
}

const Value& Value::plain() const {
    const Reference* reference = std::get_if<Reference>(this);
    return reference != nullptr ? reference->get() : *this;
}

const bool* Value::flag() const {
    return std::get_if<bool>(&plain());
}

const Integer* Value::integer() const {
    return std::get_if<Integer>(&plain());
}

const Real* Value::real() const {
    return std::get_if<Real>(&plain());
}

const std::string* Value::text() const {
    return std::get_if<std::string>(&plain());
}

const Size* Value::size() const {
    return heldBy<Size>(*this);
}

const TensorValue* Value::tensor() const {
    return heldBy<TensorValue>(*this);
}

const Values* Value::items() const {
    const Sequence* sequence = std::get_if<Sequence>(&plain());
    return sequence != nullptr ? sequence->items.get() : nullptr;
}

const Object* Value::object() const {
    return heldBy<Object>(*this);
}

const Unknown* Value::unknown() const {
    return heldBy<Unknown>(*this);
}

bool Value::is(std::string_view name) const {
    const Object* held = object();
    return held != nullptr && (held->type->name == name || (held->variant != nullptr && held->variant->name == name));
}

std::string Value::describe() const {
    constexpr std::size_t longestText = 80;
    if (flag() != nullptr)
        return *flag() ? "true" : "false";
    if (integer() != nullptr)
        return fmt::format("the number {}", integer()->value);
    if (real() != nullptr)
        return "the number " + formatNumber(real()->value);
    if (text() != nullptr)
        return text()->size() <= longestText ? "\"" + *text() + "\"" : "a long text";
    if (size() != nullptr)
        return "the size " + Tracer::dimOf(size()->traced).text();
    if (tensor() != nullptr)
        return tensor()->open != nullptr ? "a tensor" : tensor()->traced.item.describe();
    if (const Sequence* sequence = std::get_if<Sequence>(&plain()))
        return fmt::format("a {} of {}", sequence->isTuple ? "tuple" : "list", sequence->items->size());
    if (const Object* held = object())
        return held->variant != nullptr ? held->type->name + "::" + held->variant->name : withArticle(held->type->name);
    if (const Native* held = native<Native>())
        return withArticle(held->typeName());
    if (const Unknown* open = unknown())
        return !open->name.empty() ? "'" + open->name + "'" : "a value that is not known";
    return "()";
}

Value integerValue(std::int64_t value, std::string_view type) {
    return Integer{value, type};
}

Value tensorValue(Traced traced) {
    return std::make_shared<const TensorValue>(TensorValue{std::move(traced)});
}

Value sizeValue(Traced traced) {
    if (const std::optional<std::int64_t> number = Tracer::dimOf(traced).number())
        return integerValue(*number);
    return std::make_shared<const Size>(Size{std::move(traced)});
}

Value listValue(Values items) {
    return sequenceValue(false, std::move(items));
}

Value tupleValue(Values items) {
    return items.empty() ? Value() : sequenceValue(true, std::move(items));
}

Value objectValue(Object object) {
    object.depth = depthAround(object.fields);
    language::limit::valueDepth.check(object.depth);
    return ObjectPtr(std::make_shared<Object>(std::move(object)));
}

Value unknownValue(Unknown unknown) {
    // The variable may be given this very Unknown.
    for (Value& operand : unknown.operands) {
        if (std::holds_alternative<Reference>(operand))
            operand = operand.plain();
    }
    if (depthAround(unknown.operands) > longestHistory) {
        unknown.operands = namedAmong(unknown.operands);
        unknown.sign.clear();
    }
    unknown.depth = depthAround(unknown.operands);
    return std::make_shared<const Unknown>(std::move(unknown));
}

std::size_t depthOf(const Value& value) {
    const Value& plain = value.plain();
    const std::size_t own = &plain != &value ? 1 : 0;
    if (const Sequence* sequence = std::get_if<Sequence>(&plain))
        return own + sequence->depth;
    if (const ObjectPtr* object = std::get_if<ObjectPtr>(&plain))
        return own + (*object)->depth;
    if (const NativePtr* native = std::get_if<NativePtr>(&plain))
        return own + (*native)->depth;
    if (const UnknownPtr* unknown = std::get_if<UnknownPtr>(&plain))
        return own + (*unknown)->depth;
    return own;
}

Undecided::Undecided(const Value& open, Location at) : value(open.plain()), where(at) {
    if (const Unknown* unknown = value.unknown(); unknown != nullptr && unknown->size != nullptr)
        value = Value(unknown->size);
}

}  // namespace ember::rust
