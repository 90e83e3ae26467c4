#pragma once

#include "core/api/forward.h"
#include "core/api/porting.h"
#include "core/api/write.h"

namespace ember::api {

struct ConvertRequest {
    ModelSource model;
    Destination destination;
    PortRequest port;
    ForwardRequest forward;
    std::optional<std::string> tensor;  ///< Writes only the tensor of this path, as to .npy or .csv.
};

WriteReport convert(const ConvertRequest& request, Progress& progress);

/// Fails where `port` says what modules are, and neither it nor the format calls for a port.
void refuseUnusedAnswers(const PortRequest& port, const Format& format);

}  // namespace ember::api
