#pragma once

#include "core/formats/export.h"
#include "core/model/package.h"

// What a package takes over from a Hugging Face folder or a GGUF.
namespace ember::api {

/// The TOML of a model's name and, where its card has one, its licence.
std::string manifestFor(const Model& model);
/// Puts the files that turn text, pictures and sound into its inputs beside the packed model.
void addHubFiles(Package& package, const Model& model, Diagnostics& notes);
/// A self-test on made-up input, for such a model under its architecture, unless the package has one.
void addSampleTest(Package& package, const Model& model, Diagnostics& notes, Progress& progress);
/// Such a model with all of those, where the format is a package; any other as it is. A preview does without the test.
Snapshot inHubPackage(Snapshot model, const Format& format, Scan scan, Diagnostics& notes, Progress& progress);

}  // namespace ember::api
