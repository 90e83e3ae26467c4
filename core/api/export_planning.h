#pragma once

#include "core/api/porting.h"
#include "core/api/quantizing/quantize.h"
#include "core/formats/export.h"
#include "core/mapping/port.h"

#include <map>

namespace ember {
struct ForwardPass;
}

namespace ember::api {

/// What neither the file nor its surroundings tell, and a port needs to know. Answering leaves them the same.
struct PortQuestions {
    bool layout = false;
    bool normFirst = false;
    std::vector<std::pair<std::string, std::array<ModuleRole, 2>>> modules;  ///< Each with what it may be.

    bool operator==(const PortQuestions&) const = default;
};

struct PortAnswers {
    std::optional<Layout> layout;
    std::optional<bool> normFirst;
    std::map<std::string, ModuleRole> modules;
};

/// A conversion that is shown to a person, with its questions and losses, before it is carried out.
struct ExportRequest {
    Snapshot model;
    std::shared_ptr<const ForwardPass> forwardPass;  ///< May be null.
    std::vector<Edit> keptRuns;                      ///< For a package.
    std::filesystem::path target;
    ExportOptions options;
    PortRequest port;
    PortAnswers answers;
    QuantizeRequest quantize;
};

struct PlannedExport {
    PortQuestions questions;
    bool hasOpenQuestions = false;
    Result<ExportPlan> plan = tl::unexpected(Error());
    Diagnostics losses;                 ///< The worst first, with those of the port and the forward pass.
    std::vector<std::string> replaced;  ///< The names of the existing files that it writes over.
    std::vector<std::string> removed;   ///< Those that it takes away.
    bool replacesSource = false;
    /// For a Hugging Face folder or a quantised file: the model for `finishAndWrite`. `plan` then only previews the
    /// weights, before any quantising.
    Snapshot unfinished;
    /// What `unfinished` will take, or the most that it may with a target size. Unknown for a quantised graph.
    std::optional<std::uint64_t> finishedSize;

    /// Their messages, sorted.
    std::vector<std::string> harms() const;
    bool touchesFiles() const { return !replaced.empty() || !removed.empty(); }
};

/// Ports the model, gives it its forward pass and plans the files. A failure is kept in the result.
PlannedExport planExport(const ExportRequest& request, Scan scan, Progress& progress);

}  // namespace ember::api
