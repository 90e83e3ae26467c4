#include "core/frontends/rust/source.h"

#include "core/base/text.h"
#include "core/base/transformed.h"
#include "core/frontends/rust/construction/instances.h"
#include "core/frontends/rust/entry/input_sizes.h"
#include "core/frontends/rust/entry/labels.h"
#include "core/frontends/rust/entry/listing.h"
#include "core/frontends/rust/entry/methods.h"
#include "core/frontends/rust/modules/loading.h"
#include "core/frontends/sketch/vocabulary.h"
#include "core/model/tree.h"

#include <fmt/format.h>

#include <algorithm>

namespace ember::rust {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::seconds patienceForAGraph{10};
/// Whoever only opens the checkpoint waits for these.
constexpr std::chrono::seconds patienceForTypes{2};
constexpr BurnRelease oldestRead{9};
constexpr std::size_t mostFeatureReadings = 32;

/// "Model::forward@main.rs:12", of which any part may be left out.
struct MethodName {
    std::string type;
    std::string method;
    std::string site;

    std::string text() const { return fmt::format("{}::{}{}{}", type, method, site.empty() ? "" : "@", site); }
    bool covers(const MethodName& full) const {
        return (type.empty() || type == full.type) && (method.empty() || method == full.method) &&
               (site.empty() || site == full.site);
    }
};

MethodName methodNamed(std::string_view text) {
    const std::size_t at = std::min(text.find('@'), text.size());
    const std::string name(text.substr(0, at));
    const std::string site(text.substr(std::min(at + 1, text.size())));
    if (const std::size_t colons = name.find("::"); colons != std::string::npos)
        return {name.substr(0, colons), name.substr(colons + 2), site};
    return isCapitalised(name) ? MethodName{name, {}, site} : MethodName{{}, name, site};
}

/// The project checks these, and reads its source anew with them.
bool isForCargo(const std::string& setting) {
    return setting.starts_with("feature.") || setting.starts_with("cfg.");
}

/// The source is what runs, whichever release wrote the file.
BurnRelease releaseOf(const Project& project, const Model& checkpoint) {
    const BurnRelease release =
        project.release().value_or(checkpoint.origin.writerRelease().value_or(burn::newestKnown));
    if (release < oldestRead || release > burn::newestKnown)
        fail({.code = ErrorCode::UnsupportedVersion,
              .file = project.folder().string(),
              .cause = fmt::format("the source is for Burn {}, and we follow that of {} to {}", release.text(),
                                   oldestRead.text(), burn::newestKnown.text()),
              .remedy = "Write the forward pass as a sketch.",
              .option = Option::Sketch});
    return release;
}

Instances instancesFor(const Subject& subject, const MethodName& chosen) {
    return findInstances(subject, [&](const Item& type) { return chosen.type.empty() || type.name == chosen.type; });
}

/// With the folders, since each program of a workspace has its main.rs.
std::string siteOf(const Instance& instance, const Project& project) {
    if (instance.isOfFileAlone)
        return "config";
    return fmt::format("{}:{}", instance.where.file->path.lexically_proximate(project.folder()).generic_string(),
                       instance.where.line());
}

struct Candidate {
    const Instance* instance = nullptr;
    Callee method;
    MethodName name;
    SizedPass sized;
    Trace trace;

    /// Equal for those that compute the same.
    std::string outcome() const { return sized.pass.stop ? sized.pass.stop->error.message() : trace.sketch; }
};

class Reader {
public:
    Reader(const Subject& subject, const Choices& choices, Reading& reading)
        : m_subject(subject), m_choices(choices), m_chosen(methodNamed(choices.method)), m_reading(reading) {}

