#pragma once

#include "core/api/forward.h"
#include "core/base/platform/atomic_file.h"
#include "core/diagram/scene.h"

#include <nlohmann/json_fwd.hpp>

namespace ember::api {

struct GraphRequest {
    enum class Blocks { Main, All, None };

    ModelSource model;
    ForwardRequest forward;
    std::optional<ModelSource> against;  ///< Marks what was added, removed and changed since this model.
    SymbolSizes sizes;
    Blocks openBlocks = Blocks::Main;
    std::vector<std::string> openPaths;  ///< Also opens these modules, or those around these weights.
    diagram::QuantizeNodes quantizeNodes = diagram::QuantizeNodes::Folded;
    bool isDark = false;
    std::filesystem::path file;  ///< Ends in .svg or .png.
    Replace replace = Replace::No;
};

struct GraphReport {
    Forwarded drawn;
    std::filesystem::path file;
    diagram::OutlinePtr outline;
    diagram::ScenePtr scene;
    double layoutSeconds = 0;
};

GraphReport drawGraph(const GraphRequest& request, Progress& progress);
nlohmann::ordered_json toJson(const GraphReport& report, OptionNames names);

}  // namespace ember::api
