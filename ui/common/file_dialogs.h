#pragma once

#include <QStringList>

#include <filesystem>
#include <functional>

class QWidget;

namespace ember::ui {

// These return at once. `chosen` is called later, and not at all if the user cancels or `parent` is gone.

using PathHandler = std::function<void(const std::filesystem::path&)>;

/// `near` is a folder, or a file in the folder to start in. With `many`, `chosen` is called for each file.
void chooseModel(QWidget* parent, const QString& title, const std::filesystem::path& near, PathHandler chosen,
                 bool many = false);
/// `filter` is as "Labels (*.txt *.json)"; all files are offered too.
void chooseFile(QWidget* parent, const QString& title, const std::filesystem::path& near, const QString& filter,
                PathHandler chosen);
/// A named model file or Rust source.
void chooseTemplate(QWidget* parent, const std::filesystem::path& near, PathHandler chosen);
void chooseFolder(QWidget* parent, const QString& title, const std::filesystem::path& near, PathHandler chosen);

enum class AskToReplace { No, Yes };
void chooseTarget(QWidget* parent, const QString& title, const std::filesystem::path& suggestion, AskToReplace ask,
                  PathHandler chosen);

/// What a person means by the text in a path field, which may start with "~/".
std::filesystem::path typedPath(const QString& text);
/// Where to suggest saving what is made from `source`: beside it, or at home where that cannot be written to.
std::filesystem::path folderForSaving(const std::filesystem::path& source);

}  // namespace ember::ui
