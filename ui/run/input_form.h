#pragma once

#include "ui/run/input_choice.h"
#include "ui/run/input_roles.h"

#include <QWidget>

class QComboBox;
class QFormLayout;
class QPushButton;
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
    void setInputs(std::vector<InputRole> roles);
    /// Turns each input that can be drawn into a pad, also those that are still to come.
    void offerDrawing();
    /// Asks for the first picture or recording that is missing, and returns whether there is one.
    bool asksForFile();
    /// What to do next, for a page that has no results yet.
    QString invitation() const;
    InputChoices choices() const;
    runtime::SessionOptions options() const;

signals:
    void mediaChanged();

private:
    void makeCards();
    void showSizes();

    std::filesystem::path m_near;
    std::vector<InputRole> m_roles;
    bool m_showsImplied = false;
    bool m_offersDrawing = false;
    std::vector<InputCard*> m_cards;
    std::map<std::string, QSpinBox*> m_sizes;
    QVBoxLayout* m_cardColumn;
    QPushButton* m_implied;
    QFormLayout* m_settings;
    QSpinBox* m_seed;
    QComboBox* m_arithmetic;
};

}  // namespace ember::ui
