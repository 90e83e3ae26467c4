#pragma once

#include "core/base/bytes.h"
#include "core/formats/torch_pickle/opcodes.h"

#include <deque>

namespace ember::pickle {

struct Object;
using Items = std::vector<const Object*>;
using Entries = std::vector<std::pair<const Object*, const Object*>>;

/// A Python object as a pickle describes it. What the pickle would call is only written down.
struct Object {
    enum class Type {
        None,
        Bool,
        Int,
        LongInt,  ///< Beyond 64 signed bits; `text` has its digits.
        Float,
        Text,
        Binary,
        Tuple,
        List,
        Set,
        Dict,
        Global,      ///< `text` is "module.name".
        Call,        ///< Of `callable` with the tuple `arguments`: an instance, mostly.
        Persistent,  ///< `arguments` is the id of something that is stored outside the pickle.
    };

    Type type = Type::None;
    Op op = Op::Reduce;  ///< What made it, which tells the kinds of call, set and global apart.
    std::int64_t integer = 0;
    double real = 0;
    std::string_view text;
    std::string_view spelling;  ///< The opcode and its operands, for an object that was read from just those.
    Items items;
    Entries entries;
    const Object* callable = nullptr;
    const Object* arguments = nullptr;
    const Object* keywords = nullptr;
    const Object* state = nullptr;

    /// The value under a text key, or null.
    const Object* find(std::string_view key) const;
    /// The name of the global that a call calls; else empty.
    std::string_view callee() const;
    /// Of a call; else null.
    const Object* firstArgument() const;
    /// A dict's entries. Python 2 gave those of an OrderedDict as a list of pairs.
    Entries allEntries() const;
    /// Every object that this one refers to.
    Items parts() const;
};

inline constexpr std::string_view orderedDict = "collections.OrderedDict";

/// Owns objects and their texts, which stay where they are when it grows or is moved.
class ObjectPool {
public:
    const std::deque<Object>& all() const { return m_objects; }
    std::deque<Object>& all() { return m_objects; }
    Object* make(Object object) { return &m_objects.emplace_back(std::move(object)); }
    std::string_view keep(std::string text) { return m_texts.emplace_back(std::move(text)); }

    Object* none() { return make({}); }
    Object* flag(bool value) { return make({.type = Object::Type::Bool, .integer = value}); }
    Object* integer(std::int64_t value) { return make({.type = Object::Type::Int, .integer = value}); }
    Object* tuple(Items items) { return make({.type = Object::Type::Tuple, .items = std::move(items)}); }
    Object* dict(Entries entries) { return make({.type = Object::Type::Dict, .entries = std::move(entries)}); }
    Object* unsignedInteger(std::uint64_t value);
    /// Fails unless it is UTF-8.
    Object* text(std::string value);
    /// As protocol 2 spells them, which PyTorch's restricted loader knows.
    Object* bytes(std::string_view value);
    Object* global(std::string name);
    Object* call(std::string function, Items arguments);
    /// A copy of a call with one argument replaced.
    Object* withArgument(const Object& call, std::size_t index, const Object* argument);

private:
    std::deque<Object> m_objects;
    std::deque<std::string> m_texts;
};

}  // namespace ember::pickle
