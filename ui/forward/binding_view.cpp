#include "ui/forward/binding_view.h"

#include "core/base/text.h"
#include "ui/common/message_list.h"
#include "ui/common/panels.h"
#include "ui/common/text.h"
#include "ui/common/theme.h"
#include "ui/common/widgets.h"
#include "ui/edit/match_table.h"

#include <QBoxLayout>
#include <QCheckBox>
#include <QPushButton>

namespace ember::ui {

using Tone = Banner::Tone;

BindingView::BindingView(Document& document, QWidget* parent)
    : QWidget(parent), m_state(forwardOf(document)), m_title(new ElidedLabel({}, TextStyle::Heading)),
      m_accept(new QCheckBox(tr("Accept unmatched weights"))), m_messages(new MessageList(4)),
      m_table(new RowTable("boundWeights", tr("The graph's weights, and the tensors that fill them"))) {
    m_accept->setObjectName("acceptUnmatched");
    m_messages->setObjectName("bindingMessages");
    QHBoxLayout* row = tightRow(space(3));
    row->addWidget(m_title, 1);
    row->addWidget(m_accept);
    row->addWidget(makeButton(tr("Unbind"), "unbind", ButtonLook::Plain, [this] { m_state.unbind(); }));
    QVBoxLayout* column = makeColumn(this, 3, 2);
    column->addLayout(row);
    column->addWidget(m_messages);
    column->addWidget(m_table, 1);
    setFocusProxy(m_table);

    connect(m_accept, &QCheckBox::clicked, this,
            [this](bool accepts) { m_state.setBindOptions({m_state.bound()->binding.pairs, accepts}); });
    connect(m_table, &RowTable::chosen, this, &BindingView::choose);
    connect(&m_state, &ForwardState::changed, this, &BindingView::present);
    present();
}

void BindingView::present() {
    const std::shared_ptr<const Runnable>& result = m_state.result();
    if (!result || !m_state.bound() || result->compiled)
        return;
    const Match* match = result->binding ? &result->binding->match : nullptr;
    const bool isWhole = match && match->unfilled() == 0 && match->unused.empty();
    m_title->setFullText(tr("Bound to %1").arg(fileNameOf(m_state.bound()->file)));
    m_accept->setChecked(m_state.bound()->binding.acceptsUnmatched);
    m_accept->setVisible(match && !isWhole);

    std::vector<Message> messages;
    if (result->refusal)
        messages.push_back({Tone::Error, tr("It cannot run yet"),
                            adviceText(result->refusal->cause + ". " + result->refusal->remedy)});
    else
        messages.push_back({isWhole ? Tone::Success : Tone::Warning,
                            {},
                            tr("The checkpoint fills %1 of the graph's %2.")
                                .arg(match->rows.size() - match->unfilled())
                                .arg(toQString(counted(match->rows.size(), "weight"))),
                            tr("Run It"),
                            [this] { emit runRequested(); }});
    for (const std::string& note : result->notes)
        messages.push_back({.text = adviceText(note)});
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
