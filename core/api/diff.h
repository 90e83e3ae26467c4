#pragma once

#include "core/analysis/diff/diff.h"
#include "core/api/json/rows.h"
#include "core/api/open.h"
#include "core/base/platform/atomic_file.h"

#include <nlohmann/json_fwd.hpp>

namespace ember::api {

struct DiffRequest {
    ModelSource a;
    ModelSource b;
    Tolerance tolerance;
    std::filesystem::path htmlFile;  ///< Also writes a report with pictures.
    Replace replace = Replace::No;
};

ModelDiff diff(const DiffRequest& request, Progress& progress);
nlohmann::ordered_json toJson(const ModelDiff& report, OptionNames names);
/// The report has to outlive the result.
JsonRows toJsonRows(const ModelDiff& report, OptionNames names);

}  // namespace ember::api
