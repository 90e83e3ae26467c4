#pragma once

#include "core/analysis/diff/diff.h"

namespace ember {

// How the window, the report and the command line word a comparison.

/// The one thing to say of a row, from the mildest to the gravest.
enum class Verdict { Same, Transposed, Retyped, Rounding, Renamed, Changed, Reshaped, Added, Removed, NotFinite };

inline constexpr std::size_t verdictCount = 10;

Verdict verdictOf(const DiffRow& row);
std::string_view nameOf(Verdict verdict);  ///< "same", "rounding only"
/// All that a row's figures do not say: types, shapes, pairing and what was assumed.
std::string remarksOn(const DiffRow& row);
/// The fields that differ, followed by the nodes of the graph that do.
std::vector<FieldChange> fieldsAndNodes(const ModelDiff& diff);
/// "; 2 other fields differ", to follow the summary of the tensors; empty for none.
std::string otherFieldsText(std::size_t count);
/// Two long texts from just before the first place where they differ; short ones as they are.
std::pair<std::string, std::string> fromFirstDifference(const std::string& a, const std::string& b);
/// "0.16.1 → 0.21.0", "only in B: 7".
std::string describeChange(const FieldChange& field);
/// "change 3.2% · max |B − A| 0.04 · rms 0.002 · cosine 0.999488 · 510 of 512 values changed".
std::string describeDifference(const Difference& difference);
/// The greatest finite relL2 of a changed tensor, against which the bars of all are drawn.
double largestFiniteChange(const ModelDiff& diff);
/// A fraction as "12.5%" or "0.00031%".
std::string formatPercent(double fraction);

/// The shortest ends of two paths that tell them apart: mostly the two file names. A model in Hugging Face's cache
/// goes by the name of its repository.
std::pair<std::string, std::string> distinctNames(const std::string& fileA, const std::string& fileB);

}  // namespace ember
