#pragma once

#include "core/frontends/rust/language/builtin.h"
#include "core/frontends/rust/tensors/tracer.h"
#include "core/rust/project.h"

namespace ember::rust {

/// A function with what its `Self` and its generic parameters stand for.
struct Callee {
    const Item* function = nullptr;
    KnownType self;
    std::map<std::string, KnownType> generics;
};

/// Carries out Rust code on Values, under limits. Nothing leaves it: a call into another crate, or of the system, gives
/// an Unknown, and makes Unknowns of what it could have changed. Operations on tensors go to the tracer.
///
/// Names that lead to `std`, `core`, `alloc` or one of Burn's crates are looked up by their last segments, first among
/// the items of our library (the Rust files in library/), and then among the builtins.
class Interpreter {
public:
    enum class Mode {
        /// Fails at the first thing that cannot be followed, and throws Undecided.
        Strict,
        /// As Strict, but a call that takes a tensor and cannot be followed gives `Tracer::standIn`, and a statement
        /// that
        /// fails is left out, so that the sketch has all the rest.
        Sketching,
        /// For a whole program, to see how it builds its model. Never fails unless it is cancelled: what cannot be
        /// followed is an Unknown, of its declared type where it has one. Each arm of an undecided branch is run, as is
        /// a closure that is handed to foreign code, and the body of an undecided loop once. What they assign, or give
        /// differently, is unknown afterwards. Long loops are given up in the same way.
        Exploring,
    };

    /// Is told what a program does while it is explored.
    struct Observer {
        /// After each call of one of the project's functions, with the arguments as they were before it.
        std::function<void(const Callee&, const Values& arguments, const Value& result, Location)> called;
        /// Each value that is handed to foreign code, or to a builtin of "Module" such as `load_record`.
        std::function<void(const Value&, Location)> used;
        /// Is asked whenever a struct of the project is made, or an Unknown of one. What it gives is used instead.
        std::function<std::optional<Value>(const Item& type)> replace;
    };

    Interpreter(const Project& project, Tracer& tracer, Progress& progress, Mode mode, Observer observer = {});
    ~Interpreter();

    Tracer& tracer() const;
    /// Whether the code is for Burn 0.`minor` or a later release.
    bool since(int minor) const;
    /// What is being carried out in the user's source, also while our library runs.
    Location here() const;

    Value call(const Callee& callee, Values arguments, const KnownType& expected = {});
    /// A closure, a function's name, or the name of a tuple struct or a variant.
    Value call(const Value& callable, Values arguments, const KnownType& expected = {});
    /// The receiver is the first argument.
    Value callMethod(std::string_view name, Values arguments, const KnownType& expected = {});
    /// Whether the project or our library writes this method for the value's type in Rust.
    bool implements(const Value& value, std::string_view method);
    /// `Type::name(…)`, derived functions such as `default` and a Config's `new` included.
    Value callAssociated(const KnownType& type, std::string_view name, Values arguments);
    /// As the code `left sign right` would.
    Value apply(std::string_view sign, const Value& left, const Value& right);
    /// An expression with no variables, such as a Config's default.
    Value evaluate(const Expression& expression, const Module& from, const KnownType& expected = {});

    /// The type as it is written in an item, with what `callee` says of `Self` and the generic parameters.
    KnownType typeOf(const Type& written, const Item& within, const Callee& callee = {});
    KnownType typeOf(const Value& value);
    /// The type of the field at `index` of `Object::declared`.
    KnownType typeOfField(const Object& object, std::size_t index);
    /// The value as it is once it has met a type: a literal gets the type, and an open tensor its rank and kind.
    Value settled(Value value, const KnownType& type);
    /// An object of our library: ("Option", "Some", {x}), ("Range", "", {start, end}).
    Value make(std::string_view type, std::string_view variant, Values fields);
    /// An Unknown that blames `here()`.
    Value unknown(std::string cause, Values operands = {});
    /// The variable of a Cell or a Mutex. Once the model is constructed, each interpreter works on its own copy.
    std::shared_ptr<Value> variableOf(const std::shared_ptr<Value>& cell);

    // A fixed value. These throw Undecided for an Unknown or a Size, and fail for a value of another kind.
    bool flag(const Value& value);
    std::int64_t integer(const Value& value);
    /// Takes an integer too.
    double real(const Value& value);
    std::string text(const Value& value);
    /// All that `for` would go through.
    Values elements(const Value& iterable);
    /// Counts work that a builtin does in a loop of its own, and fails past the limit.
    void spend(std::uint64_t steps);

    struct State;

private:
    std::unique_ptr<State> m_state;
};

/// Goes through a sequence, a range, an Option, a map or an iterator; through `&mut` of a sequence it gives references.
/// The function gives nothing at the end.
std::function<std::optional<Value>()> iterate(Interpreter& interpreter, const Value& iterable);

}  // namespace ember::rust
