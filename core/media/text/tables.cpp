#include "core/media/text/tables.h"

#include "core/media/text/text_limits.h"

#include <bit>
#include <chrono>
#include <utility>

namespace ember::media::text {
namespace {

/// It differs from run to run, so that no file can be made to crowd one part of a table.
const std::uint64_t salt = std::chrono::steady_clock::now().time_since_epoch().count();

std::uint32_t hashOf(std::uint64_t key) {
    key = (key ^ salt) * 0x9E3779B97F4A7C15;
    return static_cast<std::uint32_t>((key ^ key >> 32) * 0xD6E8FEB86659FD93 >> 32);
}

std::uint32_t hashOf(std::string_view text) {
    return hashOf(std::hash<std::string_view>()(text));
}

}  // namespace

void StringList::add(std::string_view text) {
    fileBytes.check(m_bytes.size() + text.size());
    m_bytes += text;
    m_ends.push_back(static_cast<std::uint32_t>(m_bytes.size()));
}

std::size_t PairTable::placeOf(Id first, Id second) const {
    std::size_t place = hashOf(std::uint64_t{first} << 32 | second) & (m_slots.size() - 1);
    while (m_slots[place].value != noId && (m_slots[place].first != first || m_slots[place].second != second))
        place = (place + 1) & (m_slots.size() - 1);
    return place;
}

void PairTable::reserve(std::size_t count) {
    const std::size_t size = std::bit_ceil(count + count / 2 + 16);
    if (size <= m_slots.size())
        return;
    for (const Slot& slot : std::exchange(m_slots, std::vector<Slot>(size))) {
        if (slot.value != noId)
            m_slots[placeOf(slot.first, slot.second)] = slot;
    }
}

void PairTable::set(Id first, Id second, Id value) {
    reserve(m_count + 1);
    Slot& slot = m_slots[placeOf(first, second)];
    m_count += slot.value == noId ? 1 : 0;
    slot = {first, second, value};
}

std::size_t Vocabulary::placeOf(std::string_view token, std::uint32_t hash) const {
    std::size_t place = hash & (m_slots.size() - 1);
    while (m_slots[place].entry != noId && (m_slots[place].hash != hash || m_tokens[m_slots[place].entry] != token))
        place = (place + 1) & (m_slots.size() - 1);
    return place;
}

void Vocabulary::add(std::string_view token, std::uint64_t id) {
    tokenBytes.check(token.size());
    tokenCount.check(std::max(id, m_tokens.size()));
    const auto entry = static_cast<Id>(m_tokens.size());
    if (2 * m_tokens.size() >= m_slots.size()) {
        for (const Slot& slot : std::exchange(m_slots, std::vector<Slot>(2 * m_slots.size()))) {
            if (slot.entry != noId)
                m_slots[placeOf(m_tokens[slot.entry], slot.hash)] = slot;
        }
    }
    const std::uint32_t hash = hashOf(token);
    m_slots[placeOf(token, hash)] = {hash, entry};
    m_tokens.add(token);
    m_ids.push_back(static_cast<Id>(id));
    if (id >= size())
        m_entryOfId.resize(id + 1, noId);
    m_entryOfId[id] = entry;
}

Id Vocabulary::find(std::string_view token) const {
    const Id entry = m_slots[placeOf(token, hashOf(token))].entry;
    return entry != noId ? m_ids[entry] : noId;
}

void Trie::add(std::string_view token, Id id) {
    Id node = root;
    for (const char letter : token) {
        const auto byte = static_cast<unsigned char>(letter);
        Id next = m_edges.find(node, byte);
        if (next == noId) {
            prefixCount.check(m_ids.size());
            next = static_cast<Id>(m_ids.size());
            m_ids.push_back(noId);
            m_edges.set(node, byte, next);
        }
        node = next;
    }
    m_ids[node] = id;
}

Id Trie::follow(std::string_view text) const {
    Id node = root;
    for (std::size_t position = 0; position < text.size() && node != noId; ++position)
        node = m_edges.find(node, static_cast<unsigned char>(text[position]));
    return node;
}

std::pair<Id, std::size_t> Trie::longestPrefix(std::string_view text, Id node) const {
    std::pair<Id, std::size_t> longest{noId, 0};
    forEachPrefix(text, node, [&](Id id, std::size_t size) { longest = {id, size}; });
    return longest;
}

}  // namespace ember::media::text
