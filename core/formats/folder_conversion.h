#pragma once

#include "core/formats/export.h"

#include <functional>

namespace ember {

/// What became of one file of a folder. The shards or the external data of a model go with it, and are not listed.
struct ConvertedFile {
    enum class Status { Converted, Copied, Skipped, Failed };

    std::filesystem::path source;
    Status status = Status::Skipped;
    std::filesystem::path target;
    std::vector<std::filesystem::path> written;  ///< Of a converted model; the one to open is last.
    std::string format;                          ///< The id of the format written.
    Diagnostics losses;
    Error error;  ///< Why it failed, or was not converted.
};

/// Adapts a model to the format that it is written in, for example by a port, and adds its notes to the losses.
using Preparation = std::function<Snapshot(Snapshot model, const Format& format, Diagnostics& losses)>;

/// Converts every model in and below `from` to the same place below `to`, with `extension` (such as "bpk") in place
/// of its own. The other files are copied there, as is training state that the new format's framework could not
/// resume from. No file is replaced by the result of another. A file that fails, or has a harm that is not accepted,
/// does not stop the others. After a cancellation the list lacks the files that were not tried. `open` reads each
/// model.
std::vector<ConvertedFile> convertFolder(const std::filesystem::path& from, const std::filesystem::path& to,
                                         const std::string& extension, const ExportOptions& options, Replace replace,
                                         Progress& progress, const ModelOpener& open, const Preparation& prepare);

}  // namespace ember
