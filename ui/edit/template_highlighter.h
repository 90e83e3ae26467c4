#pragma once

class QPlainTextEdit;

namespace ember::ui {

/// Colours the statements, expressions and comments of a Jinja template, so that they stand out from its text.
void highlightTemplate(QPlainTextEdit& editor);

}  // namespace ember::ui
