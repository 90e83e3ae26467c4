#include "ui/forward/source_view.h"

#include "core/base/text.h"
#include "core/rust/project.h"
#include "ui/code/code_view.h"
#include "ui/common/controls.h"
#include "ui/common/message_list.h"
#include "ui/common/panels.h"
#include "ui/common/text.h"
#include "ui/common/theme.h"
#include "ui/forward/source_settings.h"
#include "ui/graph/graph_panel.h"

#include <QBoxLayout>
#include <QComboBox>
#include <QScopedValueRollback>
#include <QScrollBar>
#include <QToolButton>

#include <algorithm>

namespace ember::ui {

using Tone = Banner::Tone;

SourceView::SourceView(Document& document, QWidget* parent)
    : QSplitter(parent), m_state(document.forward()), m_code(named(new CodeView, "rustSource", tr("Rust source"))),
      m_graph(new GraphPanel), m_files(makeChoice("sourceFile", tr("File"))),
      m_methods(makeChoice("sourceMethod", tr("Method"))), m_messages(named(new MessageList(3), "sourceMessages")) {
    auto* footer = new QWidget;
    addAll(makeColumn(footer, 2, 1), {m_messages, new SourceSettings(m_state, footer)});
    auto* left = new QWidget(this);
    addAll(makeColumn(left, 0, 0), {makeToolbar(), {m_code, 1}, footer});
    m_graph->makeNarrow();
    addWidget(m_graph);
    setObjectName("sourceAndGraph");
    setChildrenCollapsible(false);
    setHandleWidth(1);
    setSizes({space(680), space(320)});
    setFocusProxy(m_code);

    connect(&m_state, &ForwardState::changed, this, &SourceView::present);
    connect(m_code, &CodeView::lineChosen, this, &SourceView::followLine);
    connect(m_graph, &GraphPanel::selectionChanged, this, &SourceView::followGraph);
    connect(m_files, &QComboBox::activated, this, [this](std::size_t file) {
        const auto first = m_reading->results.lower_bound({file, 0});
        goTo(first != m_reading->results.end() && first->first.file == file ? first->first : rust::SourceLine{file, 1});
    });
    // The settings of one method mean nothing to another.
    connect(m_methods, &QComboBox::activated, this,
            [this](int index) { m_state.setChoices({m_reading->methods.at(index)}); });
    present();
}

QWidget* SourceView::makeToolbar() {
    auto* bar = new QWidget;
    QHBoxLayout* row = tightRow(space(1), bar);
    row->setContentsMargins(space(2), space(1), space(2), space(1));
    m_methods->setPlaceholderText(tr("Choose a method"));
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
    if (!result || !m_state.followsSource())
        return;
    m_sketch->setText(m_state.sketch() ? tr("Show the Sketch") : tr("Draft a Sketch"));
    showMessages(*result);
    if (!result->reading || &*result->reading == m_reading.get())
        return;
    const QScopedValueRollback following(m_isFollowing, true);
    const QString shown = m_files->currentText();
    const int top = m_code->verticalScrollBar()->value();
    const bool isSameMethod = m_reading && m_reading->method == result->reading->method;
    m_reading = {result, &*result->reading};
    m_graph->setVisible(m_reading->graph != nullptr);
    if (m_reading->graph)
        m_graph->setGraph(m_reading->graph);

    m_methods->clear();
    for (const std::string& method : m_reading->methods)
        m_methods->addItem(displayText(method));
    m_methods->setCurrentIndex(m_methods->findText(displayText(m_reading->method)));
    m_methods->setHidden(m_reading->methods.empty());
    m_files->clear();
    for (const rust::ShownFile& file : m_reading->files)
        m_files->addItem(displayText(file.path.lexically_proximate(m_state.source()->project->folder()).string()));
    m_files->setHidden(m_reading->files.empty());

    if (const std::optional<rust::SourceLine> place = placeOfRefusal()) {
        goTo(*place);
    } else if (m_reading->files.empty()) {
        m_code->setLines({}, nullptr);
        m_code->setRemarks({});
    } else if (const int file = m_files->findText(shown); isSameMethod && file >= 0) {
        showFile(file);
        m_code->verticalScrollBar()->setValue(top);
    } else {
        goTo(m_reading->start);
        m_code->verticalScrollBar()->setValue(static_cast<int>(m_reading->start.line) - 4);
    }
}

std::optional<rust::SourceLine> SourceView::placeOfRefusal() const {
    if (!m_reading || !m_reading->refusal || !m_reading->refusal->span)
        return std::nullopt;
    const auto file =
        std::ranges::find(m_reading->files, std::filesystem::path(m_reading->refusal->file), &rust::ShownFile::path);
    if (file == m_reading->files.end())
        return std::nullopt;
    return rust::SourceLine{static_cast<std::size_t>(file - m_reading->files.begin()), m_reading->refusal->span->line};
}

void SourceView::showFile(std::size_t file) {
    m_files->setCurrentIndex(static_cast<int>(file));
    m_code->setLines(split(m_reading->files.at(file).text, '\n'), m_reading);
    std::map<std::size_t, QString> remarks;
    // Nearly every value is f32, so only other dtypes are worth the room.
    for (const auto& [place, result] : m_reading->results) {
        if (place.file == file)
            remarks[place.line - 1] = displayText(result).remove("f32 ");
    }
    std::optional<std::size_t> fault;
    if (const std::optional<rust::SourceLine> place = placeOfRefusal(); place && place->file == file) {
        fault = place->line - 1;
        remarks[*fault] = "✕ " + displayText(m_reading->refusal->cause);
    }
    m_code->setRemarks(std::move(remarks), fault);
}

void SourceView::goTo(rust::SourceLine line) {
    showFile(line.file);
    m_code->goTo(std::max<std::size_t>(line.line, 1) - 1);
}

void SourceView::showMessages(const Runnable& result) {
    std::vector<Message> messages;
    if (result.refusal) {
        Error error = *result.refusal;
        error.file = std::filesystem::path(error.file).filename();
        Message& message = messages.emplace_back(Message{.tone = Tone::Error, .text = displayText(error.message())});
        if (includes(error.option, Option::Method) || includes(error.option, Option::Setting))
            message.tone = Tone::Warning;
        else if (includes(error.option, Option::Template))
            std::tie(message.button, message.act) =
                std::pair(tr("Choose the Source…"), [this] { emit otherSourceRequested(); });
        else if (!m_state.sketch())
            std::tie(message.button, message.act) = std::pair(tr("Draft a Sketch"), [this] { m_state.draft(); });
    } else {
        messages.push_back(
            {Tone::Success, {}, tr("The source fits the checkpoint."), tr("Run It"), [this] { emit runRequested(); }});
    }
    for (const Diagnostic& note : result.notes)
        messages.push_back(
            {.tone = note.severity == Severity::Note ? Tone::Info : Tone::Warning, .text = displayText(note.text())});
    m_messages->setMessages(std::move(messages));
}

/// Selects the last node of the line's first turn.
void SourceView::followLine(std::size_t line) {
    const rust::SourceLine chosen{static_cast<std::size_t>(m_files->currentIndex()), line + 1};
    const auto passes = [&](const std::vector<rust::SourceLine>& calls) {
        return std::ranges::count(calls, chosen) > 0;
    };
    const auto& nodes = m_reading->linesOfNode;
    const auto first = std::ranges::find_if(nodes, passes);
    m_code->setHighlighted({});
    if (first == nodes.end())
        return;
    const QScopedValueRollback following(m_isFollowing, true);
    m_graph->selectNode(std::find_if_not(first, nodes.end(), passes) - nodes.begin() - 1);
    m_code->setHighlighted({line});
}

/// Goes to the line that makes the node, and lights the calls that lead there.
void SourceView::followGraph() {
    const std::optional<std::size_t> node = m_graph->selectedNode();
    // The graph also selects by itself, when it is drawn again.
    if (m_isFollowing || m_code->hasFocus() || !node || *node >= m_reading->linesOfNode.size() ||
        m_reading->linesOfNode[*node].empty())
        return;
    const std::vector<rust::SourceLine>& calls = m_reading->linesOfNode[*node];
    goTo(calls.back());
    std::vector<std::size_t> lit;
    for (const rust::SourceLine& call : calls) {
        if (call.file == calls.back().file)
            lit.push_back(call.line - 1);
    }
    std::ranges::sort(lit);
    m_code->setHighlighted(std::move(lit));
}

}  // namespace ember::ui
