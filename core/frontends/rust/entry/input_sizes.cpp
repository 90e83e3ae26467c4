#include "core/frontends/rust/entry/input_sizes.h"

#include "core/base/text.h"

#include <fmt/format.h>

#include <algorithm>

namespace ember::rust {
namespace {

using Symbols = std::set<std::string>;

constexpr std::size_t mostRuns = 400;
constexpr std::int64_t largestScanned = 128;

/// Takes from the pass each axis that has to be a number, or another axis. Says whether there was one.
bool learn(const Pass& pass, Axes& axes, const std::function<bool(const InputAxis&)>& isOne) {
    const auto positionOf = [&](const SymbolicDim& dim) {
        return std::ranges::find_if(
            pass.axes, [&](const InputAxis& axis) { return dim.equals(SymbolicDim::symbol(axis.symbol)); });
    };
    bool hasLearnt = false;
    const auto isFree = [&](const std::string& symbol) {
        return !axes.sizes.contains(symbol) && !axes.equals.contains(symbol);
    };
    for (const auto& [one, other] : pass.tracer.expectations()) {
        // Two products of a reshape have the batch in common.
        SymbolicDim a = one;
        SymbolicDim b = other;
        for (const std::string& symbol : one.symbols()) {
            const auto left = exactQuotient(a, SymbolicDim::symbol(symbol));
            const auto right = exactQuotient(b, SymbolicDim::symbol(symbol));
            if (left && right)
                std::tie(a, b) = std::pair(*left, *right);
        }
        if (a.number())
            std::swap(a, b);
        if (const std::set<std::string> symbols = a.symbols(); b.number() && symbols.size() == 1) {
            const SymbolicDim symbol = SymbolicDim::symbol(*symbols.begin());
            const std::int64_t factor = exactQuotient(a, symbol).value_or(0).number().value_or(0);
            if (factor > 1 && *b.number() % factor == 0)
                std::tie(a, b) = std::pair(symbol, SymbolicDim(*b.number() / factor));
        }
        if (positionOf(a) == pass.axes.end() || (positionOf(b) != pass.axes.end() && positionOf(b) > positionOf(a)))
            std::swap(a, b);
        const auto later = positionOf(a);
        if (later == pass.axes.end() || !isFree(later->symbol) || a.equals(b))
            continue;
        const auto earlier = positionOf(b);
        // An axis of 1 may be broadcast. Where it cannot, the next run says so.
        if (const auto unit = isOne(*later) || earlier == pass.axes.end() ? later : earlier;
            isOne(*unit) && isFree(unit->symbol))
            hasLearnt = axes.sizes.emplace(unit->symbol, 1).second;
        else if (b.number() && *b.number() > 0)
            hasLearnt = axes.sizes.emplace(later->symbol, *b.number()).second;
        else if (earlier != pass.axes.end())
            hasLearnt = axes.equals.emplace(later->symbol, earlier->symbol).second;
    }
    return hasLearnt;
}

/// The symbols whose sizes the code waits for.
Symbols neededBy(const Pass& pass) {
    const Size* size = pass.stop && pass.stop->undecided ? pass.stop->undecided->value.size() : nullptr;
    if (size == nullptr)
        return {};
    Symbols symbols = Tracer::dimOf(size->traced).symbols();
    for (const InputAxis& axis : symbols.empty() ? std::span(pass.axes) : std::span(pass.axes).first(0))
        symbols.insert(axis.symbol);
    return symbols;
}

/// The symbols for which only some sizes work, as where a picture is flattened into a Linear.
Symbols tiedBy(const Pass& pass) {
    Symbols symbols;
    for (const auto& [one, other] : pass.tracer.expectations()) {
        if (one.number() || other.number())
            symbols.merge((one.number() ? other : one).symbols());
    }
    return symbols;
}

class Sizer {
public:
    Sizer(const Subject& subject, const Instance& instance, const Callee& method,
          const std::map<std::string, Shape>& shapes, const SizeHints& hints)
        : m_subject(subject), m_instance(instance), m_method(method), m_shapes(shapes), m_hints(hints) {}