    void run() {
        // The other types are offered too.
        Instances instances = instancesFor(m_subject, {});
        const auto isChosen = [&](const Instance& instance) { return instance.type->name == m_chosen.type; };
        if (!m_chosen.type.empty() && (instances.refusal || std::ranges::none_of(instances.fitting, isChosen)))
            instances = instancesFor(m_subject, m_chosen);
        m_reading.notes = instances.notes;
        m_reading.dependsOn.insert(m_reading.dependsOn.end(), instances.configFiles.begin(),
                                   instances.configFiles.end());
        for (const Unknown& open : instances.wanted)
            offer(open.name, open.type, "a setting of the constructor");
        if (instances.refusal)
            fail(*instances.refusal);

        std::vector<Candidate> candidates = candidatesOf(instances.fitting);
        for (const Candidate& candidate : candidates)
            m_known.insert(candidate.instance->names.begin(), candidate.instance->names.end());
        Candidate& first = candidates.front();
        const auto differs = [&](const Candidate& other) { return other.outcome() != first.outcome(); };
        if (const auto other = std::ranges::find_if(candidates, differs); other != candidates.end())
            refuseChoice(candidates, *other);
        adopt(first);
    }

private:
    std::vector<Candidate> candidatesOf(const std::vector<Instance>& instances) {
        const SizeHints hints = sizeHintsOf(m_subject.project);
        std::vector<Candidate> candidates;
        for (const Instance& instance : instances) {
            for (const auto& [callee, isUsual] : methodsOf(m_subject, instance)) {
                const MethodName name{instance.type->name, callee.function->name, siteOf(instance, m_subject.project)};
                addMethod({name.type, name.method});
                if (!m_chosen.covers(name) || (m_chosen.method.empty() && !isUsual))
                    continue;
                SizedPass sized = runWithFittingSizes(m_subject, instance, callee, m_choices.inputShapes, hints);
                Trace trace = Tracer(sized.pass.tracer).finish();
                candidates.push_back({&instance, callee, name, std::move(sized), std::move(trace)});
            }
        }
        if (!candidates.empty())
            return candidates;
        const Item& type = *instances.front().type;
        if (m_reading.methods.empty())
            failAt(type.head, fmt::format("{} has no method that takes tensors and gives tensors", type.name),
                   "Write the forward pass as a sketch.");
        fail(ErrorCode::InvalidArgument,
             m_choices.method.empty() ? "several methods fit the checkpoint"
                                      : fmt::format("no method '{}' fits the checkpoint", m_choices.method),
             fmt::format("Choose among {}.", listSome(m_reading.methods, 8)), Option::Method);
    }

    void addMethod(const MethodName& name) {
        if (std::ranges::count(m_reading.methods, name.text()) == 0)
            m_reading.methods.push_back(name.text());
    }

    [[noreturn]] void refuseChoice(const std::vector<Candidate>& candidates, const Candidate& other) {
        const Candidate& first = candidates.front();
        if (other.name.text() == first.name.text())
            refuseOpenValue(*first.instance, *other.instance);
        std::map<std::string, std::string> names;  // by outcome
        for (const Candidate& candidate : candidates) {
            const auto needsSite = [&](const Candidate& each) {
                return each.name.type == candidate.name.type && each.name.method == candidate.name.method &&
                       each.outcome() != candidate.outcome();
            };
            MethodName name = candidate.name;
            if (std::ranges::none_of(candidates, needsSite))
                name.site.clear();
            else
                std::erase(m_reading.methods, MethodName{name.type, name.method}.text());
            if (names.emplace(candidate.outcome(), name.text()).second)
                addMethod(name);
        }
        std::vector<std::string> listed = transformed(names, [](const auto& entry) { return entry.second; });
        std::ranges::sort(listed);
        fail({.code = ErrorCode::InvalidArgument,
              .file = m_subject.checkpoint.origin.file,
              .cause = "several forward passes of the source fit the checkpoint: " + listSome(listed, 8),
              .remedy = "Choose one.",
              .option = Option::Method});
    }

    /// One call has given both, so the weights allow several values of something that matters.
    [[noreturn]] void refuseOpenValue(const Instance& one, const Instance& other) {
        Values open;
        for (const auto& [key, value] : one.found) {
            const std::string name = one.names.contains(key) ? key : key.substr(0, key.rfind('.'));
            if (other.found.contains(key) && other.found.at(key) != value && one.names.contains(name)) {
                offer(name, one.names.at(name), "a setting of the constructor");
                open.push_back(unknownValue({.name = name, .type = one.names.at(name)}));
            }
        }
        if (open.empty())
            failAt(one.where, "this builds several models that fit the checkpoint, and they differ",
                   "Write the forward pass as a sketch.");
        fail(refusalOf({unknownValue({.why = {.option = Option::Setting}, .operands = open}), one.where}));
    }

