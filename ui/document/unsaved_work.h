#pragma once

#include "core/edit/edit.h"
#include "core/frontends/binding/binding.h"

namespace ember::ui {

/// Shared, since one edit may hold a whole input. The same pointer means the same step.
using EditPtr = std::shared_ptr<const Edit>;
using EditList = std::vector<EditPtr>;

std::vector<Edit> copiesOf(const EditList& edits);

/// All that a person has typed or chosen in one model's tab, and that no file of theirs holds.
struct UnsavedWork {
    std::filesystem::path model;
    std::filesystem::path templateFile;
    std::string stamp;  ///< Of the model's file, when the work was done.
    /// A copy of the model as it was opened, where the edits start from that and not from the saved file.
    std::filesystem::path original;
    EditList edits;
    EditPtr form;  ///< As `EditForm::typed` gives it.

    std::optional<std::string> sketch;
    std::filesystem::path sketchFile;  ///< Empty for a sketch that has never been saved.
    std::filesystem::path graph;       ///< Empty without a binding.
    EditList graphEdits;               ///< The graph's own tab had not saved them.
    BindOptions binding;
    EditList keptRuns;

    bool isEmpty() const { return parts().empty(); }
    /// "2 edits", "a sketch": a phrase for each thing that it holds.
    Texts parts() const;
};

}  // namespace ember::ui
