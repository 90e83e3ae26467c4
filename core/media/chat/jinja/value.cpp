#include "core/media/chat/jinja/value.h"

#include "core/base/error.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace ember::media::jinja {
namespace {

/// Roughly what the heap takes for a value besides its content.
constexpr std::uint64_t overhead = 96;

thread_local const Progress* watched = nullptr;
thread_local std::uint64_t stepsTaken = 0;
thread_local std::uint64_t bytesHeld = 0;

class Function final : public Object {
public:
    explicit Function(std::function<Value(const Arguments&)> function) : m_function(std::move(function)) {}
    std::string_view typeName() const override { return "function"; }
    Value call(const Arguments& arguments) override { return m_function(arguments); }

private:
    std::function<Value(const Arguments&)> m_function;
    Charge m_charge{2 * overhead};
};

template <typename T, typename Variant>
T* pointerIn(const Variant& content) {
    const auto* pointer = std::get_if<std::shared_ptr<T>>(&content);
    return pointer != nullptr ? pointer->get() : nullptr;
}

std::shared_ptr<const Text> makeText(std::string bytes, bool isMarkup) {
    textLimit.check(bytes.size());
    spendOnBytes(bytes.size());
    auto text = std::make_shared<Text>();
    text->charge.add(bytes.capacity() + overhead);
    text->bytes = std::move(bytes);
    text->isMarkup = isMarkup;
    return text;
}

}  // namespace

Budget::Budget(const Progress& progress) {
    watched = &progress;
    stepsTaken = 0;
}

Budget::~Budget() {
    watched = nullptr;
}

void spend(std::uint64_t steps) {
    constexpr std::uint64_t stride = 4096;
    if (watched != nullptr && (stepsTaken + steps) / stride != stepsTaken / stride)
        watched->checkCancelled();
    stepLimit.check(stepsTaken += steps);
}

void spendOnBytes(std::uint64_t bytes) {
    spend(1 + bytes / 128);
}

Charge::~Charge() {
    bytesHeld -= m_bytes;
}

void Charge::add(std::uint64_t bytes) {
    memoryLimit.check(bytesHeld + bytes);
    bytesHeld += bytes;
    m_bytes += bytes;
}

void raise(std::string cause) {
    fail(ErrorCode::InvalidArgument, std::move(cause));
}

void lack(std::string_view what) {
    fail(ErrorCode::Unsupported, fmt::format("Emberscope's chat templates lack {}", what),
         "Write the prompt out in full, or change the template.");
}

Value::Value(std::string text, bool isMarkup) : m_content(makeText(std::move(text), isMarkup)) {}

Value::Value(std::vector<Value> items, ListKind kind) {
    spend(1 + items.size());
    auto list = std::make_shared<List>();
    list->charge.add(items.capacity() * sizeof(Value) + overhead);
    for (const Value& item : items)
        list->depth = std::max(list->depth, item.depth() + 1);
    limits::nesting.check(list->depth);
    list->items = std::move(items);
    list->kind = kind;
    m_content = std::shared_ptr<const List>(std::move(list));
}

Value Value::dictOf(std::vector<std::pair<Value, Value>> entries) {
    auto dict = std::make_shared<Dict>();
    dict->charge.add(2 * overhead);
    for (auto& [key, value] : entries) {
        dict->depth = std::max({dict->depth, key.depth() + 1, value.depth() + 1});
        const auto [place, isNew] = dict->positions.emplace(keyOf(key), dict->entries.size());
        dict->charge.add(place->first.size() + 2 * overhead);
        if (isNew)
            dict->entries.emplace_back(std::move(key), std::move(value));
        else
            dict->entries[place->second].second = std::move(value);
    }
    limits::nesting.check(dict->depth);
    Value result;
    result.m_content = std::shared_ptr<const Dict>(std::move(dict));
    return result;
}

bool Value::isMarkup() const {
    const Text* text = pointerIn<const Text>(m_content);
    return text != nullptr && text->isMarkup;
}

std::optional<std::int64_t> Value::integer() const {
    if (const auto* whole = std::get_if<std::int64_t>(&m_content))
        return *whole;
    return isBool() ? std::optional<std::int64_t>(std::get<bool>(m_content)) : std::nullopt;
}

std::optional<double> Value::number() const {
    if (const std::optional<std::int64_t> whole = integer())
        return static_cast<double>(*whole);
    return isFloat() ? std::optional(std::get<double>(m_content)) : std::nullopt;
}

const std::string* Value::text() const {
    const Text* text = pointerIn<const Text>(m_content);
    return text != nullptr ? &text->bytes : nullptr;
}

const List* Value::list() const {
    return pointerIn<const List>(m_content);
}

const Dict* Value::dict() const {
    return pointerIn<const Dict>(m_content);
}

Object* Value::object() const {
    return pointerIn<Object>(m_content);
}

const Value& Value::defined() const {
    if (const auto* undefined = std::get_if<Undefined>(&m_content))
        raise(undefined->reason ? undefined->reason->bytes : "a value is undefined");
    return *this;
}

const std::string& Value::textFor(std::string_view user) const {
    if (defined().text() == nullptr)
        raise(fmt::format("'{}' needs a str, not {}", user, typeName()));
    return *text();
}

