#pragma once

#include "core/api/checks/self_tests.h"
#include "ui/common/job.h"
#include "ui/common/widgets.h"

class QLineEdit;

namespace ember::ui {

class MessageList;

/// A package's self-tests with their results, and the tolerance that they are run with.
class SelfTestCard : public Card {
    Q_OBJECT
public:
    explicit SelfTestCard(QWidget* parent);
    ~SelfTestCard() override;

    /// Forgets the results of the model before.
    void setModel(Snapshot model);
    Result<Tolerance> tolerance() const;

signals:
    void comparisonRequested(const ember::Snapshot& expected, const ember::Snapshot& actual);

private:
    void run();
    void present(const std::shared_ptr<const std::vector<api::CaseResult>>& results);

    Snapshot m_model;
    JobRunner m_job;
    QLineEdit* m_absolute;
    QLineEdit* m_relative;
    MessageList* m_results;
};

}  // namespace ember::ui
