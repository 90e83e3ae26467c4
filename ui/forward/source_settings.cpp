#include "ui/forward/source_settings.h"

#include "ui/common/controls.h"
#include "ui/common/text.h"

#include <QComboBox>
#include <QFormLayout>
#include <QLineEdit>

#include <algorithm>

namespace ember::ui {
namespace {

constexpr std::size_t mostFields = 12;

}  // namespace

SourceSettings::SourceSettings(ForwardState& state, QWidget* parent)
    : QWidget(parent), m_state(state), m_form(new QFormLayout(this)) {
    setObjectName("sourceSettings");
    m_form->setContentsMargins({});
    m_form->setRowWrapPolicy(QFormLayout::WrapLongRows);
    m_form->setFieldGrowthPolicy(QFormLayout::FieldsStayAtSizeHint);
    connect(&state, &ForwardState::changed, this, &SourceSettings::present);
    present();
}

void SourceSettings::present() {
    const std::shared_ptr<const Runnable>& result = m_state.result();
    const bool hasReading = m_state.followsSource() && result && result->reading;
    std::vector<rust::OpenSetting> settings = hasReading ? result->reading->settings : std::vector<rust::OpenSetting>();
    // A value that is refused has to stay in reach.
    for (const auto& [name, value] :
         hasReading ? m_state.source()->choices.settings : std::map<std::string, std::string>()) {
        if (std::ranges::count(settings, name, &rust::OpenSetting::name) == 0)
            settings.push_back({.name = name, .value = value});
    }
    settings.resize(std::min(settings.size(), mostFields));
    for (const rust::OpenSetting& setting : settings) {
        QWidget*& field = m_fields[setting.name];
        if (!field) {
            field = makeField(setting);
            m_form->addRow(plainLabel(displayText(setting.name)), field);
        }
        if (auto* choice = qobject_cast<QComboBox*>(field))
            choice->setCurrentIndex(choice->findText(displayText(setting.value)));
        else if (auto* line = qobject_cast<QLineEdit*>(field); !line->isModified())
            line->setText(displayText(setting.value));
    }
    for (const auto& [name, field] : m_fields)
        m_form->setRowVisible(field, std::ranges::count(settings, name, &rust::OpenSetting::name) > 0);
    if (settings.empty() || parentWidget())
        setHidden(settings.empty());
}

QWidget* SourceSettings::makeField(const rust::OpenSetting& setting) {
    const QString name = displayText(setting.name);
    QWidget* field = nullptr;
    if (setting.choices.empty()) {
        QLineEdit* line = makeNumberField(name, name, 26);
        line->setPlaceholderText(displayText(setting.type));
        connect(line, &QLineEdit::editingFinished, this, [this, line, key = setting.name] {
            if (line->isModified())
                choose(key, line->text().trimmed());
            line->setModified(false);
        });
        field = line;
    } else {
        QComboBox* choice = makeChoice(name, name);
        for (const std::string& each : setting.choices)
            choice->addItem(displayText(each));
        connect(choice, &QComboBox::textActivated, this,
                [this, key = setting.name](const QString& text) { choose(key, text); });
        field = choice;
    }
    field->setToolTip(plainToolTip(displayText(setting.origin)));
    return field;
}

void SourceSettings::choose(const std::string& name, const QString& value) {
    rust::Choices choices = m_state.source()->choices;
    choices.settings.erase(name);
    if (!value.isEmpty())
        choices.settings[name] = value.toStdString();
    m_state.setChoices(std::move(choices));
}

}  // namespace ember::ui