    void offer(const std::string& name, const KnownType& type, std::string origin, std::string value = {}) {
        if (std::ranges::count(m_reading.settings, name, &OpenSetting::name) > 0)
            return;
        if (const auto given = m_subject.settings.find(name); given != m_subject.settings.end())
            value = given->second;
        const auto [key, choices] = questionOn({.name = name, .type = type});
        m_reading.settings.push_back({name, type.text(), std::move(value), std::move(origin),
                                      key == name ? choices : std::vector<std::string>()});
    }

    void offerSettings(const Candidate& candidate) {
        const Pass& pass = candidate.sized.pass;
        const std::string argument = "an argument of " + candidate.name.method;
        for (const auto& [name, type] : pass.names) {
            const auto assumed = pass.assumed.find(name);
            if (type.name != "Option")
                offer(name, type, argument, assumed != pass.assumed.end() ? assumed->second : "");
            else if (const auto present = pass.assumed.find(name + ".is_some"); present != pass.assumed.end())
                offer(present->first, {"bool"}, "whether " + name + " is given", present->second);
            m_known.emplace(name, type);
        }
        for (const InputAxis& axis : pass.axes) {
            m_known.emplace(axis.symbol, KnownType{"usize"});
            if (std::ranges::count(candidate.sized.chosen, axis.symbol) == 0)
                continue;
            offer(axis.symbol, {"usize"}, fmt::format("axis {} of {}", axis.index, axis.input),
                  candidate.sized.axes.dimOf(axis.symbol).text());
            OpenSetting& setting = *std::ranges::find(m_reading.settings, axis.symbol, &OpenSetting::name);
            std::tie(setting.input, setting.axis) = std::pair(axis.input, axis.index);
        }
        for (const Unknown* open : pass.stop&& pass.stop->undecided ? namedSources(pass.stop->undecided->value)
                                                                    : std::vector<const Unknown*>())
            offer(open->name, open->type, "a setting of the constructor");
        for (const auto& [name, value] : m_subject.settings) {
            if (isForCargo(name))
                offer(name, {"bool"}, "a condition of #[cfg]");
            else if (candidate.instance->names.contains(name))
                offer(name, candidate.instance->names.at(name), "a setting of the constructor");
        }
    }

    /// A misspelt name would otherwise leave a default in force.
    void checkSettings() const {
        for (const auto& [name, value] : m_subject.settings) {
            const auto covers = [&](const auto& known) {
                return name == known.first || name.starts_with(known.first + '.');
            };
            if (isForCargo(name) || std::ranges::any_of(m_known, covers))
                continue;
            const std::vector<std::string> names = transformed(m_known, [](const auto& entry) { return entry.first; });
            const std::string hint = sketch::didYouMean(name, names);
            fail(ErrorCode::InvalidArgument, fmt::format("{} has no setting '{}'", m_reading.method, name),
                 !hint.empty() || names.empty() ? hint : fmt::format("There is {}.", listSome(names, 12)),
                 Option::Setting);
        }
    }

    void adopt(const Candidate& candidate) {
        const Pass& pass = candidate.sized.pass;
        m_reading.method = MethodName{candidate.name.type, candidate.name.method, m_chosen.site}.text();
        addMethod(methodNamed(m_reading.method));
        addListing(m_reading, pass.tracer, candidate.trace, candidate.method.function->head);
        m_reading.sketch = candidate.trace.sketch;
        offerSettings(candidate);
        checkSettings();
        if (pass.stop) {
            Pass rest = runMethod(m_subject, *candidate.instance, candidate.method, m_choices.inputShapes,
                                  candidate.sized.axes, Interpreter::Mode::Sketching);
            m_reading.sketch = rest.tracer.finish().sketch;
            fail(pass.stop->error);
        }
        for (const InputAxis& axis : pass.axes) {
            if (std::ranges::count(candidate.sized.assumed, axis.symbol) > 0)
                m_reading.notes.push_back(
                    {.message = fmt::format("The code needs a fixed size for axis {} of '{}', and the graph has {}.",
                                            axis.index, axis.input, candidate.sized.axes.dimOf(axis.symbol).text()),
                     .remedy = fmt::format("For another, set '{}'.", axis.symbol),
                     .option = Option::Setting});
        }
        Graph graph = *m_reading.graph;
        graph.name = candidate.name.type;
        graph.usualSizes = candidate.sized.usualSizes;
        std::set<std::string_view> read;
        for (const Initializer& weight : graph.initializers)
            read.insert(weight.name);
        for (Child& entry : tensorsOf(m_subject.checkpoint.tree)) {
            if (!read.contains(entry.name))
                m_reading.unread.push_back(std::move(entry.name));
        }
        m_reading.labels = labelsFor(graph, m_subject.project);
        m_reading.graph = std::make_shared<const Graph>(std::move(graph));
    }

