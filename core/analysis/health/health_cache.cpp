#include "core/analysis/health/health_cache.h"

#include "core/analysis/health/graph_health.h"
#include "core/analysis/health/tensor_check.h"
#include "core/base/parallel.h"
#include "core/base/transformed.h"
#include "core/mapping/fingerprint.h"
#include "core/model/gguf_faults.h"
#include "core/model/role.h"
#include "core/model/tree.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <set>
#include <unordered_map>
#include <utility>

namespace ember {
namespace {

/// What is known of one tensor's values.
struct Known {
    std::mutex mutex;
    std::optional<Statistics> statistics;
    std::optional<std::uint64_t> fingerprint;
    std::map<std::tuple<std::string, TensorRole, bool>, Diagnostics> findings;  ///< By how it was judged.

    std::optional<Statistics> statisticsNow() {
        const std::lock_guard lock(mutex);
        return statistics;
    }
};

struct Subject {
    const ParamEntry* entry;
    CheckedTensor checked;
    std::shared_ptr<Known> known;          ///< Null for a tensor without values.
    std::optional<Statistics> statistics;  ///< Absent where it was not read.
    Diagnostics findings;

    std::uint64_t bytes() const { return checked.tensor.storedSize(); }
};

/// The subjects to read now. Tied ones come once.
std::vector<Subject*> withinBudget(std::vector<Subject>& subjects, std::uint64_t budget) {
    std::vector<Subject*> distinct;
    std::set<const Known*> seen;
    std::uint64_t unread = 0;
    for (Subject& subject : subjects) {
        if (subject.known && seen.insert(subject.known.get()).second) {
            distinct.push_back(&subject);
            unread += subject.known->statisticsNow() ? 0 : subject.bytes();
        }
    }
    if (unread > budget) {
        std::vector<Subject*> bySize = std::exchange(distinct, {});
        std::ranges::stable_sort(bySize, {}, &Subject::bytes);
        for (auto next = bySize.begin(); next != bySize.end() && (*next)->bytes() <= budget; ++next) {
            budget -= (*next)->bytes();
            distinct.push_back(*next);
        }
        std::ranges::sort(distinct);
    }
    std::erase_if(distinct, [](const Subject* subject) { return subject->known->statisticsNow().has_value(); });
    return distinct;
}

void readStatistics(const std::vector<Subject*>& subjects, Progress& progress) {
    std::vector<Tensor> tensors = transformed(subjects, [](const Subject* subject) { return subject->checked.tensor; });
    statisticsOf(tensors, progress, [&](std::size_t position, const Statistics& statistics) {
        Known& known = *subjects[position]->known;
        const std::lock_guard lock(known.mutex);
        known.statistics = statistics;
    });
}

void judge(Subject& subject, Progress& progress) {
    const CheckedTensor& checked = subject.checked;
    if (!subject.statistics || checked.tensor.kind() != Kind::Float)
        return;
    const std::lock_guard lock(subject.known->mutex);
    auto& findings = subject.known->findings;
    const std::tuple key(checked.path, checked.role, checked.mayBeInfinite);
    if (!findings.contains(key))
        findings.emplace(key, checkValues(checked, *subject.statistics, progress));
    subject.findings = findings.at(key);
}

std::uint64_t fingerprintOf(const Subject& subject, Progress& progress) {
    const std::lock_guard lock(subject.known->mutex);
    if (!subject.known->fingerprint)
        subject.known->fingerprint = fingerprintOf(subject.checked.tensor, progress);
    return *subject.known->fingerprint;
}

void addDuplicates(std::vector<Subject>& subjects, Progress& progress) {
    // Equal tensors have equal statistics, so only those that share theirs are read.
    std::map<std::tuple<double, double, double, DType, Shape>, std::vector<Subject*>> alike;
    for (Subject& subject : subjects) {
        const Tensor& tensor = subject.checked.tensor;
        const bool isLearnt =
            subject.checked.role == TensorRole::Weight || subject.checked.role == TensorRole::Statistic;
        if (const auto& stats = subject.statistics;
            stats && isLearnt && tensor.kind() == Kind::Float && stats->finite >= 4 && stats->min != stats->max)
            alike[{stats->absSum, stats->min, stats->max, tensor.dtype(), tensor.shape()}].push_back(&subject);
    }
    for (const auto& [key, members] : alike) {
        if (members.size() < 2)
            continue;
        std::vector<std::uint64_t> prints(members.size());
        parallelFor(members.size(), [&, &group = members](std::size_t index, unsigned) {
            prints[index] = fingerprintOf(*group[index], progress);
        });
        std::unordered_map<std::uint64_t, const ParamEntry*> originals;
        for (std::size_t index = 0; index < members.size(); ++index) {
            const ParamEntry& entry = *members[index]->entry;
            const ParamEntry& original = *originals.try_emplace(prints[index], &entry).first->second;
            if (&original == &entry)
                continue;
            const bool isTied = tieKeyOf(*original.node) == tieKeyOf(*entry.node);
            members[index]->findings.push_back(
                {.severity = isTied ? Severity::Note : Severity::Warning,
                 .message = fmt::format("This is a duplicate of {}{}.", original.path,
                                        isTied ? ", to which it is tied" : ", value for value"),
                 .path = entry.path,
                 .check = "duplicate",
                 .cell = Shape(entry.tensor().rank())});
        }
    }
}

Diagnostics findingsOfFile(const Model& model) {
    Diagnostics findings;
    const auto add = [&](Severity severity, const char* check, const Diagnostic& said) {
        findings.push_back({.severity = severity,
                            .message = said.message,
                            .remedy = said.remedy,
                            .option = said.option,
                            .check = check});
    };
    for (const Diagnostic& omission : model.omissions)
        add(Severity::Error, "omission", omission);
    for (const Diagnostic& guess : model.guesses)
        add(Severity::Error, "guess", guess);
    if (model.namesGuessed)
        add(Severity::Error, "guess",
            harmThat("Without the model's source, we cannot tell whether the file is complete.",
                     "Give its Rust source, or a named file of it.", Option::Template));
    for (const Diagnostic& warning : model.warnings)
        add(Severity::Warning, "file", warning);
    // Keys cannot be held against a part of the tensors.
    const bool isPart = findChild(model.metadata, "split.count") != nullptr && !model.omissions.empty();
    if (model.origin.format.id == "gguf" && !isPart)
        append(findings, faultsOfGguf(model.metadata, tensorsOf(model.tree)));
    return findings;
}

/// Verifies the checksums of what no statistic reads.
void verifyByteStrings(const Node& node) {
    if (const Bytes* bytes = node.scalar ? std::get_if<Bytes>(&*node.scalar) : nullptr)
        bytes->verifyUnchanged();
    for (const Child& child : node.children)
        verifyByteStrings(*child.node);
}

}  // namespace

struct HealthCache::State {
    struct Entry {
        std::weak_ptr<const ElementSource> source;
        std::shared_ptr<Known> known;
    };

