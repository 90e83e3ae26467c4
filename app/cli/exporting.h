#pragma once

#include "app/cli/command.h"
#include "core/formats/export.h"

#include <nlohmann/json_fwd.hpp>

namespace ember::cli {

// What the subcommands that write a model have in common.

/// Those that `exportOptionsOf` reads, and --links and --force.
std::vector<Option> exportOptions();
ExportOptions exportOptionsOf(const Invocation& invocation);

/// What an export did.
struct Written {
    std::string format;
    std::vector<std::string> files;
    std::uint64_t size = 0;
    Diagnostics losses;

    static Written of(const std::vector<std::filesystem::path>& files, std::string format, Diagnostics losses);
    nlohmann::ordered_json json() const;
    void print() const;
    /// Prints one or the other, as asked.
    void report(const Invocation& invocation) const;
};

/// Writes `model` to the OUT argument and reports on it, with `earlierLosses` first.
void exportAndReport(const Model& model, const Invocation& invocation, const Diagnostics& earlierLosses,
                     const ExportOptions& options);

}  // namespace ember::cli
