#include "ui/generate/generate_page.h"

#include "ui/common/banner.h"
#include "ui/common/controls.h"
#include "ui/common/job_bar.h"
#include "ui/common/panels.h"
#include "ui/common/text.h"
#include "ui/common/theme.h"
#include "ui/common/wording.h"
#include "ui/document/document.h"
#include "ui/document/forwarded.h"
#include "ui/generate/generators.h"
#include "ui/generate/shades.h"
#include "ui/generate/token_inspector.h"
#include "ui/generate/token_view.h"

#include <QBoxLayout>
#include <QClipboard>
#include <QGuiApplication>
#include <QPushButton>
#include <QScrollArea>
#include <QSplitter>

namespace ember::ui {
namespace {

QString differenceOf(const ShownReply& one, const ShownReply& other) {
    const std::span<const Token> first = one.written();
    const std::span<const Token> second = other.written();
    const std::size_t same = std::ranges::mismatch(first, second, {}, &Token::id, &Token::id).in1 - first.begin();
    if (same < std::min(first.size(), second.size()))
        return GeneratePage::tr("The replies first differ at their token %1, where %2 becomes %3.")
            .arg(QString::number(same + 1), quoted(second[same]), quoted(first[same]));
    return one.isComplete() && other.isComplete() ? GeneratePage::tr("Both replies have the same tokens.") : QString();
}

}  // namespace

GeneratePage::GeneratePage(Document& document, QWidget& side, QWidget* parent)
    : QWidget(parent), m_document(document), m_generators(std::make_shared<Generators>()), m_stream(m_generators),
      m_baseline(m_generators), m_banner(named(new Banner, "generateBanner")),
      m_form(new PromptForm(document.snapshot()->origin.file)),
      m_invitation(paragraph(tr("Give a prompt, and press Generate.\nThen click any token to see its rivals, and what "
                                "the model did there."),
                             TextStyle::Muted)),
      m_text(named(new TokenView(m_stream), "reply", tr("Prompt and reply"))), m_legend(new ShadeLegend),
      m_status(named(new ElidedLabel({}, TextStyle::Caption), "replyStatus")),
      m_difference(named(new ElidedLabel({}, TextStyle::Caption), "replyDifference")),
      m_inspector(new TokenInspector(m_stream, *m_text, m_generators)) {
    fillSide(side);
    m_invitation->setAlignment(Qt::AlignCenter);
    m_panes = new QSplitter(this);
    m_panes->setChildrenCollapsible(false);
    m_panes->addWidget(makeReplies());
    m_inspector->setContentsMargins(space(3), 0, 0, 0);
    m_panes->addWidget(m_inspector);
    m_panes->setStretchFactor(0, 1);
    m_panes->setSizes({space(100), space(104)});
    addAll(makeColumn(this, 2, 0),
           {m_banner, new JobBar(m_baseline.job()), new JobBar(m_stream.job()), {m_invitation, 1}, {m_panes, 1}});

    for (const ReplyStream* stream : {&m_stream, &m_baseline}) {
        connect(stream, &ReplyStream::advanced, this, &GeneratePage::showState);
        connect(stream, &ReplyStream::failed, m_banner, &Banner::showError);
    }
    connect(&m_stream, &ReplyStream::ended, this, &GeneratePage::followEnd);
    connect(m_form, &PromptForm::recordingChosen, this, &GeneratePage::generateRequested);
    connect(m_inspector, &TokenInspector::rivalChosen, this, &GeneratePage::continueFrom);
    connect(m_inspector, &TokenInspector::overlayChanged, this, &GeneratePage::showLegend);
    connect(m_inspector, &TokenInspector::failed, m_banner, &Banner::showError);
    connect(m_inspector, &TokenInspector::ablationsWanted, this, [this](const sketch::Ablations& wanted) {
        m_edits.push_back(wanted);
        followEdits();
    });
    connect(&document, &Document::runnableChanged, this, &GeneratePage::followDocument);
    showState();
}

GeneratePage::~GeneratePage() {
    delete m_panes;  // before the streams that it shows
    discardLater(std::move(m_generators));
}

void GeneratePage::fillSide(QWidget& side) {
    m_start = makeButton(tr("Generate"), "generate", ButtonLook::Primary, [this] { emit generateRequested(); });
    m_stop = makeButton(tr("Stop"), "stopReply", ButtonLook::Plain, [this] { stop(); });
    m_stop->setShortcut(Qt::Key_Escape);
    m_editList = named(paragraph(), "ablations");
    const auto undo = [this] {
        m_edits.pop_back();
        followEdits();
    };
    const auto undoAll = [this] {
        m_edits.resize(1);
        followEdits();
    };
    m_editCard = new QFrame;
    m_editCard->setProperty("card", true);
    m_editCard->hide();
    addAll(makeColumn(m_editCard, 2, 1),
           {addAll(tightRow(0), {{plainLabel(tr("Edits"), TextStyle::Strong), 1},
                                 makeButton(tr("Undo"), "undoAblation", ButtonLook::Link, undo),
                                 makeButton(tr("Undo All"), "undoAblations", ButtonLook::Link, undoAll)}),
            m_editList});
    addAll(tightColumn(space(2), &side),
           {addAll(tightRow(space(1)), {{m_start, 1}, m_stop}), {makeScrolling(m_form), 1}, m_editCard});
    side.setFocusProxy(m_form);
}

QWidget* GeneratePage::makeReplies() {
    m_panel = new Panel(tr("Reply"), m_text);
    QPushButton* copy = makeButton(tr("Copy"), "copyReply", ButtonLook::Link, [this] {
        QGuiApplication::clipboard()->setText(toQString(m_stream.reply().text()));
    });
    m_panel->addControl(copy);
    m_panel->addFooter(m_legend);

    auto* baseline = named(new TokenView(m_baseline), "baseline", tr("The reply without the edits"));
    m_baselinePanel = new Panel(tr("Unedited"), baseline);
    m_baselinePanel->addControl(
        makeButton(tr("Close"), "closeBaseline", ButtonLook::Link, [this] { m_baseline.replace({}); }));
    m_baselinePanel->addFooter(new ShadeLegend);

    auto* replies = new QWidget;
    QHBoxLayout* row = tightRow(space(2));
    addAll(tightColumn(space(1), replies), {{row, 1}, m_difference, m_status})->setContentsMargins(0, 0, space(2), 0);
    for (Panel* panel : {m_baselinePanel, m_panel}) {
        panel->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
        row->addWidget(panel, 1);
    }
    replies->setMinimumWidth(space(50));
    return replies;
}

void GeneratePage::generate() {
    Result<std::optional<ReplyRequest>> request = attempt([&] { return m_form->makeRequest(); });
    if (!request) {
        m_banner->showError(request.error());
    } else if (*request) {
        m_request = std::make_shared<const ReplyRequest>(std::move(**request));
        m_text->deselect();
        write();
    }
}

void GeneratePage::continueFrom(std::size_t index, media::TokenId rival) {
    const ShownReply& reply = m_stream.reply();
    ReplyRequest request = *reply.request;
    request.start.clear();
    for (const Token& token : reply.written().first(index - reply.firstWritten))
        request.start.push_back(token.id);
    request.start.push_back(rival);
    m_request = std::make_shared<const ReplyRequest>(std::move(request));
    write();
}

void GeneratePage::write() {
    const api::Forwarded model = forwardedOf(m_document);
    if (!m_request || !model.model || !api::canGenerate(model))
        return;
    m_banner->hide();
    m_asked = model.model;
    const auto answers = [this](const ShownReply& reply) {
        return reply.request == m_request && reply.isComplete() && reply.ablations.isEmpty();
    };
    const ShownReply& shown = m_stream.reply();
    const ShownReply& baseline = m_baseline.reply();
    const bool hasUnedited = answers(baseline) && baseline.model.model == model.model;
    if (ablations().isEmpty() && hasUnedited) {
        m_stream.replace(baseline);
        m_baseline.replace({});
        followEnd({});
        return;
    }
    // Without ablations, that is the reply from before a change to the model. With them, it is this model's.
    const auto isBaseline = [&](const ShownReply& reply) {
        return answers(reply) && (reply.model.model == model.model) != ablations().isEmpty();
    };
    if (isBaseline(shown))
        m_baseline.replace(shown);
    else if (!isBaseline(baseline) || m_baseline.isWriting())
        m_baseline.replace({});
    m_stream.start(model, ablations(), m_request);
}

void GeneratePage::followDocument() {
    if (isVisible() && m_asked.lock() != m_document.runnable())
        write();
}

void GeneratePage::showEvent(QShowEvent* /*event*/) {
    followDocument();
}

void GeneratePage::followEdits() {
    constexpr qsizetype mostListed = 6;
    if (ablations().isEmpty())
        m_edits.resize(1);
    QStringList lines = describe(ablations());
    if (lines.size() > mostListed)
        lines = lines.first(mostListed - 1) << tr("and %1 more").arg(lines.size() - mostListed + 1);
    for (QString& line : lines)
        line = capitalised(line);
    m_editList->setText(lines.join('\n'));
    m_editCard->setHidden(lines.empty());
    m_inspector->setAblations(ablations());
    write();
}

void GeneratePage::stop() {
    m_stream.stop();
    m_baseline.stop();
}

void GeneratePage::followEnd(const Diagnostics& notes) {
    const ShownReply& reply = m_stream.reply();
    if (!m_text->selected() && !reply.written().empty())
        m_text->select(reply.firstWritten, TokenView::Scrolls::No);
    if (reply.isComplete() && !reply.ablations.isEmpty() && !m_baseline.reply().request)
        m_baseline.start(reply.model, {}, reply.request);
    if (const QString text = joinedText(notes); !text.isEmpty() && std::exchange(m_notes, text) != text)
        m_banner->showMessage(toneOf(std::ranges::min(notes, {}, &Diagnostic::severity).severity), text);
}

void GeneratePage::showState() {
    const ShownReply& reply = m_stream.reply();
    const ShownReply& baseline = m_baseline.reply();
    const bool isWriting = m_stream.isWriting() || m_baseline.isWriting();
    if (!isWriting && m_stop->hasFocus())
        m_start->setFocus();
    m_stop->setEnabled(isWriting);
    m_form->setReply(reply);
    m_invitation->setVisible(!m_request);
    m_panes->setVisible(m_request != nullptr);
    m_status->setFullText(m_stream.isWriting() && (reply.state != ShownReply::State::Writing || !reply.request)
                              ? tr("Preparing the reply…")
                          : reply.request ? reply.summary()
                                          : QString());

    const bool isOfChange = baseline.request && baseline.model.model != m_asked.lock();
    m_panel->setTitle(!reply.ablations.isEmpty() ? tr("With %1").arg(describe(reply.ablations).join(", "))
                      : isOfChange               ? tr("After the change")
                                                 : tr("Reply"));
    m_baselinePanel->setVisible(baseline.request != nullptr);
    m_baselinePanel->setTitle(isOfChange ? tr("Before the change to the model") : tr("Unedited"));
    const bool areTwo = reply.ablations != baseline.ablations || reply.model.model != baseline.model.model;
    m_difference->setVisible(baseline.request != nullptr);
    m_difference->setFullText(areTwo ? differenceOf(reply, baseline) : QString());
}

void GeneratePage::showLegend(std::optional<double> attentionScale) {
    if (attentionScale)
        m_legend->setScale(attentionShade, tr("Attention 0"), tr("%1 or more").arg(formatShare(*attentionScale)));
    else
        m_legend->showProbabilities();
}

}  // namespace ember::ui
