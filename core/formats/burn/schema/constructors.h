#pragma once

#include "core/formats/burn/schema/rust_source.h"

#include <cstdint>

namespace ember::burn {

struct RustValue;
/// Null for whatever is not certain from the source alone.
using RustValuePtr = std::shared_ptr<const RustValue>;

/// What an expression is certain to give.
struct RustValue {
    enum class Form {
        Number,
        List,     ///< An array, a Vec or a tuple of `parts`.
        Repeat,   ///< `parts[0]` copies of `parts[1]`.
        Struct,   ///< Of `type`: `parts` under `names`.
        Tensor,   ///< `parts` are the lengths of its axes.
        Config,   ///< Of Burn's module `name`: the arguments of `new`, and in `names` the methods called since.
        Layer,    ///< Such a config after `init`.
        Closure,  ///< It gives `parts[0]`.
    };

    Form form = Form::Number;
    std::uint64_t number = 0;
    std::string name;
    const rust::Item* type = nullptr;
    std::vector<std::string> names;
    std::vector<RustValuePtr> parts;

    /// Null where there is no such part.
    RustValuePtr part(std::size_t index) const { return index < parts.size() ? parts[index] : nullptr; }
};

using RustNumber = std::optional<std::uint64_t>;

/// Folds the constants in the functions that build a struct. It follows `let`, arithmetic and calls, and no branch or
/// loop.
class Constructors {
public:
    explicit Constructors(const rust::Project& project) : m_project(project) {}

    /// What each function with a literal of the struct gives, whatever its arguments. `arguments` are the struct's
    /// generic ones, or empty.
    const std::vector<RustValuePtr>& of(const rust::Item& item, const std::vector<RustNumber>& arguments);
    /// Whether some code assigns to a field of this name, lends it out or resizes it.
    bool isChanged(const std::string& field);
    /// An array's length or a const argument, with the values of the const parameters that are in scope.
    RustNumber numberOf(const rust::Expression& expression, const rust::Module& scope,
                        const std::map<std::string, RustNumber>& parameters);

private:
    const rust::Project& m_project;
    std::map<std::pair<const rust::Item*, std::vector<RustNumber>>, std::vector<RustValuePtr>> m_known;
    std::map<std::string, bool> m_changed;
    std::size_t m_steps = 0;
};

}  // namespace ember::burn
