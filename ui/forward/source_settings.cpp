#include "ui/forward/source_settings.h"

#include "ui/common/controls.h"
#include "ui/common/panels.h"
#include "ui/common/text.h"
#include "ui/common/theme.h"

#include <QComboBox>
#include <QGridLayout>
#include <QLabel>
#include <QLineEdit>

#include <algorithm>

namespace ember::ui {
namespace {

/// Those that have a value make room for those that need one.
constexpr std::size_t mostFields = 24;
constexpr int longestName = 40;

}  // namespace

SourceSettings::SourceSettings(ForwardState& state, int columns, QWidget* parent)
    : QWidget(parent), m_state(state), m_columns(columns), m_grid(new QGridLayout(this)) {
    setObjectName("sourceSettings");
    m_grid->setContentsMargins({});
    m_grid->setHorizontalSpacing(space(4));
    m_grid->setVerticalSpacing(space(2));
    m_grid->setColumnStretch(columns > 1 ? columns : 0, 1);
    connect(&state, &ForwardState::changed, this, &SourceSettings::present);
    present();
}

std::vector<rust::OpenSetting> SourceSettings::settingsToShow() const {
    const auto reading = m_state.reading();
    if (!reading)
        return {};
    std::vector<rust::OpenSetting> settings = reading->settings;
    // A value that is refused has to stay in reach.
    for (const auto& [name, value] : m_state.source()->choices.settings) {
        if (std::ranges::count(settings, name, &rust::OpenSetting::name) == 0)
            settings.push_back({.name = name, .value = value});
    }
    if (settings.size() > mostFields) {
        std::ranges::stable_partition(settings, [](const rust::OpenSetting& each) { return each.value.empty(); });
        settings.resize(mostFields);
    }
    return settings;
}

void SourceSettings::present() {
    const std::vector<rust::OpenSetting> settings = settingsToShow();
    for (const auto& [name, field] : m_fields) {
        m_grid->removeWidget(field.cell);
        field.cell->setHidden(std::ranges::count(settings, name, &rust::OpenSetting::name) == 0);
    }
    for (int place = 0; const rust::OpenSetting& setting : settings) {
        Field& field = m_fields[setting.name];
        if (!field.cell)
            field = makeField(setting);
        m_grid->addWidget(field.cell, place / m_columns, place % m_columns);
        ++place;
        if (auto* choice = qobject_cast<QComboBox*>(field.editor))
            choice->setCurrentIndex(choice->findText(displayText(setting.value)));
        else if (auto* line = qobject_cast<QLineEdit*>(field.editor); !line->isModified())
            line->setText(displayText(setting.value));
    }
    setHidden(settings.empty());
}

SourceSettings::Field SourceSettings::makeField(const rust::OpenSetting& setting) {
    const QString name = displayText(setting.name);
    Field field{new QWidget};
    if (setting.choices.empty()) {
        QLineEdit* line = makeNumberField("setting:" + name, name, 22);
        line->setPlaceholderText(displayText(setting.type));
        connect(line, &QLineEdit::editingFinished, this, [this, line, key = setting.name] {
            const bool isModified = line->isModified();
            line->setModified(false);
            if (isModified)
                choose(key, line->text().trimmed());
        });
        field.editor = line;
    } else {
        QComboBox* choice = makeChoice("setting:" + name, name);
        choice->setPlaceholderText(tr("Choose"));
        for (const std::string& each : setting.choices)
            choice->addItem(displayText(each));
        connect(choice, &QComboBox::textActivated, this,
                [this, key = setting.name](const QString& text) { choose(key, text); });
        field.editor = choice;
    }
    field.cell->setToolTip(plainToolTip(displayText(setting.name + ": " + setting.type + ", " + setting.origin)));
    // An axis that the source does not name goes by its input and its number.
    const bool isNumbered = setting.name == setting.input + '_' + std::to_string(setting.axis);
    const QString title = isNumbered ? displayText(setting.origin) : name;
    QWidget* label = m_columns > 1 ? plainLabel(fontMetrics().elidedText(title, Qt::ElideLeft, space(longestName)))
                                   : static_cast<QWidget*>(new ElidedLabel(title, TextStyle::Body));
    addAll(tightRow(space(2), field.cell), {{label, 1}, field.editor});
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
