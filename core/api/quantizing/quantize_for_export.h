#pragma once

#include "core/api/quantizing/quantize.h"
#include "core/formats/format.h"

namespace ember::api {

/// As `quantized`, and a target size is that of all the files which these options give.
Model quantizedForExport(const Model& gguf, const QuantizeRequest& request, const ExportOptions& options,
                         Diagnostics& notes, Progress& progress);

}  // namespace ember::api
