#include "core/api/edit.h"

#include "core/api/convert.h"
#include "core/api/edit_context.h"
#include "core/api/forward.h"
#include "core/api/hub_package.h"
#include "core/edit/recipe.h"
#include "core/mapping/hub/hub_view.h"
#include "core/model/layout.h"
#include "core/model/tree.h"

#include <algorithm>

namespace ember::api {
namespace {

/// Steps that set the layout have the last word. Otherwise the format has it.
Snapshot inFinalLayout(Snapshot model, const Recipe& done, const Format& format, PortRequest request,
                       Diagnostics& notes, Progress& progress) {
    const auto has = [&done](std::string_view op) { return std::ranges::count(done.steps, op, &Edit::op) > 0; };
    if (has("match_target") || (has("port") && evidentLayout(*model) != format.info().framework))
        return model;
    request.to.reset();
    if (!model->transposedByHand)
        request.from.reset();
    return inLayoutFor(std::move(model), format, request, notes, progress);
}

bool isMatch(const EditStep& step) {
    const auto* edit = std::get_if<Edit>(&step.content);
    return edit != nullptr && edit->op == "match_target";
}

}  // namespace

WriteReport edit(const EditRequest& request, Progress& progress) {
    const Snapshot opened = request.model.load(progress);
    Destination destination = request.destination;
    const Format& format = formatFor(*opened, destination.path, destination.options);
    PortRequest answers = request.port;
    if (std::ranges::any_of(request.steps, isMatch))
        answers.modules.clear();
    refuseUnusedAnswers(answers, format);

    const std::optional<Layout> stated = request.port.from;
    Snapshot model = stated ? std::make_shared<const Model>(withLayoutStated(*opened, *stated)) : opened;
    Recipe done;
    Diagnostics notes;
    for (const EditStep& step : request.steps) {
        const auto* recipe = std::get_if<std::filesystem::path>(&step.content);
        const std::vector<Edit> edits =
            recipe != nullptr ? readRecipe(*recipe).steps : std::vector{std::get<Edit>(step.content)};
        if (edits.empty())
            continue;
        Result<Edited> outcome = attempt([&] { return applyEdits(*model, edits, editContext(), progress); });
        if (!outcome)
            outcome.error().file = (recipe != nullptr ? *recipe : request.model.path).string();
        if (!outcome && recipe == nullptr)
            outcome.error().place = step.place;
        const Edited edited = orThrow(std::move(outcome));
        model = edited.model;
        append(notes, edited.notes);
        done.steps.insert(done.steps.end(), edits.begin(), edits.end());
    }
    const std::filesystem::path& recipeFile = request.recipeFile;
    if (!recipeFile.empty() && destination.replace == Replace::No && std::filesystem::exists(recipeFile))
        fail({.code = ErrorCode::AlreadyExists,
              .file = recipeFile.string(),
              .cause = "the file exists",
              .remedy = "Choose another name, or replace it.",
              .option = Option::Force});
    // A template that gave a bincode file its names describes the model as it was.
    if (!opened->origin.format.holds.names &&
        !std::ranges::equal(tensorsOf(opened->tree), tensorsOf(model->tree), {}, &Child::name, &Child::name))
        destination.options.templateFile.clear();
    if (format.info().holds.graph && hubViewOf(*model)) {
        const Forwarded forwarded = forward(model, {}, ForwardSearch::Needed, progress);
        model = forwarded.model;
        append(notes, forwarded.notes);
    }
    model = inFinalLayout(model, done, format, request.port, notes, progress);
    model = inHubPackage(model, format, Scan::Now, notes, progress);
    // A step has warned of each guess, which the export lists again as a harm.
    std::erase_if(notes, [&](const Diagnostic& note) {
        return std::ranges::count(model->guesses, note.message, &Diagnostic::message) > 0;
    });
    WriteReport report = writeModel(*model, destination, std::move(notes), progress);
    if (!recipeFile.empty())
        writeRecipe(done, recipeFile, destination.replace);
    return report;
}

}  // namespace ember::api
