#pragma once

#include "core/formats/burn/bincode/skeleton.h"
#include "core/formats/burn/schema/rust_source.h"

namespace ember::burn {

/// What a reader of Burn's files learnt beyond the Model.
struct Details final : FormatDetails {
    /// The release whose tensor encoding the file has, which its version string may belie. Nothing for a burnpack
    /// that does not say, and for the state trees from before records.
    std::optional<Release> release;
    /// The release whose stateless fields the tree has. Nothing where it lacks them.
    std::optional<Release> fieldsOf;

    // Bincode only.
    std::optional<BincodeSkeleton> skeleton;
    std::shared_ptr<const RustSource> source;  ///< With `rootType`, the type that the file was read by.
    std::string rootType;
    std::filesystem::path templateFile;       ///< What gave the names, whether it was given or found.
    std::vector<std::string> rivalTemplates;  ///< Those at hand that fit and give different names.

    // Burnpack only: where releases look for the data.
    bool suitsPackedReaders = true;   ///< Burn 0.19.
    bool suitsAlignedReaders = true;  ///< Burn 0.20 and later.
    bool hasBareBool = false;         ///< It spells that dtype as Burn did up to 0.20.
};

/// Empty details for a model of another format.
inline const Details& detailsOf(const Model& model) {
    static const Details none;
    const auto* details = dynamic_cast<const Details*>(model.details.get());
    return details != nullptr ? *details : none;
}

/// Whether the model came from one of Burn's recorders, whose formats have ids that start so.
inline bool isRecord(const Model& model) {
    return model.origin.format.starts_with("burn-");
}

}  // namespace ember::burn
