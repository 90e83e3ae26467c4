#include "ui/forward/sketch_view.h"

#include "core/base/text.h"
#include "ui/common/controls.h"
#include "ui/common/message_list.h"
#include "ui/common/panels.h"
#include "ui/common/text.h"
#include "ui/common/theme.h"
#include "ui/forward/sketch_editor.h"
#include "ui/graph/graph_panel.h"

#include <fmt/format.h>

#include <QAction>
#include <QBoxLayout>
#include <QScopedValueRollback>
#include <QToolButton>

namespace ember::ui {

using Tone = Banner::Tone;

SketchView::SketchView(Document& document, QWidget* parent)
    : QSplitter(parent), m_document(document), m_state(document.forward()), m_editor(new SketchEditor),
      m_graph(new GraphPanel), m_file(new ElidedLabel({}, TextStyle::Strong)),
      m_signature(paragraph({}, TextStyle::Caption)), m_messages(new MessageList(3)) {
    m_messages->setObjectName("sketchMessages");
    m_signature->setObjectName("signature");
    m_signature->setFixedHeight(2 * m_signature->fontMetrics().lineSpacing() + space(1));
    m_signature->setAlignment(Qt::AlignTop);
    auto* footer = new QWidget;
    addAll(makeColumn(footer, 2, 1), {m_signature, m_messages});
    auto* left = new QWidget(this);
    addAll(makeColumn(left, 0, 0), {makeToolbar(), {m_editor, 1}, footer});
    m_graph->makeNarrow();
    addWidget(m_graph);
    setObjectName("sketchAndGraph");
    setChildrenCollapsible(false);
    setHandleWidth(1);
    setSizes({space(650), space(350)});
    setFocusProxy(m_editor);

    const auto takeText = [this] {
        const QScopedValueRollback following(m_isFollowing, true);
        if (m_state.sketch())
            m_editor->replaceText(toQString(m_state.sketch()->sketch));
    };
    takeText();
    connect(&m_state, &ForwardState::textReplaced, this, takeText);
    connect(&m_state, &ForwardState::changed, this, &SketchView::present);
    connect(m_editor->document(), &QTextDocument::contentsChange, this, [this] {
        if (!m_isFollowing)
            m_state.setText(m_editor->toPlainText().toStdString());
    });
    connect(m_editor, &QPlainTextEdit::cursorPositionChanged, this, &SketchView::followCaret);
    connect(m_graph, &GraphPanel::drawn, this, &SketchView::followCaret);
    connect(m_graph, &GraphPanel::selectionChanged, this, &SketchView::followGraph);
    present();
}

QWidget* SketchView::makeToolbar() {
    auto* bar = new QWidget;
    QHBoxLayout* row = tightRow(space(1), bar);
    row->setContentsMargins(space(2), space(1), space(2), space(1));
    row->addWidget(m_file, 1);
    const auto add = [&](const char* name, const QString& text, const QString& keys, const QString& tip, auto act) {
        auto* action = new QAction(text, this);
        action->setObjectName(name);
        action->setShortcut(keys);
        action->setToolTip(keys.isEmpty() ? tip : tr("%1 (%2)").arg(tip, keys));
        connect(action, &QAction::triggered, this, act);
        addAction(action);
        QToolButton* button = buttonFor(action);
        row->addWidget(button);
        return button;
    };
    m_nextGuess = add("nextGuess", tr("Next Guess"), tr("F8"), tr("Go to the next line that is marked as a guess"),
                      [this] { m_editor->goToNextGuess(); });
    m_accept = add("acceptGuess", tr("Accept Guess"), tr("Shift+F8"), tr("Remove this line's mark, and go to the next"),
                   [this] { m_editor->acceptGuess(); });
    m_save = add("saveSketch", tr("Save Sketch"), {}, tr("Save it beside the weights, where it is found again"),
                 [this] { emit saveRequested(); });
    m_source = add("showSource", tr("Show the Source"), {}, tr("Follow the Rust source instead. The sketch is kept"),
                   [this] { m_state.showSource(); });
    return bar;
}

void SketchView::present() {
    const std::shared_ptr<const Runnable>& result = m_state.result();
    if (!result || !m_state.sketch() || m_state.bound() || m_state.followsSource())
        return;
    const GraphPtr before = m_compiled ? m_compiled->graph : nullptr;
    m_compiled = result->compiled ? std::shared_ptr<const sketch::Compiled>(result, &*result->compiled) : nullptr;
    m_editor->present(m_compiled, m_document.snapshot());
    // While a line is half typed, the graph keeps the steps after it.
    if (m_compiled && m_compiled->graph != before && (!m_compiled->mistake || !m_graph->view().scene()))
        m_graph->setGraph(m_compiled->graph);
    const QString name = fileNameOf(m_state.sketchFile());
    const QString builtIn = toQString(m_state.sketch()->architecture);
    m_file->setFullText(!builtIn.isEmpty()     ? tr("%1, built in. Type to change it").arg(builtIn)
                        : m_state.isModified() ? tr("%1 (not saved)").arg(name)
                                               : name);
    m_source->setVisible(m_state.source().has_value());
    m_save->defaultAction()->setEnabled(m_state.isModified() || !builtIn.isEmpty());
    for (QToolButton* button : {m_nextGuess, m_accept}) {
        button->defaultAction()->setEnabled(m_compiled && !m_compiled->guesses.empty());
        button->setVisible(builtIn.isEmpty());
    }
    showMessages(*result);
    followCaret();
}

void SketchView::showMessages(const Runnable& result) {
    if (const std::optional<Error> mistake = m_compiled ? m_compiled->mistake : std::nullopt) {
        m_messages->setMessages({{Tone::Error,
                                  displayText(fmt::format("Line {}, column {}: {}.", mistake->span->line,
                                                          mistake->span->column, mistake->cause)),
                                  displayText(mistake->remedy), tr("Go There"), [this, mistake] {
                                      m_editor->goTo(*mistake->span);
                                      m_editor->setFocus();
                                  }}});
        return;
    }
    if (result.refusal) {
        m_messages->setMessages({{.tone = Tone::Error, .text = displayText(result.refusal->message())}});
        return;
    }
    // The result of a binding that has just ended.
    if (!m_compiled)
        return;
    std::vector<Message> messages;
    for (const Diagnostic& note : m_compiled->notes)
        messages.push_back({.tone = Tone::Warning, .text = displayText(note.text())});
    if (!m_compiled->unread.empty())
        messages.push_back({.tone = Tone::Warning,
                            .text = tr("No output depends on %1.").arg(displayText(listSome(m_compiled->unread)))});
    const std::size_t guesses = m_compiled->guesses.size();
    messages.push_back({guesses > 0 ? Tone::Warning : Tone::Success,
                        {},
                        guesses > 0 ? tr("The shapes fit, but only your model's forward method can confirm the %1.")
                                          .arg(toQString(counted(guesses, "marked guess", "marked guesses")))
                                    : tr("The shapes fit the checkpoint."),
                        tr("Run It"),
                        [this] { emit runRequested(); }});
    m_messages->setMessages(std::move(messages));
}

void SketchView::followCaret() {
    const QString signature = m_editor->signature();
    m_signature->setText(signature.isEmpty()
                             ? tr("Ctrl+Space lists the modules and functions that can stand at the caret.")
                             : signature);
    if (m_isFollowing || !m_compiled || m_compiled->mistake)
        return;
    const std::vector<std::size_t>& lines = m_compiled->lineOfNode;
    auto node = std::ranges::find(lines, m_editor->currentLine());
    if (node == lines.end())
        return;
    node = std::find_if(node, lines.end(), [&](std::size_t line) { return line != *node; });
    const QScopedValueRollback following(m_isFollowing, true);
    m_graph->selectNode(node - lines.begin() - 1);
}

void SketchView::followGraph() {
    const std::optional<std::size_t> node = m_graph->selectedNode();
    // The graph also selects by itself, when it is drawn again.
    if (m_isFollowing || m_editor->hasFocus() || !node || !m_compiled || *node >= m_compiled->lineOfNode.size())
        return;
    const QScopedValueRollback following(m_isFollowing, true);
    m_editor->goTo({m_compiled->lineOfNode[*node]});
}

}  // namespace ember::ui
