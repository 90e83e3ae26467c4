#include "ui/edit/mending.h"

#include "core/edit/port_edits.h"
#include "core/edit/scope.h"
#include "core/model/tree.h"
#include "ui/common/text.h"
#include "ui/edit/match_table.h"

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

Mending assumptionsOf(const Model& model, const Arguments& arguments, Progress& progress) {
    const auto choices = std::make_shared<const std::vector<PortChoice>>(portFor(model, arguments, progress).choices);
    const auto rowAt = [choices, tree = model.tree](std::size_t row) {
        const PortChoice& choice = (*choices)[row];
        const NodePtr module = nodeAt(tree, choice.path);
        const Tensor* weight = module ? module->findTensor("weight") : nullptr;
        return Rows::Row{{choice.path.empty() ? tr("(the model)") : displayText(choice.path),
                          weight ? toQString(formatShape(weight->shape())) : QString(), toQString(nameOf(choice.role)),
                          choice.assumed ? tr("assumed") : tr("your choice")},
                         Mark::None,
                         true};
    };
    const auto choicesAt = [choices](std::size_t row) {
        QStringList names;
        for (const ModuleRole role : (*choices)[row].options)
            names << toQString(nameOf(role));
        return names;
    };
    return {tr("Assumptions (%1)").arg(choices->size()),
            {{tr("Module"), tr("Weight"), tr("Taken for"), tr("Why")}, choices->size(), rowAt, 2, choicesAt},
            [choices](const Edit& edit, std::size_t row, int choice) {
                return withPair(edit, "modules", (*choices)[row].path,
                                std::string(nameOf((*choices)[row].options.at(choice))));
            }};
}

Mending mappingOf(const Model& model, const Arguments& arguments, Progress& progress) {
    const Snapshot target = openOther(arguments.text("target"), progress);
    const auto table = std::make_shared<const MatchTable>(matchFor(model, *target, arguments, progress), true);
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
            MatchTable::rowsOf(table, tr("In the target")), choose};
}

}  // namespace

Texts mendedParameters(std::string_view op) {
    if (op == "match_target")
        return {"pairs", "flipped", "modules"};
    return op == "port" ? Texts{"modules"} : Texts();
}

Mending mendingFor(const Model& model, const Edit& edit, Progress& progress) {
    const Arguments arguments(editKind(edit.op), edit);
    return edit.op == "port" ? assumptionsOf(model, arguments, progress) : mappingOf(model, arguments, progress);
}

}  // namespace ember::ui
