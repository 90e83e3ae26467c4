#include "ui/forward/source_view.h"

#include "core/rust/project.h"
#include "ui/common/controls.h"
#include "ui/common/message_list.h"
#include "ui/common/panels.h"
#include "ui/common/text.h"
#include "ui/common/theme.h"
#include "ui/common/wording.h"
#include "ui/forward/source_listing.h"
#include "ui/forward/source_settings.h"
#include "ui/graph/graph_page.h"

#include <QBoxLayout>
#include <QComboBox>
#include <QLabel>
#include <QScopedValueRollback>
#include <QToolButton>

#include <algorithm>

namespace ember::ui {
namespace {

using Tone = Banner::Tone;
using Calls = std::vector<rust::SourceLine>;

/// The calls that lead to all the nodes of an item, which for a block end at the line that calls it.
Calls callsOf(const diagram::Outline& outline, diagram::Index item, const rust::Reading& reading) {
    std::optional<Calls> common;
    for (diagram::Index inner = item; inner < outline.items[item].end; ++inner) {
        const std::size_t node = outline.items[inner].position;
        if (node >= reading.linesOfNode.size() || reading.linesOfNode[node].empty())
            continue;
        const Calls& calls = reading.linesOfNode[node];
        if (!common)
            common = calls;
        else if (const auto end = std::ranges::mismatch(*common, calls).in1; end != common->begin())
            common->erase(end, common->end());
    }
    return common.value_or(Calls());
}

}  // namespace

SourceView::SourceView(Document& document, QWidget* parent)
    : QSplitter(parent), m_document(document), m_state(document.forward()), m_code(new SourceListing),
      m_nothing(
          paragraph(tr("The Rust of the forward pass appears here, with the shape of each line."), TextStyle::Muted)),
      m_graph(new GraphPanel), m_files(makeChoice("sourceFile", tr("File"))),
      m_methods(makeChoice("sourceMethod", tr("Method"))), m_messages(named(new MessageList(3), "sourceMessages")) {
    m_nothing->setAlignment(Qt::AlignCenter);
    auto* footer = new QWidget;
    addAll(makeColumn(footer, 2, 2), {new SourceSettings(m_state, 3, footer), m_messages});
    auto* left = new QWidget(this);
    addAll(makeColumn(left, 0, 0), {makeToolbar(), {m_code, 1}, {m_nothing, 1}, footer});
    m_graph->makeNarrow();
    addWidget(m_graph);
    setObjectName("sourceAndGraph");
    setChildrenCollapsible(false);
    setHandleWidth(1);
    setSizes({space(700), space(300)});

    connect(&m_state, &ForwardState::changed, this, &SourceView::present);
    connect(&document, &Document::selectionChanged, this, &SourceView::followDocument);
    connect(m_graph, &GraphPanel::drawn, this, &SourceView::followDocument);
    connect(&m_graph->view(), &GraphView::picked, this, &SourceView::followGraph);
    connect(m_code, &CodeView::lineChosen, this, &SourceView::followLine);
    connect(m_code, &SourceListing::fileChanged, this, &SourceView::listFiles);
    connect(m_files, &QComboBox::activated, m_code, &SourceListing::showFile);
    // The settings of one method mean nothing to another.
    connect(m_methods, &QComboBox::activated, this,
            [this] { m_state.setChoices({m_methods->currentData().toString().toStdString()}); });
    present();
}

QWidget* SourceView::makeToolbar() {
    auto* bar = new QWidget;
    QHBoxLayout* row = tightRow(space(1), bar);
    row->setContentsMargins(space(2), space(1), space(2), space(1));
    m_methods->setPlaceholderText(tr("Choose a method"));
    m_methods->setToolTip(tr("The methods that fit the checkpoint"));
    m_files->setToolTip(tr("The files that the forward pass goes through"));
    for (QComboBox* choice : {m_methods, m_files}) {
        choice->setSizeAdjustPolicy(QComboBox::AdjustToContents);
        choice->setMinimumWidth(space(20));
    }
    m_sketch = toolButton("sketchOfSource", {}, tr("Go on with the same forward pass as a sketch, which you can edit"));
    connect(m_sketch, &QToolButton::clicked, this,
            [this] { m_state.sketch() ? m_state.showSketch() : m_state.draft(); });
    QToolButton* other = toolButton("otherSource", tr("Other Source…"), tr("Read another project or Rust file"));
    connect(other, &QToolButton::clicked, this, &SourceView::otherSourceRequested);
    QToolButton* bind = toolButton("bindInstead", tr("Bind…"), tr("Run these weights on an ONNX graph instead"));
    connect(bind, &QToolButton::clicked, this, &SourceView::graphRequested);
    addAll(row, {m_methods, m_files, Stretch{1}, m_sketch, other, bind});
    return bar;
}

void SourceView::present() {
    const std::shared_ptr<const Runnable>& result = m_state.result();
    if (!result || !m_state.followsSource() || result->compiled || result->binding)
        return;
    m_sketch->setText(m_state.sketch() ? tr("Show the Sketch") : tr("Draft a Sketch"));
    if (std::exchange(m_source, m_state.source()->file) != m_state.source()->file) {
        m_drawn.reset();
        m_methods->clear();
        m_code->clear();
    }
    if (const ReadingPtr reading = m_state.reading(); std::exchange(m_reading, reading) != reading && reading) {
        // While a mistake is half typed, the graph keeps the steps after it.
        const bool keepsGraph = m_drawn && !m_drawn->refusal && reading->refusal &&
                                (reading->method.empty() || reading->method == m_drawn->method);
        if (reading->graph && !keepsGraph)
            m_graph->setGraph((m_drawn = reading)->graph);
        m_code->setReading(reading);
        listMethods();
    }
    m_graph->setVisible(m_drawn != nullptr);
    m_code->setVisible(m_code->reading() != nullptr);
    m_nothing->setHidden(m_code->reading() != nullptr);
    m_methods->setVisible(m_methods->count() > 0);
    setFocusProxy(m_code->reading() ? static_cast<QWidget*>(m_code) : m_sketch);
    showMessages(*result);
}

void SourceView::listMethods() {
    if (m_reading->methods.empty())
        return;
    m_methods->clear();
    for (const std::string& method : m_reading->methods)
        m_methods->addItem(displayText(method), toQString(method));
    m_methods->setCurrentIndex(m_methods->findData(toQString(m_reading->method)));
}

void SourceView::listFiles() {
    const rust::ProjectPtr& project = m_state.source()->project;
    m_files->clear();
    for (const rust::ShownFile& file :
         m_code->reading() ? std::span(m_code->reading()->files) : std::span<const rust::ShownFile>())
        m_files->addItem(
            displayText((project ? file.path.lexically_proximate(project->folder()) : file.path).string()));
    m_files->setCurrentIndex(static_cast<int>(m_code->file()));
    m_files->setVisible(m_files->count() > 0);
}

Message SourceView::messageOn(const Error& refusal) {
    Message message{.tone = Tone::Error, .text = textOfRefusal(refusal)};
    const auto offer = [&](const QString& button, std::function<void()> act) {
        message.button = button;
        message.act = std::move(act);
    };
    const bool hasPlace = m_reading && placeOfRefusal(*m_reading);
    if (!m_reading) {
        offer(tr("Try Again"), [this] { m_state.showSource(); });
    } else if (includes(refusal.option, Option::Method) && m_methods->count() > 0) {
        message.tone = Tone::Warning;
        offer(tr("Choose a Method"), [this] { m_methods->showPopup(); });
    } else if (includes(refusal.option, Option::Setting)) {
        message.tone = Tone::Warning;
    } else if (m_drawn && !m_drawn->refusal) {
        // It has worked, so the source is being edited.
        if (hasPlace)
            offer(tr("Go There"), [this] { m_code->showRefusal(m_reading); });
    } else if (m_reading->sketch.empty() && refusal.option != Option::Sketch) {
        offer(tr("Choose the Source…"), [this] { emit otherSourceRequested(); });
    } else {
        offer(m_sketch->text(), [this] { m_sketch->click(); });
    }
    return message;
}

void SourceView::showMessages(const Runnable& result) {
    std::vector<Message> messages{
        result.refusal ? messageOn(*result.refusal)
                       : Message{Tone::Success, {}, tr("The source fits the checkpoint."), tr("Run It"), [this] {
                                     emit runRequested();
                                 }}};
    for (const Diagnostic& note : result.notes)
        messages.push_back({.tone = toneOf(note.severity), .text = displayText(note.text())});
    // Paths below the project are spelt as in the list of files.
    if (const rust::ProjectPtr& project = m_state.source()->project) {
        for (Message& message : messages)
            message.text.remove(displayText((project->folder() / "").string()));
    }
    m_messages->setMessages(std::move(messages));
}

bool SourceView::isInStep() const {
    const diagram::ScenePtr& scene = m_graph->view().scene();
    return m_drawn && m_drawn == m_code->reading() && scene && scene->outline().graph == m_drawn->graph;
}

/// Selects the last node of the line's first turn.
void SourceView::followLine(std::size_t line) {
    m_code->setHighlighted({});
    if (!isInStep())
        return;
    const rust::SourceLine chosen{m_code->file(), line + 1};
    const auto passes = [&](const Calls& calls) { return std::ranges::count(calls, chosen) > 0; };
    const std::vector<Calls>& nodes = m_drawn->linesOfNode;
    const auto first = std::ranges::find_if(nodes, passes);
    if (first == nodes.end())
        return;
    const QScopedValueRollback following(m_followsLine, true);
    m_graph->selectNode(std::find_if_not(first, nodes.end(), passes) - nodes.begin() - 1);
    m_code->setHighlighted({line});
}

/// Goes to the line that makes the item, and lights the calls that lead there.
void SourceView::followGraph() {
    if (!isInStep())
        return;
    const diagram::Outline& outline = m_graph->view().scene()->outline();
    const diagram::Index item = m_graph->view().selection();
    if (!m_followsDocument) {
        m_path = pathInTree(outline, item, m_document);
        m_document.select({m_path});
    }
    if (m_followsLine)
        return;
    const Calls calls = item == diagram::noIndex ? Calls() : callsOf(outline, item, *m_drawn);
    if (!calls.empty())
        m_code->showLine(calls.back());
    std::vector<std::size_t> lit;
    for (const rust::SourceLine& call : calls) {
        if (call.file == calls.back().file)
            lit.push_back(call.line - 1);
    }
    std::ranges::sort(lit);
    m_code->setHighlighted(std::move(lit));
}

void SourceView::followDocument() {
    if (!isVisible() || !isInStep() || m_document.selection().path == m_path)
        return;
    m_path = m_document.selection().path;
    const QScopedValueRollback following(m_followsDocument, true);
    m_graph->view().select(m_graph->view().scene()->outline().itemAtPath(m_path));
}

void SourceView::showEvent(QShowEvent* event) {
    QSplitter::showEvent(event);
    followDocument();
}

}  // namespace ember::ui