    SizedPass run() {
        SizedPass sized = withNeededSizes({});
        for (const std::int64_t rank : {3, 4, 1, 5}) {
            if (!sized.pass.stop || !sized.pass.hasOpenRank)
                break;
            if (SizedPass other = withNeededSizes({.openRank = rank}); !other.pass.stop)
                sized = std::move(other);
        }
        if (!sized.pass.stop)
            sized = withTiedSizes(std::move(sized));
        if (!sized.pass.stop)
            findUsualSizes(sized);
        return sized;
    }

private:
    /// One size for the axes of a picture or a sequence, and one for a picture's channels.
    struct Guess {
        std::int64_t size = 1;
        std::int64_t channels = 1;
    };

    Pass runOnce(const Axes& axes) {
        ++m_runs;
        return runMethod(m_subject, m_instance, m_method, m_shapes, axes, Interpreter::Mode::Strict);
    }

    /// What the user has said of an axis, by a setting or by the input that is to be run.
    std::optional<std::int64_t> statedSize(const InputAxis& axis) const {
        if (const auto setting = m_subject.settings.find(axis.symbol); setting != m_subject.settings.end()) {
            const std::uint64_t size = parseIndex(setting->second).value_or(0);
            if (size == 0 || size > INT32_MAX)
                fail(ErrorCode::InvalidArgument,
                     fmt::format("'{}' takes a size above zero, not '{}'", axis.symbol, setting->second),
                     "Give it another value.", Option::Setting);
            return size;
        }
        const auto shape = m_shapes.find(m_shapes.contains("") ? "" : axis.input);
        if (shape == m_shapes.end() || shape->second.size() != axis.rank || shape->second[axis.index] == 0)
            return std::nullopt;
        return shape->second[axis.index];
    }

    /// Says whether the guess was of any use.
    bool fix(Axes& axes, const std::vector<InputAxis>& all, const Symbols& symbols, Guess guess) const {
        bool hasGuessed = false;
        for (const InputAxis& axis : all) {
            if (!symbols.contains(axis.symbol) || axes.dimOf(axis.symbol).number())
                continue;
            const std::optional<std::int64_t> stated = statedSize(axis);
            hasGuessed = hasGuessed || (!stated && !axis.isBatch());
            axes.sizes[axis.symbol] = stated.value_or(axis.isBatch()                      ? 1
                                                      : axis.rank == 4 && axis.index == 1 ? guess.channels
                                                                                          : guess.size);
        }
        return hasGuessed;
    }

    /// The source's own sizes first.
    std::vector<Guess> guessesFor(const std::vector<InputAxis>& all, const Symbols& symbols, bool scans) const {
        const auto counts = [&](const InputAxis& axis) { return symbols.contains(axis.symbol) && !axis.isBatch(); };
        const bool isPicture = std::ranges::any_of(all, [&](const InputAxis& axis) {
            return counts(axis) && axis.index + 2 == axis.rank && counts(*std::next(&axis));
        });
        std::vector<std::int64_t> sizes = isPicture ? m_hints.sides : m_hints.lengths;
        for (const std::int64_t size : isPicture ? std::vector<std::int64_t>{224, 32, 28, 64, 256}
                                                 : std::vector<std::int64_t>{8, 16, 64, 256, 1024})
            sizes.push_back(size);
        for (std::int64_t size = 1; size <= (scans ? largestScanned : 1); ++size)
            sizes.push_back(size);
        const bool hasChannels = std::ranges::any_of(
            all, [&](const InputAxis& axis) { return counts(axis) && axis.rank == 4 && axis.index == 1; });
        std::vector<Guess> guesses;
        for (const std::int64_t size : sizes) {
            guesses.push_back({size, 1});
            if (hasChannels)
                guesses.push_back({size, 3});
        }
        return guesses;
    }