    std::mutex mutex;
    std::map<std::tuple<const ElementSource*, DType, Shape>, Entry> tensors;
    std::weak_ptr<const Graph> graph;
    std::shared_ptr<const GraphHealth> graphHealth;

    std::shared_ptr<const GraphHealth> healthOfGraph(const Model& model, Progress& progress) {
        if (!model.graph)
            return std::make_shared<const GraphHealth>();
        if (const std::lock_guard lock(mutex); graph.lock() == model.graph)
            return graphHealth;
        auto health = std::make_shared<const GraphHealth>(checkGraph(model, progress));
        const std::lock_guard lock(mutex);
        graph = model.graph;
        graphHealth = health;
        return health;
    }

    std::vector<Subject> subjectsOf(const ParamMap& params, const GraphHealth& health) {
        const std::lock_guard lock(mutex);
        // Every tensor of `params` is alive, so no address that remains can have been reused for one of them.
        std::erase_if(tensors, [](const auto& each) { return each.second.source.expired(); });
        std::vector<Subject> subjects;
        subjects.reserve(params.entries().size());
        for (const ParamEntry& entry : params.entries()) {
            const Tensor& tensor = entry.tensor();
            Subject& subject = subjects.emplace_back(Subject{
                &entry,
                {entry.path, tensor, roleOf(entry.path, *entry.node), health.mayBeInfinite.contains(entry.path)}});
            if (!tensor.hasValues())
                continue;
            Entry& stored = tensors[{tensor.source().get(), tensor.dtype(), tensor.shape()}];
            if (!stored.known)
                stored = {tensor.source(), std::make_shared<Known>()};
            subject.known = stored.known;
        }
        return subjects;
    }
};

HealthCache::HealthCache() : m_state(std::make_unique<State>()) {}

HealthCache::~HealthCache() = default;

HealthReport HealthCache::check(const Model& model, const ParamMap& params, std::uint64_t byteBudget,
                                Progress& progress) {
    const std::shared_ptr<const GraphHealth> graph = m_state->healthOfGraph(model, progress);
    std::vector<Subject> subjects = m_state->subjectsOf(params, *graph);
    readStatistics(withinBudget(subjects, byteBudget), progress);

    HealthReport report{findingsOfFile(model)};
    progress.begin("Checking the values");
    for (Subject& subject : subjects) {
        if (subject.known)
            subject.statistics = subject.known->statisticsNow();
        if (subject.known ? !subject.statistics : subject.bytes() > byteBudget) {
            report.skipped.add(subject.checked.tensor);
        } else if (!subject.known) {
            byteBudget -= byteBudget == everything ? 0 : subject.bytes();
            subject.findings = checkUndecoded(subject.checked, progress);
        }
    }
    parallelFor(subjects.size(), [&](std::size_t position, unsigned) {
        progress.checkCancelled();
        judge(subjects[position], progress);
    });
    addDuplicates(subjects, progress);
    if (byteBudget == everything)
        verifyByteStrings(*model.tree);

    append(report.findings, graph->findings);
    for (Subject& subject : subjects)
        std::ranges::move(subject.findings, std::back_inserter(report.findings));
    sortBySeverity(report.findings);
    return report;
}

Diagnostics checkHealth(const Model& model, Progress& progress) {
    return HealthCache().check(model, ParamMap(model), HealthCache::everything, progress).findings;
}

}  // namespace ember
