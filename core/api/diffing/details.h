#pragma once

#include "core/analysis/spectrum/spectrum.h"
#include "core/api/diffing/comparison.h"

// What a comparison tells only when asked, as it reads the tensors again.
namespace ember::api {

struct TokenChange {
    std::uint64_t id = 0;
    std::optional<std::string> token;       ///< As it reads in a text; nothing where neither model has a vocabulary.
    std::optional<std::string> otherToken;  ///< B's, where it is another.
    double distance = 0;                    ///< ‖B − A‖ of the token's row.
    double relative = 0;                    ///< That over ‖A‖.
};

/// Of an embedding or a head. Where one side has more rows, these are the rows that both have.
struct TokenChanges {
    std::string path;
    std::uint64_t rows = 0;
    std::uint64_t changed = 0;         ///< The rows with a value past the tolerance.
    std::vector<TokenChange> largest;  ///< By falling distance, after those that are not finite.
};

/// Whether `tokenChangesOf` has anything to look at. Reads nothing.
bool hasTokenChanges(const WeightComparison& comparison);
/// For each tensor with a row per token that differs, the `most` rows that moved furthest.
std::vector<TokenChanges> tokenChangesOf(const WeightComparison& comparison, std::size_t most, Progress& progress);

struct RowSpectra {
    std::string path;
    std::optional<Spectrum> a;
    std::optional<Spectrum> b;
    std::optional<Spectrum> change;  ///< Of B − A, where the shapes agree.
};

/// Fails for a row with no matrix, and for values that are not finite.
RowSpectra spectraOf(const DiffRow& row, Progress& progress);
/// The row with that path on either side, or that name. Fails where there is none.
const DiffRow& rowNamed(const NamedDiff& named, std::string_view path);

}  // namespace ember::api
