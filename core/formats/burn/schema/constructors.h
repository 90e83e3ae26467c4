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
        Struct,   ///< `parts` under `names`.
        Tensor,   ///< `parts` are the lengths of its axes.
        Config,   ///< Of Burn's module `name`: the arguments of `new`, and in `names` the methods called since.
        Layer,    ///< Such a config after `init`.
        Closure,  ///< It gives `parts[0]`.
    };

    Form form = Form::Number;
    std::uint64_t number = 0;
    std::string_view name;
    std::vector<std::string_view> names;
    std::vector<RustValuePtr> parts;

    /// Null where there is no such part.
    RustValuePtr part(std::size_t index) const { return index < parts.size() ? parts[index] : nullptr; }
};

/// Folds the constants in the functions that build a struct. It follows `let`, arithmetic and calls, and no branch or
/// loop.
class Constructors {
public:
    explicit Constructors(const RustSource& source) : m_outline(source) {}

    /// What each function with a literal of the struct gives, whatever its arguments. `arguments` are the struct's
    /// generic ones as they are spelt, or empty.
    const std::vector<RustValuePtr>& of(const RustItem& item, const std::vector<std::string>& arguments);

private:
    RustOutline m_outline;
    std::map<std::pair<const RustItem*, std::vector<std::string>>, std::vector<RustValuePtr>> m_known;
    std::size_t m_steps = 0;
};

}  // namespace ember::burn
