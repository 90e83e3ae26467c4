#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace ember {

/// Burn's identity of a parameter, which ties optimizer state to its weight. It keeps the spelling of its file.
class ParamId {
public:
    explicit ParamId(std::string text) : m_text(std::move(text)) {}
    /// In the 13-character spelling of Burn 0.15 and later.
    static ParamId fromNumber(std::uint64_t number);
    static ParamId random();

    const std::string& text() const { return m_text; }
    /// Whether the text spells a number in base32, as ids do from Burn 0.14 on.
    bool isNumeric() const;
    /// The number that the text spells, or else a stable hash of it. Ids with one number are the same id.
    std::uint64_t number() const;
    bool operator==(const ParamId& other) const { return number() == other.number(); }

private:
    std::string m_text;
};

}  // namespace ember
