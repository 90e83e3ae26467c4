#pragma once

#include <QString>

#include <string>

class QPlainTextEdit;

namespace ember::ui {

/// A box for several lines of a model's input, which Tab leaves.
QPlainTextEdit* makeTextBox(const char* name, const QString& description);
/// Exactly as it was typed or pasted: Qt's own plain text loses no-break spaces.
std::string textIn(const QPlainTextEdit& box);

}  // namespace ember::ui
