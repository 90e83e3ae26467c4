#include "ui/edit/mending.h"

#include "core/api/edit_context.h"
#include "core/base/text.h"
#include "core/edit/port_edits.h"
#include "core/edit/scope.h"
#include "core/model/tree.h"
#include "ui/common/text.h"
#include "ui/edit/match_table.h"

#include <algorithm>

namespace ember::ui {
namespace {

using Mark = Rows::Mark;
using Change = std::pair<std::string, Argument>;

QString tr(const char* text) {
    return RowTable::tr(text);
}

Change withPair(const Edit& edit, const std::string& name, const std::string& key, std::string value) {
    TextPairs pairs = std::get<TextPairs>(edit.arguments.at(name));
    std::erase_if(pairs, [&](const auto& pair) { return pair.first == key; });
    pairs.emplace_back(key, std::move(value));
    return {name, pairs};
}

QString whyOf(const PortChoice& choice) {
    if (!choice.assumed)
        return tr("your choice");
    return choice.grounds == Grounds::Open ? tr("unknown") : tr("assumed");
}

Mending assumptionsOf(const Model& model, const Arguments& arguments, Progress& progress) {
    std::vector<PortChoice> all = portFor(model, arguments, api::editContext(), progress).choices;
    const auto open = std::ranges::count(all, Grounds::Open, &PortChoice::grounds);
    std::ranges::stable_partition(all, [](const PortChoice& choice) { return choice.grounds == Grounds::Open; });
    const auto choices = std::make_shared<const std::vector<PortChoice>>(std::move(all));
    const auto rowAt = [choices, tree = model.tree](std::size_t row) {
        const PortChoice& choice = (*choices)[row];
        const bool isOpen = choice.grounds == Grounds::Open;
        const NodePtr module = nodeAt(tree, choice.path);
        const Tensor* weight = module ? module->findTensor("weight") : nullptr;
        return Rows::Row{{choice.path.empty() ? tr("(the model)") : displayText(choice.path),
                          weight ? toQString(formatShape(weight->shape())) : QString(),
                          isOpen ? tr("(choose)") : toQString(nameOf(choice.role)), whyOf(choice)},
                         isOpen ? Mark::Guess : Mark::None,
                         true};
    };
    const auto choicesAt = [choices](std::size_t row) {
        QStringList names;
        for (const ModuleRole role : (*choices)[row].options)
            names << toQString(nameOf(role));
        return names;
    };
    return {open == 0 ? tr("Assumptions (%1)").arg(choices->size())
                      : tr("Assumptions (%1, %2 open)").arg(choices->size()).arg(open),
            {{tr("Module"), tr("Weight"), tr("Taken for"), tr("Why")}, choices->size(), rowAt, 2, choicesAt},
            [choices](const Edit& edit, std::size_t row, int choice) {
                return withPair(edit, "modules", (*choices)[row].path,
                                std::string(nameOf((*choices)[row].options.at(choice))));
            },
            open == 0 ? QString()
                      : tr("Choose the role of %1 in the table. A wrong one would load, and compute something else.")
                            .arg(toQString(counted(static_cast<std::uint64_t>(open), "marked module")))};
}

/// Of the match's guesses, only those that the dialog's fields can lift hold it up.
QString questionOn(const Match& match, const Model& model, const Model& target, Edit edit, Progress& progress) {
    if (const auto count = std::ranges::count(match.rows, true, &MatchRow::unconfirmed); count > 0)
        return tr("Confirm %1: pick each one's source in the table, or tick that the guessed pairs are right.")
            .arg(toQString(counted(static_cast<std::uint64_t>(count), "marked pair")));
    const auto isLiftedBy = [&](const std::string& name, Argument answer) {
        edit.arguments[name] = std::move(answer);
        return !match.guesses.empty() &&
               matchFor(model, target, Arguments(editKind(edit.op), edit), api::editContext(), progress)
                       .guesses.size() < match.guesses.size();
    };
    if (isLiftedBy("confirm", true))
        return tr("Check which matrices are transposed, and tick that the guessed pairs are right.");
    return isLiftedBy("norm_first", std::string("false")) ? tr("Say whether the transformers have norm_first.")
                                                          : QString();
}

Mending mappingOf(const Model& model, const Edit& proposed, Progress& progress) {
    const Arguments arguments(editKind(proposed.op), proposed);
    Draft draft{model, api::editContext(), progress};
    const Snapshot target = openOther(draft, arguments, arguments.text("target"));
    const auto table =
        std::make_shared<const MatchTable>(matchFor(model, *target, arguments, api::editContext(), progress), true);
    const auto choose = [table](const Edit& edit, std::size_t line, int choice) -> Change {
        const MatchTable::Choice chosen = table->choiceAt(line, choice);
        if (!chosen.flips)
            return withPair(edit, "pairs", chosen.place, chosen.source);
        Texts flipped = std::get<Texts>(edit.arguments.at("flipped"));
        if (std::erase(flipped, chosen.place) == 0)
            flipped.push_back(chosen.place);
        return {"flipped", flipped};
    };
    return {tr("Mapping (%1 unfilled, %2 unused)").arg(table->match().unfilled()).arg(table->match().unused.size()),
            MatchTable::rowsOf(table, tr("In the target")), choose,
            questionOn(table->match(), model, *target, proposed, progress)};
}

}  // namespace

Texts mendedParameters(std::string_view op) {
    if (op == "match_target")
        return {"pairs", "flipped", "modules"};
    return op == "port" ? Texts{"modules"} : Texts();
}

Mending mendingFor(const Model& model, const Edit& edit, Progress& progress) {
    return edit.op == "port" ? assumptionsOf(model, Arguments(editKind(edit.op), edit), progress)
                             : mappingOf(model, edit, progress);
}

}  // namespace ember::ui
