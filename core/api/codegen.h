#pragma once

#include "core/api/codegen/crate.h"
#include "core/api/forward.h"
#include "core/api/running/inputs.h"
#include "core/api/write.h"

namespace ember::api {

struct CodegenRequest {
    ModelSource model;
    ForwardRequest forward;
    codegen::Target target;
    InputRequest inputs;  ///< What the crate's test runs on.
    std::filesystem::path folder;
    Replace replace = Replace::No;
    bool acceptsLoss = false;
    /// Is told of the code and of the forward pass's notes, also where obstacles then stop the task.
    std::function<void(const codegen::Source&, const Diagnostics& notes)> onSource;
};

struct CodegenReport {
    std::filesystem::path folder;
    std::string crate;
    codegen::Source source;
    bool hasTest = false;
    WriteReport written;
};

CodegenReport generateCrate(const CodegenRequest& request, Progress& progress);
nlohmann::ordered_json toJson(const CodegenReport& report, OptionNames names);
/// What scripts get in place of a report.
nlohmann::ordered_json toJson(const std::vector<codegen::Obstacle>& obstacles);

}  // namespace ember::api
