#pragma once

#include "core/model/node.h"

namespace ember::media::text {

/// A step of a tokenizer as tokenizer.json describes it. The other sources of tokenizers describe theirs so too.
/// A setting that holds null counts as absent, and one of the wrong type fails with its name.
class Step {
public:
    /// `role` is for messages: "normalizer".
    Step(std::string_view role, NodePtr settings);
    static Step parse(std::string_view role, std::string_view json);

    std::string_view type() const;
    /// Where a key comes twice, the first counts.
    const Children& settings() const { return m_settings->children; }
    const Node* find(std::string_view key) const;
    /// With no `usual` value, the setting has to be there.
    bool flag(std::string_view key, std::optional<bool> usual = std::nullopt) const;
    std::uint64_t number(std::string_view key, std::optional<std::uint64_t> usual = std::nullopt) const;
    std::string text(std::string_view key, std::optional<std::string_view> usual = std::nullopt) const;
    /// A text of one character.
    std::string character(std::string_view key) const;
    const Children& list(std::string_view key) const;

    /// A copy in which this setting wins.
    Step with(std::string_view key, NodePtr value) const;

    [[noreturn]] void damaged(std::string_view key, std::string_view expected) const;
    /// Names the step's type, or else the setting with its value.
    [[noreturn]] void refuse(std::string_view key = {}) const;

private:
    std::string_view m_role;
    NodePtr m_settings;
};
using Steps = std::vector<Step>;

/// The step, or the members of a Sequence, which has them under `key`. None for null.
Steps stepsOf(std::string_view role, const Node* node, std::string_view key);

}  // namespace ember::media::text
