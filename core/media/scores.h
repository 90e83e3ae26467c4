#pragma once

#include "core/model/model.h"

#include <filesystem>

namespace ember::media {

struct Score {
    std::uint64_t index = 0;
    double value = 0;
    double probability = 0;  ///< The value itself where the row is a distribution already; else its softmax.
    std::string label;       ///< Empty without one.
};

/// Whether a tensor is one row of at least two floats, once axes of size 1 are ignored.
bool looksLikeScores(const Tensor& tensor);
/// How many rows `topScores` sees. A row runs along the last axis that is longer than 1.
std::uint64_t scoreRows(const Tensor& tensor);
/// The `count` largest with their softmax, largest first and NaN last.
std::vector<Score> topOfLogits(std::span<const double> logits, std::size_t count);
/// The `count` largest values of a row, largest first and NaN last.
std::vector<Score> topScores(const Tensor& tensor, std::size_t count, const std::vector<std::string>& labels = {},
                             std::uint64_t row = 0);

/// A label a line; or JSON: a list, an object keyed by index, or a Hugging Face config with `id2label`.
std::vector<std::string> readLabels(const std::filesystem::path& file);
/// A blank line stands for a class without a name, unless the other lines are as many as the classes.
std::vector<std::string> labelsFor(std::uint64_t classes, std::vector<std::string> labels);
/// Those that a model carries: in its package, or a line each under the metadata key "labels", as a sketch leaves them.
std::vector<std::string> labelsOf(const Model& model);

}  // namespace ember::media
