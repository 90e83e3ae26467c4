#pragma once

#include "core/formats/format.h"

namespace ember {

/// How a file differs from one that a program is known to load.
struct LoadReport {
    /// Errors first: with one, the file is refused or loads wrong. With a warning it loads, and may not behave the
    /// same. Their `check` is "format", "version", "float type", "int type", "missing", "extra", "shape", "dtype",
    /// "layout" or "structure".
    Diagnostics findings;
    /// The export that makes the file like the other: an extension such as "mpk.gz", and the options.
    std::string extension;
    ExportOptions conversion;

    bool loads() const;
};

/// Whether the report's conversion is the remedy of this finding.
bool conversionMends(const Diagnostic& finding);

/// Every reason why `file` would not load where `other` does. It reads only the values that a recorder would narrow.
LoadReport checkLoad(const Model& file, const Model& other, Progress* progress = nullptr);

}  // namespace ember
