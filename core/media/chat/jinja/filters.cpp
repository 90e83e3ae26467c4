#include "core/base/text.h"
#include "core/media/chat/jinja/value.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

namespace ember::media::jinja {
namespace {

using Name = std::string_view;
constexpr std::int64_t zero = 0;

bool isSet(const Value* flag) {
    return flag != nullptr && flag->isTrue();
}

bool isGiven(const Value* value) {
    return value != nullptr && !value->isNone();
}

/// Follows a path such as "function.name" or "parts.0".
Value follow(Value value, const Value* path, const Value* fallback = nullptr) {
    if (!isGiven(path))
        return value;
    if (path->text() == nullptr)
        return itemOf(value, *path);
    spend(path->text()->size() / 4);
    for (const std::string_view step : split(*path->text(), '.')) {
        const std::optional<std::int64_t> index =
            step.starts_with('-') ? std::nullopt : parseNumber<std::int64_t>(step);
        value = itemOf(value, index ? Value(*index) : Value(step));
        if (value.isUndefined() && isGiven(fallback))
            value = *fallback;
    }
    return value;
}

Value sortKey(const Value& item, const Value* isCaseSensitive, const Value* path) {
    const Value key = follow(item, path);
    return key.text() != nullptr && !isSet(isCaseSensitive) ? callTextMethod(*key.text(), "lower") : key;
}

Value sortedBy(const Value& items, const std::function<Value(const Value&)>& keyFor, bool isReversed) {
    std::vector<std::pair<Value, Value>> keyed;
    for (const Value& item : items.list()->items)
        keyed.emplace_back(keyFor(item), item);
    // Unlike the standard's sorts, a merge is safe with NaN, which has no place in the order.
    for (std::size_t width = 1; width < keyed.size(); width *= 2) {
        std::vector<std::pair<Value, Value>> merged;
        for (std::size_t start = 0; start < keyed.size(); start += 2 * width) {
            const std::size_t middle = std::min(start + width, keyed.size());
            const std::size_t end = std::min(middle + width, keyed.size());
            for (std::size_t left = start, right = middle; left < middle || right < end;) {
                const bool takesRight =
                    left == middle ||
                    (right < end && compare(isReversed ? ">" : "<", keyed[right].first, keyed[left].first));
                merged.push_back(std::move(keyed[takesRight ? right++ : left++]));
            }
        }
        keyed = std::move(merged);
    }
    Values result;
    for (auto& entry : keyed)
        result.push_back(std::move(entry.second));
    return result;
}

Value pairsOf(const Value& value, Name name) {
    if (value.defined().dict() == nullptr)
        raise(fmt::format("'{}' needs a dict, not {}", name, value.typeName()));
    return attributeOf(value, "items").object()->call({});
}

Value sort(Name name, const Value& value, const Arguments& arguments) {
    if (name == "dictsort") {
        const auto given = arguments.match(name, {"case_sensitive", "by", "reverse"});
        const std::string by = given[1] != nullptr ? str(*given[1]) : "key";
        if (by != "key" && by != "value")
            raise("'dictsort' sorts by 'key' or by 'value'");
        const Value side = std::int64_t{by == "key" ? 0 : 1};
        return sortedBy(
            pairsOf(value, name), [&](const Value& pair) { return sortKey(pair, given[0], &side); }, isSet(given[2]));
    }
    const auto given = arguments.match(name, {"reverse", "case_sensitive", "attribute"});
    const Value paths = given[2] != nullptr && given[2]->text() != nullptr
                            ? callTextMethod(*given[2]->text(), "split", {{","}})
                            : Value(Values{given[2] != nullptr ? *given[2] : None()});
    const auto keyFor = [&](const Value& item) {
        Values keys;
        for (const Value& path : paths.list()->items)
            keys.push_back(sortKey(item, given[1], &path));
        return Value(std::move(keys));
    };
    return sortedBy(elementsOf(value), keyFor, isSet(given[0]));
}

/// min, max and unique.
Value pick(Name name, const Value& value, const Arguments& arguments) {
    const auto given = arguments.match(name, {"case_sensitive", "attribute"});
    const Value items = elementsOf(value);
    std::set<std::string> seen;
    Charge charge;
    Values kept;
    Value best;
    for (const Value& item : items.list()->items) {
        Value key = sortKey(item, given[0], given[1]);
        if (name != "unique") {
            if (kept.empty() || compare(name == "min" ? "<" : ">", key, best)) {
                kept = {item};
                best = std::move(key);
            }
        } else if (const auto [place, isNew] = seen.insert(keyOf(key)); isNew) {
            charge.add(place->size() + 64);
            kept.push_back(item);
        }
    }
    if (name == "unique")
        return {std::move(kept), ListKind::Generator};
    return kept.empty() ? undefinedAs(fmt::format("'{}' was given nothing", name)) : kept[0];
}

Arguments after(const Arguments& arguments, std::size_t count) {
    const std::span rest = std::span(arguments.positional).subspan(count);
    return {{rest.begin(), rest.end()}, arguments.named};
}

Value select(Name name, const Value& value, const Arguments& arguments) {
    const std::size_t paths = name.ends_with("attr") ? 1 : 0;
    if (arguments.positional.size() < paths)
        raise(fmt::format("'{}' lacks the name of an attribute", name));
    const Value* test = arguments.positional.size() > paths ? &arguments.positional[paths] : nullptr;
    const Arguments rest = after(arguments, paths + (test != nullptr ? 1 : 0));
    const Value items = value.isTrue() ? elementsOf(value) : Values();
    Values kept;
    for (const Value& item : items.list()->items) {
        const Value tested = follow(item, paths > 0 ? arguments.positional.data() : nullptr);
        spend();
        if ((test != nullptr ? applyTest(test->textFor(name), tested, rest) : tested.isTrue()) ==
            name.starts_with("select"))
            kept.push_back(item);
    }
    return {std::move(kept), ListKind::Generator};
}

Value map(Name name, const Value& value, const Arguments& arguments) {
    const Value items = value.isTrue() ? elementsOf(value) : Values();
    const bool byFilter = !arguments.positional.empty();
    const auto given = byFilter ? std::vector<const Value*>() : arguments.match(name, {"attribute", "default"}, 1);
    const Arguments rest = after(arguments, byFilter ? 1 : 0);
    // Each 'map' in the arguments of another is one more level of recursion.
    limits::nesting.check(rest.positional.size());
    Values results;
    for (const Value& item : items.list()->items)
        appendItem(results, byFilter ? applyFilter(arguments.positional[0].textFor(name), item, rest)
                                     : follow(item, given[0], given[1]));
    return {std::move(results), ListKind::Generator};
}

Value joinItems(Name name, const Value& value, const Arguments& arguments) {
    const auto given = arguments.match(name, {"d", "attribute"});
    const Value items = elementsOf(value);
    const std::string separator = given[0] != nullptr ? str(*given[0]) : "";
    std::string result;
    std::string_view between;
    for (const Value& item : items.list()->items) {
        appendText(result, std::exchange(between, separator));
        appendText(result, str(follow(item, given[1])));
    }
    return result;
}

Value sum(Name name, const Value& value, const Arguments& arguments) {
    const auto given = arguments.match(name, {"attribute", "start"});
    const Value items = elementsOf(value);
    Value total = given[1] != nullptr ? *given[1] : zero;
    for (const Value& item : items.list()->items) {
        spend();
        total = calculate("+", total, follow(item, given[0]));
    }
    return total;
}

/// The filters of lists that take no arguments.
Value take(Name name, const Value& value, const Arguments& arguments) {
    arguments.match(name, {});
    if (name == "length" || name == "count")
        return lengthOf(value);
    if (name == "items")
        return {value.isUndefined() ? Values() : pairsOf(value, name).list()->items, ListKind::Generator};
    if (name == "reverse" && value.text() != nullptr)
        return sliceOf(value, None(), None(), std::int64_t{-1});
    const List* list = value.list();
    const bool isGenerator = list != nullptr && list->kind == ListKind::Generator;
    if (isGenerator && name == "last")
        raise("a generator has no 'last'; put 'list' before it");
    if (isGenerator && name == "first" && list->consumed < list->items.size())
        return list->items[list->consumed++];
    const Value elements = elementsOf(value);
    const Values& items = elements.list()->items;
    if (name == "list")
        return items;
    if (name == "reverse")
        return {Values(items.rbegin(), items.rend()), isGenerator ? ListKind::List : ListKind::Generator};
    return items.empty() ? undefinedAs(fmt::format("an empty list has no {} item", name))
                         : (name == "first" ? items.front() : items.back());
}

Value orDefault(Name name, const Value& value, const Arguments& arguments) {
    const auto given = arguments.match(name, {"default_value", "boolean"});
    const bool isMissing = value.isUndefined() || (isSet(given[1]) && !value.isTrue());
    return !isMissing ? value : given[0] != nullptr ? *given[0] : "";
}

/// As int() and float() read it.
std::string digitsIn(const std::string& text) {
    const std::string_view inner = withoutTrailingSpace(withoutLeadingSpace(text));
    spend(inner.size() / 4);
    std::string digits;
    for (std::size_t index = inner.starts_with('+') && !inner.starts_with("+-") ? 1 : 0; index < inner.size();
         ++index) {
        const bool isBetween =
            index > 0 && index + 1 < inner.size() && isDigit(inner[index - 1]) && isDigit(inner[index + 1]);
        if (inner[index] != '_' || !isBetween)
            digits += inner[index];
    }
    return digits;
}

Value toNumber(Name name, const Value& value, const Arguments& arguments) {
    const auto given = arguments.match(name, {"default", "base"});
    if (given[1] != nullptr && given[1]->integer() != 10)
        lack("the argument 'base' of 'int'");
    std::optional<std::int64_t> whole = value.defined().integer();
    std::optional<double> real = value.number();
    if (const std::string* text = value.text()) {
        const std::string digits = digitsIn(*text);
        whole = parseNumber<std::int64_t>(digits);
        real = parseNumber<double>(digits);
    }
    if (name == "float")
        return real ? *real : given[0] != nullptr ? *given[0] : 0.0;
    if (!whole && real && std::isfinite(*real)) {
        if (std::abs(*real) >= 0x1p63)
            lack("integers of more than 64 bits");
        whole = static_cast<std::int64_t>(*real);
    }
    return whole ? *whole : given[0] != nullptr ? *given[0] : zero;
}

Value roundNumber(Name name, const Value& value, const Arguments& arguments) {
    const auto given = arguments.match(name, {"precision", "method"});
    const std::optional<double> real = value.defined().number();
    if (!real)
        raise(fmt::format("'{}' needs a number, not {}", name, value.typeName()));
    if (name == "abs")
        return value.isFloat() ? Value(std::abs(*real)) : calculate(*real < 0 ? "-" : "+", zero, value);
    const std::int64_t places = given[0] != nullptr ? given[0]->integerFor(name) : 0;
    const std::string method = given[1] != nullptr ? str(*given[1]) : "common";
    if (places < 0 || places > 15 || !isOneOf(method, {"common", "ceil", "floor"}))
        lack("this way to round");
    if (method == "common")
        return value.isFloat() ? parseNumber<double>(fmt::format("{:.{}f}", *real, places)).value_or(*real)
                               : calculate("+", zero, value);
    const double scale = std::pow(10.0, static_cast<double>(places));
    return (method == "ceil" ? std::ceil(*real * scale) : std::floor(*real * scale)) / scale + 0.0;
}

/// Jinja's own, for which a word starts after a blank, a dash or a bracket.
std::string titled(std::string_view text) {
    std::string result;
    for (bool startsWord = true; !text.empty();) {
        const std::string character(firstCharacter(text));
        appendText(result, str(callTextMethod(character, startsWord ? "upper" : "lower")));
        startsWord = withoutLeadingSpace(character).empty() || isOneOf(character, {"-", "(", "{", "[", "<"});
        text.remove_prefix(character.size());
    }
    return result;
}

Value changeText(Name name, const Value& value, const Arguments& arguments) {
    const std::string text = str(value);
    if (name == "replace") {
        const auto given = arguments.match(name, {"old", "new", "count"}, 2);
        return callTextMethod(text, name,
                              {{str(*given[0]), str(*given[1]), isGiven(given[2]) ? *given[2] : std::int64_t{-1}}});
    }
    if (name == "format") {
        const auto& [positional, named] = arguments;
        return calculate("%", {text, value.isMarkup()},
                         named.empty() ? Value(positional, ListKind::Tuple)
                                       : Value::dictOf({named.begin(), named.end()}));
    }
    if (isOneOf(name, {"trim", "lower", "upper", "capitalize"}))
        return {str(callTextMethod(text, name == "trim" ? "strip" : name, arguments)), value.isMarkup()};
    if (name == "center") {
        const Value* width = arguments.match(name, {"width"}).front();
        return {str(callTextMethod(text, name, {{width != nullptr ? *width : std::int64_t{80}}})), value.isMarkup()};
    }
    arguments.match(name, {});
    if (name == "title")
        return titled(text);
    return {name == "e" || name == "escape" ? escapedForHtml(value) : text, name != "string" || value.isMarkup()};
}

Value indent(Name name, const Value& value, const Arguments& arguments) {
    const auto given = arguments.match(name, {"width", "first", "blank"});
    const Value width = given[0] != nullptr ? *given[0] : std::int64_t{4};
    const std::string margin = str(width.text() != nullptr ? width : calculate("*", " ", width));
    const Value lines = callTextMethod(value.textFor(name) + "\n", "splitlines");
    std::string result;
    bool isFirst = true;
    for (const Value& line : lines.list()->items) {
        result += isFirst ? "" : "\n";
        if (std::exchange(isFirst, false) ? isSet(given[1]) : isSet(given[2]) || line.isTrue())
            appendText(result, margin);
        appendText(result, *line.text());
    }
    return {std::move(result), value.isMarkup()};
}

using Filter = Value (*)(Name, const Value&, const Arguments&);

Filter filterNamed(Name name) {
    static const std::map<Name, Filter> filters = [] {
        const std::pair<Name, Filter> families[]{
            {"sort dictsort", sort},
            {"min max unique", pick},
            {"select reject selectattr rejectattr", select},
            {"map", map},
            {"join", joinItems},
            {"sum", sum},
            {"length count items list first last reverse", take},
            {"default d", orDefault},
            {"int float", toNumber},
            {"round abs", roundNumber},
            {"trim lower upper capitalize title center replace format string safe escape e", changeText},
            {"indent", indent},
            {"tojson", [](Name, const Value& value, const Arguments& arguments) { return toJson(value, arguments); }}};
        std::map<Name, Filter> all;
        for (const auto& [names, filter] : families) {
            for (const Name each : split(names, ' '))
                all[each] = filter;
        }
        return all;
    }();
    const auto found = filters.find(name);
    return found != filters.end() ? found->second : nullptr;
}

std::optional<bool> isOfType(Name name, const Value& value) {
    const List* list = value.list();
    const bool isCollection = value.isUndefined() || value.text() != nullptr || value.dict() != nullptr;
    const std::pair<Name, bool> types[]{
        {"defined", !value.isUndefined()},
        {"undefined", value.isUndefined()},
        {"none", value.isNone()},
        {"string", value.text() != nullptr},
        {"mapping", value.dict() != nullptr},
        {"iterable", isCollection || list != nullptr},
        {"sequence", isCollection || (list != nullptr && list->isIndexed())},
        {"boolean", value.isBool()},
        {"true", value.isBool() && value.isTrue()},
        {"false", value.isBool() && !value.isTrue()},
        {"number", value.number().has_value()},
        {"integer", value.integer() && !value.isBool()},
        {"float", value.isFloat()},
        {"escaped", value.isMarkup()},
        {"callable", value.isUndefined() || (value.object() != nullptr && value.object()->isCallable())}};
    const auto* found = std::ranges::find(types, name, &std::pair<Name, bool>::first);
    return found != std::end(types) ? std::optional(found->second) : std::nullopt;
}

}  // namespace

Value applyFilter(std::string_view name, const Value& value, const Arguments& arguments) {
    const Filter filter = filterNamed(name);
    if (filter == nullptr)
        lack(fmt::format("the filter '{}'", shortened(std::string(name))));
    spend(2);
    return filter(name, value, arguments);
}

bool applyTest(std::string_view name, const Value& value, const Arguments& arguments) {
    spend(2);
    if (const std::optional<bool> result = isOfType(name, value)) {
        arguments.match(name, {});
        return *result;
    }
    if (name == "odd" || name == "even")
        return equal(calculate("%", value, std::int64_t{2}), name == "odd");
    if (name == "lower" || name == "upper")
        return callTextMethod(str(value), name == "lower" ? "islower" : "isupper", arguments).isTrue();
    const auto other = [&]() -> const Value& { return *arguments.match(name, {"other"}, 1).front(); };
    if (name == "divisibleby")
        return equal(calculate("%", value, other()), zero);
    if (name == "sameas" && (other().isBool() || other().isNone()))
        return value.typeName() == other().typeName() && equal(value, other());
    for (const Name names : {"== eq equalto", "!= ne", "< lt lessthan", "<= le", "> gt greaterthan", ">= ge", "in"}) {
        if (std::ranges::count(split(names, ' '), name) > 0)
            return compare(names.substr(0, names.find(' ')), value, other());
    }
    lack(fmt::format("the test '{}'{}", shortened(std::string(name)), name == "sameas" ? " for such values" : ""));
}

}  // namespace ember::media::jinja
