#include "core/mapping/same_weights.h"

#include "core/base/text.h"
#include "core/mapping/layout_rules.h"
#include "core/mapping/weight_names.h"
#include "core/tensor/views.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <deque>
#include <map>
#include <unordered_map>
#include <unordered_set>

namespace ember {
namespace {

using Storage = StoredWeights::Storage;

/// A restored tensor, with the other side's value wherever the two differ by no more than f32's rounding near 1.
class SnappedSource final : public ElementSource {
public:
    SnappedSource(Tensor restored, Tensor other) : m_restored(std::move(restored)), m_other(std::move(other)) {}

    ByteSpan read(std::uint64_t first, std::uint64_t count, Scratch& scratch) const override {
        const std::span room(reinterpret_cast<float*>(scratch.take(2 * count * sizeof(float)).data()), 2 * count);
        const std::span<float> values = room.first(count);
        const std::span<float> others = room.last(count);
        m_restored.readValues(first, values, scratch.inner());
        m_other.readValues(first, others, scratch.inner());
        for (std::size_t at = 0; at < count; ++at) {
            if (std::isfinite(values[at]) && std::abs(values[at] - others[at]) <= 0x1p-23F * (1 + std::abs(values[at])))
                values[at] = others[at];
        }
        return std::as_bytes(values);
    }
    void verifyUnchanged() const override {
        m_restored.verifyUnchanged();
        m_other.verifyUnchanged();
    }

private:
    Tensor m_restored;
    Tensor m_other;
};

/// As its module holds it.
Tensor upright(const StoredWeight& weight) {
    return weight.isTurned ? transposedMatrix(weight.tensor) : weight.tensor;
}

/// Values from the middle of a tensor, as a vector of length 1. The first row of an embedding is often zero.
std::vector<double> directionOf(const Tensor& tensor) {
    std::vector<double> values(std::min<std::uint64_t>(tensor.elementCount(), 512));
    Scratch scratch;
    tensor.readValues((tensor.elementCount() - values.size()) / 2, std::span(values), scratch);
    double squares = 0;
    for (const double value : values)
        squares += value * value;
    for (double& value : values)
        value /= std::sqrt(squares);
    return values;
}

/// Four bits a value keep a cosine of over 0.99. Among 32 unrelated values or more, chance does not reach this one.
bool areAlike(const std::vector<double>& a, const std::vector<double>& b) {
    double cosine = 0;
    for (std::size_t at = 0; at < a.size(); ++at)
        cosine += a[at] * b[at];
    return a.size() >= 32 && cosine > 0.95;
}

void addStep(StoredWeight& weight, std::string_view step) {
    weight.how.append(weight.how.empty() ? "" : " and ").append(step);
}

struct Entry : StoredWeight {
    bool isFree = true;
};
/// Null for a key that several have.
using Index = std::unordered_map<std::string, Entry*>;

struct Side {
    explicit Side(StoredWeights given) : weights(std::move(given)) {
        for (StoredWeight& weight : std::exchange(weights.list, {}))
            entries.push_back({std::move(weight)});
    }

    std::vector<Entry*> free() {
        std::vector<Entry*> found;
        for (Entry& entry : entries) {
            if (entry.isFree)
                found.push_back(&entry);
        }
        return found;
    }

    Index index(std::string StoredWeight::* key = &StoredWeight::name) {
        Index found;
        for (Entry* entry : free()) {
            if (const auto [place, isNew] = found.emplace(entry->*key, entry); !isNew)
                place->second = nullptr;
        }
        return found;
    }

    /// Puts a part of `whole`, which is as its module holds it, in that one's place.
    void addPart(Entry& whole, std::string name, std::string_view label, const Tensor& tensor) {
        whole.isFree = false;
        Entry part = whole;
        part.isFree = true;
        part.isTurned = false;
        part.name = std::move(name);
        part.part += fmt::format("[{}]", label);
        part.tensor = withTypeOf(tensor, whole.tensor);
        entries.push_back(std::move(part));
    }

