#pragma once

#include "core/frontends/rust/construction/json_values.h"

#include <set>
#include <tuple>

namespace ember::rust {

/// Puts the config file into a program that is explored. The file is what the program loads, and what it saves: the
/// source may have been edited since, or have taken the values from its command line. What the program does to a config
/// after that is the program's.
class ConfigUse {
public:
    ConfigUse(SavedConfig config, std::filesystem::path project)
        : m_config(std::move(config)), m_project(std::move(project)) {}

    /// For `Observer::replace`.
    std::optional<Value> replacement(Interpreter& interpreter, const Item& type, bool isUnknown);
    /// For `Observer::used`.
    void sawUse(Interpreter& interpreter, const Value& value);
    /// For a call of `Config::load` whose path is known.
    void sawLoad(const std::string& path) { m_loaded.insert(path); }
    /// After a first run: whether a second is needed, since the program saves the config, or loads another file.
    bool startAgain();

    const std::filesystem::path& file() const { return m_config.file(); }
    bool hasReplaced() const { return m_hasReplaced; }
    /// A constructor's argument with what the file says of its Unknowns. Nothing where the file has no such struct.
    std::optional<Value> completed(Interpreter& interpreter, const Value& argument, const Item& type) const;
    /// The file's own value for an argument, where the program neither loads nor saves it. Either may be the right one.
    std::optional<Value> rival(Interpreter& interpreter, const Item& type) const;

private:
    using Site = std::tuple<const Item*, const SourceFile*, std::uint32_t, std::uint32_t>;

    void link(const Value& saved, const Value& inFile);
    const std::optional<Value>& whole(Interpreter& interpreter, const Item& type);

    SavedConfig m_config;
    std::filesystem::path m_project;
    std::set<std::filesystem::path> m_loaded;
    std::map<const Item*, std::optional<Value>> m_wholes;
    std::map<Site, std::size_t> m_timesMade;
    std::map<Site, Value> m_saved;  ///< The file's structs, by where the program finishes each.
    std::map<Site, std::set<ObjectPtr>> m_savedObjects;
    bool m_isSecondRun = false;
    bool m_hasReplaced = false;
};

}  // namespace ember::rust
