#pragma once

#include <QMimeData>
#include <QPlainTextEdit>

namespace ember::ui {

/// A field for several lines of text. Qt 6.4's own crashes when it pastes from an empty clipboard.
class TextEdit : public QPlainTextEdit {
public:
    using QPlainTextEdit::QPlainTextEdit;

protected:
    void insertFromMimeData(const QMimeData* source) override {
        if (!source || !source->hasText() || isReadOnly())
            return;
        insertPlainText(source->text());
        ensureCursorVisible();
    }
};

}  // namespace ember::ui
