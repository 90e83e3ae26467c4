#include "ui/shell/opening.h"

#include "core/formats/burn/record/optimizer.h"
#include "core/formats/burn/templates/template.h"
#include "core/formats/burn/templates/used_template.h"

namespace ember::ui {

Opening openForTab(const ModelSource& source, std::vector<ModelSource> models, Progress& progress) {
    Snapshot read = source.load(progress);
    if (!burn::optimizerStates(*read))
        return {.contents = contentsOf(std::move(read)), .optimizerBeside = burn::optimizerBeside(source.path)};

    // A Learner saves "model-3" beside "optim-3", and that one is tried before the other files there.
    constexpr std::size_t mostNeighbours = 8;
    std::vector<std::filesystem::path> neighbours = burn::possibleTemplates(source.path);
    std::ranges::stable_partition(neighbours,
                                  [&](const auto& file) { return burn::optimizerBeside(file) == source.path; });
    neighbours.resize(std::min(neighbours.size(), mostNeighbours));
    for (const std::filesystem::path& file : neighbours)
        models.push_back({file});

    for (const ModelSource& candidate : models) {
        Result<Model> named = attempt([&] { return burn::withParameterNames(*read, *candidate.load(progress)); });
        if (named)
            return {contentsOf(std::make_shared<Model>(std::move(*named))), true, candidate.path};
        progress.checkCancelled();
    }
    return {contentsOf(std::move(read)), true};
}

ContentsPtr openCopy(ModelSource copy, const Opening& file, Progress& progress) {
    // Nothing lies beside the copy, so it needs the template that the file has found by itself.
    if (copy.options.templateFile.empty())
        copy.options.templateFile = burn::usedTemplateOf(*file.contents->model);
    Model model = *openForTab(copy, {{file.namedAfter}}, progress).contents->model;
    model.origin = file.contents->model->origin;
    return contentsOf(std::make_shared<const Model>(std::move(model)));
}

}  // namespace ember::ui
