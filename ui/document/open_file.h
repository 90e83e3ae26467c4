#pragma once

#include "ui/document/unsaved_work.h"

namespace ember::ui {

/// A file that another tab has open. An edit that reads it takes what that tab shows.
struct OpenFile {
    /// That is `base` after `edits`.
    struct Shown {
        std::filesystem::path base;
        std::filesystem::path templateFile;
        EditList edits;
    };

    std::filesystem::path path;
    Result<Shown> shown;
};

/// The edit with the unsaved state of each open file that it reads, and a note for each that has any. For a job.
Edit withOpenFiles(Edit edit, const std::vector<OpenFile>& open, Diagnostics& notes);

}  // namespace ember::ui
