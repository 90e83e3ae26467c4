#pragma once

#include "core/api/behaviour/behaviour.h"
#include "core/api/diffing/details.h"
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
    std::size_t tokens = 10;           ///< How many rows of each changed embedding to list.
    std::vector<std::string> spectra;  ///< The paths of the tensors whose singular values are wanted.
    std::filesystem::path textFile;    ///< Also runs both models on this text.
    BehaviourOptions behaviour;
};

struct DiffReport : WeightComparison {
    std::vector<TokenChanges> tokens;
    std::vector<RowSpectra> spectra;
    std::optional<Behaviour> behaviour;
};

DiffReport diff(const DiffRequest& request, Progress& progress);
nlohmann::ordered_json toJson(const DiffReport& report, OptionNames names);
/// The report has to outlive the result.
JsonRows toJsonRows(const DiffReport& report, OptionNames names);

}  // namespace ember::api
