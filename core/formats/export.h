#pragma once

#include "core/base/error.h"
#include "core/base/platform/atomic_file.h"
#include "core/formats/export/rounding.h"

namespace ember {

/// The format that an export writes. Fails where neither the options nor the name tell.
const Format& formatFor(const Model& model, const std::filesystem::path& target, const ExportOptions& options);

/// A conversion that is worked out and not yet carried out, so that its size and losses can be shown first.
class ExportPlan {
public:
    /// Reads no tensor data but what it scans. A target whose name ends in ".gz" is gzipped.
    static ExportPlan make(const Model& model, const std::filesystem::path& target, ExportOptions options,
                           Progress& progress, Scan scan = Scan::Now);

    const Format& format() const { return *m_format; }
    std::vector<std::filesystem::path> files() const;
    /// The files of an earlier model of this name that a save takes away.
    const std::vector<std::filesystem::path>& superseded() const { return m_plan.superseded; }
    std::uint64_t size() const;
    bool isSizeExact() const;
    /// What `Scan::Now` reads.
    std::uint64_t bytesToScan() const { return m_bytesToScan; }

    /// Harms first. Those that depend on the values are listed only after a scan.
    const Diagnostics& losses() const { return m_plan.losses; }
    /// Writes every file, then puts them in place. A failure or a cancellation leaves the old ones whole. Fails
    /// with Harmful unless the options accept the harm among the losses. The plan must have had its scan.
    void save(Replace replace, Progress& progress) const;

private:
    ExportPlan(const Model& model, const std::filesystem::path& target, ExportOptions options, Progress& progress,
               Scan scan);

    const Format* m_format = nullptr;
    bool m_acceptsLoss;
    Scan m_scan;
    std::uint64_t m_bytesToScan = 0;
    Origin m_source;
    WritePlan m_plan;
};

/// Writes one tensor, under `name` where the format has names, and returns what was lost. The target's extension
/// picks CSV, .npy or any other format that can be written. In CSV the last axis gives the columns and all others the
/// rows; a vector is one column.
Diagnostics exportTensor(const std::string& name, const Tensor& tensor, const std::filesystem::path& target,
                         Replace replace, Progress& progress, const ExportOptions& options = {});

bool isCsvName(const std::filesystem::path& target);

}  // namespace ember
