#pragma once

#include "core/analysis/diff/diff.h"

namespace ember::api {

/// Collects the settings in which two models differ.
class SettingList {
public:
    /// `crossesGguf`: one side is a GGUF and the other is not.
    SettingList(ModelDiff& diff, bool crossesGguf) : crossesGguf(crossesGguf), m_diff(diff) {}

    /// Adds nothing where the two are equal.
    void add(std::string path, std::optional<std::string> a, std::optional<std::string> b);
    /// Two values of JSON, by their keys. Null counts as absent, and so does a key that has no effect on the model or
    /// holds its default. With `onlyShared`, a key that one side lacks is no difference.
    void addTrees(const std::string& path, const Node* a, const Node* b, bool onlyShared = false);
    /// For files that we cannot read.
    void addFiles(const Model& a, const Model& b, std::string_view name);
    void note(std::string message) { m_diff.notes.push_back(noteThat(std::move(message))); }

    const bool crossesGguf;

private:
    ModelDiff& m_diff;
    std::size_t m_count = 0;
};

}  // namespace ember::api
