#pragma once

#include "core/api/running/meanings.h"

namespace ember::cli {

/// A section for each row, after an empty line.
void printMeaning(const api::Meaning& meaning, const api::EncodedTexts& texts);
/// The same for one list of scores. `title` heads their indices.
void printScores(const std::string& title, const std::vector<media::Score>& scores);

}  // namespace ember::cli
