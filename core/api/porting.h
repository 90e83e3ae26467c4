#pragma once

#include "core/edit/edit.h"
#include "core/formats/format.h"

namespace ember::api {

/// What a person has said about the layout of a conversion. All of it may be left out.
struct PortRequest {
    bool keepsLayout = false;   ///< A raw copy.
    bool weightsAlone = false;  ///< Leaves a checkpoint's training state and wrapper behind, whatever the format.
    std::optional<Layout> to;   ///< In place of the layout that the format's framework has.
    std::optional<Layout> from;
    TextPairs modules;  ///< As in the `port` edit.
    TextPairs variants;
    std::optional<bool> normFirst;
    std::filesystem::path templateFile;
    std::string burnVersion;
};

/// The model as it has to be to work where `format` is loaded. What the port could not settle is in its `guesses`.
Snapshot inLayoutFor(Snapshot model, const Format& format, const PortRequest& request, Diagnostics& notes,
                     Progress& progress);

}  // namespace ember::api
