#include "core/mapping/pairing.h"

#include "core/base/parallel.h"
#include "core/mapping/fingerprint.h"
#include "core/mapping/layout_rules.h"
#include "core/tensor/views.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>
#include <unordered_map>

namespace ember {
namespace {

using Positions = std::vector<std::size_t>;

/// Calls `pair(a, b)` for positions with equal keys; where a key repeats, in order. No key means no partner.
template <typename KeyOfA, typename KeyOfB, typename Pair>
void join(const Positions& a, KeyOfA keyOfA, const Positions& b, KeyOfB keyOfB, Pair pair) {
    if (a.empty())
        return;
    std::unordered_map<typename std::invoke_result_t<KeyOfB, std::size_t>::value_type, Positions> waiting(b.size());
    for (const std::size_t position : std::views::reverse(b)) {
        if (const auto key = keyOfB(position))
            waiting[*key].push_back(position);
    }
    for (const std::size_t position : a) {
        const auto key = keyOfA(position);
        const auto found = key ? waiting.find(*key) : waiting.end();
        if (found != waiting.end() && !found->second.empty()) {
            pair(position, found->second.back());
            found->second.pop_back();
        }
    }
}

bool areMirrored(const Tensor& a, const Tensor& b) {
    return a.rank() == 2 && b.shape() == Shape{a.shape()[1], a.shape()[0]};
}

/// Whether the values of two square matrices speak for a transposition or against it, if they speak at all.
std::optional<bool> looksTransposed(const Tensor& a, const Tensor& b) {
    const std::uint64_t side = a.shape()[0];
    if (side < 2)
        return false;
    if (!a.hasValues() || !b.hasValues())
        return std::nullopt;
    Scratch scratch;
    const auto at = [&](const Tensor& tensor, std::uint64_t row, std::uint64_t column) {
        double value = 0;
        tensor.readValues(row * side + column, std::span(&value, 1), scratch);
        return std::isfinite(value) ? value : 0;
    };
    constexpr std::uint64_t mostLines = 12;
    const std::uint64_t step = (side + mostLines - 1) / mostLines;
    double straight = 0;
    double crossed = 0;
    for (std::uint64_t row = 0; row < side; row += step) {
        for (std::uint64_t column = 0; column < side; column += step) {
            if (row != column) {
                straight += std::abs(at(a, row, column) - at(b, row, column));
                crossed += std::abs(at(a, row, column) - at(b, column, row));
            }
        }
    }
    if (std::min(straight, crossed) * 2 < std::max(straight, crossed))
        return crossed < straight;
    // A sample of a sparse or symmetric matrix tells nothing, but an exact copy is still known for one.
    Progress unwatched;
    if (straight == 0 && a.dtype() == b.dtype() && fingerprintOf(a, unwatched) == fingerprintOf(b, unwatched))
        return false;
    return std::nullopt;
}

/// The dtype in which equal content has equal bits: the narrower float, or the wider of other types.
std::optional<DType> commonType(DType a, DType b) {
    if (kindOf(a) != kindOf(b))
        return std::nullopt;
    return holdsExactly(a, b) == (kindOf(a) == Kind::Float) ? b : a;
}

/// The last `count` steps of a path.
std::string ending(const ParamEntry& entry, std::size_t count) {
    std::string text;
    for (const PathStep& step : std::span(entry.steps).last(std::min(count, entry.steps.size())))
        text.append(torchFieldName(step.name)).push_back('.');
    return text;
}

/// A tensor that content pairing looks at.
struct Candidate {
    bool isOfB;
    std::size_t position;
    Tensor tensor;
    std::uint64_t key;  ///< Equal for all that may still have one content.
};

/// Refines the keys by the first `most` elements, and drops the candidates that the other side no longer matches.
void narrowDown(std::vector<Candidate>& candidates, std::uint64_t most, Progress& progress) {
    parallelFor(candidates.size(), [&](std::size_t index, unsigned) {
        candidates[index].key += fingerprintOf(candidates[index].tensor, progress, most);
    });
    std::unordered_map<std::uint64_t, int> sides;
    for (const Candidate& candidate : candidates)
        sides[candidate.key] |= candidate.isOfB ? 2 : 1;
    std::erase_if(candidates, [&](const Candidate& candidate) { return sides[candidate.key] != 3; });
}

/// Pairs tensors one to one, a rule at a time. Each rule sees only what the earlier ones left over, and takes time
/// in proportion to it.
class Pairer {
public:
    Pairer(const ParamMap& a, const ParamMap& b, const Taken& taken)
        : m_a(a.entries()), m_b(b.entries()), m_mapA(a), m_mapB(b), m_ofA(m_a.size()), m_takenBefore(taken.a),
          m_takenInB(taken.b) {}

