#include "ui/run/input_form.h"

#include "core/base/text.h"
#include "ui/common/controls.h"
#include "ui/common/panels.h"
#include "ui/common/text.h"
#include "ui/common/theme.h"
#include "ui/run/input_card.h"

#include <QComboBox>
#include <QFormLayout>
#include <QPushButton>
#include <QSpinBox>

namespace ember::ui {
namespace {

using Source = InputChoice::Source;

/// More cards would take the window too long to lay out; the other inputs get random values.
constexpr std::size_t mostCards = 200;

QSpinBox* makeNumber(const QString& name) {
    QSpinBox* box = named(new QSpinBox, name, name);
    box->setRange(0, std::numeric_limits<int>::max());
    return box;
}

}  // namespace

InputForm::InputForm(std::filesystem::path near)
    : m_near(std::move(near)), m_cardColumn(tightColumn(space(2))),
      m_implied(makeButton({}, "impliedInputs", ButtonLook::Link,
                           [this] {
                               m_showsImplied = !m_showsImplied;
                               makeCards();
                           })),
      m_settings(new QFormLayout), m_seed(makeNumber("seed")),
      m_arithmetic(makeChoice("arithmetic", tr("Arithmetic"))) {
    m_arithmetic->addItem("f32", static_cast<int>(runtime::Arithmetic::F32));
    if (runtime::processorHasBF16())
        m_arithmetic->addItem("bf16", static_cast<int>(runtime::Arithmetic::BF16));
    else
        m_arithmetic->addItem(tr("bf16, simulated"), static_cast<int>(runtime::Arithmetic::SimulatedBF16));
    // With a wide font or a long axis name, a field goes below its label rather than off the edge.
    m_settings->setRowWrapPolicy(QFormLayout::WrapLongRows);
    m_settings->addRow(tr("Seed"), m_seed);
    m_settings->addRow(tr("Arithmetic"), m_arithmetic);
    addAll(tightColumn(space(3), this), {m_cardColumn, m_implied, m_settings, Stretch{1}});
    m_implied->hide();
}

void InputForm::setInputs(std::vector<InputRole> roles) {
    m_roles = std::move(roles);
    makeCards();
    if (std::exchange(m_offersDrawing, false))
        offerDrawing();
}

void InputForm::makeCards() {
    std::vector<InputCard*> old = std::exchange(m_cards, {});
    std::vector<std::string> implied;
    for (const InputRole& role : m_roles) {
        const auto namesake = std::ranges::find_if(
            old, [&](const InputCard* card) { return card && card->input().name == role.input.name; });
        // One that the user has given other values stays in sight.
        if (role.kind == InputRole::Kind::Implied &&
            (namesake == old.end() || (*namesake)->kind() != role.kind || (*namesake)->source() == Source::Implied)) {
            implied.push_back(role.input.name);
            if (!m_showsImplied)
                continue;
        }
        if (m_cards.size() == mostCards)
            continue;
        const bool isKept =
            namesake != old.end() && (*namesake)->input().type == role.input.type && (*namesake)->kind() == role.kind;
        InputCard* card =
            m_cards.emplace_back(isKept ? std::exchange(*namesake, nullptr) : new InputCard(role, m_near));
        if (!isKept && namesake != old.end())
            card->takeOver(**namesake);
        connect(card, &InputCard::mediaChanged, this, &InputForm::mediaChanged, Qt::UniqueConnection);
        connect(card, &InputCard::sourceChanged, this, &InputForm::showSizes, Qt::UniqueConnection);
        m_cardColumn->removeWidget(card);
        m_cardColumn->addWidget(card);
    }
    qDeleteAll(old);
    m_implied->setVisible(!implied.empty());
    m_implied->setText(
        (m_showsImplied ? tr("Hide %1") : tr("Show %1")).arg(toQString(counted(implied.size(), "Automatic Input"))));
    m_implied->setToolTip(plainToolTip(displayText(listSome(implied, 6))));
    showSizes();
}

void InputForm::showSizes() {
    std::set<std::string> symbols;
    for (const InputCard* card : m_cards) {
        // Any other source has its own shape.
        if (card->source() != Source::Random && card->source() != Source::Typed)
            continue;
        for (const Dimension& axis : card->input().type.shape.value_or(std::vector<Dimension>())) {
            if (!axis.size && !axis.symbol.empty())
                symbols.insert(axis.symbol);
        }
    }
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

void InputForm::offerDrawing() {
    m_offersDrawing = m_roles.empty();
    for (InputCard* card : m_cards)
        card->offerDrawing();
}

bool InputForm::asksForFile() {
    return std::ranges::any_of(m_cards, &InputCard::asksForFile);
}

QString InputForm::invitation() const {
    for (const InputCard* card : m_cards) {
        if (card->source() == Source::Drawn)
            return tr("Draw in the black square, or drop a picture on it.\nEach stroke runs the model.");
        if (card->source() == Source::Text)
            return tr("Type a text or keep the example, and press Run.");
        if (card->source() == Source::File)
            return card->kind() == InputRole::Kind::Sound
                       ? tr("Drop a recording on the input, or press Run to choose one.")
                       : tr("Drop a picture on the input, or press Run to choose one.");
    }
    return tr("Choose the inputs, and press Run.\nRandom values will do for a first look.");
}

InputChoices InputForm::choices() const {
    InputChoices choices{.seed = static_cast<std::uint64_t>(m_seed->value())};
    auto card = m_cards.begin();
    for (const InputRole& role : m_roles) {
        if (card != m_cards.end() && (*card)->input().name == role.input.name)
            choices.each.push_back((*card++)->choice());
        else
            choices.each.push_back(
                {role.input, role.kind == InputRole::Kind::Implied ? Source::Implied : Source::Random});
    }
    for (const auto& [symbol, box] : m_sizes) {
        if (box->value() > 0 && !box->isHidden())
            choices.sizes[symbol] = box->value();
    }
    return choices;
}

runtime::SessionOptions InputForm::options() const {
    return {.arithmetic = static_cast<runtime::Arithmetic>(m_arithmetic->currentData().toInt()),
            .seed = static_cast<std::uint64_t>(m_seed->value())};
}

}  // namespace ember::ui
