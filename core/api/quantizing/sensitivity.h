#pragma once

#include "core/runtime/session.h"

namespace ember::api {

/// Measures how far other weights move a language model's predictions on one text.
class DivergenceMeter {
public:
    /// Runs the model once, and keeps its activations.
    DivergenceMeter(Snapshot runnable, runtime::Inputs inputs, Progress& progress);

    /// The mean over positions of KL(model‖changed), in nats. Only what follows those tensors is computed again.
    double divergenceWith(const std::map<std::string, Tensor>& changed, Progress& progress) const;

private:
    Snapshot m_model;
    runtime::Inputs m_inputs;
    runtime::Session m_session;  ///< While it lives, the other sessions share its packed weights.
    std::map<std::string, Tensor> m_activations;
    std::vector<float> m_logits;
    std::vector<float> m_probabilities;
    std::vector<double> m_normalisers;  ///< Of each position's softmax, as logarithms.
};

}  // namespace ember::api
