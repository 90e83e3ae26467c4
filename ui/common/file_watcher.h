#pragma once

#include <filesystem>
#include <functional>
#include <span>

class QObject;

namespace ember::ui {

/// Calls `mayHaveChanged` shortly after anything happens to the file or its folder, until the result is deleted.
QObject* watchFile(const std::filesystem::path& file, QObject* parent, std::function<void()> mayHaveChanged);
/// The same for any of several files.
QObject* watchFiles(std::span<const std::filesystem::path> files, QObject* parent,
                    std::function<void()> mayHaveChanged);

}  // namespace ember::ui
