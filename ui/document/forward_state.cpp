#include "ui/document/forward_state.h"

#include "core/api/edit_context.h"
#include "core/api/open.h"
#include "core/edit/recipe.h"
#include "ui/common/file_dialogs.h"
#include "ui/common/file_watcher.h"
#include "ui/common/text.h"

namespace ember::ui {
namespace {

namespace fs = std::filesystem;

/// With the line ends that the editor has, so that an untouched sketch is not taken for a changed one.
ForwardPass readForEditing(const fs::path& file) {
    ForwardPass pass = readSketch(file);
    pass.sketch = toQString(pass.sketch).replace("\r\n", "\n").replace('\r', '\n').toStdString();
    return pass;
}

}  // namespace

ForwardState::ForwardState(Document& document) : m_document(document) {
    connect(&document, &Document::contentsChanged, this, [this] {
        if (m_sketch || m_bound)
            refresh();
    });
}

ForwardState::~ForwardState() {
    discardLater(std::move(m_result));
}

fs::path ForwardState::sketchFile() const {
    if (m_sketch && !m_sketch->file.empty())
        return m_sketch->file;
    const fs::path usual = usualSketchFile(m_checkpoint);
    return folderForSaving(usual) / usual.filename();
}

void ForwardState::offer(const fs::path& checkpoint) {
    m_checkpoint = checkpoint;
    m_loading.start(
        [checkpoint, model = m_document.snapshot()](Progress& /*progress*/) {
            const fs::path file = sketchBeside(checkpoint);
            return file.empty() || model->graph || sketch::whyNoSketch(*model) ? std::nullopt
                                                                               : std::optional(readForEditing(file));
        },
        [this](std::optional<ForwardPass> found) {
            if (found)
                adopt(std::move(*found), true);
        },
        reporter());
}

void ForwardState::draft() {
    m_loading.start([model = m_document.snapshot()](Progress& progress) { return sketch::draft(*model, progress); },
                    [this](const std::string& text) {
                        m_draft = text;
                        adopt({m_sketch ? m_sketch->file : fs::path(), text}, false);
                    },
                    reporter());
}

void ForwardState::openSketch(const fs::path& file) {
    m_loading.start([file](Progress& /*progress*/) { return readForEditing(file); },
                    [this](ForwardPass pass) { adopt(std::move(pass), true); }, reporter());
}

void ForwardState::adopt(ForwardPass pass, bool isSaved) {
    if (isSaved)
        m_savedText = pass.sketch;
    m_sketch = std::move(pass);
    m_bound.reset();
    watch();
    emit textReplaced();
    refresh();
}

void ForwardState::setText(std::string text) {
    if (!m_sketch || m_sketch->sketch == text)
        return;
    m_sketch->sketch = std::move(text);
    refresh();
}

void ForwardState::saveSketch(const fs::path& file, Replace replace, const std::function<void()>& then) {
    m_saving.start(
        [file, replace, text = m_sketch->sketch](Progress& /*progress*/) {
            inFile(file, [&] { writeFileAtomically(file, asBytes(text), replace); });
            return text;
        },
        [this, file, then](const std::string& text) {
            m_watching.abandon();
            m_savedText = text;
            m_sketch->file = file;
            watch();
            emit workChanged();
            emit sketchSaved();
            emit changed();
            if (then && !isModified())
                then();
        },
        reporter());
}

/// Another tab of the same run, or the user's own editor, may save the sketch.
void ForwardState::watch() {
    if (m_watcher)
        m_watcher->deleteLater();
    m_watcher = m_sketch->file.empty() ? nullptr : watchFile(m_sketch->file, this, [this] { followDisk(); });
}

void ForwardState::followDisk() {
    if (m_saving.isRunning())
        return;
    m_watching.start([file = m_sketch->file](Progress& /*progress*/) { return readForEditing(file); },
                     [this](Result<ForwardPass> pass) {
                         if (!pass || pass->file != m_sketch->file || pass->sketch == m_savedText)
                             return;
                         if (!isModified() && !m_bound) {
                             adopt(std::move(*pass), true);
                             return;
                         }
                         m_savedText = pass->sketch;
                         emit workChanged();
                         emit failed(
                             {.code = ErrorCode::FileChanged,
                              .file = pass->file,
                              .cause = "the sketch has changed on disk",
                              .remedy = "Saving replaces it with the one here. Open it again to see the other."});
                     });
}

void ForwardState::bindTo(const fs::path& file, Snapshot graph, EditList edits) {
    m_loading.start(
        [file, graph = std::move(graph)](Progress& progress) { return graph ? graph : api::openModel(file, progress); },
        [this, file, edits = std::move(edits)](const Snapshot& opened) {
            m_bound = ForwardPass{.file = file, .graph = opened};
            m_graphEdits = edits;
            refresh();
        },
        reporter());
}

void ForwardState::setBindOptions(BindOptions options) {
    m_bound->binding = std::move(options);
    refresh();
}

void ForwardState::unbind() {
    m_bound.reset();
    refresh();
}

void ForwardState::setKeptRuns(EditList runs) {
    m_keptRuns = std::move(runs);
    emit workChanged();
    emit changed();
}

void ForwardState::describeWork(UnsavedWork& work) const {
    if (isModified()) {
        work.sketch = m_sketch->sketch;
        work.sketchFile = m_sketch->file;
    }
    if (m_bound) {
        work.graph = m_bound->file;
        work.graphEdits = m_graphEdits;
        work.binding = m_bound->binding;
    }
    work.keptRuns = m_keptRuns;
}

void ForwardState::restore(const UnsavedWork& work, const std::function<void()>& then) {
    struct Read {
        std::string savedText;
        Result<Snapshot> graph;
    };
    m_loading.start(
        [work](Progress& progress) {
            const auto graph = [&]() -> Snapshot {
                if (work.graph.empty())
                    return nullptr;
                const Snapshot file = api::openModel(work.graph, progress);
                return applyEdits(*file, copiesOf(work.graphEdits), api::editContext(), progress).model;
            };
            return Read{attempt([&] { return readForEditing(work.sketchFile).sketch; }).value_or(""), attempt(graph)};
        },
        [this, work, then](const Read& read) {
            m_keptRuns.insert(m_keptRuns.begin(), work.keptRuns.begin(), work.keptRuns.end());
            if (work.sketch) {
                m_savedText = read.savedText;
                adopt({work.sketchFile, *work.sketch}, false);
            }
            if (!read.graph) {
                emit failed(read.graph.error());
                return;
            }
            if (*read.graph) {
                m_bound = ForwardPass{.file = work.graph, .graph = *read.graph, .binding = work.binding};
                m_graphEdits = work.graphEdits;
                refresh();
            }
            then();
        },
        reporter());
}

void ForwardState::refresh() {
    emit workChanged();
    if (!m_bound && !m_sketch) {
        m_working.abandon();
        discardLater(std::exchange(m_result, nullptr));
        m_document.setForwardPass(nullptr, nullptr);
        emit changed();
        return;
    }
    auto pass = std::make_shared<const ForwardPass>(m_bound ? *m_bound : *m_sketch);
    m_working.start(
        [pass, model = m_document.snapshot()](Progress& progress) {
            return std::make_shared<const Runnable>(withForwardPass(*model, *pass, progress));
        },
        [this, pass](const Result<std::shared_ptr<const Runnable>>& result) {
            discardLater(std::exchange(
                m_result, result ? *result : std::make_shared<const Runnable>(Runnable{.refusal = result.error()})));
            m_document.setForwardPass(pass, m_result->model);
            emit changed();
        });
}

}  // namespace ember::ui
