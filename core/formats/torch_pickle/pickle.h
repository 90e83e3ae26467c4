#pragma once

#include "core/base/bytes.h"
#include "core/base/progress.h"

#include <deque>

namespace ember::pickle {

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
    std::int64_t integer = 0;
    double real = 0;
    std::string_view text;
    std::vector<Object*> items;
    std::vector<std::pair<Object*, Object*>> entries;
    const Object* callable = nullptr;
    const Object* arguments = nullptr;
    const Object* state = nullptr;

    /// The value under a text key, or null.
    const Object* find(std::string_view key) const;
    /// The name of the global that a call calls; else empty.
    std::string_view callee() const;
};

/// Reads pickles of protocols 1 to 5 as data. The objects may form cycles, and live as long as this and the bytes.
class Unpickler {
public:
    explicit Unpickler(Progress& progress) : m_progress(progress) {}

    /// Reads one pickle and leaves `reader` after it.
    const Object& load(ByteReader& reader);
    const std::deque<Object>& objects() const { return m_objects; }

private:
    class Machine;

    Progress& m_progress;
    std::deque<Object> m_objects;
    std::deque<std::string> m_texts;
};

}  // namespace ember::pickle
