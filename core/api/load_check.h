#pragma once

#include "core/analysis/health/health.h"
#include "core/formats/format.h"

namespace ember {

/// One way in which a file differs from the one that a program is known to load.
struct LoadFinding {
    /// Error: it is refused, or loads wrong. Warning: it loads, and may not behave the same. Note: it loads all the
    /// same.
    Severity severity = Severity::Error;
    std::string topic;  ///< "format", "version", "float type", "int type", "missing", "extra", "shape", "dtype",
                        ///< "layout", "structure"
    std::string path;
    std::string found;
    std::string expected;
    std::string message;  ///< Whole sentences, with what was found and expected.
    std::string remedy;
    bool conversionMends = false;  ///< The report's conversion is the remedy.
};

struct LoadReport {
    std::vector<LoadFinding> findings;  ///< Errors first.
    /// The export that makes the file like the other: an extension such as "mpk.gz", and the options.
    std::string extension;
    ExportOptions conversion;

    bool loads() const;
};

/// Every reason why `file` would not load where `other` does. It reads only the values that a recorder would narrow.
LoadReport checkLoad(const Model& file, const Model& other, Progress* progress = nullptr);

}  // namespace ember
