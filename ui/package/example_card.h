#pragma once

#include "core/api/checks/self_tests.h"
#include "ui/common/job.h"

#include <QFrame>
#include <QImage>

class QLabel;
class QVBoxLayout;

namespace ember::ui {

/// A value of an example, ready to show.
struct ShownDatum {
    QString name;
    QString text;
    QImage picture;

    /// For a job. With the package's misc/labels.txt, scores are shown as their best classes.
    static std::vector<ShownDatum> of(const PackageData& data, const Package& package, int side);
};

/// One example: its inputs, its packaged result, and a button that puts the result of a run beside it.
class ExampleCard : public QFrame {
    Q_OBJECT
public:
    ExampleCard(Snapshot model, PackageCase example, std::function<Result<Tolerance>()> tolerance);

private:
    void run();

    Snapshot m_model;
    PackageCase m_example;
    std::function<Result<Tolerance>()> m_tolerance;
    JobRunner m_loading;
    JobRunner m_running;
    QVBoxLayout* m_inputs;
    QVBoxLayout* m_packaged;
    QVBoxLayout* m_actual;
    QLabel* m_verdict;
};

}  // namespace ember::ui
