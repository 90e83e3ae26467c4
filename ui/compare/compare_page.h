#pragma once

#include "core/analysis/diff/diff.h"
#include "ui/common/job.h"

#include <QWidget>

#include <filesystem>

class QLabel;
class QLineEdit;
class QPushButton;

namespace ember::ui {

class Banner;
class ChangeList;
class ElidedLabel;
class GraphPanel;
class PairDetail;
class ReadingOffer;

/// What changed from one model to another: an overview, and the selected tensor in detail.
class ComparePage : public QWidget {
    Q_OBJECT
public:
    ComparePage(Snapshot a, Snapshot b, QWidget* parent = nullptr);
    ~ComparePage() override;

    /// Writes the HTML report, and tells the outcome in the banner.
    void saveReport(const std::filesystem::path& file);

signals:
    void sidesSwapped();

private:
    QWidget* makeHeader();
    QWidget* makeGraphs();
    QLineEdit* makeToleranceEdit(const QString& name, double Tolerance::* part);
    void addStepAction(const QString& name, const QString& text, const QString& keys, int direction);
    void compare();
    void offerComparing(std::uint64_t bytes);
    void present(std::shared_ptr<const ModelDiff> diff);

    Snapshot m_a;
    Snapshot m_b;
    Tolerance m_tolerance;
    std::shared_ptr<const ModelDiff> m_diff;
    bool m_mayReadAll = false;
    JobRunner m_job;
    JobRunner m_reportJob;

    Banner* m_banner;
    ElidedLabel* m_title;
    ElidedLabel* m_summary;
    QLabel* m_notes;
    QPushButton* m_report = nullptr;
    ReadingOffer* m_offer = nullptr;
    QWidget* m_content = nullptr;
    ChangeList* m_list;
    PairDetail* m_detail;
    GraphPanel* m_graphs = nullptr;
};

}  // namespace ember::ui
