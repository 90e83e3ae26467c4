#pragma once

#include "core/formats/burn/bincode/skeleton.h"
#include "core/formats/burn/schema/rust_source.h"
#include "core/model/model.h"

namespace ember::burn {

/// What a reader of Burn's files learnt beyond the Model.
struct Details final : FormatDetails {
    // Bincode only.
    std::optional<BincodeSkeleton> skeleton;
    std::shared_ptr<const RustSource> source;  ///< With `rootType`, the type that the file was read by.
    std::string rootType;
    // Burnpack only: where releases look for the data.
    bool suitsPackedReaders = true;   ///< Burn 0.19.
    bool suitsAlignedReaders = true;  ///< Burn 0.20 and later.
    bool hasBareBool = false;         ///< It spells that dtype as Burn did up to 0.20.

    /// The Rust type that a bincode file was read by, and the places of its bytes, describe only the tree as it was.
    std::shared_ptr<const FormatDetails> after(Change change) const override {
        if (change == Change::Port)
            return nullptr;
        if (!source && !skeleton)
            return shared_from_this();
        auto rest = std::make_shared<Details>(*this);
        rest->source = nullptr;
        rest->skeleton.reset();
        return rest;
    }
};

/// Empty details for a model of another format.
inline const Details& detailsOf(const Model& model) {
    static const Details none;
    const auto* details = dynamic_cast<const Details*>(model.details.get());
    return details != nullptr ? *details : none;
}

}  // namespace ember::burn
