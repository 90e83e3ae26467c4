#include "ui/forward/binding_view.h"

#include "core/base/text.h"
#include "ui/common/controls.h"
#include "ui/common/message_list.h"
#include "ui/common/panels.h"
#include "ui/common/text.h"
#include "ui/common/theme.h"
#include "ui/edit/match_table.h"

#include <QBoxLayout>
#include <QCheckBox>
#include <QLineEdit>
#include <QPushButton>
#include <QRegularExpressionValidator>

namespace ember::ui {

using Tone = Banner::Tone;

BindingView::BindingView(Document& document, QWidget* parent)
    : QWidget(parent), m_state(document.forward()), m_title(new ElidedLabel({}, TextStyle::Heading)),
      m_accept(new QCheckBox(tr("Accept unmatched weights"))), m_guess(new QCheckBox(tr("Accept the guesses"))),
      m_folding(new QWidget), m_epsilon(new QLineEdit), m_messages(new MessageList(4)),
      m_table(new RowTable("boundWeights", tr("The graph's weights, and the tensors that fill them"))) {
    m_accept->setObjectName("acceptUnmatched");
    m_messages->setObjectName("bindingMessages");
    m_guess->setObjectName("acceptGuesses");
    named(m_epsilon, "epsilon", tr("Epsilon of the BatchNorms"));
    m_epsilon->setPlaceholderText(tr("such as 1e-5"));
    m_epsilon->setValidator(
        new QRegularExpressionValidator(QRegularExpression(R"((\d{1,9}(\.\d{1,15})?([eE]-\d{1,2})?)?)"), m_epsilon));
    addAll(tightRow(space(2), m_folding), {plainLabel(tr("BatchNorm epsilon")), m_epsilon});
    QBoxLayout* row = addAll(tightRow(space(3)), {{m_title, 1}, m_folding, m_guess, m_accept});
    row->addWidget(makeButton(tr("Unbind"), "unbind", ButtonLook::Plain, [this] { m_state.unbind(); }));
    addAll(makeColumn(this, 3, 2), {row, m_messages, {m_table, 1}});
    setFocusProxy(m_table);

    connect(m_accept, &QCheckBox::clicked, this, &BindingView::applyOptions);
    connect(m_guess, &QCheckBox::clicked, this, &BindingView::applyOptions);
    connect(m_epsilon, &QLineEdit::editingFinished, this, &BindingView::applyOptions);
    connect(m_table, &RowTable::chosen, this, &BindingView::choose);
    connect(&m_state, &ForwardState::changed, this, &BindingView::present);
    present();
}

void BindingView::applyOptions() {
    if (!m_state.bound())
        return;
    m_epsilon->setModified(false);
    m_state.setBindOptions({.pairs = m_state.bound()->binding.pairs,
                            .acceptsUnmatched = m_accept->isChecked(),
                            .acceptsGuesses = m_guess->isChecked(),
                            .epsilon = parseNumber<double>(m_epsilon->text().toStdString())});
}

void BindingView::present() {
    const std::shared_ptr<const Runnable>& result = m_state.result();
    if (!result || !m_state.bound() || result->compiled || result->reading)
        return;
    const Match* match = result->binding ? &result->binding->match : nullptr;
    const bool isWhole = match && match->unfilled() == 0 && match->unused.empty();
    m_title->setFullText(tr("Bound to %1").arg(fileNameOf(m_state.bound()->file)));
    const BindOptions& options = m_state.bound()->binding;
    const Diagnostics guesses = match ? result->binding->model.guesses : Diagnostics();
    m_accept->setChecked(options.acceptsUnmatched);
    m_accept->setVisible(match && !isWhole);
    m_guess->setChecked(options.acceptsGuesses);
    m_guess->setVisible(!guesses.empty());
    m_folding->setVisible(match && result->binding->foldsNorms);
    if (!m_epsilon->isModified())
        m_epsilon->setText(options.epsilon ? toQString(formatExact(*options.epsilon)) : QString());

    std::vector<Message> messages;
    if (result->refusal)
        messages.push_back({Tone::Error, tr("It cannot run yet"),
                            displayText(result->refusal->cause + ". " + result->refusal->advice())});
    else
        messages.push_back({isWhole && guesses.empty() ? Tone::Success : Tone::Warning,
                            {},
                            tr("The checkpoint fills %1 of the graph's %2.")
                                .arg(match->rows.size() - match->unfilled())
                                .arg(toQString(counted(match->rows.size(), "weight"))),
                            tr("Run It"),
                            [this] { emit runRequested(); }});
    for (const Diagnostic& guess : result->refusal ? Diagnostics() : guesses)
        messages.push_back({Tone::Warning, {}, displayText(guess.text())});
    for (const Diagnostic& note : result->notes)
        messages.push_back({.text = displayText(note.text())});
    m_messages->setMessages(std::move(messages));

    m_listing.start(
        [result](Progress& /*progress*/) {
            return std::make_shared<const MatchTable>(result->binding ? result->binding->match : Match(), false);
        },
        [this](const Result<std::shared_ptr<const MatchTable>>& table) {
            discardLater(std::exchange(m_match, table.value_or(nullptr)));
            m_table->setRows(m_match ? MatchTable::rowsOf(m_match, tr("In the graph")) : Rows());
        });
}

void BindingView::choose(std::size_t line, int choice) {
    if (!m_state.bound())
        return;
    BindOptions options = m_state.bound()->binding;
    const MatchTable::Choice chosen = m_match->choiceAt(line, choice);
    options.pairs[chosen.place] = chosen.source;
    m_state.setBindOptions(std::move(options));
}

}  // namespace ember::ui
