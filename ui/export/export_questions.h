#pragma once

#include "core/api/export_planning.h"

#include <QWidget>

#include <array>
#include <functional>

class QFormLayout;

namespace ember::ui {

/// A field for each question of a port. None starts with an answer, and it is hidden while there are no questions.
class ExportQuestions : public QWidget {
    Q_OBJECT
public:
    explicit ExportQuestions(QWidget* parent = nullptr);

    /// What was answered before stays answered.
    void ask(const api::PortQuestions& questions);
    const api::PortAnswers& answers() const { return m_answers; }

signals:
    void answered();

private:
    /// `take` is told whether the first of the two answers was chosen.
    void addQuestion(const QString& label, const QString& name, const std::array<QString, 2>& answers,
                     std::optional<bool> isFirst, std::function<void(bool)> take);
    void addModules(const api::PortQuestions& questions);

    QFormLayout* m_rows;
    api::PortQuestions m_asked;
    api::PortAnswers m_answers;
};

}  // namespace ember::ui
