#include "core/mapping/match.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/base/transformed.h"
#include "core/mapping/layout_rules.h"
#include "core/mapping/matrix_roles.h"
#include "core/mapping/name_likeness.h"
#include "core/model/tree.h"
#include "core/tensor/views.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <unordered_map>
#include <utility>

namespace ember {
namespace {

/// Past this many pairs of like modules, comparing their names would take seconds; their order is all that is used.
constexpr std::size_t mostComparedNames = 1'000'000;

Shape squeezed(Shape shape) {
    std::erase(shape, 1);
    return shape;
}

bool isSquare(const Tensor& tensor) {
    return tensor.rank() == 2 && tensor.shape()[0] == tensor.shape()[1];
}

std::string parentOf(const std::string& path) {
    const std::size_t dot = path.rfind('.');
    return dot == std::string::npos ? std::string() : path.substr(0, dot);
}

/// Tensors that are paired together: those of one module, or a single one.
struct Unit {
    std::string name;
    std::map<std::string, std::size_t> members;  ///< By their signatures.
    NameWords words;
};

/// What a tensor has in common with any that it may be paired with.
std::string signatureOf(const ParamEntry& entry) {
    static const std::set<std::string_view> telling{"weight", "bias", "running_mean", "running_var",
                                                    "num_batches_tracked"};
    const std::string_view field = entry.steps.empty() ? "" : torchFieldName(entry.steps.back().name);
    Shape shape = entry.tensor().shape();
    if (shape.size() == 2)
        std::ranges::sort(shape);
    return fmt::format("{} {} {};", telling.contains(field) ? field : "", nameOf(entry.kind()), formatShape(shape));
}

class Matcher {
public:
    Matcher(const Model& source, const Model& target, Progress& progress)
        : m_match{ParamMap(source), ParamMap(target)}, m_progress(progress), m_taken(m_match.source.entries().size()),
          m_sourceNames(neutralPaths(m_match.source)), m_targetNames(neutralPaths(m_match.target)) {
        m_match.rows.resize(targets().size());
    }

    Match run(const MatchOptions& options) {
        for (const auto& [target, source] : options.pairs)
            obey(target, source);
        // With gaps on one side, equal paths would pair the wrong entries of a list; with an entry missing, equal
        // neutral paths would. The rule that explains more goes first.
        const auto byPath =
            pairsOfEqual(transformed(sources(), &ParamEntry::path), transformed(targets(), &ParamEntry::path));
        const auto byLayout = pairsOfEqual(m_sourceNames, m_targetNames);
        const bool pathsFirst = byPath.size() >= byLayout.size();
        for (const auto* pairs : {pathsFirst ? &byPath : &byLayout, pathsFirst ? &byLayout : &byPath}) {
            for (const auto& [source, target] : *pairs) {
                if (!m_taken[source] && isOpen(target))
                    add(source, target,
                        sources()[source].path == targets()[target].path ? MatchedBy::Path : MatchedBy::Layout);
            }
        }
        pairUnits(true);
        pairUnits(false);
        finish();
        return std::move(m_match);
    }

private:
    const std::vector<ParamEntry>& sources() const { return m_match.source.entries(); }
    const std::vector<ParamEntry>& targets() const { return m_match.target.entries(); }
    bool isOpen(std::size_t target) const { return m_match.rows[target].by == MatchedBy::Nothing; }

    void add(std::size_t source, std::size_t target, MatchedBy by) {
        m_taken[source] = true;
        const bool transposed =
            squeezed(sources()[source].tensor().shape()) != squeezed(targets()[target].tensor().shape());
        m_match.rows[target] = {source, by, transposed};
    }

    void obey(const std::string& targetPath, const std::string& sourcePath) {
        const ParamEntry* target = m_match.target.find(targetPath);
        const ParamEntry* source = m_match.source.find(sourcePath);
        if (target == nullptr || (source == nullptr && !sourcePath.empty()))
            fail(ErrorCode::InvalidArgument,
                 target == nullptr ? fmt::format("the target has no tensor '{}'", targetPath)
                                   : fmt::format("the model has no tensor '{}' in the target's layout", sourcePath),
                 "A pair is a path of the target, then the path that the model's tensor has after the port.");
        const std::size_t row = target - targets().data();
        if (source == nullptr) {
            m_match.rows[row].by = MatchedBy::User;
            return;
        }
        if (!canFill(source->tensor(), target->tensor()))
            fail(ErrorCode::InvalidArgument,
                 fmt::format("'{}' is {} and cannot fill '{}', which is {}", sourcePath, formatValue(*source->node),
                             targetPath, formatValue(*target->node)),
                 "Reshape, slice or resize it first.");
        add(source - sources().data(), row, MatchedBy::User);
    }

