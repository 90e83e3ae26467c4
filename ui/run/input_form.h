#pragma once

#include "ui/run/input_choice.h"

#include <QWidget>

class QComboBox;
class QFormLayout;
class QSpinBox;
class QVBoxLayout;

namespace ember::ui {

class InputCard;

/// A card for each input of a graph, the sizes of its symbols, and the settings of a run.
class InputForm : public QWidget {
    Q_OBJECT
public:
    explicit InputForm(std::filesystem::path near);

    /// What was chosen for an input stays while its name does.
    void setInputs(const std::vector<Value>& inputs);
    InputChoices choices() const;
    runtime::SessionOptions options() const;

signals:
    void pictureChanged();

private:
    std::filesystem::path m_near;
    std::vector<Value> m_inputs;
    std::vector<InputCard*> m_cards;
    std::map<std::string, QSpinBox*> m_sizes;
    QVBoxLayout* m_cardColumn;
    QFormLayout* m_settings;
    QSpinBox* m_seed;
    QComboBox* m_arithmetic;
};

}  // namespace ember::ui
