#include "ui/graph/symbol_bar.h"

#include "ui/common/panels.h"
#include "ui/common/text.h"
#include "ui/common/theme.h"

#include <QBoxLayout>
#include <QComboBox>
#include <QLineEdit>
#include <QRegularExpressionValidator>

#include <algorithm>
#include <utility>

namespace ember::ui {

SymbolBar::SymbolBar(QWidget* parent) : QWidget(parent) {
    tightRow(0, this);
    hide();
}

QString SymbolBar::textOf(const std::string& symbol) const {
    return m_sizes.contains(symbol) ? QString::number(m_sizes.at(symbol)) : QString();
}

QLineEdit* SymbolBar::addField(QHBoxLayout& row, const std::function<std::string()>& symbol) {
    auto* field = new QLineEdit(textOf(symbol()));
    field->setObjectName("size of " + displayText(symbol()));
    field->setAccessibleName(field->objectName());
    field->setPlaceholderText(tr("any"));
    field->setToolTip(tr("Fixes this axis in the picture. The model stays as it is."));
    field->setValidator(new QRegularExpressionValidator(QRegularExpression("[0-9]{0,9}"), field));
    field->setFixedWidth(space(16));
    connect(field, &QLineEdit::textChanged, this, [this, symbol](const QString& text) {
        if (text == textOf(symbol()))
            return;
        if (text.isEmpty())
            m_sizes.erase(symbol());
        else
            m_sizes[symbol()] = text.toULongLong();
        emit changed();
    });
    row.addWidget(field);
    row.addSpacing(space(2));
    return field;
}

void SymbolBar::setSymbols(const std::vector<std::string>& symbols) {
    constexpr std::size_t mostSideBySide = 3;
    if (symbols == m_symbols)
        return;
    m_symbols = symbols;
    std::erase_if(m_sizes, [&](const auto& size) { return std::ranges::count(symbols, size.first) == 0; });
    delete std::exchange(m_fields, new QWidget);
    layout()->addWidget(m_fields);
    QHBoxLayout* row = tightRow(space(2), m_fields);
    if (symbols.size() <= mostSideBySide) {
        for (const std::string& symbol : symbols) {
            row->addWidget(new ElidedLabel(displayText(symbol), TextStyle::Muted));
            addField(*row, [symbol] { return symbol; });
        }
    } else {
        auto* choice = new QComboBox;
        choice->setAccessibleName(tr("Axis"));
        choice->setMaximumWidth(space(70));
        for (const std::string& symbol : symbols)
            choice->addItem(displayText(symbol));
        row->addWidget(choice);
        const auto chosen = [this, choice] { return m_symbols[choice->currentIndex()]; };
        QLineEdit* field = addField(*row, chosen);
        connect(choice, &QComboBox::currentIndexChanged, field,
                [this, field, chosen] { field->setText(textOf(chosen())); });
    }
    row->addStretch(1);
    setVisible(!symbols.empty());
}

}  // namespace ember::ui
