#pragma once

#include "core/edit/edit.h"
#include "ui/document/document.h"
#include "ui/run/run_view.h"

#include <QWidget>

class QLabel;
class QTabWidget;

namespace ember::ui {

class Banner;
class InputForm;
class MessageList;

/// Runs the document's graph on inputs that the user chooses, and shows what happened inside.
class RunPage : public QWidget {
    Q_OBJECT
public:
    explicit RunPage(Document& document, QWidget* parent = nullptr);
    ~RunPage() override;

    void run();
    /// Turns each input that can be drawn into a pad.
    void offerDrawing();

signals:
    /// A checkpoint cannot hold a self-test, so one that is kept goes straight into a package.
    void packRequested(const ember::ui::ContentsPtr& contents, const ember::Edit& kept);

private:
    void followDocument();
    /// Whether the last run was of the weights and the graph as they are now.
    bool isCurrent() const;
    void keep(const std::string& kind);
    void present(RunPtr run, bool wasPlanned);

    Document& m_document;
    RunPtr m_run;
    JobRunner m_running;
    bool m_isWaiting = false;  ///< A run follows as soon as the forward pass has been worked out.
    Banner* m_banner;
    InputForm* m_form;
    MessageList* m_guesses;
    QLabel* m_status;
    QLabel* m_invitation;
    QTabWidget* m_views;
    QWidget* m_keeping = nullptr;
};

}  // namespace ember::ui
