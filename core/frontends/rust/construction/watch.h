#pragma once

#include "core/frontends/rust/construction/call_sites.h"
#include "core/frontends/rust/construction/config_use.h"

#include <deque>

namespace ember::rust {

/// Watches one function and all that it calls, for the models that they build, change and store.
class Watch {
public:
    /// Adds to `called` each function that is reached from `entry`.
    Watch(const Item& entry, const std::vector<const Item*>& types, ConfigUse& config, std::set<const Item*>& called)
        : m_entry(entry), m_types(types), m_config(config), m_called(called) {}

    /// The one that has `observer()`.
    Interpreter* interpreter = nullptr;

    Interpreter::Observer observer();
    Constructions finish(const std::shared_ptr<const Tracer>& tracer);

private:
    struct Seen {
        Value model;
        Construction construction;
        bool isChanged = false;  ///< The program went on to make another model of it.
        bool isUsed = false;
        bool isStored = false;
        bool isLoaded = false;
        Values rivalArguments;  ///< With the config file's values in place of the program's.
    };

    Seen* find(const Value& model);
    Seen* add(const Value& model, const Item& type, Location where, bool isDerived);
    void noteChangeAfterLoading(const Object& model, Location where, bool stores);
    void sawUse(const Value& value, Location where, bool stores);
    void sawCall(const Callee& callee, const Values& arguments, const Value& result, Location where);
    void consider(Seen& seen, Construction call);

    const Item& m_entry;
    const std::vector<const Item*>& m_types;
    ConfigUse& m_config;
    std::set<const Item*>& m_called;
    std::deque<Seen> m_seen;
    std::map<const Item*, std::vector<Location>> m_sites;  ///< The calls that have built each type.
};

}  // namespace ember::rust
