#include "ui/common/text_box.h"

#include "ui/common/controls.h"
#include "ui/common/text_edit.h"

namespace ember::ui {

QPlainTextEdit* makeTextBox(const char* name, const QString& description) {
    auto* box = named(new TextEdit, name, description);
    box->setTabChangesFocus(true);
    // A dropped file is for the form around it, or for the window.
    box->setAcceptDrops(false);
    return box;
}

std::string textIn(const QPlainTextEdit& box) {
    return box.document()
        ->toRawText()
        .replace(QChar::ParagraphSeparator, '\n')
        .replace(QChar::LineSeparator, '\n')
        .toStdString();
}

}  // namespace ember::ui
