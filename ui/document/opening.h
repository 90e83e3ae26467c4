#pragma once

#include "core/api/open.h"
#include "ui/document/document.h"

namespace ember::ui {

/// A file that has been read for a tab, with what lies around it.
struct Opening {
    ContentsPtr contents;
    bool isOptimizer = false;
    std::filesystem::path namedAfter;       ///< The model whose parameter names an optimizer's state now has.
    std::filesystem::path optimizerBeside;  ///< Of a model.
    std::filesystem::path run;              ///< The folder of the training that the model came from, if that has logs.
};

/// If the file is optimizer state, it takes the names of the first of `models`, or else of the models beside it,
/// that has its ids.
Opening openForTab(const api::ModelSource& source, std::vector<api::ModelSource> models, Progress& progress);
/// Reads a copy of an earlier state of the file, which then stands for that file.
ContentsPtr openCopy(api::ModelSource copy, const Opening& file, Progress& progress);

}  // namespace ember::ui
