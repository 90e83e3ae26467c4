#pragma once

#include "ui/document/unsaved_work.h"

#include <QByteArray>

namespace ember::ui {

// A journal of version 2 is a header and then a line of JSON for each change. Version 1 was a recipe.

QByteArray journalHeader();
/// What leads from `before` to `after`. It does not repeat the edits that both have.
QByteArray journalLine(const UnsavedWork& before, const UnsavedWork& after);
/// Of either version. A last line that a crash has cut short is left out.
UnsavedWork readJournal(const std::filesystem::path& file);

}  // namespace ember::ui
