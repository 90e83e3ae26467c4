#include "core/api/diffing/details.h"

#include "core/api/texts.h"
#include "core/base/error.h"
#include "core/base/parallel.h"
#include "core/base/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace ember::api {
namespace {

bool hasChangedTokens(const DiffRow& row, const std::string& name) {
    if ((row.status != DiffStatus::Changed && row.status != DiffStatus::Reshaped) || !hasSpectrum(*row.a) ||
        !hasSpectrum(*row.b) || !hasRowsOfTokens(name, *row.a) || row.b->rank() != 2)
        return false;
    // A graph has a column of its head for each token.
    const Shape& shape = row.a->shape();
    return shape[1] == row.b->shape()[1] && (shape[0] >= shape[1] || !name.ends_with("lm_head.weight"));
}

TokenChanges changedRowsOf(const DiffRow& row, Tolerance tolerance, std::size_t most, Progress& progress) {
    const std::uint64_t width = row.a->shape()[1];
    const std::uint64_t rows = std::min(row.a->shape()[0], row.b->shape()[0]);
    const std::uint64_t step = std::max<std::uint64_t>(1, Tensor::chunkLength / width);
    struct Moved {
        std::uint64_t id;
        double distance;
        double norm;
    };
    std::vector<std::vector<Moved>> found(threadCount());
    std::vector<Scratch> scratches(found.size());
    progress.begin("Comparing the tokens' rows", rows);
    parallelFor((rows + step - 1) / step, [&](std::size_t chunk, unsigned worker) {
        const std::uint64_t first = chunk * step;
        const std::uint64_t count = std::min(step, rows - first);
        std::vector<double> a(count * width);
        std::vector<double> b(a.size());
        row.a->readValues(first * width, std::span(a), scratches[worker]);
        row.b->readValues(first * width, std::span(b), scratches[worker]);
        for (std::uint64_t line = 0; line < count; ++line) {
            double moved = 0;
            double size = 0;
            bool isChanged = false;
            for (std::uint64_t at = line * width; at < (line + 1) * width; ++at) {
                const bool isEqual = a[at] == b[at] || (std::isnan(a[at]) && std::isnan(b[at]));
                const double delta = isEqual ? 0 : std::abs(b[at] - a[at]);
                isChanged |= !std::isfinite(delta) || delta > tolerance.absolute + tolerance.relative * std::abs(a[at]);
                moved += delta * delta;
                size += a[at] * a[at];
            }
            if (isChanged)
                found[worker].push_back(
                    {first + line, std::isnan(moved) ? INFINITY : std::sqrt(moved), std::sqrt(size)});
        }
        progress.advance(count);
    });
    row.a->verifyUnchanged();
    row.b->verifyUnchanged();

    std::vector<Moved> all;
    for (const std::vector<Moved>& some : found)
        all.insert(all.end(), some.begin(), some.end());
    const std::span largest = std::span(all).first(std::min(most, all.size()));
    std::partial_sort(all.begin(), all.begin() + std::ssize(largest), all.end(), [](const Moved& a, const Moved& b) {
        return std::pair(-a.distance, a.id) < std::pair(-b.distance, b.id);
    });
    TokenChanges changes{row.path(), rows, all.size()};
    for (const Moved& each : largest)
        changes.largest.push_back({.id = each.id, .distance = each.distance, .relative = each.distance / each.norm});
    return changes;
}

/// Null where there is none that we can read; the ids alone still say which rows moved.
media::TokenizerPtr vocabularyOf(const Model& model, Progress& progress) {
    const auto read = [&] { return media::hasTokenizer(model) ? media::tokenizerOf(model, progress) : nullptr; };
    media::TokenizerPtr tokenizer = attempt(read).value_or(nullptr);
    progress.checkCancelled();
    return tokenizer;
}

std::optional<std::string> pieceOf(const media::TokenizerPtr& tokenizer, std::uint64_t id) {
    if (!tokenizer || id >= tokenizer->size())
        return std::nullopt;
    return tokenizer->piece(static_cast<media::TokenId>(id));
}

}  // namespace

bool hasTokenChanges(const WeightComparison& comparison) {
    for (std::size_t at = 0; at < comparison.names.size(); ++at) {
        if (hasChangedTokens(comparison.diff.rows[at], comparison.names[at]))
            return true;
    }
    return false;
}

std::vector<TokenChanges> tokenChangesOf(const WeightComparison& comparison, std::size_t most, Progress& progress) {
    std::vector<TokenChanges> all;
    for (std::size_t at = 0; at < comparison.names.size(); ++at) {
        if (const DiffRow& row = comparison.diff.rows[at]; hasChangedTokens(row, comparison.names[at]))
            all.push_back(changedRowsOf(row, comparison.diff.tolerance, most, progress));
    }
    if (all.empty())
        return all;
    const media::TokenizerPtr ofA = vocabularyOf(*comparison.a, progress);
    const media::TokenizerPtr ofB = vocabularyOf(*comparison.b, progress);
    for (TokenChanges& changes : all) {
        for (TokenChange& change : changes.largest) {
            const std::optional<std::string> other = pieceOf(ofB, change.id);
            change.token = pieceOf(ofA, change.id);
            if (other != change.token)
                (change.token ? change.otherToken : change.token) = other;
        }
    }
    return all;
}

RowSpectra spectraOf(const DiffRow& row, Progress& progress) {
    RowSpectra spectra{row.path()};
    const auto compute = [&] {
        if (row.a && (hasSpectrum(*row.a) || !row.b))
            spectra.a = spectrumOf(*row.a, progress);
        if (row.b && (hasSpectrum(*row.b) || !spectra.a))
            spectra.b = spectrumOf(*row.b, progress);
        if (row.difference)
            spectra.change = spectrumOf(subtracted(*row.a, *row.b), progress);
    };
    if (Result<> outcome = attempt(compute); !outcome) {
        if (outcome.error().code == ErrorCode::InvalidArgument)
            outcome.error().place = fmt::format("'{}'", printable(row.path()));
        fail(std::move(outcome.error()));
    }
    return spectra;
}

const DiffRow& rowNamed(const NamedDiff& named, std::string_view path) {
    const std::vector<DiffRow>& rows = named.diff.rows;
    for (const auto side : {&DiffRow::pathA, &DiffRow::pathB}) {
        if (const auto found = std::ranges::find(rows, path, side); found != rows.end() && !path.empty())
            return *found;
    }
    const auto name = std::ranges::find(named.names, path);
    if (name == named.names.end())
        fail(ErrorCode::NotFound, fmt::format("the comparison has no tensor '{}'", printable(path)),
             "Give a path as the list of changes has it.");
    return rows[static_cast<std::size_t>(name - named.names.begin())];
}

}  // namespace ember::api
