#pragma once

#include "tests/support/support.h"

namespace ember::test {

/// A file that real Burn wrote; tests/fixtures/burn/README.md explains the names.
struct BurnFixture {
    std::filesystem::path path;
    std::string release;    ///< "0.21"
    std::string stem;       ///< "zoo-half"
    std::string record;     ///< "zoo"
    std::string extension;  ///< "mpk.gz"

    std::string name() const { return release + "/" + path.filename().string(); }
    bool isBincode() const { return extension.find("bin") != std::string::npos; }
    bool isScheduler() const;
    /// The file that declares the record's type; empty for Burn's own optimizers and schedulers.
    std::filesystem::path rustSource() const;
};

std::vector<BurnFixture> burnFixtures();

/// Opens a file as if nothing lay near it that could serve as its template.
Snapshot openAlone(const std::filesystem::path& path, const OpenOptions& options = {});
/// With the first `part` replaced; throws where there is none.
std::string withReplaced(std::string text, const std::string& part, const std::string& with);

/// The first tensor that one model lacks, or has with another shape or other values; empty if there is none.
std::string differenceBetween(const Model& one, const Model& other);

}  // namespace ember::test

Q_DECLARE_METATYPE(ember::test::BurnFixture)
