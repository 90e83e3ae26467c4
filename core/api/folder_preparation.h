#pragma once

#include "core/edit/conversion.h"
#include "core/formats/folder_conversion.h"

namespace ember {

/// Treats each model of a folder as it would be treated alone: it is ported to its new format's layout, and gets the
/// sketch beside it where that format needs a graph. `progress` has to outlive the result.
Preparation folderPreparation(PortRequest port, Progress& progress);

}  // namespace ember
