#include "core/api/optimizer_names.h"

#include "core/base/error.h"

#include <algorithm>

namespace ember::api {

NamedOptimizer nameOptimizer(Snapshot state, const std::filesystem::path& file, std::vector<ModelSource> models,
                             Progress& progress) {
    // A Learner saves "model-3" beside "optim-3", and that one is tried before the other files there.
    constexpr std::size_t mostNeighbours = 8;
    std::vector<std::filesystem::path> neighbours = possibleTemplates(file);
    std::ranges::stable_partition(neighbours, [&](const auto& other) { return optimizerBeside(other) == file; });
    neighbours.resize(std::min(neighbours.size(), mostNeighbours));
    for (const std::filesystem::path& neighbour : neighbours)
        models.push_back({neighbour});

    for (const ModelSource& candidate : models) {
        Result<Model> named = attempt([&] { return withParameterNames(*state, *candidate.load(progress)); });
        if (named)
            return {std::make_shared<const Model>(std::move(*named)), candidate.path};
        progress.checkCancelled();
    }
    return {std::move(state)};
}

}  // namespace ember::api
