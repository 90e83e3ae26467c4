#pragma once

#include "ui/common/notice.h"

#include <QTimer>

class QProgressBar;

namespace ember::ui {

class ElidedLabel;
class JobRunner;

/// Shows a runner's task, how far along it is, and Cancel. It stays hidden for a job of under 200 ms.
class JobBar : public Notice {
    Q_OBJECT
public:
    explicit JobBar(JobRunner& runner, QWidget* view = nullptr);

private:
    void follow(bool running);
    void refresh();

    QPointer<JobRunner> m_runner;
    QTimer m_timer;
    ElidedLabel* m_task;
    QProgressBar* m_bar;
};

}  // namespace ember::ui
