#pragma once

#include "core/api/forward.h"
#include "core/api/write.h"

namespace ember::api {

inline constexpr auto packageFormat = "carton";  ///< The id of the format that `pack` writes.

/// The files of one self-test or example, by the names of the graph's inputs and outputs.
struct CaseFiles {
    bool isExample = false;
    std::map<std::string, std::string> inputs;
    std::map<std::string, std::string> expected;  ///< Without any, the outputs of a run are recorded.
    std::string text;                             ///< Gives the inputs through the model's tokenizer.
};

struct PackRequest {
    ModelSource model;
    ForwardRequest forward;
    std::filesystem::path manifest;  ///< A carton.toml to start from, with misc/ and tensor_data/ beside it.
    std::vector<CaseFiles> cases;
    std::filesystem::path file;
    Replace replace = Replace::No;
    bool acceptsLoss = false;
};

WriteReport pack(const PackRequest& request, Progress& progress);

struct UnpackRequest {
    ModelSource package;
    std::filesystem::path folder;
    Replace replace = Replace::No;
};

/// Writes a package's files below the folder, and nowhere else.
WriteReport unpack(const UnpackRequest& request, Progress& progress);

}  // namespace ember::api
