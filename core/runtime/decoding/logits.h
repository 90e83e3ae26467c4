#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace ember::runtime {

struct ScoredToken {
    std::int64_t id = 0;
    float score = 0;
};

/// The highest scores, from the top; of equal ones, the lower id comes first. Minus infinity and NaN are left out.
std::vector<ScoredToken> highestScores(std::span<const float> scores, std::size_t count);

/// The sum of exp((score - highest) · factor), which is what a softmax divides by. NaN where a score is.
double sumOfExponentials(std::span<const float> scores, float highest, float factor = 1);

}  // namespace ember::runtime
