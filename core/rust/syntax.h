#pragma once

#include "core/rust/source_file.h"

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

// Rust's syntax tree. Lifetimes, visibility and whatever `#[cfg]` turns off are left out.

namespace ember::rust {

struct Expression;
struct Item;
struct Module;
struct Type;

struct PathSegment {
    std::string name;
    std::vector<Type> arguments;  ///< `<B, 2>` or `::<2>`. Bindings such as `Item = T` are left out.
};

struct Path {
    std::vector<PathSegment> segments;
    /// `<T as Trait>::f` has T here, and the segments `Trait::f`. `<T>::f` has only the segment `f`.
    std::shared_ptr<const Type> qualifier;
    bool isGlobal = false;  ///< It starts with `::`.

    /// Whether it is this one bare name.
    bool is(std::string_view name) const;
    std::string text() const;
};

struct Type {
    enum class Form {
        Inferred,   ///< `_`, or none was written.
        Named,      ///< `path`. A const argument that is a bare name also has this form.
        Reference,  ///< Also a pointer. To `parts[0]`.
        Tuple,      ///< Of `parts`; `()` has none.
        Array,      ///< `length` of `parts[0]`. A slice has no length.
        Constant,   ///< The generic argument `length`: `2`, `{ D + 1 }`.
        Bounded,    ///< `impl` or `dyn` of the traits in `parts`.
        Other,      ///< `fn(…)`, `!`
    };

    Form form = Form::Inferred;
    Location where;
    Path path;
    std::vector<Type> parts;
    std::shared_ptr<const Expression> length;
    bool isMutable = false;

    std::string text() const;
};

struct Pattern {
    enum class Form {
        Wildcard,
        Rest,         ///< `..`
        Name,         ///< `name`, which may turn out to be a constant or a variant. `name @ parts[0]`.
        Literal,      ///< `values[0]`, which may be negated.
        Range,        ///< `values[0]` is a Range expression.
        Reference,    ///< `&parts[0]`
        Tuple,        ///< Of `parts`.
        Slice,        ///< Of `parts`.
        Path,         ///< `path` of several segments.
        TupleStruct,  ///< `path(parts…)`
        Struct,       ///< `path { names[i]: parts[i], .. }`
        Or,           ///< Any of `parts`.
    };

    Form form = Form::Wildcard;
    Location where;
    std::string name;
    bool isMutable = false;    ///< `mut x`, or `ref mut x`.
    bool isReference = false;  ///< `ref x`
    Path path;
    std::vector<std::string> names;
    std::vector<Pattern> parts;
    std::vector<Expression> values;
};

/// A macro's call that is not expanded yet. See macros.h.
struct MacroCall;

/// Statements are expressions too. An operand that may be left out then has the form Absent.
struct Expression {
    enum class Form {
        Absent,
        Integer,  ///< `integer`; `text` is its suffix. A byte has the suffix u8, and a character "char".
        Float,    ///< `real`; `text` is its suffix.
        Bool,     ///< `integer`
        String,   ///< `text`, with its escapes undone.
        Path,     ///< `path`
        Tuple,
        Array,
        Repeat,      ///< `[operands[0]; operands[1]]`
        Struct,      ///< `path { names[i]: operands[i] }`. One more operand is the base after `..`.
        Unary,       ///< `text` is one of `-`, `!`, `*`, `&` and `&mut`.
        Binary,      ///< `text` is the sign, `&&` and `||` included.
        Assign,      ///< `text` is `=`, `+=`…
        Cast,        ///< `operands[0] as type`
        Range,       ///< Always two operands; `text` is `..` or `..=`.
        Field,       ///< `operands[0].text`
        Index,       ///< `operands[0][operands[1]]`
        Call,        ///< `operands[0](operands[1]…)`
        MethodCall,  ///< `operands[0].name::<…>(operands[1]…)`, with the method as the one segment of `path`.
        Try,         ///< `operands[0]?`. An `.await` is left out.
        Macro,       ///< `path!(…)`, with `macro`.
        Closure,     ///< `|patterns: types| -> type operands[0]`; `text` is "move" where it is.
        Block,       ///< Statements; `text` is its label. Its value is the last one's, unless that `isStatement`.
        Let,         ///< `let patterns[0]: type = operands[0] else operands[1];` always with two operands.
        Matches,     ///< The condition `let patterns[0] = operands[0]`.
        If,          ///< Condition, block, and what follows `else`: always three operands.
        Match,       ///< `operands[0]`, then a guard and a body for each of `patterns`.
        While,       ///< Condition and block; `text` is the label. A `loop` has an absent condition.
        For,         ///< `for patterns[0] in operands[0] operands[1]`; `text` is the label.
        Break,       ///< With one operand; `text` is the label.
        Continue,
        Return,  ///< With one operand.
        /// A `cfg` that nothing settles: an unknown bool of the name `text`, "feature.NAME" or "cfg.NAME". What hangs
        /// on it is the block of an If. It never gets a value; `Project::with` gives a tree without it.
        Setting,
    };

