#include "core/frontends/rust/construction/solver.h"

#include "core/base/text.h"
#include "core/base/transformed.h"
#include "core/frontends/rust/modules/loading.h"

#include <algorithm>
#include <cmath>

namespace ember::rust {
namespace {

constexpr std::size_t fewestAttempts = 6;
constexpr std::size_t mostInstances = 16;
/// More values than this for one size say nothing about it.
constexpr std::size_t mostRoots = 16;

/// A whole number that is computed from one Unknown, where that is `guess`.
std::optional<std::int64_t> valueAt(const Value& formula, std::int64_t guess, std::size_t& budget) {
    if (const Integer* integer = formula.integer())
        return integer->value;
    const Unknown* unknown = formula.unknown();
    if (unknown != nullptr && !unknown->name.empty())
        return isIntegerType(unknown->type) ? std::optional(guess) : std::nullopt;
    if (unknown == nullptr || unknown->sign.empty() || unknown->operands.size() != 2 || budget == 0)
        return std::nullopt;
    --budget;
    const std::optional<std::int64_t> a = valueAt(unknown->operands[0], guess, budget);
    const std::optional<std::int64_t> b = valueAt(unknown->operands[1], guess, budget);
    if (!a || !b || std::max(std::abs(static_cast<double>(*a)), std::abs(static_cast<double>(*b))) > 0x1p31)
        return std::nullopt;
    switch (unknown->sign.front()) {
    case '+': return *a + *b;
    case '-': return *a - *b;
    case '*': return *a * *b;
    case '/': return *b != 0 ? std::optional(*a / *b) : std::nullopt;
    default: return *b != 0 ? std::optional(*a % *b) : std::nullopt;
    }
}

/// The values of a formula's one Unknown for which it gives `size`.
std::vector<std::string> rootsOf(const Value& formula, std::int64_t size) {
    std::vector<std::string> roots;
    const std::int64_t last = std::clamp<std::int64_t>(size + 16, 4096, 1 << 18);
    for (std::int64_t guess = 0; guess <= last && roots.size() <= mostRoots; ++guess) {
        if (std::size_t budget = 64; valueAt(formula, guess, budget) == size)
            roots.push_back(std::to_string(guess));
    }
    return roots.size() <= mostRoots ? roots : std::vector<std::string>();
}

/// Values on each side of what a condition compares with, to see whether the model depends on it.
std::vector<std::string> realsAround(const Value& condition) {
    std::set<double> values{0, 0.3, 1e6};
    for (const Value& operand : condition.unknown() != nullptr ? condition.unknown()->operands : Values()) {
        if (const Real* real = operand.real(); real != nullptr && std::isfinite(real->value))
            values.insert({real->value, real->value + 0.01});
    }
    return transformed(values, [](double value) { return formatExact(value); });
}

void addNumbers(const Node& node, std::set<std::uint64_t>& counts, std::set<std::uint64_t>& sizes) {
    if (node.tensor)
        sizes.insert(node.tensor->shape().begin(), node.tensor->shape().end());
    for (std::uint64_t count = std::max<std::size_t>(node.children.size(), 2) - 2;
         node.isList() && count <= node.children.size() + 2; ++count)
        counts.insert(count);
    for (const Child& child : node.children)
        addNumbers(*child.node, counts, sizes);
}

class Solver {
public:
    Solver(const Subject& subject, const Construction& construction, std::size_t mostAttempts)
        : m_subject(subject), m_construction(construction), m_mostAttempts(mostAttempts) {}

    std::size_t attempts() const { return m_attempts; }

    Solutions run() {
        m_solutions.instances = search({});
        if (m_isCutShort || m_solutions.instances.size() > mostInstances) {
            m_solutions.instances.clear();
            m_solutions.wanted = m_asked;
            m_solutions.failure = m_question.value_or(
                errorAt(m_construction.where, "this call leaves too much open to find it all from the weights",
                        "Give the values that it takes."));
            m_solutions.failure->option = Option::Setting;
        }
        if (!m_solutions.instances.empty())
            m_solutions.failure.reset();
        return std::move(m_solutions);
    }

private:
    struct Attempt {
        Instance instance;
        Loaded loaded;
        std::optional<Stop> stop;
    };

