#pragma once

#include "core/media/chat/jinja/value.h"

namespace ember::media::jinja {

/// The names of a scope, or the attributes of a namespace.
class Variables {
public:
    const Value* find(std::string_view name) const;
    void set(const std::string& name, Value value);

private:
    std::map<std::string, Value, std::less<>> m_values;
    Charge m_charge{256};
};

/// The only value that changes, and so the only way to a cycle. Its attributes belong to the render, which keeps one
/// namespace from holding the next in a chain that would overflow the stack when it is freed.
struct Namespace final : Object {
    explicit Namespace(Variables& kept) : attributes(kept) {}
    std::string_view typeName() const override { return "namespace"; }
    std::optional<Value> attribute(std::string_view name) override;
    bool isCallable() const override { return false; }

    Variables& attributes;
};

/// The variable `loop`. Its condition is tried on an element only when that is needed, since the body may change what
/// the condition reads.
class Loop final : public Object, public std::enable_shared_from_this<Loop> {
public:
    /// `accepts` may be empty.
    Loop(const Value& source, std::function<bool(const Value&)> accepts);
    std::string_view typeName() const override { return "loop"; }
    std::optional<Value> attribute(std::string_view name) override;

    std::optional<Value> next();
    /// Forgets the condition, which does not outlive the statement as this may.
    void finish();

private:
    /// Whether there is an element at this index.
    bool reach(std::size_t index);

    Value m_source;
    std::function<bool(const Value&)> m_accepts;
    std::size_t m_tried = 0;
    Values m_accepted;
    std::size_t m_turns = 0;
    std::optional<std::string> m_lastChanged;
    Charge m_charge{256};
};

/// range, dict, namespace, raise_exception and strftime_now. `newAttributes` gives room for a namespace.
void addGlobals(Variables& variables, const std::function<Variables&()>& newAttributes);

}  // namespace ember::media::jinja
