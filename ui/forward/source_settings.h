#pragma once

#include "ui/document/forward_state.h"

#include <QWidget>

class QGridLayout;

namespace ember::ui {

/// A field for each value that a model's Rust source leaves open. It is hidden where there is none.
class SourceSettings : public QWidget {
    Q_OBJECT
public:
    SourceSettings(ForwardState& state, int columns, QWidget* parent);

private:
    struct Field {
        QWidget* cell = nullptr;
        QWidget* editor = nullptr;
    };

    std::vector<rust::OpenSetting> settingsToShow() const;
    void present();
    Field makeField(const rust::OpenSetting& setting);
    void choose(const std::string& name, const QString& value);

    ForwardState& m_state;
    int m_columns;
    QGridLayout* m_grid;
    std::map<std::string, Field> m_fields;
};

}  // namespace ember::ui
