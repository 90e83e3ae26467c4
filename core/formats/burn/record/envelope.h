#pragma once

#include "core/model/burn_release.h"
#include "core/model/format_info.h"
#include "core/model/node.h"

namespace ember::burn {

/// The five strings at the head of a record.
struct Envelope {
    std::string floatName;
    std::string intName;
    std::string format;
    std::string version;
    std::string settings;

    /// Nothing unless all five are there.
    static std::optional<Envelope> from(const Children& metadata);
    /// What one of Burn's recorders would write. `recorder` is a path below burn_core::record.
    static Envelope of(std::string_view recorder, Precision precision, std::string version);
    Children entries() const;
    std::optional<DType> floatType() const;
    std::optional<DType> intType() const;
    std::optional<Precision> precision() const;
};

/// The int type that Burn's settings pair with a precision.
DType intTypeOf(Precision precision);

/// How one file spells its tensors.
struct Dialect {
    BurnRelease release = lastWithRecorders;
    // Value lists have no dtype of their own, so the file as a whole gives them these.
    DType floatType = DType::F32;
    DType intType = DType::I32;

    bool hasValueLists() const { return release < firstWithByteTensors; }
};

/// The releases to try for a file, the likeliest first: its version is only a hint.
std::vector<BurnRelease> releasesToTry(const std::optional<Envelope>& envelope);
Dialect dialectOf(const std::optional<Envelope>& envelope, BurnRelease release);

}  // namespace ember::burn
