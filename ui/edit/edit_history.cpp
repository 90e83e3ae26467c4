#include "ui/edit/edit_history.h"

#include "core/edit/recipe.h"
#include "ui/common/text.h"

#include <QScopedValueRollback>
#include <QUndoStack>

namespace ember::ui {
namespace {

/// It has nothing to do by itself: the history shows the outcome of whichever command is the last one done.
struct StepCommand final : QUndoCommand {
    explicit StepCommand(EditStep done) : QUndoCommand(displayText(describe(done.edit))), step(std::move(done)) {}
    ~StepCommand() override { discardLater(std::move(step.after)); }

    EditStep step;
};

}  // namespace

EditStep EditStep::of(Edit edit, Edited outcome) {
    return {std::move(edit), contentsOf(std::move(outcome.model)), std::move(outcome.notes), std::move(outcome.focus)};
}

std::vector<EditStep> EditStep::of(const Model& model, const std::vector<Edit>& edits, Progress& progress) {
    if (edits.size() == 1)
        return {of(edits.front(), orThrow(applyEdit(model, edits.front(), progress)))};
    std::vector<EditStep> steps;
    for (Edited& outcome : orThrow(replay(model, edits, progress)))
        steps.push_back(of(edits[steps.size()], std::move(outcome)));
    return steps;
}

EditHistory::EditHistory(Document& document)
    : QObject(&document), m_document(document), m_first(document.contents()), m_stack(new QUndoStack(this)) {
    connect(m_stack, &QUndoStack::indexChanged, this, &EditHistory::follow);
    connect(m_stack, &QUndoStack::cleanChanged, this, &EditHistory::follow);
}

EditHistory::~EditHistory() {
    m_stack->disconnect(this);
    discardLater(std::move(m_first));
}

EditHistory& historyOf(Document& document) {
    auto* history = document.findChild<EditHistory*>();
    return history ? *history : *new EditHistory(document);
}

void EditHistory::apply(std::vector<Edit> edits) {
    start([edits = std::move(edits)](const Model& model, Progress& progress) {
        return EditStep::of(model, edits, progress);
    });
}

void EditHistory::applyRecipe(const std::filesystem::path& file) {
    start([file](const Model& model, Progress& progress) {
        return orThrow(attempt([&] { return EditStep::of(model, orThrow(readRecipe(file)).steps, progress); }, file));
    });
}

void EditHistory::start(std::function<std::vector<EditStep>(const Model&, Progress&)> work) {
    if (m_jobs.isRunning()) {
        emit refused({.cause = "the edit before is still being worked out", .remedy = "Wait for it, or cancel it."});
        return;
    }
    m_jobs.start(
        [model = m_document.snapshot(), work = std::move(work)](Progress& progress) { return work(*model, progress); },
        [this](Result<std::vector<EditStep>> steps) {
            if (steps)
                push(std::move(*steps));
            else
                emit refused(steps.error());
        });
}

void EditHistory::push(std::vector<EditStep> steps) {
    {
        const QScopedValueRollback pushing(m_pushing, true);
        for (EditStep& step : steps)
            m_stack->push(new StepCommand(std::move(step)));
    }
    follow();
    if (!steps.empty() && !latest()->focus.empty() && latest()->focus != m_document.selection().path)
        m_document.select({latest()->focus});
}

void EditHistory::restart(ContentsPtr contents, std::vector<EditStep> steps) {
    discardLater(std::exchange(m_first, std::move(contents)));
    {
        const QScopedValueRollback pushing(m_pushing, true);
        m_stack->clear();
    }
    push(std::move(steps));
}

void EditHistory::follow() {
    if (m_pushing)
        return;
    if (const ContentsPtr& now = latest() ? latest()->after : m_first; now != m_document.contents()) {
        m_jobs.abandon();  // it was working on other contents
        m_document.setContents(now);
    }
    emit changed();
}

const EditStep& EditHistory::stepAt(int index) const {
    return static_cast<const StepCommand*>(m_stack->command(index))->step;
}

bool EditHistory::isModified() const {
    return !m_stack->isClean();
}

const EditStep* EditHistory::latest() const {
    return m_stack->index() > 0 ? &stepAt(m_stack->index() - 1) : nullptr;
}

std::vector<Edit> EditHistory::edits() const {
    std::vector<Edit> done;
    done.reserve(m_stack->index());
    for (int index = 0; index < m_stack->index(); ++index)
        done.push_back(stepAt(index).edit);
    return done;
}

std::optional<std::vector<Edit>> EditHistory::unsavedEdits() const {
    if (m_stack->cleanIndex() < 0 || m_stack->cleanIndex() > m_stack->index())
        return std::nullopt;
    const std::vector<Edit> done = edits();
    return std::vector(done.begin() + m_stack->cleanIndex(), done.end());
}

}  // namespace ember::ui