    SizedPass withNeededSizes(Axes axes) {
        Pass pass = runOnce(axes);
        while (learn(pass, axes, [this](const InputAxis& axis) { return statedSize(axis) == 1; }))
            pass = runOnce(axes);
        Symbols needed = neededBy(pass);
        std::erase_if(
            needed, [&](const std::string& symbol) { return !axes.dimOf(symbol).equals(SymbolicDim::symbol(symbol)); });
        if (needed.empty())
            return {std::move(pass), std::move(axes)};
        std::optional<SizedPass> first;
        for (const Guess guess : guessesFor(pass.axes, needed, true)) {
            Axes fixed = axes;
            const bool hasGuessed = fix(fixed, pass.axes, needed, guess);
            if (fixed.sizes == axes.sizes)
                break;
            SizedPass sized = withNeededSizes(std::move(fixed));
            sized.chosen.insert(sized.chosen.end(), needed.begin(), needed.end());
            if (hasGuessed)
                sized.assumed.insert(sized.assumed.end(), needed.begin(), needed.end());
            // Only a failure can be down to the size.
            if (!sized.pass.stop || sized.pass.stop->undecided || !hasGuessed)
                return sized;
            if (!first)
                first = std::move(sized);
            if (m_runs > mostRuns)
                break;
        }
        return first ? std::move(*first) : SizedPass{std::move(pass), std::move(axes)};
    }

    std::optional<SizedPass> tryWith(const SizedPass& open, const Symbols& symbols, Guess guess) {
        Axes axes = open.axes;
        fix(axes, open.pass.axes, symbols, guess);
        SizedPass sized = withNeededSizes(std::move(axes));
        sized.chosen.insert(sized.chosen.end(), open.chosen.begin(), open.chosen.end());
        sized.assumed.insert(sized.assumed.end(), open.assumed.begin(), open.assumed.end());
        return sized.pass.stop ? std::nullopt : std::optional(std::move(sized));
    }

    /// Fixes the tied axes where the source names a size that fits, or where only one does. Else they stay open.
    SizedPass withTiedSizes(SizedPass open) {
        Symbols tied = tiedBy(open.pass);
        for (const InputAxis& axis : open.pass.axes) {
            // A size that is given for them all leaves nothing to choose.
            if (axis.isBatch() && tied.size() > 1)
                tied.erase(axis.symbol);
        }
        if (tied.empty())
            return open;
        for (const Guess guess : guessesFor(open.pass.axes, tied, true)) {
            Axes scratch = open.axes;
            const bool isStated = !fix(scratch, open.pass.axes, tied, guess);
            std::optional<SizedPass> sized = m_runs <= mostRuns ? tryWith(open, tied, guess) : std::nullopt;
            if (!sized && isStated)
                return {runOnce(scratch), scratch};
            if (!sized)
                continue;
            const bool isNamed =
                std::ranges::count(m_hints.sides, guess.size) + std::ranges::count(m_hints.lengths, guess.size) > 0;
            if (isStated || isNamed ||
                (!tryWith(open, tied, {guess.size + 1, guess.channels}) &&
                 !tryWith(open, tied, {std::max<std::int64_t>(guess.size - 1, 1), guess.channels}))) {
                sized->chosen.insert(sized->chosen.end(), tied.begin(), tied.end());
                return std::move(*sized);
            }
            for (const std::string& symbol : tied)
                open.usualSizes[symbol] = sized->axes.dimOf(symbol).number().value_or(1);
            break;
        }
        return open;
    }

    void findUsualSizes(SizedPass& sized) {
        Symbols open;
        for (const InputAxis& axis : sized.pass.axes) {
            if (!axis.isBatch() && sized.axes.dimOf(axis.symbol).equals(SymbolicDim::symbol(axis.symbol)))
                open.insert(axis.symbol);
        }
        if (open.empty() || !sized.usualSizes.empty())
            return;
        for (const Guess guess : guessesFor(sized.pass.axes, open, false)) {
            if (const std::optional<SizedPass> fixed = tryWith(sized, open, guess)) {
                for (const std::string& symbol : open)
                    sized.usualSizes[symbol] = fixed->axes.dimOf(symbol).number().value_or(1);
                return;
            }
        }
    }

    const Subject& m_subject;
    const Instance& m_instance;
    const Callee& m_method;
    const std::map<std::string, Shape>& m_shapes;
    const SizeHints& m_hints;
    std::size_t m_runs = 0;
};

}  // namespace

SizedPass runWithFittingSizes(const Subject& subject, const Instance& instance, const Callee& method,
                              const std::map<std::string, Shape>& shapes, const SizeHints& hints) {
    return Sizer(subject, instance, method, shapes, hints).run();
}

}  // namespace ember::rust
