#pragma once

#include <filesystem>

// Each is the folder of the installation, or of the checkout that this was built in; empty if there is neither.
namespace ember::ui {

/// The sample training run.
std::filesystem::path sampleFolder();
/// Holds README.md and docs/.
std::filesystem::path manualFolder();

}  // namespace ember::ui
