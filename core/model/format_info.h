#pragma once

#include "core/tensor/dtype.h"
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ember {

/// Whose conventions the weights follow: a Burn Linear is [in, out] and its norms have gamma and beta.
enum class Layout { Burn, PyTorch };

/// What a format's files can hold. An export lists whatever else the model has as lost, and dequantises it.
struct Capabilities {
    bool ids = false;
    bool scalars = false;
    bool metadata = false;
    bool graph = false;
    bool burnQuantisation = false;
    bool names = true;  ///< False where only the order of the values is stored.
    bool package = false;
    bool shards = false;
    bool aliases = false;        ///< See aliases.h.
    bool eitherLayout = false;   ///< Both frameworks load it, so an export says which layout the weights have.
    bool unreadParts = false;    ///< Saving it again keeps what the reader left out, or else reports that itself.
    bool foreignScalars = true;  ///< False where only the scalars that came with the file are kept.
};

/// All that code outside core/formats may know of a format. It asks for a property, and never tests the id.
struct FormatInfo {
    std::string id;                       ///< "burnpack"; stable, as scripts see it.
    std::string title;                    ///< "Burnpack"
    std::vector<std::string> extensions;  ///< Lower case, without the first dot, the usual one first.
    bool canWrite = false;
    Capabilities holds;
    std::optional<Layout> framework;  ///< Set where the format belongs to one framework.
    bool isRecord = false;            ///< Written by one of Burn's recorders.

    bool operator==(const FormatInfo& other) const { return id == other.id; }
};

enum class Precision { Half, BF16, Full, Double };

std::string_view nameOf(Precision precision);  ///< "half", "bf16", "full", "double"
std::optional<Precision> precisionNamed(std::string_view name);
DType floatTypeOf(Precision precision);

}  // namespace ember
