#pragma once

#include "ui/document/open_file.h"

class QDialog;
class QWidget;

namespace ember::ui {

class Document;

/// Opens a form for any kind of edit, filled in as far as `start` is, with a preview that follows the typing.
/// Apply puts the edit into the document's history. `openFiles` are offered wherever it takes a file.
QDialog& showEditDialog(Document& document, const Edit& start, QWidget* parent, std::vector<OpenFile> openFiles = {});
/// The same for a form that was open at a crash.
QDialog& resumeEditDialog(Document& document, const Edit& typed, QWidget* parent, std::vector<OpenFile> openFiles);

}  // namespace ember::ui
