#include "ui/common/controls.h"

#include "ui/common/text.h"
#include "ui/common/theme.h"

#include <QBoxLayout>
#include <QComboBox>
#include <QLineEdit>

namespace ember::ui {

QComboBox* makeChoice(const QString& name, const QString& description, const QStringList& items) {
    QComboBox* box = named(new QComboBox, name, description);
    box->addItems(items);
    return box;
}

QLineEdit* makeNumberField(const QString& name, const QString& description, int width, const QString& text) {
    QLineEdit* field = named(new QLineEdit(text), name, description);
    field->setAlignment(Qt::AlignRight);
    field->setFixedWidth(space(width));
    return field;
}

QLineEdit* makeSearchField(const QString& name, const QString& description, const QString& placeholder) {
    QLineEdit* field = named(new QLineEdit, name, description);
    field->setPlaceholderText(placeholder);
    field->setClearButtonEnabled(true);
    field->addAction(icon("search"), QLineEdit::LeadingPosition);
    return field;
}

Card* addCard(QBoxLayout& column, const QString& title, QWidget* content) {
    auto* card = new Card(title, column.parentWidget());
    card->add(content);
    column.addWidget(card);
    return card;
}

QPixmap swatchOf(const QColor& colour) {
    QPixmap swatch(space(3), space(3));
    swatch.fill(colour);
    return swatch;
}

QString joinedText(const Diagnostics& diagnostics) {
    QStringList texts;
    for (const Diagnostic& diagnostic : diagnostics)
        texts << displayText(diagnostic.text());
    return texts.join(' ');
}

QBoxLayout* addAll(QBoxLayout* box, std::initializer_list<LayoutPart> parts) {
    for (const LayoutPart& part : parts) {
        if (part.widget)
            box->addWidget(part.widget, part.stretch);
        else if (part.layout)
            box->addLayout(part.layout, part.stretch);
        else if (part.gap > 0)
            box->addSpacing(space(part.gap));
        else
            box->addStretch(part.stretch);
    }
    return box;
}

}  // namespace ember::ui
