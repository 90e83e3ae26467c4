#pragma once

#include "ui/run/run_view.h"

class QComboBox;
class QTreeWidget;

namespace ember::ui {

class ValueViewer;

/// Each output in the tensor viewer; scores also as the best few, with their labels.
class OutputsView : public RunView {
    Q_OBJECT
public:
    OutputsView();

private:
    void present() override;
    void showOutput();
    void chooseLabels();
    void saveOutputs();

    std::shared_ptr<const std::vector<std::string>> m_labels = std::make_shared<std::vector<std::string>>();
    JobRunner m_files;
    QComboBox* m_output;
    QTreeWidget* m_scores;
    QWidget* m_scorePanel;
    ValueViewer* m_viewer;
};

}  // namespace ember::ui
