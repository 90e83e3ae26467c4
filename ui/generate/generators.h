#pragma once

#include "core/api/generate.h"

namespace ember::ui {

/// The generators that a page keeps loaded: that of the model as it is, and that of its latest ablations. Only jobs may
/// use it or let go of it.
class Generators {
public:
    /// Loads one if need be, and waits until it is free. A job that was cancelled meanwhile does not get it.
    void use(const api::Forwarded& model, const sketch::Ablations& ablations, Progress& progress,
             const std::function<void(api::Generator&)>& work);

private:
    struct Loaded;
    std::shared_ptr<Loaded> find(const api::Forwarded& model, const sketch::Ablations& ablations, Progress& progress);

    std::mutex m_mutex;
    std::vector<std::shared_ptr<Loaded>> m_loaded;
};

}  // namespace ember::ui
