#pragma once

#include "core/edit/edit.h"
#include "ui/document/document.h"
#include "ui/run/run_view.h"

#include <QWidget>

class QBoxLayout;
class QLabel;
class QTabWidget;
class QToolButton;

namespace ember::ui {

class Banner;
class GeneratePage;
class InputForm;
class MessageList;

/// Runs the document's graph on inputs that the user chooses, and shows what happened inside. For a model that can
/// write text, it opens on the GeneratePage instead.
class RunPage : public QWidget {
    Q_OBJECT
public:
    explicit RunPage(Document& document, QWidget* parent = nullptr);
    ~RunPage() override;

    /// Runs once or generates, whichever is in sight.
    void run();
    /// Turns each input that can be drawn into a pad.
    void offerDrawing();

signals:
    /// A checkpoint cannot hold a self-test, so one that is kept goes straight into a package.
    void packRequested(const ember::ui::ContentsPtr& contents, const ember::Edit& kept);

private:
    void followDocument();
    /// Finds out what the model takes, which needs the files beside it.
    void survey();
    void offerGenerating(bool canGenerate);
    bool generates() const;
    void showMode();
    void runOnce();
    void makeViews();
    /// Whether the last run was of the weights and the graph as they are now.
    bool isCurrent() const;
    void keep(const std::string& kind);
    void present(RunPtr run, bool wasPlanned);

    Document& m_document;
    RunPtr m_run;
    JobRunner m_running;
    JobRunner m_surveying;
    bool m_lacksSurvey = false;  ///< The last one failed or was cancelled.
    bool m_isWaiting = false;    ///< A run follows as soon as the forward pass and its inputs are known.
    Banner* m_banner;
    InputForm* m_form;
    MessageList* m_guesses;
    QLabel* m_status;
    QLabel* m_invitation;
    QTabWidget* m_views;
    QWidget* m_keeping = nullptr;
    QToolButton* m_once;
    QWidget* m_modes;
    QWidget* m_side;
    QWidget* m_controls;
    QWidget* m_generateControls;
    QBoxLayout* m_row = nullptr;
    QWidget* m_results = nullptr;
    GeneratePage* m_generatePage = nullptr;
};

}  // namespace ember::ui
