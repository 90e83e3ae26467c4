#include "core/frontends/rust/construction/instances.h"

#include "core/base/text.h"
#include "core/formats/open.h"
#include "core/frontends/rust/modules/loading.h"
#include "core/model/tree.h"

#include <fmt/format.h>

#include <algorithm>

namespace ember::rust {
namespace {

constexpr std::size_t mostTypes = 32;
/// Each attempt builds the whole model, so a large one gets fewer.
constexpr std::size_t mostTensorsBuilt = 150'000;

/// Those whose fields have the checkpoint's names, or else those that share the most, for the sake of their difference.
std::vector<const Item*> candidateTypes(const Subject& subject, const std::function<bool(const Item&)>& isWanted) {
    Tracer tracer(subject.checkpoint, subject.release);
    Interpreter interpreter(subject.project, tracer, subject.progress, Interpreter::Mode::Strict);
    const Node& tree = *subject.checkpoint.tree;
    std::vector<const Item*> best;
    std::tuple<bool, bool, std::ptrdiff_t> bestScore{false, false, 1};
    for (const Item* item : subject.project.items()) {
        if (!item->derives("Module") || !isWanted(*item))
            continue;
        const auto shared =
            std::ranges::count_if(item->fields, [&](const Field& field) { return tree.find(field.name) != nullptr; });
        bool holds = false;
        static_cast<void>(failureOf([&] { holds = mayHold(interpreter, *item, tree); }));
        const std::tuple score(holds, holds && subject.project.isInReach(*item), holds ? 0 : shared);
        if (score > bestScore)
            best.clear();
        bestScore = std::max(bestScore, score);
        if (score == bestScore && best.size() < mostTypes)
            best.push_back(item);
    }
    return best;
}

class Search {
public:
    explicit Search(const Subject& subject)
        : m_subject(subject), m_attemptsLeft(std::clamp<std::size_t>(
                                  mostTensorsBuilt / (tensorsOf(subject.checkpoint.tree).size() + 1), 64, 2000)) {}

    Instances result;

    /// Whether these settle it.
    bool tryAll(Constructions constructions) {
        // A program that only prints a model says nothing of the checkpoint.
        if (std::ranges::any_of(constructions, &Construction::isStored))
            std::erase_if(constructions, [](const Construction& each) { return !each.isStored; });
        if (!std::ranges::all_of(constructions, &Construction::isUninformed))
            std::erase_if(constructions, [](const Construction& each) { return each.isUninformed; });
        for (const Construction& construction : constructions) {
            Solutions solutions = solve(m_subject, construction, m_attemptsLeft);
            if (!solutions.instances.empty() && !construction.configFile.empty())
                result.configFiles.insert(construction.configFile);
            if (!solutions.instances.empty() && construction.refusal)
                result.refusal = construction.refusal;
            std::ranges::move(solutions.instances, std::back_inserter(result.fitting));
            if (!solutions.failure)
                continue;
            // One that needs a setting may be the right one, so no other can be taken in its place.
            if (solutions.failure->option == Option::Setting && !result.refusal) {
                result.refusal = solutions.failure;
                result.wanted = std::move(solutions.wanted);
            }
            const std::pair rank(solutions.failure->code != ErrorCode::TemplateMismatch, solutions.agreeing);
            if (!m_closest || rank > m_rank) {
                m_closest = std::move(solutions.failure);
                m_rank = rank;
            }
        }
        return result.refusal || !result.fitting.empty();
    }

    bool tryProject(const std::vector<const Item*>& types, const SavedConfig& config) {
        CallSites sites(m_subject, types, config);
        Constructions programs = sites.ofPrograms();
        if (!programs.empty() && std::ranges::none_of(programs, &Construction::isStored))
            std::ranges::copy_if(sites.ofLibrary(true), std::back_inserter(programs), &Construction::isStored);
        return tryAll(std::move(programs)) || tryAll(sites.ofLibrary(true)) || tryAll(sites.ofLibrary(false));
    }

    const std::optional<Error>& closest() const { return m_closest; }

private:
    const Subject& m_subject;
    std::size_t m_attemptsLeft;
    std::optional<Error> m_closest;
    std::pair<bool, std::size_t> m_rank;
};

Error noTypeFits(const Project& project) {
    Error error{.code = ErrorCode::TemplateMismatch,
                .file = project.folder().string(),
                .cause = "no type of this source that derives Module has the checkpoint's fields",
                .remedy = "Name the project or the file that declares the model.",
                .option = Option::Template};
    if (!project.gaps().empty())
        error.remedy = fmt::format("A part of it was not read: {} {}", project.gaps().front().message(), error.remedy);
    return error;
}

Error noNames(const Subject& subject) {
    const Model& checkpoint = subject.checkpoint;
    // Read with the source as its template, the file tells the first difference.
    const auto read = [&] {
        readModel(checkpoint.origin.file, subject.progress, {.templateFile = subject.project.folder()});
    };
    if (std::optional<Error> error = checkpoint.origin.rivalTemplates.empty() ? failureOf(read) : std::nullopt)
        return std::move(*error);
    const std::vector<std::string>& rivals = checkpoint.origin.rivalTemplates;
    return {.code = ErrorCode::NeedsTemplate,
            .file = checkpoint.origin.file,
            .cause = rivals.empty() ? "the file stores no names, and no type of the source fits it"
                                    : "the file stores no names, and several types fit it: " + listSome(rivals),
            .remedy = "Name the Rust file that declares the model, as in model.rs#Model.",
            .option = Option::Template};
}

}  // namespace

Instances findInstances(const Subject& subject, const std::function<bool(const Item&)>& isWanted) {
    if (subject.checkpoint.namesGuessed)
        return {.refusal = noNames(subject)};
    const std::vector<const Item*> types = candidateTypes(subject, isWanted);
    if (types.empty())
        return {.refusal = noTypeFits(subject.project)};
    SavedConfig config;
    if (std::optional<Error> error = failureOf([&] { config = SavedConfig::beside(subject.checkpoint.origin.file); }))
        return {.refusal = error, .configFiles = {error->file}};

    Search search(subject);
    Instances& result = search.result;
    if (search.tryProject(types, config)) {
        for (const std::filesystem::path& file : result.configFiles)
            result.notes.push_back(noteThat(fmt::format("The model's settings are those of {}.", file.string())));
    } else if (!config.empty() && search.tryProject(types, {})) {
        result.notes.push_back(
            warningThat(fmt::format("{} does not fit the checkpoint, so the model's settings are those of the source.",
                                    config.file().string())));
    } else {
        result.refusal = search.closest().value_or(
            errorAt(types.front()->head, fmt::format("no function of the source builds a {}", types.front()->name)));
    }
    if (!config.empty())
        result.configFiles.insert(config.file());
    return std::move(result);
}

}  // namespace ember::rust
