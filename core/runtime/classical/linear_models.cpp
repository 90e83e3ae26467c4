#include "core/runtime/classical/classical.h"

#include "core/base/error.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace ember::runtime {
namespace {

using Row = std::span<const double>;

/// Winitzki's approximation of the inverse error function, which onnxruntime and ONNX's reference both use.
double probit(double probability) {
    constexpr double a = 0.147;
    const double x = 2 * probability - 1;
    const double logarithm = std::log1p(-x * x);
    const double middle = 2 / (std::numbers::pi * a) + logarithm / 2;
    return std::copysign(std::sqrt(2 * (std::sqrt(middle * middle - logarithm / a) - middle)), x);
}

double dot(Row a, Row b) {
    return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

double squaredDistance(Row a, Row b) {
    return std::inner_product(a.begin(), a.end(), b.begin(), 0.0, std::plus(),
                              [](double x, double y) { return (x - y) * (x - y); });
}

/// The numbers of an attribute, in `count` rows as long as those of the samples.
Array matrixOf(Call& call, const std::string& name, Index count, const Array& samples) {
    const std::vector<double> numbers = numbersOf(call, name);
    if (count <= 0 || std::ssize(numbers) % count != 0 || std::ssize(numbers) / count != samples.dims[1])
        fail(ErrorCode::InvalidArgument, fmt::format("its {} '{}' are not {} rows of the input's {} features",
                                                     numbers.size(), name, count, samples.dims[1]));
    return call.fromReals(numbers, {count, samples.dims[1]});
}

/// `measure` of each sample with each row of `others`.
Array pairwise(Call& call, const Array& samples, const Array& others, double (*measure)(Row, Row)) {
    Array result = call.make(DType::F64, {samples.dims[0], others.dims[0]});
    call.parallel(samples.dims[0], others.count(), [&](Index begin, Index end) {
        for (Index row = begin; row < end; ++row) {
            for (Index other = 0; other < others.dims[0]; ++other)
                rowOf(result, row)[other] = measure(rowOf(samples, row), rowOf(others, other));
        }
    });
    return result;
}

/// `intercepts` has one for each row of the coefficients, or one for all, or none.
Array linearScores(Call& call, Index count, const std::vector<double>& intercepts) {
    const Array samples = samplesOf(call);
    Array scores = pairwise(call, samples, matrixOf(call, "coefficients", count, samples), dot);
    if (intercepts.empty())
        return scores;
    return combined(call, Binary::Add, scores, call.fromReals(intercepts, {std::ssize(intercepts)}));
}

void giveTransformed(Call& call, std::size_t output, const Array& scores) {
    const PostTransform transform = postTransformOf(call.attributes());
    for (Index row = 0; row < scores.dims[0]; ++row)
        transformScores(transform, rowOf(scores, row));
    call.give(output, scores);
}

void giveBest(Call& call, const Array& labels, const Array& scores) {
    Integers winners(scores.dims[0]);
    for (Index row = 0; row < scores.dims[0]; ++row)
        winners[row] = placeOfLargest(rowOf(scores, row));
    call.give(0, call.taken(labels, 0, winners));
}

/// A column of scores, with `level` less each in front of it.
Array withComplement(Call& call, const Array& column, double level) {
    return call.concatenated({call.mapped(column, DType::F64, [&](double x) { return level - x; }), column}, 1);
}

void classifyLinearly(Call& call) {
    const Array labels = labelsOf(call, "classlabels_strings", "classlabels_ints");
    const std::vector<double> intercepts = numbersOf(call, "intercepts");
    const bool hasOneScore = labels.count() == 2 && std::ssize(numbersOf(call, "coefficients")) == call.dims(0).back();
    const Array scores = linearScores(call, hasOneScore ? 1 : labels.count(), intercepts);
    const Array ofEach = hasOneScore ? withComplement(call, scores, 0) : scores;
    giveBest(call, labels, ofEach);
    const bool isProbability = hasOneScore && postTransformOf(call.attributes()) == PostTransform::None;
    giveTransformed(call, 1, isProbability ? withComplement(call, scores, 1) : ofEach);
}

void regressLinearly(Call& call) {
    giveTransformed(call, 0, linearScores(call, call.outputDims()[1], numbersOf(call, "intercepts")));
}

/// The kernel function of each sample with each support vector.
Array likenesses(Call& call, Index vectors) {
    const std::string type = call.attributes().choice("kernel_type", {"LINEAR", "POLY", "RBF", "SIGMOID"});
    std::vector<double> settings = numbersOf(call, "kernel_params");
    settings.resize(3);
    const double gamma = settings[0];
    const Array samples = samplesOf(call);
    Array measured = pairwise(call, samples, matrixOf(call, "support_vectors", vectors, samples),
                              type == "RBF" ? squaredDistance : dot);
    if (type == "RBF")
        return call.mapped(measured, DType::F64, [&](double x) { return std::exp(-gamma * x); });
    if (type == "POLY")
        return call.mapped(measured, DType::F64,
                           [&](double x) { return std::pow(gamma * x + settings[1], settings[2]); });
    if (type == "SIGMOID")
        return call.mapped(measured, DType::F64, [&](double x) { return std::tanh(gamma * x + settings[1]); });
    return measured;
}

double firstRho(Call& call) {
    const std::vector<double> rho = numbersOf(call, "rho");
    require(!rho.empty(), "it has no 'rho'");
    return rho[0];
}

void regressByVectors(Call& call) {
    const Index vectors = call.attributes().integer("n_supports", 0);
    const Array features = vectors > 0 ? likenesses(call, vectors) : samplesOf(call);
    const Array sums = pairwise(call, features, matrixOf(call, "coefficients", 1, features), dot);
    const bool isOneClass = call.attributes().flag("one_class");
    giveTransformed(call, 0, call.mapped(sums, DType::F64, [&, rho = firstRho(call)](double sum) {
        return !isOneClass ? sum + rho : sum + rho > 0 ? 1 : -1;
    }));
}

/// The probability of each class from `wins`, the chance of each against each other: the second method of Wu, Lin and
/// Weng (2004). It stops where libsvm does, as the result depends on that.
void coupleProbabilities(const std::vector<double>& wins, std::span<double> shares) {
    constexpr int mostRounds = 100;
    const std::size_t count = shares.size();
    std::vector<double> form(count * count);
    for (std::size_t one = 0; one < count; ++one) {
        for (std::size_t other = 0; other < count; ++other) {
            const double loses = wins[other * count + one];
            form[one * count + one] += loses * loses;
            form[one * count + other] -= loses * wins[one * count + other];
        }
    }
    std::vector<double> slopes(count);
    const auto measure = [&] {
        for (std::size_t one = 0; one < count; ++one)
            slopes[one] = dot(Row(form).subspan(one * count, count), shares);
        return dot(slopes, shares);
    };
    std::ranges::fill(shares, 1 / static_cast<double>(count));
    const double tolerance = 0.005 / static_cast<double>(count);
    for (int round = 0; round < mostRounds; ++round) {
        double level = measure();
        if (std::ranges::all_of(slopes, [&](double slope) { return std::abs(slope - level) < tolerance; }))
            return;
        for (std::size_t one = 0; one < count; ++one) {
            const double step = (level - slopes[one]) / form[one * count + one];
            shares[one] += step;
            for (std::size_t other = 0; other < count; ++other) {
                shares[other] /= 1 + step;
                slopes[other] = (slopes[other] + step * form[one * count + other]) / (1 + step);
            }
            level = dot(slopes, shares);
        }
    }
}

/// libsvm's classifier, which has a machine for each pair of classes.
class PairedMachines {
public:
    PairedMachines(Call& call, Index classes)
        : m_classes(classes), m_coefficients(numbersOf(call, "coefficients")), m_rho(numbersOf(call, "rho")),
          m_slopes(numbersOf(call, "prob_a")), m_offsets(numbersOf(call, "prob_b")) {
        for (const Index count : call.attributes().integers("vectors_per_class")) {
            require(count >= 0 && count <= std::ssize(m_coefficients), "'vectors_per_class' does not fit");
            m_starts.push_back(m_starts.back() + count);
        }
        require(classes >= 2 && std::ssize(m_starts) == classes + 1 &&
                    std::ssize(m_coefficients) / (classes - 1) >= vectors() && std::ssize(m_rho) >= pairs() &&
                    m_slopes.size() == m_offsets.size() && (m_slopes.empty() || std::ssize(m_slopes) >= pairs()),
                "its attributes do not fit its classes");
    }

    Index vectors() const { return m_starts.back(); }
    Index pairs() const { return m_classes * (m_classes - 1) / 2; }
    bool givesProbabilities() const { return !m_slopes.empty(); }

    /// Fills in the score of each pair, or the probability of each class, and gives the class with most votes.
    Index decide(Row likenesses, std::span<double> scores) const {
        constexpr double leastChance = 1e-7;
        std::vector<double> votes(m_classes);
        std::vector<double> wins(givesProbabilities() ? m_classes * m_classes : 0);
        for (Index one = 0, pair = 0; one < m_classes; ++one) {
            for (Index other = one + 1; other < m_classes; ++other, ++pair) {
                const double score = sumOf(likenesses, one, other - 1) + sumOf(likenesses, other, one) + m_rho[pair];
                ++votes[score > 0 ? one : other];
                if (!givesProbabilities()) {
                    scores[pair] = score;
                    continue;
                }
                const double chance = logistic(-(score * m_slopes[pair] + m_offsets[pair]));
                wins[one * m_classes + other] = std::clamp(chance, leastChance, 1 - leastChance);
                wins[other * m_classes + one] = 1 - wins[one * m_classes + other];
            }
        }
        if (givesProbabilities())
            coupleProbabilities(wins, scores);
        return placeOfLargest(votes);
    }

private:
    /// Over the vectors of one class, with one row of the coefficients.
    double sumOf(Row likenesses, Index owner, Index row) const {
        return dot(likenesses.subspan(m_starts[owner], m_starts[owner + 1] - m_starts[owner]),
                   Row(m_coefficients).subspan(row * vectors() + m_starts[owner]));
    }

    Index m_classes;
    Integers m_starts{0};
    std::vector<double> m_coefficients;
    std::vector<double> m_rho;
    std::vector<double> m_slopes;
    std::vector<double> m_offsets;
};

void classifyByVectors(Call& call) {
    const Array labels = labelsOf(call, "classlabels_strings", "classlabels_ints");
    if (const Integers counts = call.attributes().integers("vectors_per_class");
        std::ranges::count(counts, 0) == std::ssize(counts)) {
        const Array scores = linearScores(call, labels.count(), {firstRho(call)});
        giveBest(call, labels, scores);
        return giveTransformed(call, 1, scores);
    }
    const PairedMachines machines(call, labels.count());
    const Array features = likenesses(call, machines.vectors());
    const Array scores =
        call.make(DType::F64, {features.dims[0], machines.givesProbabilities() ? labels.count() : machines.pairs()});
    Integers winners(features.dims[0]);
    call.parallel(features.dims[0], machines.vectors() * labels.count(), [&](Index begin, Index end) {
        for (Index row = begin; row < end; ++row)
            winners[row] = machines.decide(rowOf(features, row), rowOf(scores, row));
    });
    call.give(0, call.taken(labels, 0, winners));
    giveTransformed(call, 1, scores.dims[1] == 1 ? withComplement(call, scores, 0) : scores);
}

void measureDistances(Call& call) {
    const Array squares = pairwise(call, call.as(0, DType::F64), call.as(1, DType::F64), squaredDistance);
    const bool takesRoot = call.attributes().choice("metric", {"sqeuclidean", "euclidean"}) == "euclidean";
    call.give(takesRoot ? call.mapped(squares, DType::F64, [](double x) { return std::sqrt(x); }) : squares);
}

}  // namespace

Array samplesOf(Call& call) {
    const Dims dims = call.dims(0);
    require(dims.size() == 1 || dims.size() == 2, "its input must be a row of features, or a matrix of such rows");
    const Array values = call.dtype() == DType::F64 ? call.input(0) : call.as(0, DType::F32);
    return call.converted(values, DType::F64).withDims({dims.size() == 1 ? 1 : dims[0], dims.back()});
}

Array labelsOf(Call& call, std::string_view strings, std::string_view integers) {
    if (const StringList texts = call.attributes().texts(strings); !texts.empty())
        return arrayOfStrings({std::ssize(texts)}, texts);
    const Integers numbers = call.attributes().integers(integers);
    return call.fromIntegers(numbers, {std::ssize(numbers)});
}

std::vector<double> numbersOf(Call& call, const std::string& name) {
    for (const std::string& each : {name + "_as_tensor", name}) {
        const Attribute* attribute = call.node().find(each);
        if (const auto* tensor = attribute != nullptr ? std::get_if<Tensor>(&attribute->content) : nullptr)
            return realsOf(arrayOf(*tensor, call.progress()));
    }
    const std::vector<float> floats = call.attributes().reals(name);
    return {floats.begin(), floats.end()};
}

PostTransform postTransformOf(const Attributes& attributes) {
    const std::initializer_list<std::string_view> names{"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"};
    return static_cast<PostTransform>(std::ranges::find(names, attributes.choice("post_transform", names)) -
                                      names.begin());
}

void transformScores(PostTransform transform, std::span<double> scores) {
    constexpr double aboutZero = 1e-7;
    if (transform == PostTransform::None || scores.empty())
        return;
    if (transform == PostTransform::Logistic || transform == PostTransform::Probit) {
        std::ranges::transform(scores, scores.begin(), transform == PostTransform::Logistic ? logistic : probit);
        return;
    }
    const double largest = std::ranges::max(scores);
    double sum = 0;
    for (double& score : scores) {
        const bool isSkipped = transform == PostTransform::SoftmaxZero && std::abs(score) <= aboutZero;
        sum += score = isSkipped ? 0 : std::exp(score - largest);
    }
    for (double& score : scores)
        score /= sum;
}

double logistic(double x) {
    return 1 / (1 + std::exp(-x));
}

Index placeOfLargest(std::span<const double> scores) {
    return std::ranges::max_element(scores) - scores.begin();
}

Kernels linearModelKernels() {
    return {{"ai.onnx.ml.LinearClassifier", classifyLinearly},
            {"ai.onnx.ml.LinearRegressor", regressLinearly},
            {"ai.onnx.ml.SVMClassifier", classifyByVectors},
            {"ai.onnx.ml.SVMRegressor", regressByVectors},
            {"com.microsoft.CDist", measureDistances}};
}

}  // namespace ember::runtime