    std::vector<std::pair<std::size_t, std::size_t>> pairsOfEqual(const std::vector<std::string>& sourceNames,
                                                                  const std::vector<std::string>& targetNames) const {
        std::unordered_map<std::string_view, std::size_t> named;
        for (std::size_t source = 0; source < sourceNames.size(); ++source)
            named.emplace(sourceNames[source], source);
        std::vector<std::pair<std::size_t, std::size_t>> pairs;
        for (std::size_t target = 0; target < targetNames.size(); ++target) {
            const auto found = named.find(targetNames[target]);
            if (found != named.end() && canFill(sources()[found->second].tensor(), targets()[target].tensor()))
                pairs.emplace_back(found->second, target);
        }
        return pairs;
    }

    /// What is left of one side, in file order, under the signatures of the units.
    std::map<std::string, std::vector<Unit>> unitsOf(bool ofSource, bool wholeModules) const {
        const std::vector<ParamEntry>& entries = ofSource ? sources() : targets();
        const std::vector<std::string>& paths = ofSource ? m_sourceNames : m_targetNames;
        std::vector<Unit> units;
        std::unordered_map<std::string, std::size_t> unitNamed;
        for (std::size_t position = 0; position < entries.size(); ++position) {
            if (ofSource ? m_taken[position] : !isOpen(position))
                continue;
            const std::string signature = signatureOf(entries[position]);
            // Only the usual fields tell the tensors of a module apart.
            const bool isPart = wholeModules && !signature.starts_with(' ');
            const std::string name = isPart ? parentOf(paths[position]) : paths[position];
            const auto [place, isNew] = unitNamed.try_emplace(name + (isPart ? "." : ""), units.size());
            if (isNew)
                units.push_back({name});
            units[place->second].members.emplace(signature, position);
        }
        std::vector<NameWords> words = wordsOfPaths(transformed(units, &Unit::name));
        std::map<std::string, std::vector<Unit>> bySignature;
        for (std::size_t index = 0; index < units.size(); ++index) {
            std::string signature;
            for (const auto& [member, position] : units[index].members)
                signature += member;
            units[index].words = std::move(words[index]);
            bySignature[signature].push_back(std::move(units[index]));
        }
        return bySignature;
    }

    void pairUnits(bool wholeModules) {
        auto ofSource = unitsOf(true, wholeModules);
        for (auto& [signature, wanted] : unitsOf(false, wholeModules)) {
            std::vector<Unit>& offered = ofSource[signature];
            const bool isOnlyOne = offered.size() == 1 && wanted.size() == 1;
            m_hasUnconfirmed = false;
            if (!isOnlyOne && offered.size() * wanted.size() <= mostComparedNames)
                pairByName(offered, wanted);
            // The last pair is as sure as all those before it.
            const bool isSure = wanted.size() == 1 && !m_hasUnconfirmed;
            for (std::size_t index = 0; index < wanted.size() && offered.size() == wanted.size(); ++index)
                add(offered[index], wanted[index], isOnlyOne ? MatchedBy::Shape : MatchedBy::Order, isSure);
        }
    }

    void add(const Unit& source, const Unit& target, MatchedBy by, bool isSure = false) {
        const bool unconfirmed = !isSure && !endAlike(source.words, target.words);
        m_hasUnconfirmed = m_hasUnconfirmed || unconfirmed;
        for (const auto& [signature, position] : target.members) {
            add(source.members.at(signature), position, by);
            m_match.rows[position].unconfirmed = unconfirmed;
        }
    }

