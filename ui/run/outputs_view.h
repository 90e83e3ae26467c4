#pragma once

#include "ui/run/readout.h"
#include "ui/run/run_view.h"

class QComboBox;
class QLabel;
class QPushButton;
class QTreeWidget;

namespace ember::ui {

class Panel;
class SoundView;
class ValueViewer;

/// Each output in the tensor viewer, and beside it what it means: labels, tokens, an answer, a sound.
class OutputsView : public RunView {
    Q_OBJECT
public:
    OutputsView();

private:
    void present() override;
    void read();
    void showOutput();
    void showReadout(const Readout& readout);
    void chooseLabels();
    void saveOutputs();
    void saveSound();

    std::shared_ptr<const std::vector<std::string>> m_labels = std::make_shared<std::vector<std::string>>();
    Readouts m_readouts;
    bool m_isChosen = false;  ///< The user has picked the output.
    JobRunner m_files;
    QComboBox* m_output;
    QTreeWidget* m_scores;
    QLabel* m_text;
    QWidget* m_textArea;
    SoundView* m_sound;
    QPushButton* m_chooseLabels;
    Panel* m_panel = nullptr;
    ValueViewer* m_viewer;
};

}  // namespace ember::ui
