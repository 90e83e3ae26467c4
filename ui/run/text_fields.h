#pragma once

#include "core/api/running/text_inputs.h"

#include <QWidget>

class QCheckBox;
class QPlainTextEdit;

namespace ember::ui {

/// What is typed for a model's tokenizer.
struct TypedTexts {
    std::string first;
    std::optional<std::string> second;
    bool isOneALine = false;  ///< Of the second box where there is one; each is then paired with the first.

    std::vector<api::TextInput> batch() const;
};

/// One text or several, or a pair.
class TextFields : public QWidget {
    Q_OBJECT
public:
    explicit TextFields(const TypedTexts& texts);

    TypedTexts texts() const;

private:
    QPlainTextEdit* m_first;
    QPlainTextEdit* m_second;
    QCheckBox* m_isPair;
    QCheckBox* m_isOneALine;
};

}  // namespace ember::ui
