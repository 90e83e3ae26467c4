#pragma once

#include "core/base/error.h"
#include "core/formats/loaded_code.h"

#include <nlohmann/json_fwd.hpp>

namespace ember::api {

/// Whether loading a model in Python would run code.
struct LoadedCode {
    enum class Verdict { None, Data, Unknown, Runs };

    CodeUses uses;
    std::uint64_t templates = 0;

    Verdict verdict() const;
    /// The verdict as a sentence.
    std::string summary() const;
    /// All that is not allowed, grouped. Only what reaches for the system and an odd pickle are errors.
    Diagnostics findings() const;
};

LoadedCode loadedCodeOf(const Model& model, Progress& progress);
/// For a file that does not open: the error, with what Python would still run before it fails too.
Error withLoadedCode(Error error, const std::filesystem::path& file, Progress& progress);
nlohmann::ordered_json toJson(const LoadedCode& code);

}  // namespace ember::api