    /// Pairs those that are more like each other than like any other, and takes them off the lists.
    void pairByName(std::vector<Unit>& offered, std::vector<Unit>& wanted) {
        const std::size_t width = offered.size();
        std::vector<int> scores;
        for (const Unit& target : wanted) {
            m_progress.checkCancelled();
            for (const Unit& source : offered)
                scores.push_back(likeness(source.words, target.words));
        }
        const auto onlyBest = [&](std::size_t first, std::size_t step, std::size_t count) {
            std::optional<std::size_t> best;
            int most = 0;
            for (std::size_t index = 0; index < count; ++index) {
                if (const int score = scores[first + index * step]; score >= most)
                    best = score > std::exchange(most, score) ? std::optional(index) : std::nullopt;
            }
            return best;
        };
        for (bool found = true; std::exchange(found, false);) {
            m_progress.checkCancelled();
            for (std::size_t row = 0; row < wanted.size(); ++row) {
                const auto column = wanted[row].members.empty() ? std::nullopt : onlyBest(row * width, 1, width);
                if (!column || onlyBest(*column, width, wanted.size()) != row)
                    continue;
                add(offered[*column], wanted[row], MatchedBy::Name);
                offered[*column].members.clear();
                wanted[row].members.clear();
                std::fill_n(&scores[row * width], width, 0);
                for (std::size_t other = 0; other < wanted.size(); ++other)
                    scores[other * width + *column] = 0;
                found = true;
            }
        }
        for (std::vector<Unit>* units : {&offered, &wanted})
            std::erase_if(*units, [](const Unit& unit) { return unit.members.empty(); });
    }

    void finish() {
        for (std::size_t source = 0; source < sources().size(); ++source) {
            if (!m_taken[source] && !isBatchCounter(sources()[source]))
                m_match.unused.push_back(source);
        }
        for (std::size_t row = 0; row < targets().size(); ++row) {
            if (const ParamEntry* namesake = isOpen(row) ? m_match.source.find(targets()[row].path) : nullptr)
                m_match.rows[row].remark = "the model's tensor of this name is " + formatValue(*namesake->node);
        }
    }

