#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Flat tables, since a vocabulary is loaded before each first token, and an allocation for each entry would show.
namespace ember::media::text {

using Id = std::uint32_t;
inline constexpr Id noId = UINT32_MAX;

class StringList {
public:
    void add(std::string_view text);
    std::size_t size() const { return m_ends.size() - 1; }
    std::string_view operator[](std::size_t index) const {
        return std::string_view(m_bytes).substr(m_ends[index], m_ends[index + 1] - m_ends[index]);
    }

private:
    std::string m_bytes;
    std::vector<std::uint32_t> m_ends{0};
};

/// From two numbers to a third.
class PairTable {
public:
    PairTable() { reserve(0); }
    void reserve(std::size_t count);
    /// `noId` where there is none.
    Id find(Id first, Id second) const { return m_slots[placeOf(first, second)].value; }
    void set(Id first, Id second, Id value);

private:
    struct Slot {
        Id first = 0;
        Id second = 0;
        Id value = noId;
    };

    std::size_t placeOf(Id first, Id second) const;

    std::vector<Slot> m_slots;
    std::size_t m_count = 0;
};

class Vocabulary {
public:
    Vocabulary() : m_slots(16) {}
    /// A token or an id that comes again takes its later partner.
    void add(std::string_view token, std::uint64_t id);
    /// `noId` where there is none.
    Id find(std::string_view token) const;
    /// One more than the highest id.
    std::size_t size() const { return m_entryOfId.size(); }
    bool has(std::uint64_t id) const { return id < size() && m_entryOfId[id] != noId; }
    std::string_view token(std::uint64_t id) const { return has(id) ? m_tokens[m_entryOfId[id]] : std::string_view(); }

private:
    struct Slot {
        std::uint32_t hash = 0;
        Id entry = noId;  ///< The position in `m_tokens`.
    };

    std::size_t placeOf(std::string_view token, std::uint32_t hash) const;

    StringList m_tokens;
    std::vector<Id> m_ids;  ///< One for each of `m_tokens`.
    std::vector<Id> m_entryOfId;
    std::vector<Slot> m_slots;
};

/// Finds the tokens that a text starts with.
class Trie {
public:
    static constexpr Id root = 0;

    void add(std::string_view token, Id id);
    bool empty() const { return m_ids.size() == 1; }
    /// The node that `text` leads to, or `noId`.
    Id follow(std::string_view text) const;

    /// Calls `found(id, size)` for each, the shortest first.
    template <typename Found>
    void forEachPrefix(std::string_view text, Id node, Found found) const {
        for (std::size_t size = 1; size <= text.size() && node != noId; ++size) {
            node = m_edges.find(node, static_cast<unsigned char>(text[size - 1]));
            if (node != noId && m_ids[node] != noId)
                found(m_ids[node], size);
        }
    }
    /// The id and the size of the longest; the size is zero without one.
    std::pair<Id, std::size_t> longestPrefix(std::string_view text, Id node = root) const;

private:
    PairTable m_edges;
    std::vector<Id> m_ids{noId};  ///< By node.
};

}  // namespace ember::media::text
