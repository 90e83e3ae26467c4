#pragma once

#include "core/analysis/timeline/run_scan.h"

namespace ember {

/// JSON as Python writes it. Its NaN, Infinity and -Infinity become strings.
NodePtr parsePythonJson(std::string_view text);
/// The first document. Tags are passed over, so a Python object is its fields.
NodePtr parseYaml(std::string_view text);
/// A setting for each value below `root`. A list of plain values is one.
std::vector<RunSetting> settingsOf(const NodePtr& root, const std::string& file);

/// The files that say how a run was set up.
class RunSettings {
public:
    /// Those in the run's folder, and for the Trainer those of its last checkpoint.
    void addTo(RunScan& scan);

private:
    void addFile(const std::filesystem::path& file, RunScan& scan);

    PerFile<WholeFile<std::vector<RunSetting>>> m_files;
};

}  // namespace ember
