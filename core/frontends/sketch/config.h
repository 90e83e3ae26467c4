#pragma once

#include "core/frontends/sketch/item.h"
#include "core/mapping/hub/hub_view.h"

namespace ember::sketch {

/// The first of the config's `architectures`, such as "BertForMaskedLM"; null without one.
const std::string* taskOf(const HubView& view);

/// A model's config as an architecture reads it. It notes which keys the architecture knows.
class Config {
public:
    explicit Config(const HubView& view) : m_view(view) {}

    /// The first default of a key stays.
    void declare(const std::string& key, const Item& fallback) { m_defaults.try_emplace(key, fallback); }
    void ignore(const std::string& key) { m_known.insert(key); }

    Settings whole() const { return {"", m_view.config.get()}; }
    /// Fails for a key of the config itself that is neither there nor declared.
    Item read(const Settings& owner, const std::string& key);
    Item readIfAny(const std::string& key);
    /// What has been read since the last call: "is_decoder = true".
    std::vector<std::string> takeReadings();

    /// Names the keys that the architecture does not know. Fails for them where the model has code of its own.
    Diagnostics audit() const;
    NodePtr withDefaults() const;
    std::string title() const;
    std::vector<std::string> labels() const;
    /// Sizes that suit the open axes of made-up inputs.
    std::map<std::string, std::uint64_t> usualSizesFor(const std::vector<Value>& inputs);

private:
    const HubView& m_view;
    std::map<std::string, Item> m_defaults;
    std::set<std::string> m_known;
    std::map<std::string, Item> m_readings;
};

}  // namespace ember::sketch
