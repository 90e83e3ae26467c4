#include "ui/export/export_questions.h"

#include "core/base/text.h"
#include "ui/common/controls.h"
#include "ui/common/text.h"
#include "ui/common/theme.h"

#include <QComboBox>
#include <QFormLayout>
#include <QStyledItemDelegate>
#include <QWheelEvent>

namespace ember::ui {
namespace {

/// "blocks.*.mix" for the same module of each block. The entries of a list, which may differ in kind, stay apart.
std::string patternOf(const std::string& path) {
    std::vector<std::string> steps;
    const std::vector<std::string_view> parts = split(path, '.');
    steps.reserve(parts.size());
    for (const std::string_view part : parts)
        steps.emplace_back(parseIndex(part) && !parseIndex(parts.back()) ? "*" : part);
    return join(steps, ".");
}

/// Scrolling past a question must not answer it.
class AnswerBox final : public QComboBox {
protected:
    void wheelEvent(QWheelEvent* event) override { event->ignore(); }
};

}  // namespace

ExportQuestions::ExportQuestions(QWidget* parent) : QWidget(parent), m_rows(new QFormLayout(this)) {
    m_rows->setContentsMargins({});
    m_rows->setHorizontalSpacing(space(4));
    m_rows->setVerticalSpacing(space(2));
    hide();
}

void ExportQuestions::ask(const api::PortQuestions& questions) {
    if (questions == m_asked)
        return;
    // The answer on the layout decides which others are asked, and its field keeps the keyboard meanwhile.
    const int kept = questions.layout && m_asked.layout ? 1 : 0;
    while (m_rows->rowCount() > kept)
        m_rows->removeRow(kept);
    m_asked = questions;
    if (questions.layout && kept == 0)
        addQuestion(tr("The matrices are now stored as in"), "sourceLayout",
                    {tr("PyTorch: a Linear is [out, in]"), tr("Burn: a Linear is [in, out]")},
                    m_answers.layout ? std::optional(m_answers.layout == Layout::PyTorch) : std::nullopt,
                    [this](bool isTorch) { m_answers.layout = isTorch ? Layout::PyTorch : Layout::Burn; });
    if (questions.normFirst)
        addQuestion(tr("The transformer layers have"), "normFirst", {tr("norm_first = true"), tr("norm_first = false")},
                    m_answers.normFirst, [this](bool normFirst) { m_answers.normFirst = normFirst; });
    addModules(questions);
    setVisible(m_rows->rowCount() > 0);
}

void ExportQuestions::addModules(const api::PortQuestions& questions) {
    // More than these would stall the window, and are quicker to answer in the port's table.
    constexpr int mostFields = 16;
    constexpr std::size_t mostModules = 5000;
    if (questions.modules.size() > mostModules) {
        m_rows->addRow(paragraph(tr("Many modules are open. Port the model first, which lists them in a table.")));
        return;
    }
    const std::map<ModuleRole, QString> words{{ModuleRole::Linear, tr("a Linear")},
                                              {ModuleRole::Embedding, tr("an Embedding")},
                                              {ModuleRole::Keep, tr("stored the other way round, and stays")},
                                              {ModuleRole::Norm, tr("a norm")},
                                              {ModuleRole::PRelu, tr("a PRelu")}};
    std::map<std::pair<std::string, std::array<ModuleRole, 2>>, std::vector<std::string>> groups;
    for (const auto& [path, roles] : questions.modules)
        groups[{patternOf(path), roles}].push_back(path);
    for (const auto& [group, members] : groups) {
        const auto& [pattern, roles] = group;
        if (m_rows->rowCount() == mostFields) {
            m_rows->addRow(paragraph(tr("More are open. Port the model first, which lists them all in a table.")));
            return;
        }
        const QString name = displayText(members.size() == 1 ? members.front() : pattern);
        const auto answer = m_answers.modules.find(members.front());
        addQuestion(name.isEmpty() ? tr("The model is") : tr("The module “%1” is").arg(name), "role:" + name,
                    {words.at(roles[0]), words.at(roles[1])},
                    answer != m_answers.modules.end() ? std::optional(answer->second == roles[0]) : std::nullopt,
                    [this, modules = members, either = roles](bool isFirst) {
                        for (const std::string& path : modules)
                            m_answers.modules[path] = either[isFirst ? 0 : 1];
                    });
    }
}

void ExportQuestions::addQuestion(const QString& label, const QString& name, const std::array<QString, 2>& answers,
                                  std::optional<bool> isFirst, std::function<void(bool)> take) {
    QComboBox* box = named(new AnswerBox, name, label);
    box->setItemDelegate(new QStyledItemDelegate(box));  // the default one ignores the style sheet
    box->setPlaceholderText(tr("Choose…"));
    box->addItems({answers[0], answers[1]});
    box->setCurrentIndex(!isFirst ? -1 : *isFirst ? 0 : 1);
    connect(box, &QComboBox::currentIndexChanged, this, [this, take = std::move(take)](int index) {
        take(index == 0);
        emit answered();
    });
    QLabel* text = plainLabel(fontMetrics().elidedText(label, Qt::ElideMiddle, space(75)));
    text->setToolTip(plainToolTip(label));
    m_rows->addRow(text, box);
}

}  // namespace ember::ui
