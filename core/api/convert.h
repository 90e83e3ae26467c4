#pragma once

#include "core/api/forward.h"
#include "core/api/porting.h"
#include "core/api/quantizing/quantize.h"
#include "core/api/write.h"
#include "core/formats/folder_conversion.h"

#include <nlohmann/json_fwd.hpp>

namespace ember::api {

struct ConvertRequest {
    ModelSource model;
    Destination destination;
    PortRequest port;
    ForwardRequest forward;
    std::optional<std::string> tensor;  ///< Writes only the tensor of this path, as to .npy or .csv.
    QuantizeRequest quantize;
};

WriteReport convert(const ConvertRequest& request, Progress& progress);

/// Fails where `port` says what modules are, and neither it nor the format calls for a port.
void refuseUnusedAnswers(const PortRequest& port, const Format& format);

struct FolderRequest {
    std::filesystem::path folder;
    Destination destination;
    std::string extension;  ///< Such as "bpk". When empty, the options pick it.
    PortRequest port;
};

struct FolderReport {
    std::vector<ConvertedFile> files;

    std::size_t count(ConvertedFile::Status status) const;
};

/// Whether `source` is a folder to go through, rather than one model in shards that is to become the file `target`.
bool isFolderOfModels(const std::filesystem::path& source, const std::filesystem::path& target,
                      const std::optional<std::string>& extension);

/// Treats each model as `convert` would. A file that fails does not stop the others.
FolderReport convertFolder(const FolderRequest& request, Progress& progress);
nlohmann::ordered_json toJson(const FolderReport& report, OptionNames names);

}  // namespace ember::api