    Match m_match;
    Progress& m_progress;
    std::vector<bool> m_taken;
    bool m_hasUnconfirmed = false;  ///< Of a pair among the units of the signature at hand.
    std::vector<std::string> m_sourceNames;
    std::vector<std::string> m_targetNames;
};

bool isFilledSquare(const Match& match, std::size_t row) {
    const ParamEntry& place = match.target.entries()[row];
    return match.rows[row].source && mayBeLinearWeight(place) && isSquare(place.tensor());
}

std::optional<ModuleRole> roleInTarget(const Model& target, const std::string& path, const MatchOptions& options) {
    if (const auto known = options.roleInTarget ? options.roleInTarget(path) : std::nullopt)
        return known;
    const NodePtr module = target.origin.fieldsOf ? nodeAt(target.tree, parentOf(path)) : nullptr;
    return module ? std::optional(roleInRecord(*module)) : std::nullopt;
}

/// A square matrix fits either way round, so the port's guess stands, unless the target knows better.
void settleSquares(Match& match, const Model& target, std::vector<PortChoice>& choices, const MatchOptions& options) {
    std::unordered_map<std::string_view, PortChoice*> guessed;
    for (PortChoice& choice : choices) {
        if (choice.assumed && choice.role != ModuleRole::Keep &&
            (choice.grounds != Grounds::Open || choice.options[1] != ModuleRole::Keep))
            guessed.emplace(choice.path, &choice);
    }
    for (std::size_t index = 0; index < match.rows.size(); ++index) {
        MatchRow& row = match.rows[index];
        const auto guess = isFilledSquare(match, index)
                               ? guessed.find(parentOf(match.source.entries()[*row.source].path))
                               : guessed.end();
        if (guess == guessed.end())
            continue;
        PortChoice& choice = *guess->second;
        const std::string& path = match.target.entries()[index].path;
        std::optional<ModuleRole> known = roleInTarget(target, path, options);
        if (!known && choice.grounds == Grounds::Open)
            known = conventionalRole(parentOf(path));
        if (known)
            row.transposed = (known == ModuleRole::Linear) != (choice.role == ModuleRole::Linear);
        else
            row.remark = fmt::format("square, and assumed to have the role {}", nameOf(choice.role));
        if (known || options.confirmsGuesses || std::ranges::count(options.flipped, path) > 0)
            choice.grounds = Grounds::Certain;
    }
}

/// Without a port, a matrix that had to be turned leaves the square ones unconfirmed.
Match matchUnported(const Model& source, const Model& target, const MatchOptions& options, Progress& progress) {
    Match match = Matcher(source, target, progress).run(options);
    if (std::ranges::none_of(match.rows, &MatchRow::transposed))
        return match;
    for (std::size_t index = 0; index < match.rows.size(); ++index) {
        MatchRow& row = match.rows[index];
        if (isFilledSquare(match, index) && row.by != MatchedBy::User &&
            conventionalRole(parentOf(match.target.entries()[index].path)) != ModuleRole::Embedding) {
            row.unconfirmed = true;
            row.remark = "square and not transposed, though other matrices are";
        }
    }
    return match;
}

/// Whether the layouts differ, by the Linears that have one name on both sides and are not square.
std::optional<bool> namesakesAreMirrored(const Model& source, const Model& target) {
    const ParamMap sources(source);
    const ParamMap targets(target);
    std::set<bool> seen;
    for (const ParamEntry& place : targets.entries()) {
        const ParamEntry* namesake = mayBeLinearWeight(place) ? sources.find(place.path) : nullptr;
        if (namesake == nullptr || isSquare(place.tensor()) || !canFill(namesake->tensor(), place.tensor()))
            continue;
        const bool mirrored = namesake->tensor().shape() != place.tensor().shape();
        if (mirrored || conventionalRole(parentOf(place.path)) == ModuleRole::Linear)
            seen.insert(mirrored);
    }
    return seen.size() == 1 ? std::optional(*seen.begin()) : std::nullopt;
}

void askAboutRows(Match& match) {
    constexpr std::size_t mostNamed = 8;
    std::vector<std::string> pairs;
    for (std::size_t index = 0; index < match.rows.size(); ++index) {
        if (const MatchRow& row = match.rows[index]; row.unconfirmed)
            pairs.push_back(match.target.entries()[index].path + "=" + match.source.entries()[*row.source].path);
    }
    if (!pairs.empty())
        match.guesses.push_back(
            harmThat(fmt::format("{} a guess that would load just as well if it were wrong: {}.",
                                 counted(pairs.size(), "pair is", "pairs are each"), listSome(pairs, mostNamed)),
                     "Confirm or correct each pair.", Option::Pair));
}

void flip(Match& match, const std::string& path) {
    const ParamEntry* place = match.target.find(path);
    MatchRow* row = place != nullptr ? &match.rows[place - match.target.entries().data()] : nullptr;
    if (row == nullptr || !row->source || !isSquare(place->tensor()))
        fail(ErrorCode::InvalidArgument, fmt::format("'{}' is no square matrix of the target that is filled", path),
             "Only those fit either way round.");
    row->transposed = !row->transposed;
    row->remark = "flipped on request";
    row->unconfirmed = row->unconfirmed && row->by >= MatchedBy::Name;
}

/// A square matrix that either side stores the other way round than its layout would: a graph's MatMul, or GPT-2's
/// Conv1D. A port has seen to the source's own modules.
void turnReversedSquares(Match& match, const Model& source, const Model& target, Layout to, bool isPorted) {
    if (target.graph)
        return;
    const auto uses = source.graph ? matrixUses(*source.graph) : decltype(matrixUses(*source.graph))();
    const auto inTarget = matrixRolesOf(target, to);
    const auto inSource = isPorted ? decltype(matrixRolesOf(source, to))() : matrixRolesOf(source, to);
    const auto isReversed = [](const auto& roles, const ParamEntry& entry) {
        const auto found = mayBeLinearWeight(entry) ? roles.find(parentOf(entry.path)) : roles.end();
        return found != roles.end() && found->second.role == ModuleRole::Keep;
    };
    for (std::size_t index = 0; index < match.rows.size(); ++index) {
        if (!isFilledSquare(match, index))
            continue;
        MatchRow& row = match.rows[index];
        const ParamEntry& filling = match.source.entries()[*row.source];
        const auto use = mayBeLinearWeight(filling) ? uses.end() : uses.find(filling.path);
        const bool sourceIsReversed = use != uses.end() ? use->second == opposite(to) : isReversed(inSource, filling);
        if (sourceIsReversed != isReversed(inTarget, match.target.entries()[index])) {
            row.transposed = !row.transposed;
            row.remark = "square, and transposed as one side stores it the other way round";
        }
    }
}

Match matchPorted(const Model& source, const Model& target, const PortOptions& how, const MatchOptions& options,
                  Progress& progress) {
    Ported ported = port(source, how);
    Match match = Matcher(ported.model, target, progress).run(options);
    settleSquares(match, target, ported.choices, options);
    turnReversedSquares(match, source, target, how.to, true);
    // The target's shapes and names answer the questions on all but its square matrices and its transformers.
    std::erase_if(ported.choices, [&](const PortChoice& choice) {
        const ParamEntry* matrix = match.source.find(childPath(choice.path, "weight"));
        return choice.role == ModuleRole::Norm || (matrix != nullptr && !isSquare(matrix->tensor()));
    });
    match.guesses = questionsOn(ported.choices);
    append(match.guesses, ported.obstacles);
    match.notes = std::move(ported.notes);
    // The target settles what the port had to assume.
    std::erase_if(match.notes, [](const Diagnostic& note) { return note.severity == Severity::Note; });
    return match;
}

Match bestMatch(const Model& source, const Model& target, const MatchOptions& options, Progress& progress) {
    std::optional<Layout> from = evidentLayout(source);
    Layout to = evidentLayout(target).value_or(target.layout);
    // Where a file does not state its layout, the other one's shapes are the best evidence.
    if (!from || source.layoutGuessed || target.layoutGuessed) {
        const std::optional<bool> mirrored = namesakesAreMirrored(source, target);
        if (mirrored && (!from || source.layoutGuessed))
            from = *mirrored ? opposite(to) : to;
        else if (mirrored)
            to = *mirrored ? opposite(*from) : *from;
    }
    if (!from || from == to) {
        Match match = matchUnported(source, target, options, progress);
        turnReversedSquares(match, source, target, to, false);
        if (!from && !options.confirmsGuesses)
            match.guesses.push_back(questionOnLayout(source));
        return match;
    }
    // The target may have the other framework's fused modules, or rebuild the source's part by part.
    PortOptions how{.to = to,
                    .closesGaps = false,
                    .roleOf = options.roleOf,
                    .normFirst = options.normFirst,
                    .resetsAfter = options.resetsAfter && (to != Layout::Burn || canResetAfter(target.origin.release))};
    Result<Match> fused = attempt([&] { return matchPorted(source, target, how, options, progress); });
    if (fused && fused->unfilled() == 0)
        return std::move(*fused);
    how.fuses = false;
    Result<Match> separate = attempt([&] { return matchPorted(source, target, how, options, progress); });
    progress.checkCancelled();
    return separate && (!fused || separate->unfilled() < fused->unfilled()) ? std::move(*separate)
                                                                            : orThrow(std::move(fused));
}

}  // namespace

std::string_view nameOf(MatchedBy reason) {
    constexpr std::string_view names[] = {"", "choice", "path", "layout", "name", "shape", "order"};
    return names[static_cast<std::size_t>(reason)];
}

std::size_t Match::unfilled() const {
    return std::ranges::count_if(rows, [](const MatchRow& row) { return !row.source; });
}

Tensor Match::tensorFor(std::size_t row) const {
    const Tensor& tensor = source.entries()[*rows[row].source].tensor();
    const Shape& shape = target.entries()[row].tensor().shape();
    const bool turns = rows[row].transposed && squeezed(shape).size() == 2;
    return reshaped(turns ? transposedMatrix(reshaped(tensor, squeezed(tensor.shape()))) : tensor, shape);
}

bool canFill(const Tensor& source, const Tensor& target) {
    const Shape from = squeezed(source.shape());
    const Shape to = squeezed(target.shape());
    return source.kind() == target.kind() && (from == to || (from.size() == 2 && Shape{from[1], from[0]} == to));
}

Match matchTo(const Model& source, const Model& target, const MatchOptions& options, Progress& progress) {
    progress.begin("Matching the tensors");
    Match match = bestMatch(source, target, options, progress);
    for (const std::string& path : options.flipped)
        flip(match, path);
    for (MatchRow& row : match.rows)
        row.unconfirmed = row.unconfirmed && !options.confirmsGuesses;
    askAboutRows(match);
    return match;
}

}  // namespace ember
