#pragma once

#include "ui/document/forward_state.h"

#include <QWidget>

class QFormLayout;

namespace ember::ui {

/// A field for each value that a model's Rust source leaves open. It is hidden where there is none.
class SourceSettings : public QWidget {
    Q_OBJECT
public:
    explicit SourceSettings(ForwardState& state, QWidget* parent = nullptr);

private:
    void present();
    QWidget* makeField(const rust::OpenSetting& setting);
    void choose(const std::string& name, const QString& value);

    ForwardState& m_state;
    QFormLayout* m_form;
    std::map<std::string, QWidget*> m_fields;
};

}  // namespace ember::ui