    Value construct(const Construction& call, Interpreter& interpreter, OpenValues& values) const {
        Values arguments = values.arguments(call.callee, call.arguments, call.base ? 1 : 0);
        if (call.base)
            arguments.insert(arguments.begin(), construct(*call.base, interpreter, values));
        Value result = interpreter.call(call.callee, std::move(arguments));
        const Values models = modelsIn(result, *call.type);
        if (call.position < models.size())
            return models[call.position];
        if (result.unknown() != nullptr)
            return result;
        failAt(call.where, "this gives no " + call.type->name + " but " + result.describe());
    }

    Attempt attemptWith(const Answers& found, Interpreter::Mode mode) {
        ++m_attempts;
        const auto tracer = m_construction.tracer ? std::make_shared<Tracer>(*m_construction.tracer)
                                                  : std::make_shared<Tracer>(m_subject.checkpoint, m_subject.release);
        Attempt result{
            {m_construction.type, {}, tracer, m_construction.where, found, {}, m_construction.isOfFileAlone}};
        Answers answers = m_subject.settings;
        answers.insert(found.begin(), found.end());
        Interpreter interpreter(m_subject.project, *tracer, m_subject.progress, mode);
        OpenValues values(interpreter, answers, m_construction.where);
        result.stop = stopOf([&] {
            const Value built =
                m_construction.tracer ? m_construction.built : construct(m_construction, interpreter, values);
            if (built.unknown() != nullptr)
                throw Undecided(built, m_construction.where);
            result.loaded = load(interpreter, built, m_subject.checkpoint);
        });
        result.instance.model = result.loaded.model;
        result.instance.names = values.names();
        return result;
    }

    std::vector<Instance> giveUp(Error error, std::size_t agreeing) {
        m_wasMismatch = error.code == ErrorCode::TemplateMismatch;
        // A difference counts for less than what cannot be followed, as that may well be the model.
        const auto rankOf = [](const Error& each, std::size_t count) {
            return std::pair(each.code == ErrorCode::Unsupported || each.option == Option::Setting, count);
        };
        if (!m_solutions.failure || rankOf(error, agreeing) > rankOf(*m_solutions.failure, m_solutions.agreeing)) {
            m_solutions.failure = std::move(error);
            m_solutions.agreeing = agreeing;
        }
        return {};
    }

    std::vector<Instance> search(Answers found) {
        m_isCutShort = m_isCutShort || m_attempts >= m_mostAttempts ||
                       (m_attempts >= fewestAttempts && std::chrono::steady_clock::now() > m_subject.patience);
        if (m_isCutShort)
            return {};
        Attempt strict = attemptWith(found, Interpreter::Mode::Strict);
        if (strict.stop && !strict.stop->undecided)
            return giveUp(std::move(strict.stop->error), 0);
        // What a lenient run builds around the open question often answers it.
        const Loaded loaded = strict.stop ? attemptWith(found, Interpreter::Mode::Exploring).loaded : strict.loaded;
        const std::size_t known = found.size();
        for (const auto& [size, actual] : loaded.sizes) {
            if (const Unknown* unknown = size.unknown(); unknown != nullptr && !unknown->name.empty())
                found.emplace(unknown->name, std::to_string(actual));
        }
        if (loaded.difference && !strict.stop)
            return giveUp(*loaded.difference, loaded.agreeing);
        if (found.size() > known)
            return search(std::move(found));
        std::set<std::string> tried;
        for (const auto& [size, actual] : loaded.sizes) {
            const std::vector<const Unknown*> sources = namedSources(size);
            if (sources.size() != 1 || !tried.insert(sources.front()->name).second)
                continue;
            if (const std::vector<std::string> roots = rootsOf(size, actual); !roots.empty())
                return branch(found, sources.front()->name, roots);
        }
        if (!strict.stop)
            return {std::move(strict.instance)};
        if (loaded.difference)
            return giveUp(*loaded.difference, loaded.agreeing);
        return ask(found, *strict.stop, loaded.agreeing);
    }

