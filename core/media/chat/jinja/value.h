#pragma once

#include "core/base/limits.h"
#include "core/base/progress.h"

#include <functional>
#include <map>
#include <memory>
#include <span>
#include <variant>
#include <vector>

/// Jinja as transformers sets it up for chat templates. Values behave as Python's do.
namespace ember::media::jinja {

inline constexpr Limit templateBytes{"bytes in a chat template", 1 << 20};
inline constexpr Limit stepLimit{"steps of a chat template", 20'000'000};
inline constexpr Limit depthLimit{"nested steps of a chat template", 600};
inline constexpr Limit textLimit{"bytes in a text of a chat template", 16 << 20};
inline constexpr Limit memoryLimit{"bytes of a chat template's values", 256 << 20};

/// Counts this thread's steps while it lives.
class Budget {
public:
    explicit Budget(const Progress& progress);
    ~Budget();
    Budget(const Budget&) = delete;
    Budget& operator=(const Budget&) = delete;
};
void spend(std::uint64_t steps = 1);
/// For a copy of so many bytes, or a quick look at each.
void spendOnBytes(std::uint64_t bytes);

/// Counts against the memory limit while it lives.
class Charge {
public:
    explicit Charge(std::uint64_t bytes = 0) { add(bytes); }
    ~Charge();
    Charge(const Charge&) = delete;
    Charge& operator=(const Charge&) = delete;
    void add(std::uint64_t bytes);

private:
    std::uint64_t m_bytes = 0;
};

/// Python would raise an exception.
[[noreturn]] void raise(std::string cause);
/// Python would go on. `what` is a noun: "the filter 'groupby'".
[[noreturn]] void lack(std::string_view what);

struct Text;
struct List;
struct Dict;
struct Object;

struct Undefined {
    std::shared_ptr<const Text> reason;
};
struct None {};

/// A generator is always true, has no length, and gives each element once. A view is one of a dict.
enum class ListKind { List, Tuple, Range, View, Generator };

class Value {
public:
    Value() = default;
    Value(Undefined value) : m_content(std::move(value)) {}
    Value(None value) : m_content(value) {}
    Value(bool value) : m_content(value) {}
    Value(std::int64_t value) : m_content(value) {}
    Value(double value) : m_content(value) {}
    Value(std::string text, bool isMarkup = false);
    Value(std::string_view text) : Value(std::string(text)) {}
    Value(const char* text) : Value(std::string(text)) {}
    Value(std::vector<Value> items, ListKind kind = ListKind::List);
    Value(std::shared_ptr<Object> object) : m_content(std::move(object)) {}
    /// A later value of a key replaces an earlier one.
    static Value dictOf(std::vector<std::pair<Value, Value>> entries);

    bool isUndefined() const { return std::holds_alternative<Undefined>(m_content); }
    bool isNone() const { return std::holds_alternative<None>(m_content); }
    bool isBool() const { return std::holds_alternative<bool>(m_content); }
    bool isFloat() const { return std::holds_alternative<double>(m_content); }
    bool isMarkup() const;
    /// A truth is 0 or 1, as in Python.
    std::optional<std::int64_t> integer() const;
    std::optional<double> number() const;
    // Each is null for a value of another type.
    const std::string* text() const;
    const List* list() const;
    const Dict* dict() const;
    Object* object() const;

    /// Fails with the reason for which it is undefined.
    const Value& defined() const;
    /// Fails, naming `user`, for a value of another type.
    const std::string& textFor(std::string_view user) const;
    std::int64_t integerFor(std::string_view user) const;

    bool isTrue() const;
    std::string_view typeName() const;
    std::size_t depth() const;

private:
    std::variant<Undefined, None, bool, std::int64_t, double, std::shared_ptr<const Text>, std::shared_ptr<const List>,
                 std::shared_ptr<const Dict>, std::shared_ptr<Object>>
        m_content;
};
using Values = std::vector<Value>;

Value undefinedAs(std::string reason);

struct Text {
    std::string bytes;
    bool isMarkup = false;  ///< From the filter `safe`: whatever is added to it gets HTML's escapes.
    Charge charge;
};

struct List {
    Values items;
    ListKind kind = ListKind::List;
    std::size_t depth = 1;
    mutable std::size_t consumed = 0;  ///< Of a generator.
    Charge charge;

    bool isIndexed() const { return kind != ListKind::View && kind != ListKind::Generator; }
};

struct Dict {
    std::vector<std::pair<Value, Value>> entries;
    std::map<std::string, std::size_t> positions;  ///< By `keyOf`.
    std::size_t depth = 1;
    Charge charge;

    const Value* find(const Value& key) const;
};

/// What a call was given. A function takes its parameters by position or by name.
struct Arguments {
    Values positional;
    std::vector<std::pair<std::string, Value>> named;

    /// One value for each name; null where none was given. Fails for any other argument, or with fewer than `least`.
    std::vector<const Value*> match(std::string_view function, std::initializer_list<std::string_view> names,
                                    std::size_t least = 0) const;
};

/// A namespace, a loop, a macro or a function.
struct Object {
    virtual ~Object() = default;
    virtual std::string_view typeName() const = 0;
    virtual std::optional<Value> attribute(std::string_view /*name*/) { return std::nullopt; }
    virtual bool isCallable() const { return true; }
    virtual Value call(const Arguments& arguments);

    std::size_t depth = 1;  ///< Of the values that it keeps alive.
};
/// `held` is the value that the function has captured, if any.
Value functionOf(std::function<Value(const Arguments&)> function, const Value& held = {});

// value.cpp
/// Equal for values that are one key of a dict. Fails for a list or a dict.
std::string keyOf(const Value& value);
/// The elements, characters or keys. It uses up a generator.
Value elementsOf(const Value& value);
std::int64_t lengthOf(const Value& value);
/// Adds to a text under the limits.
void appendText(std::string& text, std::string_view more);
/// Adds to a list under the limits.
void appendItem(Values& items, Value item);

// printing.cpp
std::string str(const Value& value);
std::string repr(const Value& value);
std::string escapedForHtml(const Value& value);
Value toJson(const Value& value, const Arguments& arguments);
Value formatWithPercent(const std::string& pattern, const Value& operand);
Value formatWithBraces(const std::string& pattern, const Arguments& arguments);

// operators.cpp
bool equal(const Value& a, const Value& b);
bool contains(const Value& container, const Value& item);
/// "==", "<", "in", "not in" and so on.
bool compare(std::string_view sign, const Value& a, const Value& b);
/// "+", "//", "~" and so on.
Value calculate(std::string_view sign, const Value& a, const Value& b);
Value attributeOf(const Value& value, const std::string& name);
Value itemOf(const Value& value, const Value& key);
/// Each bound is an integer or none.
Value sliceOf(const Value& value, const Value& start, const Value& stop, const Value& step);

// strings.cpp
/// The first character of a text that is not empty. A stray byte is one.
std::string_view firstCharacter(std::string_view text);
char32_t codeOf(std::string_view character);
std::string characterOf(char32_t code);
std::int64_t characterCount(std::string_view text);
/// As `find` of a string does, under the limit on steps.
std::size_t findText(std::string_view text, std::string_view part, std::size_t from = 0);
std::string_view withoutLeadingSpace(std::string_view text);
std::string_view withoutTrailingSpace(std::string_view text);
Value callTextMethod(const std::string& text, std::string_view name, const Arguments& arguments = {});

// filters.cpp
Value applyFilter(std::string_view name, const Value& value, const Arguments& arguments);
bool applyTest(std::string_view name, const Value& value, const Arguments& arguments);

}  // namespace ember::media::jinja
