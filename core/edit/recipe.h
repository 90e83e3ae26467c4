#pragma once

#include "core/base/platform/atomic_file.h"
#include "core/edit/edit.h"

#include <functional>

namespace ember {

/// Edits in their order, as a file that people can read and change. docs/editing.md describes the format.
struct Recipe {
    static constexpr std::uint64_t version = 2;

    std::vector<Edit> steps;  ///< The files that they name are found from the working folder.
    TextPairs about;          ///< Remarks, such as the file that the steps were made on. A replay ignores them.

    bool operator==(const Recipe&) const = default;
};

/// Checks every step's arguments, so that a slip is found before any work is done.
Recipe readRecipe(const std::filesystem::path& file);
/// The files that steps name are written relative to the recipe.
void writeRecipe(const Recipe& recipe, const std::filesystem::path& file, Replace replace);

/// Hands each outcome to `take`, while the one before is still alive. The error of a step that fails says which it was.
void replay(const Model& model, const std::vector<Edit>& steps, const EditContext& context, Progress& progress,
            const std::function<void(Edited)>& take);
/// The same for a caller that needs no history: the last outcome, with the notes of all steps.
Edited applyEdits(const Model& model, const std::vector<Edit>& steps, const EditContext& context, Progress& progress);

/// A text that stands for `file` with these edits, in the argument `unsaved` of an edit that reads another file.
std::string unsavedStateOf(const std::filesystem::path& file, const std::vector<Edit>& edits,
                           const std::filesystem::path& templateFile = {});
/// The model that such a text stands for. Refuses where the file has changed since, as it may then hold the edits.
Snapshot openUnsavedState(const std::string& state, const std::filesystem::path& file, const EditContext& context,
                          Progress& progress);

}  // namespace ember