std::int64_t Value::integerFor(std::string_view user) const {
    const std::optional<std::int64_t> whole = defined().integer();
    if (!whole)
        raise(fmt::format("'{}' needs an int, not {}", user, typeName()));
    return *whole;
}

bool Value::isTrue() const {
    if (const std::optional<double> amount = number())
        return *amount != 0;
    if (text() != nullptr)
        return !text()->empty();
    if (list() != nullptr)
        return list()->kind == ListKind::Generator || !list()->items.empty();
    return dict() != nullptr ? !dict()->entries.empty() : object() != nullptr;
}

std::string_view Value::typeName() const {
    constexpr std::string_view lists[]{"list", "tuple", "range", "a view of a dict", "generator"};
    constexpr std::string_view others[]{"undefined", "None", "bool", "int", "float", "str", "list", "dict", "object"};
    return list() != nullptr     ? lists[static_cast<std::size_t>(list()->kind)]
           : object() != nullptr ? object()->typeName()
                                 : others[m_content.index()];
}

std::size_t Value::depth() const {
    if (list() != nullptr)
        return list()->depth;
    return dict() != nullptr ? dict()->depth : object() != nullptr ? object()->depth : 0;
}

Value undefinedAs(std::string reason) {
    return Undefined{makeText(std::move(reason), false)};
}

const Value* Dict::find(const Value& key) const {
    const auto place = positions.find(keyOf(key));
    return place != positions.end() ? &entries[place->second].second : nullptr;
}

std::vector<const Value*> Arguments::match(std::string_view function, std::initializer_list<std::string_view> names,
                                           std::size_t least) const {
    if (positional.size() > names.size())
        raise(fmt::format("'{}' has too many arguments", function));
    std::vector<const Value*> values(names.size());
    for (std::size_t index = 0; index < positional.size(); ++index)
        values[index] = &positional[index];
    for (const auto& [name, value] : named) {
        const auto index = static_cast<std::size_t>(std::ranges::find(names, name) - names.begin());
        if (index == names.size() || values[index] != nullptr)
            raise(fmt::format("'{}' has no place for the argument '{}'", function, name));
        values[index] = &value;
    }
    for (std::size_t index = 0; index < least; ++index) {
        if (values[index] == nullptr)
            raise(fmt::format("'{}' lacks its argument '{}'", function, names.begin()[index]));
    }
    return values;
}

Value Object::call(const Arguments& /*arguments*/) {
    raise(fmt::format("a {} cannot be called", typeName()));
}

Value functionOf(std::function<Value(const Arguments&)> function, const Value& held) {
    std::shared_ptr<Object> object = std::make_shared<Function>(std::move(function));
    limits::nesting.check(object->depth = held.depth() + 1);
    return object;
}

std::string keyOf(const Value& value) {
    spend();
    if (const std::string* text = value.text()) {
        spendOnBytes(text->size());
        return 's' + *text;
    }
    if (const std::optional<std::int64_t> whole = value.integer())
        return std::to_string(*whole);
    if (const std::optional<double> real = value.number())
        return *real == std::trunc(*real) ? fmt::format("{:.0f}", *real + 0.0) : fmt::format("f{}", *real);
    if (value.isNone() || value.isUndefined())
        return value.isNone() ? "N" : "U";
    if (value.list() == nullptr || value.list()->kind != ListKind::Tuple)
        raise(fmt::format("a {} cannot be a key", value.typeName()));
    std::string key = "(";
    for (const Value& item : value.list()->items) {
        const std::string part = keyOf(item);
        appendText(key, fmt::format("{}:{}", part.size(), part));
    }
    return key;
}

Value elementsOf(const Value& value) {
    Values items;
    if (const List* list = value.list()) {
        if (list->kind != ListKind::Generator)
            return value;
        items.assign(list->items.begin() + static_cast<std::ptrdiff_t>(list->consumed), list->items.end());
        list->consumed = list->items.size();
    } else if (const Dict* dict = value.dict()) {
        for (const auto& entry : dict->entries)
            items.push_back(entry.first);
    } else if (const std::string* text = value.text()) {
        for (std::string_view rest = *text; !rest.empty(); rest.remove_prefix(items.back().text()->size()))
            items.emplace_back(firstCharacter(rest));
    } else if (!value.isUndefined()) {
        raise(fmt::format("{} has no elements to go through", value.typeName()));
    }
    return items;
}

std::int64_t lengthOf(const Value& value) {
    if (const std::string* text = value.text())
        return characterCount(*text);
    if (const List* list = value.list(); list != nullptr && list->kind != ListKind::Generator)
        return std::ssize(list->items);
    if (const Dict* dict = value.dict())
        return std::ssize(dict->entries);
    if (!value.isUndefined())
        raise(fmt::format("{} has no length", value.typeName()));
    return 0;
}

void appendText(std::string& text, std::string_view more) {
    textLimit.check(text.size() + more.size());
    spendOnBytes(more.size());
    text += more;
}

void appendItem(Values& items, Value item) {
    spend();
    memoryLimit.check(bytesHeld + 3 * items.size() * sizeof(Value));
    items.push_back(std::move(item));
}

}  // namespace ember::media::jinja
