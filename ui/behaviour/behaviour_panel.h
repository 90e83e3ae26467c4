#pragma once

#include "core/model/model.h"
#include "ui/common/job.h"

#include <QWidget>

class QLabel;
class QLineEdit;
class QPlainTextEdit;
class QPushButton;
class QTreeWidget;

namespace ember::api {
struct Behaviour;
struct LayerError;
}  // namespace ember::api

namespace ember::ui {

class Banner;
class DivergenceText;
class ElidedLabel;
class ShadeLegend;

/// Runs two language models on a text when asked to, and shows where they part and which layers are to blame.
class BehaviourPanel : public QWidget {
    Q_OBJECT
public:
    explicit BehaviourPanel(QWidget* parent = nullptr);
    ~BehaviourPanel() override;

    /// Forgets the results. A is the reference.
    void setModels(Snapshot a, Snapshot b);
    /// Whether both may be language models. Reads no file.
    static bool suits(const Model& a, const Model& b);

private:
    QLayout* makeForm();
    QWidget* makeResults();
    void run();
    void clearResults(const QString& message);
    void present(api::Behaviour behaviour);
    void showLayers(const std::vector<api::LayerError>& layers);

    Snapshot m_a;
    Snapshot m_b;
    JobRunner m_job;

    Banner* m_banner;
    QPlainTextEdit* m_text = nullptr;
    QLineEdit* m_prompt = nullptr;
    QPushButton* m_run = nullptr;
    QLabel* m_empty;
    QWidget* m_results = nullptr;
    std::vector<QLabel*> m_figures;
    QLabel* m_notes = nullptr;
    DivergenceText* m_tokens = nullptr;
    ShadeLegend* m_legend = nullptr;
    ElidedLabel* m_token = nullptr;
    QTreeWidget* m_layers = nullptr;
    QWidget* m_replies = nullptr;
    QPlainTextEdit* m_replyA = nullptr;
    QPlainTextEdit* m_replyB = nullptr;
};

}  // namespace ember::ui
