#include "core/api/behaviour/divergence.h"

#include "core/base/parallel.h"

#include <algorithm>
#include <cmath>

namespace ember::api {
namespace {

/// One thread's room for a row of each side.
struct Rows {
    std::vector<float> a;
    std::vector<float> b;
    Scratch scratch;

    void read(const Tensor& first, const Tensor& second, std::uint64_t row) {
        a.resize(first.shape().back());
        b.resize(a.size());
        first.readValues(row * a.size(), std::span(a), scratch);
        second.readValues(row * b.size(), std::span(b), scratch);
    }
};

Divergence divergenceOf(std::span<const float> a, std::span<const float> b, std::size_t next) {
    const auto topA = std::ranges::max_element(a);
    const auto topB = std::ranges::max_element(b);
    const double highestA = *topA;
    const double highestB = *topB;
    double sumA = 0;
    double sumB = 0;
    double gaps = 0;
    for (std::size_t id = 0; id < a.size(); ++id) {
        const double belowA = a[id] - highestA;
        const double belowB = b[id] - highestB;
        const double weight = std::exp(belowA);
        sumA += weight;
        sumB += std::exp(belowB);
        // A token that A rules out adds nothing, even where its logit is −∞.
        gaps += weight > 0 ? weight * (belowA - belowB) : 0;
    }
    const double kl = gaps / sumA + std::log(sumB / sumA);
    return {.kl = kl < 0 ? 0 : kl,
            .logA = a[next] - highestA - std::log(sumA),
            .logB = b[next] - highestB - std::log(sumB),
            .topA = std::isnan(sumA) ? -1 : topA - a.begin(),
            .topB = std::isnan(sumB) ? -1 : topB - b.begin()};
}

}  // namespace

std::vector<Divergence> divergencesOf(const Tensor& a, const Tensor& b, std::span<const std::int64_t> next) {
    const std::uint64_t first = a.elementCount() / a.shape().back() - next.size();
    std::vector<Divergence> divergences(next.size());
    std::vector<Rows> rooms(threadCount());
    parallelFor(next.size(), [&](std::size_t position, unsigned worker) {
        Rows& rows = rooms[worker];
        rows.read(a, b, first + position);
        divergences[position] = divergenceOf(rows.a, rows.b, static_cast<std::size_t>(next[position]));
    });
    return divergences;
}

double relativeErrorByRows(const Tensor& a, const Tensor& b) {
    if (a.elementCount() == 0)
        return 0;
    const std::uint64_t count = a.elementCount() / a.shape().back();
    Rows rows;
    double sum = 0;
    for (std::uint64_t row = 0; row < count; ++row) {
        rows.read(a, b, row);
        double error = 0;
        double size = 0;
        double otherSize = 0;
        for (std::size_t index = 0; index < rows.a.size(); ++index) {
            const double own = rows.a[index];
            const double other = rows.b[index];
            error += (other - own) * (other - own);
            size += own * own;
            otherSize += other * other;
        }
        // The embedding of a padding token may be all zero.
        sum += error == 0 ? 0 : error / (size == 0 ? otherSize : size);
    }
    return std::sqrt(sum / static_cast<double>(count));
}

}  // namespace ember::api
