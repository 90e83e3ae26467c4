#pragma once

#include "core/analysis/statistics/statistics.h"
#include "core/api/description.h"
#include "core/api/folder_listing.h"
#include "core/api/json/rows.h"
#include "core/api/loaded_code.h"
#include "core/api/open.h"
#include "core/graph/inference.h"
#include "core/model/param_map.h"

#include <nlohmann/json_fwd.hpp>

namespace ember::api {

struct InspectRequest {
    ModelSource model;
    bool withStatistics = false;
    SymbolSizes sizes;
};

struct InspectReport {
    Snapshot model;
    ParamMap params;
    GraphTypes types;  ///< Empty without a graph.
    /// One per tensor; all are absent unless asked for.
    std::vector<std::optional<Statistics>> statistics;
    std::filesystem::path source;  ///< The Rust around a checkpoint in Burn's layout; empty without any.
    std::optional<Description> description;
    LoadedCode code;
    FolderListing others;  ///< Of a model that was named by its folder.
};

/// Those of a node's subgraph. Null where they are not known, or `types` is null.
const GraphTypes* typesOfBody(const GraphTypes* types, std::size_t node, std::size_t body);

InspectReport inspect(const InspectRequest& request, Progress& progress);
nlohmann::ordered_json toJson(const InspectReport& report, OptionNames names);
/// The report has to outlive the result.
JsonRows toJsonRows(const InspectReport& report, OptionNames names);

}  // namespace ember::api