    StoredWeights weights;
    std::deque<Entry> entries;  ///< They stay in place as parts are added.
};

Entry* lookUp(const Index& index, const std::string& key) {
    const auto found = index.find(key);
    return found != index.end() ? found->second : nullptr;
}

/// Splits each stack of experts of which the other side has the first by itself.
void unstackExperts(Side& side, Side& other) {
    const Index others = other.index();
    for (Entry* stack : side.free()) {
        const std::string kind(stack->name.substr(stack->name.rfind('.') + 1));
        const std::string parent = stack->name.substr(0, stack->name.size() - kind.size());
        const Shape shape = stack->tensor.shape();
        if (!parent.ends_with("experts.") || shape.size() != 3 || shape[0] > 2 * other.entries.size())
            continue;
        const auto nameOf = [&](std::uint64_t expert, std::string_view module) {
            return fmt::format("{}{}.{}.weight", parent, expert, module);
        };
        const Entry* whole = lookUp(others, nameOf(0, kind));
        const Entry* gate = kind == "gate_up_proj" ? lookUp(others, nameOf(0, "gate_proj")) : nullptr;
        const bool fits = whole != nullptr ? upright(*whole).shape() == Shape{shape[1], shape[2]}
                                           : gate != nullptr && upright(*gate).shape() == Shape{shape[1] / 2, shape[2]};
        for (std::uint64_t expert = 0; fits && expert < shape[0]; ++expert)
            side.addPart(*stack, nameOf(expert, kind), std::to_string(expert),
                         reshaped(sliced(stack->tensor, 0, expert, 1), {shape[1], shape[2]}));
    }
}

/// Splits each fused tensor whose rows are exactly those of its parts on the other side.
void splitFused(Side& side, Side& other) {
    const Index others = other.index();
    for (Entry* fused : side.free()) {
        for (const std::vector<std::string>& names : partNamesOf(fused->name)) {
            const Tensor whole = upright(*fused);
            if (whole.rank() == 0 || whole.rank() > 3)
                break;
            const std::size_t axis = whole.rank() == 3 ? 1 : 0;
            std::vector<std::uint64_t> starts{0};
            for (const std::string& name : names) {
                const Entry* part = lookUp(others, name);
                Shape shape = part != nullptr ? upright(*part).shape() : Shape();
                if (shape.size() != whole.rank())
                    break;
                const std::uint64_t rows = std::exchange(shape[axis], whole.shape()[axis]);
                if (shape == whole.shape())
                    starts.push_back(starts.back() + rows);
            }
            if (starts.size() != names.size() + 1 || starts.back() != whole.shape()[axis])
                continue;
            for (std::size_t at = 0; at < names.size(); ++at)
                side.addPart(*fused, names[at], moduleNameOf(names[at]),
                             sliced(whole, axis, starts[at], starts[at + 1] - starts[at]));
            break;
        }
    }
}

/// A GGUF holds a RoBERTa as a BERT: without its unused positions, and with its classifier's first layer as the pooler.
void asBert(Side& side) {
    const Index names = side.index();
    if (!names.contains("classifier.out_proj.weight"))
        return;
    for (const std::string field : {".weight", ".bias"}) {
        for (const auto& [own, berts] :
             {std::pair("classifier.dense", "pooler.dense"), std::pair("classifier.out_proj", "classifier")}) {
            if (Entry* entry = lookUp(names, own + field))
                entry->name = berts + field;
        }
    }
}

void skipPositions(StoredWeight& own, const StoredWeight& ofGguf, std::uint64_t skipped) {
    const Shape& shape = ofGguf.tensor.shape();
    if (skipped == 0 || !own.name.ends_with("position_embeddings.weight") || shape.size() != 2 ||
        own.tensor.shape() != Shape{shape[0] + skipped, shape[1]})
        return;
    own.tensor = withTypeOf(sliced(own.tensor, 0, skipped, shape[0]), own.tensor);
    addStep(own, fmt::format("is taken without the {} that RoBERTa skips", counted(skipped, "position")));
}

bool isHead(const std::string& name) {
    return isInWordList(name, "lm_head.weight proj_out.weight cls.predictions.decoder.weight lm_head.decoder.weight "
                              "vocab_projector.weight encoder.embed_tokens.weight decoder.embed_tokens.weight");
}

/// Null unless the side has exactly one.
const Entry* embeddingOf(const Side& side) {
    std::vector<const Entry*> found;
    for (const Entry& entry : side.entries) {
        if (entry.name == "shared.weight")
            return &entry;
        if (isInWordList(moduleNameOf(entry.name), "embed_tokens word_embeddings wte"))
            found.push_back(&entry);
    }
    return found.size() == 1 ? found.front() : nullptr;
}

class Pairer {
public:
    Pairer(StoredWeights a, StoredWeights b)
        : m_a(std::move(a)), m_b(std::move(b)), m_total(std::min(m_a.entries.size(), m_b.entries.size())) {}

