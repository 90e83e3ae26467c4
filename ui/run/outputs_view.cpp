#include "ui/run/outputs_view.h"

#include "core/api/running/finished_run.h"
#include "core/base/text.h"
#include "core/media/scores.h"
#include "ui/common/banner.h"
#include "ui/common/controls.h"
#include "ui/common/file_dialogs.h"
#include "ui/common/job_bar.h"
#include "ui/common/panels.h"
#include "ui/common/share_delegate.h"
#include "ui/common/text.h"
#include "ui/common/theme.h"
#include "ui/common/widgets.h"
#include "ui/run/value_viewer.h"

#include <QBoxLayout>
#include <QComboBox>
#include <QHeaderView>
#include <QPushButton>
#include <QTreeWidget>

namespace ember::ui {
namespace {
constexpr int shownScores = 10;
}

OutputsView::OutputsView()
    : m_output(makeChoice("output", tr("Output"))), m_scores(named(new QTreeWidget, "scores", tr("Best scores"))),
      m_viewer(new ValueViewer) {
    m_output->setSizeAdjustPolicy(QComboBox::AdjustToMinimumContentsLengthWithIcon);
    m_scores->setHeaderLabels({tr("Class"), tr("Score"), tr("Probability")});
    m_scores->setRootIsDecorated(false);
    m_scores->setItemDelegateForColumn(2, new ShareDelegate(m_scores));
    m_scores->header()->resizeSection(0, space(30));
    m_scores->header()->resizeSection(1, space(15));
    auto* panel = new Panel(tr("Best scores"), m_scores);
    panel->addControl(makeButton(tr("Labels…"), "labels", ButtonLook::Link, [this] { chooseLabels(); }));
    m_scorePanel = panel;
    m_scorePanel->hide();

    QHBoxLayout* row = tightRow(space(2));
    row->addWidget(m_output, 1);
    row->addWidget(makeButton(tr("Save Outputs…"), "saveOutputs", ButtonLook::Plain, [this] { saveOutputs(); }));
    addAll(&column(), {new JobBar(m_files), row});
    QBoxLayout* halves = addAll(tightRow(0), {{m_scorePanel, 2}, {m_viewer, 3}});
    column().addLayout(halves, 1);
    connect(m_output, &QComboBox::currentIndexChanged, this, &OutputsView::showOutput);
}

void OutputsView::present() {
    {
        const QSignalBlocker quiet(m_output);
        const int chosen = std::max(0, m_output->currentIndex());
        m_output->clear();
        for (const auto& [name, tensor] : run()->outputs)
            m_output->addItem(displayText(name + "  ·  " + formatType(typeOf(tensor))));
        m_output->setCurrentIndex(std::min(chosen, m_output->count() - 1));
    }
    showOutput();
}

void OutputsView::showOutput() {
    if (m_output->currentIndex() < 0) {
        m_viewer->showMessage(tr("The graph has no outputs."));
        return;
    }
    const auto& [name, tensor] = run()->outputs.at(m_output->currentIndex());
    m_viewer->showValue(name, tensor);
    m_scorePanel->setVisible(media::looksLikeScores(tensor));
    if (!media::looksLikeScores(tensor))
        return;
    start(
        job(),
        [scores = tensor, labels = m_labels, model = run()->model](Progress& /*progress*/) {
            const std::vector<std::string> packaged = media::labelsFor(
                scores.elementCount(), labels->empty() ? media::labelsOf(*model) : std::vector<std::string>());
            return media::topScores(
                scores, shownScores,
                packaged.size() == scores.elementCount() ? packaged : media::labelsFor(scores.elementCount(), *labels));
        },
        [this, classes = tensor.elementCount()](const std::vector<media::Score>& scores) {
            m_scores->clear();
            for (const media::Score& score : scores) {
                const QString label = score.label.empty() ? QString::number(score.index) : displayText(score.label);
                auto* item = new QTreeWidgetItem(
                    m_scores, {label, toQString(formatNumber(score.value)), formatShare(score.probability)});
                item->setData(2, shareRole, score.probability);
                item->setToolTip(0, tr("Index %1").arg(score.index));
            }
            if (!m_labels->empty() && media::labelsFor(classes, *m_labels).size() != classes)
                banner().showMessage(Banner::Tone::Warning,
                                     tr("There are %1 labels for %2 scores, so they may not belong together.")
                                         .arg(m_labels->size())
                                         .arg(classes));
        });
}

void OutputsView::chooseLabels() {
    chooseFile(this, tr("Choose the labels"), run()->model->origin.file, tr("Labels (*.txt *.json)"),
               [this](const std::filesystem::path& file) {
                   start(
                       m_files,
                       [file](Progress& /*progress*/) {
                           return std::make_shared<const std::vector<std::string>>(media::readLabels(file));
                       },
                       [this](std::shared_ptr<const std::vector<std::string>> labels) {
                           m_labels = std::move(labels);
                           showOutput();
                       });
               });
}

void OutputsView::saveOutputs() {
    const auto write = [this, run = run()](const std::filesystem::path& file) {
        start(
            m_files,
            [run, file](Progress& progress) { return api::saveTensors(run->outputs, file, Replace::Yes, progress); },
            [this, file](const Diagnostics& notes) {
                banner().showMessage(notes.empty() ? Banner::Tone::Success : Banner::Tone::Warning,
                                     tr("Wrote %1.").arg(fileNameOf(file)), joinedText(notes));
            });
    };
    chooseTarget(this, tr("Save the outputs"), folderForSaving(run()->model->origin.file) / "outputs.npz",
                 AskToReplace::Yes, write);
}

}  // namespace ember::ui