    /// A Burn model and the port of its twin: one neutral path. A matrix whose path on either side is `unsettled` may
    /// be transposed, and a few values of a square one are read to see which way round it is.
    void byLayout(const std::set<std::string>& unsettled, Progress& progress) {
        const std::vector<std::string> pathsA = neutralPaths(m_mapA);
        const std::vector<std::string> pathsB = neutralPaths(m_mapB);
        const auto keyIn = [](const std::vector<std::string>& paths) {
            return [&paths](std::size_t position) { return std::optional<std::string_view>(paths[position]); };
        };
        join(unpairedInA(), keyIn(pathsA), unpairedInB(), keyIn(pathsB), [&](std::size_t inA, std::size_t inB) {
            progress.checkCancelled();
            const Tensor& a = m_a[inA].tensor();
            const Tensor& b = m_b[inB].tensor();
            const bool mayTurn = unsettled.contains(m_a[inA].path) || unsettled.contains(m_b[inB].path);
            Pairing pairing{inA, inB, PairedBy::Layout, mayTurn && areMirrored(a, b)};
            if (pairing.transposed && a.shape() == b.shape()) {
                const std::optional<bool> seen = looksTransposed(a, b);
                pairing.transposed = seen.value_or(false);
                pairing.note = seen ? "only the values tell whether this square matrix is a Linear's"
                                    : "this square matrix is assumed to be a Linear's, and so transposed";
            }
            if (pairing.transposed || a.shape() == b.shape() || areMirrored(a, b))
                add(std::move(pairing));
        });
    }

    void byPath() {
        const auto keyIn = [](const std::vector<ParamEntry>& entries) {
            return [&entries](std::size_t position) { return std::optional<std::string_view>(entries[position].path); };
        };
        join(unpairedInA(), keyIn(m_a), unpairedInB(), keyIn(m_b),
             [this](std::size_t a, std::size_t b) { add({a, b, PairedBy::Path}); });
    }

    void byId() {
        const auto keyIn = [](const std::vector<ParamEntry>& entries) {
            return [&entries](std::size_t position) {
                const std::optional<ParamId>& id = entries[position].id();
                return id ? std::optional(id->number()) : std::nullopt;
            };
        };
        join(unpairedInA(), keyIn(m_a), unpairedInB(), keyIn(m_b),
             [this](std::size_t a, std::size_t b) { add({a, b, PairedBy::Id}); });
    }

    /// Equal shapes and values, after rounding to the narrower dtype. With `transposed`, only matrices, and B's are
    /// transposed.
    void byContent(bool transposed, Progress& progress) {
        std::map<DType, std::vector<Candidate>> byTypeInA;
        std::map<DType, std::vector<Candidate>> byTypeInB;
        const auto offer = [&](bool isOfB, std::size_t position, Tensor tensor) {
            if (!tensor.hasValues() || tensor.elementCount() == 0 || (transposed && tensor.rank() != 2))
                return;
            if (transposed && isOfB)
                tensor = transposedMatrix(tensor);
            const std::uint64_t key = std::hash<std::string_view>()(asText(std::as_bytes(std::span(tensor.shape()))));
            auto& ofType = (isOfB ? byTypeInB : byTypeInA)[tensor.dtype()];
            ofType.push_back({isOfB, position, std::move(tensor), key});
        };
        for (const std::size_t position : unpairedInA())
            offer(false, position, m_a[position].tensor());
        for (const std::size_t position : unpairedInB())
            offer(true, position, m_b[position].tensor());

        const auto match = [&](const std::vector<Candidate>& ofA, const std::vector<Candidate>& ofB, DType common) {
            std::vector<Candidate> candidates;
            for (const std::vector<Candidate>* side : {&ofA, &ofB}) {
                for (const Candidate& each : *side) {
                    if (each.isOfB ? !m_takenInB[each.position] : !m_ofA[each.position])
                        candidates.push_back({each.isOfB, each.position, cast(each.tensor, common), each.key});
                }
            }
            // A glance at the start spares reading the tensors that have no partner.
            constexpr std::uint64_t glance = 64;
            narrowDown(candidates, glance, progress);
            narrowDown(candidates, UINT64_MAX, progress);
            std::unordered_map<std::uint64_t, Group> groups;
            for (const Candidate& each : candidates)
                (each.isOfB ? groups[each.key].b : groups[each.key].a).push_back(each.position);
            for (const auto& [key, group] : groups)
                pairEqualContent(group, transposed);
        };
        for (const bool ofOneType : {true, false}) {
            for (const auto& [typeA, ofA] : byTypeInA) {
                for (const auto& [typeB, ofB] : byTypeInB) {
                    if (const auto common = commonType(typeA, typeB); common && (typeA == typeB) == ofOneType)
                        match(ofA, ofB, *common);
                }
            }
        }
    }