    std::vector<Instance> ask(const Answers& found, const Stop& stop, std::size_t agreeing) {
        const std::vector<const Unknown*> sources = namedSources(stop.undecided->value);
        if (sources.empty() || stop.error.option != Option::Setting)
            return giveUp(stop.error, agreeing);
        const Unknown& open = *sources.front();
        auto [name, candidates] = questionOn(open);
        const bool areAll = !candidates.empty();
        if (isRealType(open.type))
            candidates = realsAround(stop.undecided->value);
        else if (isIntegerType(open.type) || name != open.name)
            candidates = areAll ? candidates : numbers(name == open.name);
        if (candidates.empty() || found.contains(name)) {
            m_solutions.wanted = {open};
            return giveUp(stop.error, agreeing);
        }
        if (!m_question)
            m_question = stop.error;
        if (std::ranges::count(m_asked, open.name, &Unknown::name) == 0)
            m_asked.push_back(open);
        if (areAll || isRealType(open.type))
            return branch(found, name, candidates);
        std::optional<std::vector<Instance>> settled = theOneThatFits(found, name, candidates);
        m_isCutShort = m_isCutShort || !settled;
        return std::move(settled).value_or(std::vector<Instance>());
    }

    std::vector<Instance> branch(Answers found, const std::string& name, const std::vector<std::string>& candidates) {
        std::vector<Instance> all;
        for (auto next = candidates.begin(); next != candidates.end() && all.size() <= mostInstances; ++next) {
            found[name] = *next;
            std::ranges::move(search(found), std::back_inserter(all));
        }
        return all;
    }

    /// The candidates are only a sample of all numbers. So the weights settle one only by telling it from the next, or
    /// from its neighbours as in `depth / 2`. Nothing where they do not.
    std::optional<std::vector<Instance>> theOneThatFits(Answers found, const std::string& name,
                                                        const std::vector<std::string>& candidates) {
        std::vector<Instance> all;
        std::size_t fitting = 0;
        for (const std::string& candidate : candidates) {
            found[name] = candidate;
            std::vector<Instance> more = search(found);
            if (more.empty() && fitting > 0 && m_wasMismatch)
                return all;
            if (!more.empty() && ++fitting > 2)
                break;
            std::ranges::move(more, std::back_inserter(all));
        }
        return fitting == 0 ? std::optional(all) : std::nullopt;
    }

    /// The numbers that the checkpoint has: about the lengths of its lists, and the sizes of its tensors.
    std::vector<std::string> numbers(bool withSizes) const {
        std::set<std::uint64_t> counts{0, 1, 2, 3, 4};
        std::set<std::uint64_t> sizes;
        addNumbers(*m_subject.checkpoint.tree, counts, sizes);
        if (withSizes)
            counts.merge(sizes);
        return transformed(counts, [](std::uint64_t number) { return std::to_string(number); });
    }

    const Subject& m_subject;
    const Construction& m_construction;
    std::size_t m_mostAttempts;
    Solutions m_solutions;
    bool m_wasMismatch = false;  ///< Of the latest attempt that failed.
    std::size_t m_attempts = 0;
    bool m_isCutShort = false;
    std::optional<Error> m_question;  ///< The first that was searched for.
    std::vector<Unknown> m_asked;
};

}  // namespace

Solutions solve(const Subject& subject, const Construction& construction, std::size_t& attemptsLeft) {
    Solver solver(subject, construction, std::max(attemptsLeft, fewestAttempts));
    Solutions solutions = solver.run();
    attemptsLeft -= std::min(attemptsLeft, solver.attempts());
    return solutions;
}

}  // namespace ember::rust
