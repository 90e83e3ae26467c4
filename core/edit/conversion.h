#pragma once

#include "core/edit/edit.h"

namespace ember {

/// What a person has said about the layout of a conversion. All of it may be left out.
struct PortRequest {
    bool keepsLayout = false;  ///< A raw copy.
    std::optional<Layout> to;  ///< In place of the layout that the format's framework has.
    std::optional<Layout> from;
    TextPairs modules;  ///< As in the `port` edit.
    TextPairs variants;
    std::optional<bool> normFirst;
    std::filesystem::path templateFile;
    std::string burnVersion;
};

/// The layout of the one framework that loads this format, if there is only one.
std::optional<Layout> layoutOf(const Format& format);

/// The model as it has to be to work where `format` is loaded. What the port could not settle is in its `guesses`.
Snapshot inLayoutFor(Snapshot model, const Format& format, const PortRequest& request, Diagnostics& notes,
                     Progress& progress);

}  // namespace ember
