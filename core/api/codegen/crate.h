#pragma once

#include "core/base/platform/atomic_file.h"
#include "core/codegen/source.h"
#include "core/graph/value_info.h"
#include "core/runtime/session.h"

namespace ember::api {

struct CrateOptions {
    Replace replace = Replace::No;
    /// What the crate's test runs on. Inputs that are not given are random, with these sizes for their symbols.
    runtime::Inputs inputs;
    SymbolSizes sizes;
    bool acceptsLoss = false;  ///< Write in spite of any harm.
};

struct WrittenCrate {
    std::string name;
    std::vector<std::filesystem::path> files;
    bool hasTest = false;
    Diagnostics losses;  ///< The source's too.
};

/// With constants worked out by our runtime.
codegen::Source generateSource(const Model& model, const codegen::Target& target, Progress& progress);

/// Writes a library crate into `folder`, which is made if need be. Nothing is put in place before all is ready.
/// Fails with Unsupported for a source with obstacles, with Harmful for a model with open guesses or omissions,
/// and with AlreadyExists unless its files may be replaced.
WrittenCrate writeCrate(const Model& model, const codegen::Source& source, const std::filesystem::path& folder,
                        const CrateOptions& options, Progress& progress);

}  // namespace ember::api
