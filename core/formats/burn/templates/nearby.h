#pragma once

#include "core/formats/burn/templates/template.h"

namespace ember::burn {

// What lies around a model's file, and may serve as its template. Nothing here is known to fit.

/// A template for each Rust file that declares a saved type: beside one of `files`, in a src folder nearby, or in the
/// Cargo project around it. The files need not exist.
std::vector<Template> sourcesNear(std::span<const std::filesystem::path> files, Progress& progress);

enum class Names { Stored, Absent };

/// Burn's files beside `file`, judged by their first bytes alone; those of a like name come first. They are few and
/// small enough to open unasked.
std::vector<std::filesystem::path> burnFilesBeside(const std::filesystem::path& file, Names names);

/// Whether a parameter of one model has the id of one of the other's, which makes them the same model.
bool shareAnId(const Model& one, const Model& other);

}  // namespace ember::burn
