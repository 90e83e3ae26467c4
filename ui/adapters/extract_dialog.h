#pragma once

#include "core/api/open.h"
#include "ui/common/file_dialogs.h"

class QDialog;

namespace ember::ui {

/// Writes the LoRA that takes a base to `tuned`, which is open, and lists what it keeps of each change.
/// `open` gets its folder.
QDialog& showExtractDialog(api::ModelSource tuned, QWidget* parent, PathHandler open);

}  // namespace ember::ui
