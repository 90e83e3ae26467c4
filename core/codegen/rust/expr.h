#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace ember::codegen {

/// An expression in the small part of Rust that generated code uses.
struct Expr {
    enum class Form {
        Atom,    ///< A literal or a path.
        Call,    ///< `text(args)`
        Method,  ///< `args[0].text(the other args)`
        Member,  ///< `args[0].text`
        List,    ///< `[args]`, after `text` if that names a macro.
        Tuple,
        Binary,
        Prefix,  ///< `-x`, `&x`
        Cast,    ///< `args[0] as text`
        Range,
        Closure,  ///< `text args[0]`, where `text` is as "|_|".
        Parens,

        // These get their text only once the code around them is known.
        Variable,  ///< Moves the variable `id`, or clones it if it is needed again.
        Borrowed,  ///< The same variable, where a method only looks at it.
        Field,     ///< The field `id` of `self`.
        Device,    ///< A reference to the device.
        Setting,   ///< The number `id`, which becomes a parameter named `text` where blocks differ in it.
    };

    Form form = Form::Atom;
    std::string text;
    std::vector<Expr> args;
    std::size_t id = 0;

    bool readsVariable() const { return form == Form::Variable || form == Form::Borrowed; }
    Expr method(std::string name, std::vector<Expr> arguments = {}) const;
    Expr member(std::string name) const;
    Expr as(std::string type) const;
    /// Calls `act` on this and all inside it, in the order of the text.
    void visit(const std::function<void(const Expr&)>& act) const;
    void change(const std::function<void(Expr&)>& act);
    std::size_t count(const std::function<bool(const Expr&)>& matches) const;
};

using Exprs = std::vector<Expr>;

Expr atom(std::string text);
Expr call(std::string function, Exprs arguments = {});
Expr array(Exprs elements);
Expr vec(Exprs elements);
Expr tuple(Exprs elements);
Expr binary(Expr left, std::string op, Expr right);
Expr prefix(std::string op, Expr operand);
Expr range(Expr start, Expr end);
Expr variable(std::size_t id);
Expr device();
Expr setting(std::string name, std::uint64_t value);

/// With a suffix where Rust would not take it for an i32.
Expr integer(std::int64_t value);
/// The shortest literal that gives the same f32, or the same f64 for a value that is none.
Expr real(double value);
/// A string literal in plain ASCII.
Expr stringLiteral(std::string_view text);

template <typename Numbers>
Expr integerArray(const Numbers& numbers) {
    Exprs elements;
    elements.reserve(numbers.size());
    for (const auto number : numbers)
        elements.push_back(integer(static_cast<std::int64_t>(number)));
    return array(std::move(elements));
}

/// Adds the parentheses that Rust's precedence asks for.
Expr parenthesised(Expr expr);
/// On one line. It tells any two expressions apart, and is Rust once they have their names and parentheses.
std::string flatText(const Expr& expr);

}  // namespace ember::codegen