    /// In A's order.
    std::vector<Pairing> pairings() const {
        std::vector<Pairing> all;
        for (const std::optional<Pairing>& pairing : m_ofA) {
            if (pairing)
                all.push_back(*pairing);
        }
        return all;
    }

private:
    /// Tensors of both sides that may be the same.
    struct Group {
        Positions a;
        Positions b;
    };

    void add(Pairing pairing) {
        m_takenInB[pairing.b] = true;
        m_ofA[pairing.a] = std::move(pairing);
    }

    void pairEqualContent(const Group& group, bool transposed) {
        if (group.a.size() == 1 && group.b.size() == 1) {
            add({group.a.front(), group.b.front(), PairedBy::Content, transposed});
            return;
        }
        // Fresh biases and norms are all alike, so the paths that end most alike go together.
        Group left = group;
        for (const std::size_t steps : {4, 3, 2, 1, 0}) {
            const auto keyIn = [steps](const std::vector<ParamEntry>& entries) {
                return
                    [&entries, steps](std::size_t position) { return std::optional(ending(entries[position], steps)); };
            };
            join(left.a, keyIn(m_a), left.b, keyIn(m_b), [&](std::size_t a, std::size_t b) {
                add({a, b, PairedBy::Content, transposed,
                     "other tensors hold the same values, so this pair is a guess"});
            });
            std::erase_if(left.a, [this](std::size_t position) { return m_ofA[position].has_value(); });
            std::erase_if(left.b, [this](std::size_t position) -> bool { return m_takenInB[position]; });
        }
    }

    Positions unpairedInA() const {
        Positions positions;
        for (std::size_t position = 0; position < m_ofA.size(); ++position) {
            if (!m_ofA[position] && !m_takenBefore[position])
                positions.push_back(position);
        }
        return positions;
    }

    Positions unpairedInB() const {
        Positions positions;
        for (std::size_t position = 0; position < m_takenInB.size(); ++position) {
            if (!m_takenInB[position])
                positions.push_back(position);
        }
        return positions;
    }

    const std::vector<ParamEntry>& m_a;
    const std::vector<ParamEntry>& m_b;
    const ParamMap& m_mapA;
    const ParamMap& m_mapB;
    std::vector<std::optional<Pairing>> m_ofA;
    std::vector<bool> m_takenBefore;  ///< In A.
    std::vector<bool> m_takenInB;
};

}  // namespace

std::string_view nameOf(PairedBy reason) {
    constexpr std::string_view names[] = {"", "path", "layout", "id", "content"};
    return names[static_cast<std::size_t>(reason)];
}

std::vector<Pairing> pairTensors(const Model& a, const ParamMap& paramsA, const Model& b, const ParamMap& paramsB,
                                 const Twin* twin, const Taken& taken, Progress& progress) {
    progress.begin("Pairing tensors");
    Pairer pairer(paramsA, paramsB, taken);
    // Names that we made up say less than ids do.
    if (a.namesGuessed != b.namesGuessed)
        pairer.byId();
    // Before the paths, since entry 2 of a Sequential with gaps is not entry 2 of its twin.
    if (twin != nullptr)
        pairer.byLayout(twin->unsettled, progress);
    pairer.byPath();
    pairer.byId();
    pairer.byContent(false, progress);
    if (twin != nullptr || a.origin.format != b.origin.format)
        pairer.byContent(true, progress);
    return pairer.pairings();
}

}  // namespace ember