    SameWeights pair(Progress& progress) {
        const bool areGraphs = isOfOneKind() && m_a.weights.storage == Storage::Graph;
        if (!areGraphs)
            leaveEqualPaths();
        for (const auto& [side, other] : sides()) {
            for (Entry& entry : side->entries)
                entry.name = currentSpellingOf(entry.name);
            if (other->weights.storage == Storage::Gguf)
                asBert(*side);
        }
        byName();
        removePrefixes();
        byName();
        for (const auto split : {unstackExperts, splitFused}) {
            progress.checkCancelled();
            for (const auto& [side, other] : sides())
                split(*side, *other);
            byName();
        }
        for (const auto& [side, other] : sides()) {
            tieHeads(*side, *other);
            if (!areGraphs)
                byLikeness(*side, *other, progress);
        }
        orient();
        addSpareParts();
        m_result.crossesGguf = !isOfOneKind() && !m_result.pairs.empty() &&
                               (m_a.weights.storage == Storage::Gguf || m_b.weights.storage == Storage::Gguf);
        for (const auto& [side, other] : sides()) {
            if (!side->weights.obstacle.empty() && other->weights.storage != Storage::Gguf && !side->free().empty())
                m_result.notes.push_back(noteThat(
                    fmt::format("{} keeps llama.cpp's names, as {}.", letterOf(*side), side->weights.obstacle)));
        }
        return std::move(m_result);
    }

private:
    std::array<std::pair<Side*, Side*>, 2> sides() { return {std::pair(&m_a, &m_b), std::pair(&m_b, &m_a)}; }
    bool isOfOneKind() const { return m_a.weights.storage == m_b.weights.storage; }
    char letterOf(const Side& side) const { return &side == &m_a ? 'A' : 'B'; }

    WeightPair& add(const Side& side, Entry& own, Entry& others) {
        own.isFree = others.isFree = false;
        const bool isA = &side == &m_a;
        StoredWeight a = isA ? own : others;
        StoredWeight b = isA ? others : own;
        const auto adapt = [](const Side& from, StoredWeight& weight, const Side& to, const StoredWeight& partner) {
            if (from.weights.storage != Storage::Gguf && to.weights.storage == Storage::Gguf)
                skipPositions(weight, partner, from.weights.skippedPositions);
            if (weight.isRounded && !partner.isRounded && weight.tensor.shape() == partner.tensor.shape())
                weight.tensor = withTypeOf(Tensor(DType::F32, weight.tensor.shape(),
                                                  std::make_shared<SnappedSource>(weight.tensor, partner.tensor)),
                                           weight.tensor);
        };
        adapt(m_a, a, m_b, b);
        adapt(m_b, b, m_a, a);
        const bool isRenamed =
            isOfOneKind() && a.path + a.part != b.path + b.part && a.scales.empty() && b.scales.empty();
        const bool transposed = a.isTurned != b.isTurned && a.tensor.rank() == 2 && b.tensor.rank() == 2;
        return m_result.pairs.emplace_back(WeightPair{std::move(a), std::move(b), transposed, isRenamed});
    }

    /// Only the transposed Linear of a graph may have one path and another form.
    void leaveEqualPaths() {
        const auto mayBeTurned = [](const Side& side, const Entry& entry) {
            return side.weights.storage == Storage::Graph && entry.isTurned && !entry.isNameless &&
                   entry.scales.empty();
        };
        for (const auto& [side, other] : sides()) {
            std::unordered_map<std::string_view, const Entry*> paths;
            for (const Entry& entry : other->entries)
                paths.emplace(entry.path, &entry);
            for (Entry& entry : side->entries) {
                const auto twin = paths.find(entry.path);
                entry.isFree = twin == paths.end() || mayBeTurned(*side, entry) || mayBeTurned(*other, *twin->second);
            }
        }
    }

    void byName() {
        const Index inA = m_a.index();
        const Index inB = m_b.index();
        for (Entry* entry : m_a.free()) {
            if (Entry* partner = lookUp(inB, entry->name); partner != nullptr && lookUp(inA, entry->name) != nullptr)
                add(m_a, *entry, *partner);
        }
    }

    void removePrefixes() {
        const auto namesIn = [](Side& side) {
            std::vector<std::string_view> names;
            for (const Entry* entry : side.free())
                names.emplace_back(entry->name);
            return names;
        };
        const std::optional<Prefixes> prefixes = prefixesBetween(namesIn(m_a), namesIn(m_b), m_total);
        if (!prefixes)
            return;
        for (const auto& [side, prefix] : {std::pair(&m_a, prefixes->a), std::pair(&m_b, prefixes->b)}) {
            for (Entry* entry : side->free()) {
                if (entry->name.starts_with(prefix))
                    entry->name.erase(0, prefix.size());
            }
            if (!prefix.empty() && side->weights.storage != Storage::Gguf)
                m_result.notes.push_back(
                    noteThat(fmt::format("{}'s names are paired without their prefix '{}'.", letterOf(*side), prefix)));
        }
    }

