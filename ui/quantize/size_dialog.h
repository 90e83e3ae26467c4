#pragma once

#include "core/model/model.h"
#include "ui/common/file_dialogs.h"

class QDialog;

namespace ember::ui {

/// Plots a language model's size against its KL, and saves the GGUF of the size that is picked. `open` shows a file.
QDialog& showSizeDialog(Snapshot model, const std::filesystem::path& source, QWidget* parent, PathHandler open);

}  // namespace ember::ui