    Form form = Form::Absent;
    Location where;            ///< All of it.
    Location head;             ///< What an error points at: the method's name, the sign, the keyword.
    bool isStatement = false;  ///< It ends in a semicolon.
    std::string text;
    std::int64_t integer = 0;  ///< A literal beyond i64 is cut down to the largest.
    double real = 0;
    Path path;
    Type type;
    std::vector<Expression> operands;
    std::vector<Pattern> patterns;
    std::vector<Type> types;
    std::vector<std::string> names;
    std::shared_ptr<const MacroCall> macro;
    /// Of a block that declares items or has a `use`: where the names in it are resolved.
    std::shared_ptr<const Module> scope;

    bool isAbsent() const { return form == Form::Absent; }
};

/// `#[derive(Module, Debug)]`, `#[config(default = 0.5)]`, `#[serde(rename = "x")]`. `cfg_attr` is settled.
struct Attribute {
    std::string name;  ///< The last segment of its path.
    Expression value;  ///< After `=`. A string after `config(default =` is parsed as the code that it holds.
    std::vector<Attribute> parts;  ///< In brackets.
};
using Attributes = std::vector<Attribute>;

/// The part `part` of an attribute `name`, or with no `part` that attribute. Null where there is none.
const Attribute* findAttribute(const Attributes& attributes, std::string_view name, std::string_view part = {});

struct GenericParameter {
    std::string name;
    bool isConstant = false;
    std::vector<Type> bounds;  ///< Those of the `where` clause too.
    Type fallback;             ///< After `=`.
};

struct Field {
    std::string name;  ///< "0", "1"… in a tuple struct.
    Type type;
    Attributes attributes;
    Location where;
};

struct Variant {
    std::string name;
    std::vector<Field> fields;
    Expression discriminant;
    Attributes attributes;
};

struct Parameter {
    Pattern pattern;  ///< `self` is a Name.
    Type type;        ///< That of `self` is `Self`, `&Self` or `&mut Self`.
};

struct Item {
    enum class Form { Struct, Enum, Alias, Constant, Function, Trait, Impl };

    Form form = Form::Struct;
    std::string name;  ///< Empty for an impl.
    Location where;    ///< All of it.
    Location head;     ///< Its name.
    std::string doc;
    Attributes attributes;
    bool isPublic = false;
    const Module* module = nullptr;
    const Item* owner = nullptr;  ///< The impl or the trait that it lies in.
    std::vector<GenericParameter> generics;

    std::vector<Field> fields;          ///< Of a struct.
    std::vector<Variant> variants;      ///< Of an enum.
    std::vector<Parameter> parameters;  ///< Of a function.
    Type type;   ///< An alias's target, a constant's or a static's type, a function's result, or what an impl is for.
    Type trait;  ///< Of an impl of one.
    std::vector<Type> supertraits;
    std::vector<std::shared_ptr<const Item>> members;  ///< Of an impl or a trait.

    /// A function's block or a constant's value, parsed at the first call, from any thread. Fails where it has a
    /// mistake, so one that is never needed does no harm. Empty for a trait's member that has none.
    std::function<const Expression&()> body;
    /// Whether the unparsed body has this identifier. Empty where `body` is.
    std::function<bool(std::string_view)> mentions;

    bool derives(std::string_view trait) const { return findAttribute(attributes, "derive", trait) != nullptr; }
    bool takesSelf() const { return !parameters.empty() && parameters.front().pattern.name == "self"; }
};

}  // namespace ember::rust
