#include "core/base/text.h"
#include "core/media/chat/jinja/value.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <compare>

namespace ember::media::jinja {
namespace {

[[noreturn]] void refuseOperands(std::string_view sign, const Value& a, const Value& b) {
    raise(fmt::format("'{}' cannot be applied to {} and {}", sign, a.defined().typeName(), b.defined().typeName()));
}

bool isSequence(const List* list) {
    return list != nullptr && (list->kind == ListKind::List || list->kind == ListKind::Tuple);
}

bool areSequencesOfOneKind(const Value& a, const Value& b) {
    return isSequence(a.list()) && isSequence(b.list()) && a.list()->kind == b.list()->kind;
}

std::partial_ordering order(std::string_view sign, const Value& a, const Value& b) {
    spend();
    if (const auto x = a.integer(), y = b.integer(); x && y)
        return *x <=> *y;
    if (const auto x = a.number(), y = b.number(); x && y)
        return *x <=> *y;
    if (a.text() != nullptr && b.text() != nullptr) {
        spendOnBytes(std::min(a.text()->size(), b.text()->size()));
        return *a.text() <=> *b.text();
    }
    if (!areSequencesOfOneKind(a, b))
        refuseOperands(sign, a, b);
    const Values& left = a.list()->items;
    const Values& right = b.list()->items;
    const auto [x, y] = std::ranges::mismatch(left, right, equal);
    return x == left.end() || y == right.end() ? left.size() <=> right.size() : order(sign, *x, *y);
}

Value calculateReals(std::string_view sign, double a, double b) {
    if (sign == "+" || sign == "-" || sign == "*")
        return sign == "+" ? a + b : sign == "-" ? a - b : a * b;
    if (sign == "**" ? a == 0 && b < 0 : b == 0)
        raise("this divides by zero");
    if (sign == "**" && a < 0 && b != std::trunc(b))
        lack("complex numbers");
    if (sign == "/" || sign == "**")
        return sign == "/" ? a / b : std::pow(a, b);
    double rest = std::fmod(a, b);
    rest = rest == 0 ? std::copysign(0.0, b) : (rest < 0) != (b < 0) ? rest + b : rest;
    return sign == "%" ? rest : std::round((a - rest) / b);
}

Value calculateIntegers(std::string_view sign, std::int64_t a, std::int64_t b) {
    std::int64_t result = 1;
    bool overflows = false;
    if (sign == "+") {
        overflows = __builtin_add_overflow(a, b, &result);
    } else if (sign == "-") {
        overflows = __builtin_sub_overflow(a, b, &result);
    } else if (sign == "*") {
        overflows = __builtin_mul_overflow(a, b, &result);
    } else if (sign == "**" && b >= 0) {
        // Only 0, 1 and -1 get through 64 turns, and for them only the parity counts.
        for (std::int64_t turn = std::min(b, 64 + b % 2); turn > 0 && !overflows; --turn)
            overflows = __builtin_mul_overflow(result, a, &result);
    } else if (sign == "/" || sign == "**" || b == 0) {
        return calculateReals(sign, static_cast<double>(a), static_cast<double>(b));
    } else if (b == -1) {
        return sign == "%" ? Value(std::int64_t{0}) : calculateIntegers("-", 0, a);
    } else {
        const bool roundsUp = a % b != 0 && (a < 0) != (b < 0);
        result = sign == "%" ? a % b + (roundsUp ? b : 0) : a / b - (roundsUp ? 1 : 0);
    }
    if (overflows)
        lack("integers of more than 64 bits");
    return result;
}

Value repeated(const Value& value, std::int64_t count) {
    if (const std::string* text = value.text()) {
        std::string result;
        for (; count > 0 && !text->empty(); --count)
            appendText(result, *text);
        return {std::move(result), value.isMarkup()};
    }
    Values items;
    for (; count > 0 && value.isTrue(); --count) {
        for (const Value& item : value.list()->items)
            appendItem(items, item);
    }
    return {std::move(items), value.list()->kind};
}

Value callDictMethod(const Value& self, const std::string& name, const Arguments& arguments) {
    if (name == "get") {
        const auto given = arguments.match(name, {"key", "default"}, 1);
        const Value* found = self.dict()->find(*given[0]);
        return found != nullptr ? *found : given[1] != nullptr ? *given[1] : None();
    }
    if (name == "fromkeys")
        lack("the method 'fromkeys'");
    arguments.match(name, {});
    if (name == "copy")
        return self;
    Values items;
    for (const auto& [key, value] : self.dict()->entries)
        items.push_back(name == "keys" ? key : name == "values" ? value : Value(Values{key, value}, ListKind::Tuple));
    return {std::move(items), ListKind::View};
}

Value callListMethod(const Value& self, const std::string& name, const Arguments& arguments) {
    if (name == "copy") {
        arguments.match(name, {});
        return self;
    }
    const Value& wanted = *arguments.match(name, {"value"}, 1).front();
    const Values& items = self.list()->items;
    const auto isWanted = [&](const Value& item) { return equal(item, wanted); };
    if (name == "count")
        return std::int64_t{std::ranges::count_if(items, isWanted)};
    const auto found = std::ranges::find_if(items, isWanted);
    if (found == items.end())
        raise("the value is not in the list");
    return std::int64_t{found - items.begin()};
}

Value callMethod(const Value& self, const std::string& name, const Arguments& arguments) {
    if (self.dict() != nullptr)
        return callDictMethod(self, name, arguments);
    if (self.list() != nullptr)
        return callListMethod(self, name, arguments);
    if (!self.isMarkup())
        return callTextMethod(*self.text(), name, arguments);
    if (!isInWordList(name, "strip lstrip rstrip lower upper startswith endswith find count"))
        lack(fmt::format("the method '{}' of a text that is marked as safe", name));
    const Value result = callTextMethod(*self.text(), name, arguments);
    return result.text() != nullptr ? Value(*result.text(), true) : result;
}

/// Python's own attribute, which hides a key of the same name. The sandbox withholds those that would change a value.
std::optional<Value> ownAttribute(const Value& value, const std::string& name) {
    if (Object* object = value.defined().object())
        return object->attribute(name);
    std::string_view methods;
    std::string_view withheld;
    if (value.dict() != nullptr) {
        methods = "get items keys values copy fromkeys";
        withheld = "clear pop popitem setdefault update";
    } else if (const List* list = value.list(); list != nullptr && list->isIndexed()) {
        methods = list->kind == ListKind::List ? "count index copy" : "count index";
        withheld = list->kind == ListKind::List ? "append clear extend insert pop remove reverse sort" : "";
    } else if (value.text() != nullptr) {
        methods =
            "capitalize casefold center count encode endswith expandtabs find format format_map index isalnum "
            "isalpha isascii isdecimal isdigit isidentifier islower isnumeric isprintable isspace istitle isupper "
            "join ljust lower lstrip maketrans partition removeprefix removesuffix replace rfind rindex rjust "
            "rpartition rsplit rstrip split splitlines startswith strip swapcase title translate upper zfill";
    } else if (value.number() && isInWordList(name, "real imag numerator denominator bit_length is_integer")) {
        lack(fmt::format("the attribute '{}' of a number", name));
    }
    spend(1 + methods.size() / 64);
    if (name.empty() || !std::ranges::all_of(name, isWordCharacter))
        return std::nullopt;
    if (isInWordList(name, withheld))
        return undefinedAs(fmt::format("a template may not change a {} with '{}'", value.typeName(), name));
    if (!isInWordList(name, methods))
        return std::nullopt;
    return functionOf([value, name](const Arguments& arguments) { return callMethod(value, name, arguments); }, value);
}

std::optional<Value> ownItem(const Value& value, const Value& key) {
    if (const Dict* dict = value.defined().dict()) {
        const bool isKey = key.dict() == nullptr && key.object() == nullptr &&
                           (key.list() == nullptr || key.list()->kind == ListKind::Tuple);
        const Value* found = isKey ? dict->find(key) : nullptr;
        return found != nullptr ? std::optional(*found) : std::nullopt;
    }
    const std::optional<std::int64_t> given = key.integer();
    if (!given || (value.text() == nullptr && (value.list() == nullptr || !value.list()->isIndexed())))
        return std::nullopt;
    const std::int64_t length = lengthOf(value);
    const std::int64_t index = *given < 0 ? *given + length : *given;
    if (index < 0 || index >= length)
        return std::nullopt;
    return value.text() != nullptr ? sliceOf(value, index, index + 1, None()) : value.list()->items[index];
}

Value missing(const Value& value, const Value& key) {
    const std::string name = key.text() != nullptr ? "'" + shortened(key.text()->substr(0, 200)) + "'"
                             : key.number()        ? repr(key)
                                                   : "such key";
    return undefinedAs(fmt::format("this {} has no {}", value.typeName(), name));
}

/// `text` has `length` characters, and `count` of them are taken.
std::string sliceOfText(std::string_view text, std::int64_t length, std::int64_t first, std::int64_t step,
                        std::int64_t count) {
    const bool isAscii = length == std::ssize(text);
    if (isAscii && step == 1)
        return std::string(text.substr(first, count));
    std::vector<std::uint32_t> starts{0};
    spend(text.size() / 8 + count / 2);
    while (starts.back() < text.size())
        starts.push_back(starts.back() + firstCharacter(text.substr(starts.back())).size());
    std::string result;
    for (std::int64_t taken = 0; taken < count; ++taken)
        result += firstCharacter(text.substr(starts[first + taken * step]));
    return result;
}

}  // namespace

bool equal(const Value& a, const Value& b) {
    spend();
    if ((a.number() && b.number()) || (a.text() != nullptr && b.text() != nullptr))
        return std::is_eq(order("==", a, b));
    if (const List *x = a.list(), *y = b.list(); x != nullptr && y != nullptr) {
        if (x->kind == ListKind::View && y->kind == ListKind::View)
            lack("comparing two views of dicts");
        return x == y || (x->kind == y->kind && x->isIndexed() && std::ranges::equal(x->items, y->items, equal));
    }
    if (const Dict *x = a.dict(), *y = b.dict(); x != nullptr && y != nullptr) {
        return x == y || (x->entries.size() == y->entries.size() && std::ranges::all_of(x->entries, [&](auto& entry) {
                              const Value* other = y->find(entry.first);
                              return other != nullptr && equal(entry.second, *other);
                          }));
    }
    return (a.isNone() && b.isNone()) || (a.isUndefined() && b.isUndefined()) ||
           (a.object() != nullptr && a.object() == b.object());
}

bool contains(const Value& container, const Value& item) {
    if (const std::string* text = container.text())
        return findText(*text, item.textFor("in")) != std::string_view::npos;
    if (const Dict* dict = container.dict())
        return dict->find(item) != nullptr;
    const List* list = container.list();
    if (list == nullptr && !container.isUndefined())
        refuseOperands("in", item, container);
    for (std::size_t index = list != nullptr ? list->consumed : 0; list != nullptr && index < list->items.size();
         ++index) {
        list->consumed += list->kind == ListKind::Generator ? 1 : 0;
        if (equal(list->items[index], item))
            return true;
    }
    return false;
}

bool compare(std::string_view sign, const Value& a, const Value& b) {
    if (sign == "==" || sign == "!=")
        return equal(a, b) == (sign == "==");
    if (sign == "in" || sign == "not in")
        return contains(b, a) == (sign == "in");
    const std::partial_ordering result = order(sign, a, b);
    return (sign.ends_with('=') && std::is_eq(result)) || (sign[0] == '<' ? std::is_lt(result) : std::is_gt(result));
}

Value calculate(std::string_view sign, const Value& a, const Value& b) {
    if (const auto x = a.integer(), y = b.integer(); x && y && sign != "~")
        return calculateIntegers(sign, *x, *y);
    if (const auto x = a.number(), y = b.number(); x && y && sign != "~")
        return calculateReals(sign, *x, *y);
    if (sign == "+" && a.text() != nullptr && b.text() != nullptr) {
        if (a.isMarkup() || b.isMarkup())
            return {escapedForHtml(a) + escapedForHtml(b), true};
        return *a.text() + *b.text();
    }
    if (sign == "~")
        return str(a) + str(b);
    if (sign == "+" && areSequencesOfOneKind(a, b)) {
        Values items = a.list()->items;
        items.insert(items.end(), b.list()->items.begin(), b.list()->items.end());
        return {std::move(items), a.list()->kind};
    }
    if (sign == "%" && a.text() != nullptr) {
        if (a.isMarkup())
            lack("formatting a text that is marked as safe");
        return formatWithPercent(*a.text(), b);
    }
    for (const auto& [value, count] : {std::pair(&a, b.integer()), std::pair(&b, a.integer())}) {
        if (sign == "*" && count && (value->text() != nullptr || isSequence(value->list())))
            return repeated(*value, *count);
    }
    refuseOperands(sign, a, b);
}

Value attributeOf(const Value& value, const std::string& name) {
    const Value key = name;
    std::optional<Value> found = ownAttribute(value, name);
    if (!found)
        found = ownItem(value, key);
    return found ? *found : missing(value, key);
}

Value itemOf(const Value& value, const Value& key) {
    std::optional<Value> found = ownItem(value, key);
    if (!found && key.text() != nullptr && key.text()->size() < 200)
        found = ownAttribute(value, *key.text());
    return found ? *found : missing(value, key);
}

Value sliceOf(const Value& value, const Value& start, const Value& stop, const Value& step) {
    const List* list = value.defined().list();
    if (value.text() == nullptr && (list == nullptr || !list->isIndexed()))
        raise(fmt::format("{} cannot be sliced", value.typeName()));
    const std::int64_t length = lengthOf(value);
    const std::int64_t stride = step.isNone() ? 1 : std::clamp(step.integerFor("slice"), -length - 1, length + 1);
    if (stride == 0)
        raise("the step of a slice cannot be zero");
    const std::int64_t lowest = stride < 0 ? -1 : 0;
    const auto bound = [&](const Value& given, bool isHigh) {
        if (given.isNone())
            return isHigh ? length + lowest : lowest;
        const std::int64_t index = given.integerFor("slice");
        return std::clamp(index < 0 ? index + length : index, lowest, length + lowest);
    };
    const std::int64_t first = bound(start, stride < 0);
    const std::int64_t distance = bound(stop, stride > 0) - first;
    const std::int64_t count = std::max<std::int64_t>((distance + stride + (stride < 0 ? 1 : -1)) / stride, 0);
    if (list == nullptr)
        return {sliceOfText(*value.text(), length, first, stride, count), value.isMarkup()};
    Values items;
    for (std::int64_t taken = 0; taken < count; ++taken)
        items.push_back(list->items[first + taken * stride]);
    return {std::move(items), list->kind};
}

}  // namespace ember::media::jinja
