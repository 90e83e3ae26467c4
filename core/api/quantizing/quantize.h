#pragma once

#include "core/model/model.h"

namespace ember::api {

struct QuantizeRequest {
    std::string type;  ///< One of `quantizeTypes()`. Empty leaves the matrices that nothing else here names.
    /// A regular expression and the type of the matrices whose names it is found in. The first that fits counts.
    std::vector<std::pair<std::string, std::string>> tensorTypes;
    std::optional<std::uint64_t> targetSize;  ///< Of the file, in bytes. It takes the place of `type`.
    std::filesystem::path calibrationFile;    ///< Text. Where a task needs some and has none, the model writes it.
    std::filesystem::path imatrixFile;        ///< Importances in llama.cpp's GGUF form, in place of calibrating.
    std::filesystem::path savedImatrix;       ///< Where to write those that calibration finds.
    bool overwrites = false;                  ///< For `savedImatrix`.

    bool isEmpty() const {
        return type.empty() && tensorTypes.empty() && !targetSize && calibrationFile.empty() && imatrixFile.empty() &&
               savedImatrix.empty();
    }
};

/// "q4_k_m", "q8_0", "f16" and the others.
std::vector<std::string> quantizeTypes();
/// Reads "95MB", "1.5GiB" or a number of bytes.
std::optional<std::uint64_t> parseByteSize(std::string_view text);

/// `gguf` has llama.cpp's names. An empty request gives it back as it is.
Model quantized(const Model& gguf, const QuantizeRequest& request, Diagnostics& notes, Progress& progress);

}  // namespace ember::api
