#include "ui/edit/mending.h"

#include "core/edit/port_edits.h"
#include "core/edit/scope.h"
#include "core/model/tree.h"
#include "ui/common/text.h"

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

Mending assumptionsOf(const Model& model, const Arguments& arguments) {
    const auto choices = std::make_shared<const std::vector<PortChoice>>(portFor(model, arguments).choices);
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

/// The target's unfilled tensors come first, then the model's unused ones, then the guesses, and then the rest.
class Proposal {
public:
    explicit Proposal(Match match) : m_match(std::move(match)) {
        for (std::size_t row = 0; row < m_match.rows.size(); ++row)
            m_lines.emplace_back(row, true);
        for (const std::size_t source : m_match.unused)
            m_lines.emplace_back(source, false);
        std::ranges::stable_sort(m_lines, {}, [this](const Line& line) {
            const MatchRow* row = line.isOfTarget ? &m_match.rows[line.index] : nullptr;
            return !row ? 1 : !row->source ? 0 : row->by >= MatchedBy::Name ? 2 : 3;
        });
    }

    std::size_t count() const { return m_lines.size(); }
    QString title() const {
        return tr("Mapping (%1 unfilled, %2 unused)").arg(m_match.unfilled()).arg(m_match.unused.size());
    }

    Rows::Row rowAt(std::size_t line) const {
        const auto [index, isOfTarget] = m_lines[line];
        const ParamEntry& entry = (isOfTarget ? m_match.target : m_match.source).entries()[index];
        const QString shape = toQString(formatShape(entry.tensor().shape()));
        if (!isOfTarget)
            return {{tr("(no place)"), shape, displayText(entry.path), tr("unused")}, Mark::Guess};
        const MatchRow& row = m_match.rows[index];
        QStringList why{row.source ? tr("by %1").arg(toQString(nameOf(row.by))) : tr("unfilled")};
        if (row.transposed)
            why << tr("transposed");
        if (!row.remark.empty())
            why << displayText(row.remark);
        return {{displayText(entry.path), shape, row.source ? displayText(pathOf(*row.source)) : tr("(nothing)"),
                 why.join(", ")},
                !row.source                 ? Mark::Fault
                : row.by >= MatchedBy::Name ? Mark::Guess
                                            : Mark::None,
                true};
    }

    QStringList choicesAt(std::size_t line) const {
        QStringList names;
        for (const std::size_t source : candidatesFor(line))
            names << displayText(pathOf(source));
        names << tr("(nothing)");
        const Shape& shape = placeOf(line).tensor().shape();
        if (shape.size() == 2 && shape[0] == shape[1] && m_match.rows[m_lines[line].index].source)
            names << tr("(the same, turned round)");
        return names;
    }

    Change choose(const Edit& edit, std::size_t line, std::size_t choice) const {
        const std::vector<std::size_t> candidates = candidatesFor(line);
        const std::string& place = placeOf(line).path;
        if (choice <= candidates.size())
            return withPair(edit, "pairs", place, choice < candidates.size() ? pathOf(candidates[choice]) : "");
        Texts flipped = std::get<Texts>(edit.arguments.at("flipped"));
        if (std::erase(flipped, place) == 0)
            flipped.push_back(place);
        return {"flipped", flipped};
    }

private:
    struct Line {
        Line(std::size_t position, bool inTarget) : index(position), isOfTarget(inTarget) {}
        std::size_t index;
        bool isOfTarget;
    };

    const std::string& pathOf(std::size_t source) const { return m_match.source.entries()[source].path; }
    const ParamEntry& placeOf(std::size_t line) const { return m_match.target.entries()[m_lines[line].index]; }

    /// Those that fit, the unused ones first.
    std::vector<std::size_t> candidatesFor(std::size_t line) const {
        constexpr std::size_t mostCandidates = 500;
        std::vector<std::size_t> fitting;
        for (std::size_t source = 0; source < m_match.source.entries().size(); ++source) {
            if (canFill(m_match.source.entries()[source].tensor(), placeOf(line).tensor()))
                fitting.push_back(source);
        }
        std::ranges::stable_partition(
            fitting, [this](std::size_t source) { return std::ranges::binary_search(m_match.unused, source); });
        fitting.resize(std::min(fitting.size(), mostCandidates));
        return fitting;
    }

    Match m_match;
    std::vector<Line> m_lines;
};

Mending mappingOf(const Model& model, const Arguments& arguments, Progress& progress) {
    const Snapshot target = openOther(arguments.text("target"), progress);
    const auto proposal = std::make_shared<const Proposal>(matchFor(model, *target, arguments, progress));
    return {
        proposal->title(),
        {{tr("In the target"), tr("Shape"), tr("Filled from"), tr("Why")},
         proposal->count(),
         [proposal](std::size_t line) { return proposal->rowAt(line); },
         2,
         [proposal](std::size_t line) { return proposal->choicesAt(line); }},
        [proposal](const Edit& edit, std::size_t line, int choice) { return proposal->choose(edit, line, choice); }};
}

}  // namespace

Texts mendedParameters(std::string_view op) {
    if (op == "match_target")
        return {"pairs", "flipped", "modules"};
    return op == "port" ? Texts{"modules"} : Texts();
}

Mending mendingFor(const Model& model, const Edit& edit, Progress& progress) {
    const Arguments arguments(editKind(edit.op), edit);
    return edit.op == "port" ? assumptionsOf(model, arguments) : mappingOf(model, arguments, progress);
}

}  // namespace ember::ui