    /// Pairs the head that one side stores with the embedding that serves as the other's.
    void tieHeads(Side& side, const Side& other) {
        const Entry* embedding = embeddingOf(other);
        if (embedding == nullptr || embedding->isTurned)
            return;
        for (Entry* head : side.free()) {
            if (!isHead(head->name) || upright(*head).shape() != embedding->tensor.shape() ||
                std::ranges::count(other.entries, head->name, &Entry::name) > 0)
                continue;
            const std::optional<bool> isTied =
                head->name.ends_with("embed_tokens.weight") ? std::nullopt : other.weights.tiesHead;
            if (isTied ? !*isTied : !areAlike(directionOf(upright(*head)), directionOf(embedding->tensor)))
                continue;
            Entry tied = *embedding;
            tied.name = head->name;
            tied.part = tiedHeadPart;
            addStep(tied, "ties it to the embedding");
            add(side, *head, tied);
        }
    }

    /// For a graph's matrices that nothing names: the only one of the shape whose values are nearly the same.
    void byLikeness(Side& side, Side& other, Progress& progress) {
        constexpr std::size_t mostComparisons = 1 << 20;
        std::map<Shape, std::array<std::vector<Entry*>, 2>> groups;
        for (Entry* entry : side.free()) {
            if (entry->isNameless && entry->tensor.rank() >= 2)
                groups[upright(*entry).shape()][0].push_back(entry);
        }
        for (Entry* entry : groups.empty() ? std::vector<Entry*>() : other.free()) {
            if (const auto group = groups.find(upright(*entry).shape()); group != groups.end())
                group->second[1].push_back(entry);
        }
        for (const auto& [shape, group] : groups) {
            const auto& [own, others] = group;
            if (others.empty() || own.size() * others.size() > mostComparisons)
                continue;
            std::vector<std::vector<double>> directions;
            for (const Entry* entry : others)
                directions.push_back(directionOf(upright(*entry)));
            std::vector<std::vector<Entry*>> suitors(others.size());
            std::unordered_map<const Entry*, std::size_t> choices;
            for (Entry* entry : own) {
                progress.checkCancelled();
                const std::vector<double> direction = directionOf(upright(*entry));
                for (std::size_t at = 0; at < others.size(); ++at) {
                    if (areAlike(direction, directions[at])) {
                        suitors[at].push_back(entry);
                        ++choices[entry];
                    }
                }
            }
            for (std::size_t at = 0; at < others.size(); ++at) {
                if (suitors[at].size() == 1 && choices[suitors[at].front()] == 1) {
                    suitors[at].front()->name = others[at]->name;
                    add(side, *suitors[at].front(), *others[at]).isByValues = true;
                }
            }
        }
    }

    /// A graph tells which way round a Linear would hold a matrix, but GPT-2's Conv1D and a plain copy of the graph's
    /// tensors hold it the other way. The shapes tell, and the square matrices follow the rest of their sort.
    void orient() {
        std::array<std::ptrdiff_t, 2> votes{};
        for (const bool squares : {false, true}) {
            for (WeightPair& pair : m_result.pairs) {
                const Shape& shape = pair.a->tensor.shape();
                if (!pair.transposed || pair.isByValues || (shape[0] == shape[1]) != squares)
                    continue;
                const bool hasOnePath = pair.a->path == pair.b->path;
                std::ptrdiff_t& vote = votes[pair.a->isNameless || pair.b->isNameless ? 1 : 0];
                if (isOfOneKind())
                    pair.transposed = !hasOnePath;
                else if (m_a.weights.storage != Storage::Graph && m_b.weights.storage != Storage::Graph)
                    continue;
                else if (squares)
                    pair.transposed = vote != 0 ? vote > 0 : !hasOnePath;
                else
                    vote += (pair.transposed = shape != pair.b->tensor.shape()) ? 1 : -1;
            }
        }
    }

    /// The parts that have no partner, of tensors whose other parts have.
    void addSpareParts() {
        for (const auto& [side, other] : sides()) {
            const auto own = side == &m_a ? &WeightPair::a : &WeightPair::b;
            std::unordered_set<std::string> paired;
            for (const WeightPair& pair : m_result.pairs) {
                if (pair.*own && (pair.*own)->part != tiedHeadPart)
                    paired.insert((pair.*own)->path);
            }
            for (const Entry* entry : side->free()) {
                if (paired.contains(entry->path))
                    m_result.pairs.emplace_back().*own = StoredWeight(*entry);
            }
        }
    }

    Side m_a;
    Side m_b;
    std::size_t m_total;  ///< The weights of the side that has fewer.
    SameWeights m_result;
};

}  // namespace

SameWeights pairSameWeights(StoredWeights a, StoredWeights b, Progress& progress) {
    progress.begin("Pairing tensors");
    return Pairer(std::move(a), std::move(b)).pair(progress);
}

}  // namespace ember
