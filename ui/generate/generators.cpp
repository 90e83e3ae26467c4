#include "ui/generate/generators.h"

namespace ember::ui {

struct Generators::Loaded {
    Loaded(const api::Forwarded& forwarded, const sketch::Ablations& wanted, Progress& progress,
           media::TokenizerPtr tokenizer)
        : model(forwarded.model), ablations(wanted), generator(forwarded, wanted, progress, std::move(tokenizer)) {}

    Snapshot model;
    sketch::Ablations ablations;
    api::Generator generator;
    std::mutex turn;
};

std::shared_ptr<Generators::Loaded> Generators::find(const api::Forwarded& model, const sketch::Ablations& ablations,
                                                     Progress& progress) {
    const std::lock_guard lock(m_mutex);
    progress.checkCancelled();
    media::TokenizerPtr tokenizer;
    for (const std::shared_ptr<Loaded>& each : m_loaded) {
        if (each->model != model.model)
            continue;
        if (each->ablations == ablations)
            return each;
        tokenizer = each->generator.tokenizer();
    }
    progress.begin("Loading the model");
    // The older ones go only afterwards, so that the new one shares their weights.
    auto made = std::make_shared<Loaded>(model, ablations, progress, tokenizer);
    std::erase_if(m_loaded, [&](const std::shared_ptr<Loaded>& each) {
        return each->model != model.model || each->ablations.isEmpty() == ablations.isEmpty();
    });
    return m_loaded.emplace_back(std::move(made));
}

void Generators::use(const api::Forwarded& model, const sketch::Ablations& ablations, Progress& progress,
                     const std::function<void(api::Generator&)>& work) {
    const std::shared_ptr<Loaded> loaded = find(model, ablations, progress);
    const std::lock_guard lock(loaded->turn);
    progress.checkCancelled();
    work(loaded->generator);
}

}  // namespace ember::ui