    const Subject& m_subject;
    const Choices& m_choices;
    MethodName m_chosen;
    Reading& m_reading;
    std::map<std::string, KnownType> m_known;  ///< All that a setting may name.
};

Reading readOnce(const Project& project, const Model& checkpoint, const Choices& choices, Progress& progress) {
    Reading reading{.dependsOn = project.files()};
    reading.refusal = failureOf([&] {
        const ProjectPtr configured = project.with(choices.settings, progress);
        const Subject subject{
            configured ? *configured : project, checkpoint, releaseOf(project, checkpoint), choices.settings, progress,
            Clock::now() + patienceForAGraph};
        Reader(subject, choices, reading).run();
    });
    for (const Error& gap : reading.refusal&& reading.refusal->code == ErrorCode::Unsupported
                                ? project.gaps()
                                : std::span<const Error>()) {
        if (gap.file == reading.refusal->file && gap.span != reading.refusal->span) {
            reading.refusal->remedy =
                fmt::format("A part of the file was not read: {} {}", gap.message(), reading.refusal->remedy);
            break;
        }
    }
    addFileOfRefusal(reading, project);
    return reading;
}

/// A feature that sets a size is settled by the weights, as is one that makes no difference.
Reading readWithFeatures(const Project& project, const Model& checkpoint, Choices choices, std::size_t& readingsLeft,
                         Progress& progress) {
    Reading open = readOnce(project, checkpoint, choices, progress);
    const auto feature = std::ranges::find_if(
        open.settings, [](const OpenSetting& each) { return isForCargo(each.name) && each.value.empty(); });
    if (!open.refusal || feature == open.settings.end() || readingsLeft < 2)
        return open;
    readingsLeft -= 2;
    std::vector<Reading> fitting;
    for (const char* value : {"false", "true"}) {
        choices.settings[feature->name] = value;
        Reading reading = readWithFeatures(project, checkpoint, choices, readingsLeft, progress);
        if (!reading.refusal || reading.refusal->code != ErrorCode::TemplateMismatch)
            fitting.push_back(std::move(reading));
    }
    const bool isSettled = fitting.size() == 1 || (fitting.size() == 2 && !fitting[0].refusal && !fitting[1].refusal &&
                                                   fitting[0].sketch == fitting[1].sketch);
    return isSettled ? std::move(fitting.front()) : std::move(open);
}

}  // namespace

Reading read(const Project& project, const Model& checkpoint, const Choices& choices, Progress& progress) {
    std::size_t readingsLeft = mostFeatureReadings;
    return readWithFeatures(project, checkpoint, choices, readingsLeft, progress);
}

DescribedModules describe(const Project& project, const Model& checkpoint, const Choices& choices, Progress& progress) {
    DescribedModules modules;
    static_cast<void>(failureOf([&] {
        const ProjectPtr configured = project.with(choices.settings, progress);
        const Subject subject{
            configured ? *configured : project, checkpoint, releaseOf(project, checkpoint), choices.settings, progress,
            Clock::now() + patienceForTypes};
        const Instances instances = instancesFor(subject, methodNamed(choices.method));
        for (const Instance& instance :
             instances.refusal ? std::span<const Instance>() : std::span(instances.fitting)) {
            const auto facts = factsOf(instance.model);
            if (&instance == &instances.fitting.front()) {
                for (const auto& [path, module] : facts)
                    modules[path] = {module.type, module.settings};
            }
            std::erase_if(modules, [&](const auto& entry) {
                return !facts.contains(entry.first) || facts.at(entry.first).type != entry.second.type;
            });
            for (auto& [path, module] : modules) {
                const auto& settings = facts.at(path).settings;
                std::erase_if(module.settings, [&](const auto& entry) {
                    return !settings.contains(entry.first) || settings.at(entry.first) != entry.second;
                });
            }
        }
    }));
    return modules;
}

}  // namespace ember::rust
