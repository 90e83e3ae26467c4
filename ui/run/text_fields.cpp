#include "ui/run/text_fields.h"

#include "core/base/text.h"
#include "ui/common/controls.h"
#include "ui/common/panels.h"
#include "ui/common/text.h"
#include "ui/common/text_box.h"
#include "ui/common/theme.h"

#include <QBoxLayout>
#include <QCheckBox>
#include <QPlainTextEdit>

namespace ember::ui {

std::vector<api::TextInput> TypedTexts::batch() const {
    const std::string& varied = second ? *second : first;
    std::vector<std::string_view> parts = isOneALine ? split(varied, '\n') : std::vector<std::string_view>();
    std::erase_if(parts, [](std::string_view line) { return line.find_first_not_of(" \t") == std::string_view::npos; });
    if (parts.empty())
        parts = {varied};
    std::vector<api::TextInput> texts;
    texts.reserve(parts.size());
    for (const std::string_view part : parts)
        texts.push_back(second ? api::TextInput{first, std::string(part)} : api::TextInput{std::string(part)});
    return texts;
}

TextFields::TextFields(const TypedTexts& texts)
    : m_first(makeTextBox("text", tr("Text"))), m_second(makeTextBox("secondText", tr("Second text of the pair"))),
      m_isPair(named(new QCheckBox(tr("A pair of texts")), "isPair")),
      m_isOneALine(named(new QCheckBox(tr("Each line is a text")), "isOneALine")) {
    m_first->setPlainText(toQString(texts.first));
    m_second->setPlainText(toQString(texts.second.value_or("")));
    m_second->setPlaceholderText(tr("The passage, or the second text"));
    m_second->setFixedHeight(space(34));
    m_isOneALine->setChecked(texts.isOneALine);
    m_isOneALine->setToolTip(tr("In a pair, each line of the second box goes with the first text."));
    addAll(tightColumn(space(1), this), {m_first, m_second, m_isOneALine, m_isPair});
    const auto showPair = [this](bool isPair) {
        m_first->setFixedHeight(space(isPair ? 16 : 40));
        m_second->setVisible(isPair);
    };
    connect(m_isPair, &QCheckBox::toggled, this, showPair);
    m_isPair->setChecked(texts.second.has_value());
    showPair(texts.second.has_value());
}

TypedTexts TextFields::texts() const {
    return {textIn(*m_first), m_isPair->isChecked() ? std::optional(textIn(*m_second)) : std::nullopt,
            m_isOneALine->isChecked()};
}

}  // namespace ember::ui
