#include "ui/run/input_form.h"

#include "ui/common/controls.h"
#include "ui/common/panels.h"
#include "ui/common/text.h"
#include "ui/common/theme.h"
#include "ui/run/input_card.h"

#include <QComboBox>
#include <QFormLayout>
#include <QSpinBox>

namespace ember::ui {
namespace {

/// More cards would take the window too long to lay out; the other inputs get random values.
constexpr std::size_t mostCards = 200;

QSpinBox* makeNumber(const QString& name) {
    QSpinBox* box = named(new QSpinBox, name, name);
    box->setRange(0, std::numeric_limits<int>::max());
    return box;
}

}  // namespace

InputForm::InputForm(std::filesystem::path near)
    : m_near(std::move(near)), m_cardColumn(tightColumn(space(2))), m_settings(new QFormLayout),
      m_seed(makeNumber("seed")), m_arithmetic(makeChoice("arithmetic", tr("Arithmetic"))) {
    m_arithmetic->addItem("f32", static_cast<int>(runtime::Arithmetic::F32));
    if (runtime::processorHasBF16())
        m_arithmetic->addItem("bf16", static_cast<int>(runtime::Arithmetic::BF16));
    else
        m_arithmetic->addItem(tr("bf16, simulated"), static_cast<int>(runtime::Arithmetic::SimulatedBF16));
    // With a wide font or a long axis name, a field goes below its label rather than off the edge.
    m_settings->setRowWrapPolicy(QFormLayout::WrapLongRows);
    m_settings->addRow(tr("Seed"), m_seed);
    m_settings->addRow(tr("Arithmetic"), m_arithmetic);
    addAll(tightColumn(space(3), this), {m_cardColumn, m_settings, Stretch{1}});
}

void InputForm::setInputs(const std::vector<Value>& inputs) {
    m_inputs = inputs;
    std::vector<InputCard*> old = std::exchange(m_cards, {});
    std::set<std::string> symbols;
    for (const Value& input : std::span(inputs).first(std::min(inputs.size(), mostCards))) {
        const auto namesake =
            std::ranges::find_if(old, [&](const InputCard* card) { return card && card->input().name == input.name; });
        const bool isKept = namesake != old.end() && (*namesake)->input().type == input.type;
        InputCard* card =
            m_cards.emplace_back(isKept ? std::exchange(*namesake, nullptr) : new InputCard(input, m_near));
        if (!isKept && namesake != old.end())
            card->takeOver(**namesake);
        connect(card, &InputCard::pictureChanged, this, &InputForm::pictureChanged, Qt::UniqueConnection);
        m_cardColumn->removeWidget(card);
        m_cardColumn->addWidget(card);
        for (const Dimension& axis : input.type.shape.value_or(std::vector<Dimension>())) {
            if (!axis.size && !axis.symbol.empty())
                symbols.insert(axis.symbol);
        }
    }
    qDeleteAll(old);
    for (const std::string& symbol : symbols) {
        if (m_sizes.contains(symbol))
            continue;
        m_sizes[symbol] = makeNumber(displayText(symbol));
        m_sizes[symbol]->setSpecialValueText(tr("Automatic"));
        m_sizes[symbol]->setToolTip(
            tr("Automatic is the size in the inputs that have data, or else one that the source names, or 1."));
        m_settings->insertRow(static_cast<int>(m_sizes.size()) - 1, plainLabel(displayText(symbol)), m_sizes[symbol]);
    }
    for (const auto& [symbol, box] : m_sizes)
        m_settings->setRowVisible(box, symbols.contains(symbol));
}

InputChoices InputForm::choices() const {
    InputChoices choices{.seed = static_cast<std::uint64_t>(m_seed->value())};
    for (std::size_t index = 0; index < m_inputs.size(); ++index)
        choices.each.push_back(index < m_cards.size() ? m_cards[index]->choice() : InputChoice{m_inputs[index]});
    for (const auto& [symbol, box] : m_sizes) {
        if (box->value() > 0)
            choices.sizes[symbol] = box->value();
    }
    return choices;
}

runtime::SessionOptions InputForm::options() const {
    return {.arithmetic = static_cast<runtime::Arithmetic>(m_arithmetic->currentData().toInt()),
            .seed = static_cast<std::uint64_t>(m_seed->value())};
}

}  // namespace ember::ui
