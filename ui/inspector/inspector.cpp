#include "ui/inspector/inspector.h"

#include "core/base/text.h"
#include "ui/common/job_bar.h"
#include "ui/common/message_list.h"
#include "ui/common/reading.h"
#include "ui/common/text.h"
#include "ui/common/theme.h"
#include "ui/inspector/properties.h"
#include "ui/tensor/tensor_preview.h"

#include <QBoxLayout>
#include <QPushButton>

namespace ember::ui {

Inspector::Inspector(Document& document, QWidget* parent)
    : QWidget(parent), m_document(document), m_details(new QWidget(scrollingContentOf(*this))),
      m_values(new QWidget(m_details)), m_title(new ElidedLabel({}, TextStyle::Heading)),
      m_subtitle(plainLabel({}, TextStyle::Muted)), m_problem(new MessageList(1)), m_properties(new FactList),
      m_cell(new FactList), m_statistics(new FactList), m_preview(new TensorPreview) {
    setAccessibleName(tr("Inspector"));
    m_properties->setObjectName("facts");
    m_cell->setObjectName("cell");
    m_statistics->setObjectName("statistics");
    m_subtitle->setMinimumWidth(1);
    QLabel* hint =
        paragraph(tr("Select a module or a tensor to see its details, statistics and weights."), TextStyle::Muted);
    hint->setAlignment(Qt::AlignCenter);
    m_hint = hint;

    auto* heading = new QHBoxLayout;
    heading->addWidget(plainLabel(tr("Statistics"), TextStyle::Strong), 1);
    heading->addWidget(
        makeButton(tr("Open in Viewer"), "openViewer", ButtonLook::Link, [this] { emit viewerRequested(); }));
    QVBoxLayout* values = makeColumn(m_values, 0, 2);
    values->addWidget(m_preview);
    values->addWidget(m_cell);
    values->addLayout(heading);
    new JobBar(m_jobs, this);
    values->addWidget(m_statistics);

    QVBoxLayout* titles = makeColumn(nullptr, 0, 1);
    titles->addWidget(m_title);
    titles->addWidget(m_subtitle);
    QVBoxLayout* details = makeColumn(m_details, 0, 4);
    details->addLayout(titles);
    details->addWidget(m_properties);
    details->addWidget(m_problem);
    details->addWidget(m_values);
    details->addStretch();

    QWidget* content = m_details->parentWidget();
    QVBoxLayout* column = makeColumn(content, 4, 0);
    column->addWidget(m_hint);
    column->addWidget(m_details);
    content->setBackgroundRole(QPalette::Base);

    m_details->hide();
    connect(m_preview, &TensorPreview::activated, this, &Inspector::viewerRequested);
    connect(&document, &Document::selectionChanged, this, &Inspector::refresh);
}

Inspector::~Inspector() {
    discardLater(std::move(m_shown));
}

void Inspector::showEvent(QShowEvent* event) {
    QWidget::showEvent(event);
    refresh();
}

void Inspector::refresh() {
    if (!isVisible())
        return;
    NodePtr node = m_document.selectedNode();
    const ParamEntry* entry = m_document.selectedTensor();
    const std::string& path = m_document.selection().path;
    if (node != m_shown || path != m_shownPath) {
        discardLater(std::exchange(m_shown, std::move(node)));
        m_shownPath = path;
        m_jobs.abandon();
        m_problem->setMessages({});
        m_title->setFullText(displayText(path));
        m_hint->setHidden(m_shown != nullptr);
        m_details->setVisible(m_shown != nullptr);
        m_values->hide();
        if (entry)
            showTensor(*entry);
        else if (m_shown)
            showNode();
    }
    showCell(entry);
}

void Inspector::showTensor(const ParamEntry& entry) {
    const Tensor& tensor = entry.tensor();
    m_subtitle->setText(displayText(formatValue(*entry.node)));
    m_properties->setFacts(propertiesOf(entry, *m_document.snapshot()));
    if (!tensor.hasValues()) {
        m_problem->setMessages({{.text = tr("The values of this tensor are not available.")}});
        return;
    }
    if (tensor.storedSize() <= mostReadUnasked) {
        measure(tensor);
        return;
    }
    m_problem->setMessages(
        {{.text = tr("Its statistics take reading %1.").arg(toQString(formatBytes(tensor.storedSize()))),
          .button = tr("Measure"),
          .act = [this, tensor] { measure(tensor); }}});
}

void Inspector::measure(const Tensor& tensor) {
    m_problem->setMessages({});
    m_values->show();
    m_preview->setTensor(tensor);
    // The rows stay while the figures are away, so that nothing jumps.
    Properties pending = propertiesOf(Statistics());
    for (FactList::Fact& fact : pending)
        fact.value = "…";
    m_statistics->setFacts(std::move(pending));
    m_jobs.start(
        [tensor](Progress& progress) {
            progress.begin("Measuring", tensor.elementCount());
            return propertiesOf(statisticsOf(tensor, progress));
        },
        [this](const Result<Properties>& properties) {
            m_statistics->setFacts(properties.value_or(Properties()));
            if (!properties)
                showFailure(properties.error());
        });
}

void Inspector::showNode() {
    const std::optional<ModuleType> type = recogniseModule(*m_shown, m_document.snapshot()->layout);
    m_subtitle->setText(type ? displayText(type->label()) : toQString(nameOf(m_shown->kind)));
    m_properties->setFacts({});
    m_jobs.start(
        [node = m_shown, path = m_shownPath, model = m_document.snapshot()](Progress&) {
            return propertiesOf(*node, path, *model);
        },
        [this](const Result<Properties>& properties) { m_properties->setFacts(properties.value_or(Properties())); });
}

void Inspector::showCell(const ParamEntry* entry) {
    const std::optional<std::uint64_t> cell = m_document.selection().cell;
    if (!entry || !cell || !entry->tensor().hasValues()) {
        m_cellJob.abandon();
        m_cell->setFacts({});
        return;
    }
    m_cellJob.start([tensor = entry->tensor(), cell](Progress&) { return propertiesOfCell(tensor, *cell); },
                    [this](const Result<Properties>& properties) {
                        m_cell->setFacts(properties.value_or(Properties()));
                        if (!properties)
                            showFailure(properties.error());
                    });
}

void Inspector::showFailure(const Error& error) {
    Message message{.tone = Banner::Tone::Error, .text = displayText(error.message())};
    if (error.code == ErrorCode::FileChanged) {
        message.button = tr("Reload");
        message.act = [this] { emit reloadRequested(); };
    } else if (error.code == ErrorCode::Cancelled) {
        message = {.text = tr("Cancelled."), .button = tr("Measure"), .act = [this] { measure(*m_shown->tensor); }};
    }
    m_problem->setMessages({message});
}

}  // namespace ember::ui
