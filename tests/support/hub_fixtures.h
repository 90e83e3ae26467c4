#pragma once

#include "tests/support/support.h"

#include <set>

// The tiny models of tests/fixtures/hub, which tests/interop/make_hub_fixtures.py writes.
namespace ember::test {

inline std::set<std::string> hubFixtureNames() {
    std::set<std::string> names;
    for (const auto& entry : std::filesystem::directory_iterator(fixture("hub")))
        names.insert(entry.path().filename());
    return names;
}

/// The model with another config.json, and its other files as they are.
inline Snapshot withConfig(const Model& model, const Bytes& config) {
    auto changed = std::make_shared<Model>(model);
    changed->assets = Assets([config, others = model.assets](std::string_view name) {
        return name == "config.json" ? std::optional(config) : others.read(name);
    });
    return changed;
}

}  // namespace ember::test
