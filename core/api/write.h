#pragma once

#include "core/formats/export.h"

#include <nlohmann/json_fwd.hpp>

namespace ember::api {

/// The report of every task that writes a model.
struct WriteReport {
    std::string format;              ///< Its id.
    std::vector<std::string> files;  ///< The one to open is last.
    std::uint64_t size = 0;
    Diagnostics losses;

    static WriteReport of(const std::vector<std::filesystem::path>& files, std::string format, Diagnostics losses);
};

/// Where and how a model is written.
struct Destination {
    std::filesystem::path path;
    ExportOptions options;
    Replace replace = Replace::No;
};

/// `losses` are those of the steps before. A harm among them stops the write like one of its own.
WriteReport writeModel(const Model& model, const Destination& destination, Diagnostics losses, Progress& progress);

// A loss as a report words it. A harm has been accepted by then, so it is a warning without its remedy.
std::string_view lossSeverity(const Diagnostic& loss);
std::string lossText(const Diagnostic& loss, OptionNames names);

nlohmann::ordered_json toJson(const WriteReport& report, OptionNames names);

}  // namespace ember::api
