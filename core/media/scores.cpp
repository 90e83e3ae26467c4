#include "core/media/scores.h"

#include "core/base/error.h"
#include "core/base/file_names.h"
#include "core/base/limits.h"
#include "core/base/platform/mapped_file.h"
#include "core/base/text.h"
#include "core/base/text_file.h"
#include "core/model/package.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace ember::media {
namespace {

using Json = nlohmann::json;

std::uint64_t rowLengthOf(const Tensor& tensor) {
    const auto found =
        std::find_if(tensor.shape().rbegin(), tensor.shape().rend(), [](std::uint64_t size) { return size > 1; });
    return found != tensor.shape().rend() ? *found : 1;
}

/// Keras lists an id and then a name for each class.
std::string labelIn(const Json& entry) {
    const Json& text = entry.is_array() && !entry.empty() ? entry.back() : entry;
    if (!text.is_string())
        fail(ErrorCode::InvalidArgument, "a label is not a string",
             "Give a list of strings, an object keyed by index, or a config with id2label.");
    return text.get<std::string>();
}

std::vector<std::string> labelsIn(const Json& document) {
    constexpr std::uint64_t mostLabels = 1 << 22;
    std::vector<std::string> labels;
    for (const auto& entry : (document.contains("id2label") ? document["id2label"] : document).items()) {
        const std::uint64_t index = parseIndex(entry.key()).value_or(mostLabels);
        if (index >= mostLabels)
            fail(ErrorCode::InvalidArgument, fmt::format("'{}' is not the index of a class", entry.key()),
                 "Give a list of strings, an object keyed by index, or a config with id2label.");
        labels.resize(std::max<std::size_t>(labels.size(), index + 1));
        labels[index] = labelIn(entry.value());
    }
    return labels;
}

std::vector<std::string> labelsOfFile(const std::filesystem::path& file) {
    const Bytes stored = mapFile(file);
    Limit{"bytes of labels", 64 << 20}.check(stored.size());
    const Bytes bytes = decodeText(stored);
    if (!isValidUtf8(bytes.text()) || bytes.text().find('\0') != std::string_view::npos)
        fail(ErrorCode::InvalidArgument, "this is not text", "Labels come one a line, or as JSON.");
    const Json document = Json::parse(bytes.text(), nullptr, false);
    if (document.is_structured())
        return labelsIn(document);
    if (hasExtension(file, ".json"))
        fail(ErrorCode::Corrupt, "this is not a JSON list or object",
             "Mend the file, or give one label a line in a .txt file.");
    return linesOf(bytes.text());
}

}  // namespace

bool looksLikeScores(const Tensor& tensor) {
    return tensor.kind() == Kind::Float && tensor.elementCount() >= 2 && scoreRows(tensor) == 1;
}

std::uint64_t scoreRows(const Tensor& tensor) {
    return tensor.elementCount() / rowLengthOf(tensor);
}

std::vector<Score> topOfLogits(std::span<const double> logits, std::size_t count) {
    std::vector<std::uint64_t> order(logits.size());
    std::iota(order.begin(), order.end(), 0);
    count = std::min(count, order.size());
    const auto rankOf = [&](std::uint64_t index) {
        return std::tuple(std::isnan(logits[index]), std::isnan(logits[index]) ? 0 : -logits[index], index);
    };
    std::ranges::partial_sort(order, order.begin() + count, {}, rankOf);
    double total = 0;
    for (const double value : logits)
        total += std::exp(value - logits[order[0]]);
    std::vector<Score> scores;
    for (const std::uint64_t index : std::span(order).first(count))
        scores.push_back({index, logits[index], std::exp(logits[index] - logits[order[0]]) / total});
    return scores;
}

std::vector<Score> topScores(const Tensor& tensor, std::size_t count, const std::vector<std::string>& labels,
                             std::uint64_t row) {
    if (row >= scoreRows(tensor))
        return {};
    std::vector<double> values(rowLengthOf(tensor));
    Scratch scratch;
    tensor.readValues(row * values.size(), values, scratch);
    const bool isDistribution =
        std::ranges::min(values) >= 0 && std::abs(std::reduce(values.begin(), values.end()) - 1) < 1e-2;
    // A list of another length may lack a first class, such as "background". One with gaps has stated its indices.
    const bool hasLabels = labels.size() == values.size() || std::ranges::count(labels, std::string()) > 0;
    std::vector<Score> scores = topOfLogits(values, count);
    for (Score& score : scores) {
        score.probability = isDistribution ? score.value : score.probability;
        score.label = hasLabels && score.index < labels.size() ? labels[score.index] : "";
    }
    return scores;
}

std::vector<std::string> labelsFor(std::uint64_t classes, std::vector<std::string> labels) {
    if (labels.size() - std::ranges::count(labels, std::string()) == classes)
        std::erase(labels, std::string());
    return labels;
}

std::vector<std::string> readLabels(const std::filesystem::path& file) {
    return inFile(file.string(), [&] { return labelsOfFile(file); });
}

std::vector<std::string> labelsOf(const Model& model) {
    std::vector<std::string> labels = model.package ? model.package->labels() : std::vector<std::string>();
    if (const std::string* text = textOf(findChild(model.metadata, "labels")); text != nullptr && labels.empty()) {
        for (const std::string_view line : split(*text, '\n'))
            labels.emplace_back(line);
    }
    return labels;
}

}  // namespace ember::media
