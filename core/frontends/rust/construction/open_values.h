#pragma once

#include "core/frontends/rust/language/interpreter.h"

#include <set>

namespace ember::rust {

/// Values by name, as JSON or as a bare word: "8", "[64, 32]", "Gelu". A Vec's length is under "NAME.len", and whether
/// an Option has a value under "NAME.is_some".
using Answers = std::map<std::string, std::string>;

/// Makes the arguments of a call from their types. Each part that nothing settles is an Unknown with a name.
class OpenValues {
public:
    OpenValues(Interpreter& interpreter, const Answers& answers, Location where)
        : m_interpreter(interpreter), m_answers(answers), m_where(where) {}

    /// Says whether a Config's field takes its default. May be empty.
    std::function<bool(const Item& type, const Field& field)> takesDefault;
    /// Is asked first for each part that has no answer. May be empty.
    std::function<std::optional<Value>(const KnownType& type, const std::string& name)> special;

    Value open(const KnownType& type, const std::string& name);
    /// `given` with its Unknowns opened, and with the answers in place of what it has.
    Value filled(const Value& given, const KnownType& type, const std::string& name);
    /// The arguments of a function from `first` on. The fields of a lone struct go by their own names.
    Values arguments(const Callee& callee, const Values& given, std::size_t first = 0);

    /// The parts that an answer can settle, whether one has or not.
    const std::map<std::string, KnownType>& names() const { return m_names; }

private:
    Value opened(const KnownType& type, const std::string& name);
    Value openedFields(Object object, const std::string& name);
    std::optional<Value> answered(const KnownType& type, const std::string& name);

    Interpreter& m_interpreter;
    const Answers& m_answers;
    Location m_where;
    std::map<std::string, KnownType> m_names;
    std::size_t m_depth = 0;
};

bool isIntegerType(const KnownType& type);
bool isRealType(const KnownType& type);
/// Whether a value of the type has a tensor, a Param or a module anywhere in it.
bool holdsTensors(Interpreter& interpreter, const KnownType& type);
/// The default that `#[config(default = …)]` gives a field; null where it has none.
const Expression* defaultOf(const Field& field);

/// The named Unknowns that a value was computed from.
std::vector<const Unknown*> namedSources(const Value& value);
/// The name under which an Unknown of this type is first settled, and the answers to try where there are few.
std::pair<std::string, std::vector<std::string>> questionOn(const Unknown& open);

}  // namespace ember::rust
