#pragma once

#include "core/base/platform/atomic_file.h"
#include "core/frontends/forward_pass.h"
#include "ui/document/document.h"
#include "ui/document/unsaved_work.h"

namespace ember::ui {

/// The Rust source, the sketch or the graph that gives a document's checkpoint a forward pass. It keeps
/// `Document::runnable` in step with both. Neither is an edit: the checkpoint and its history stay as they are.
class ForwardState : public QObject {
    Q_OBJECT
public:
    explicit ForwardState(Document& document);
    ~ForwardState() override;

    /// The document is this checkpoint, with no graph of its own. Takes the sketch beside it, if there is one, or
    /// else its architecture, or else its source, which `templateFile` may name.
    void offer(const std::filesystem::path& checkpoint, const std::filesystem::path& templateFile = {});
    bool isOffered() const { return !m_checkpoint.empty(); }
    /// A Cargo.toml, a Rust file or a folder.
    void openSource(const std::filesystem::path& path);
    /// Puts the source in force in place of the sketch or the graph. A sketch is kept for `showSketch`, unless it is
    /// an untouched draft.
    void showSource();
    void showSketch();
    void setChoices(rust::Choices choices);

    void draft();
    void openSketch(const std::filesystem::path& file);
    /// What the user has typed.
    void setText(std::string text);
    /// Calls `then` once the sketch is on the disk.
    void saveSketch(const std::filesystem::path& file, Replace replace, const std::function<void()>& then = {});

    /// A bound graph takes the place of the sketch until `unbind`. `graph` is the file after `edits`, if that is at
    /// hand.
    void bindTo(const std::filesystem::path& file, Snapshot graph = nullptr, EditList edits = {});
    void setBindOptions(BindOptions options);
    void unbind();

    /// The self-tests and examples that have gone into a package. A checkpoint cannot hold them, and the next package
    /// needs them again.
    const EditList& keptRuns() const { return m_keptRuns; }
    void setKeptRuns(EditList runs);

    /// Fills in its part.
    void describeWork(UnsavedWork& work) const;
    /// Calls `then` unless the graph cannot be bound again.
    void restore(const UnsavedWork& work, const std::function<void()>& then);

    /// It has an `architecture` while it is a built-in one that the user has neither changed nor saved.
    const std::optional<ForwardPass>& sketch() const { return m_sketch; }
    /// Why a Hugging Face folder or a GGUF got no architecture.
    const std::optional<Error>& unknownArchitecture() const { return m_unknownArchitecture; }
    const std::optional<ForwardPass>& bound() const { return m_bound; }
    const std::optional<ForwardPass>& source() const { return m_source; }
    /// Null without a forward pass.
    const ForwardPass* inForce() const;
    bool followsSource() const { return m_source && inForce() == &*m_source; }
    /// Of the latest change that has been worked out; null without a forward pass.
    const std::shared_ptr<const Runnable>& result() const { return m_result; }
    /// That of the source while it is in force and has been worked out; else null.
    std::shared_ptr<const rust::Reading> reading() const;
    bool isModified() const { return m_sketch && m_sketch->sketch != m_savedText; }
    /// A draft that nobody has touched can be made again.
    bool hasWorkToLose() const { return isModified() && m_sketch->sketch != m_draft; }
    /// Where the sketch is, or else where it would be found again.
    std::filesystem::path sketchFile() const;
    JobRunner& jobs() { return m_loading; }
    JobRunner& work() { return m_working; }

signals:
    void changed();
    /// At once, while `changed` waits for the result.
    void workChanged();
    /// By `openSource`.
    void sourceChosen(const std::filesystem::path& path);
    void sketchSaved();
    /// The text is another one, and not by way of `setText`.
    void textReplaced();
    void failed(const ember::Error& error);

private:
    /// For the failure of a job.
    auto reporter() {
        return [this](const Error& error) { emit failed(error); };
    }
    void findSource(const std::filesystem::path& named);
    void adopt(ForwardPass pass, bool isSaved);
    void watch();
    void followDisk();
    void watchSource();
    void followSource();
    void refresh();

    Document& m_document;
    std::filesystem::path m_checkpoint;
    std::optional<ForwardPass> m_sketch;
    std::optional<ForwardPass> m_bound;
    std::optional<ForwardPass> m_source;
    std::optional<ForwardPass> m_architecture;
    std::optional<Error> m_unknownArchitecture;
    std::size_t m_tensorsWhenWhole = 0;  ///< Of the latest snapshot that had every layer of its config.
    bool m_prefersSource = false;
    std::filesystem::path m_template;  ///< That of the snapshot, when the source was looked for.
    std::string m_sourceStamps;        ///< Of the files that the result depends on.
    std::vector<std::filesystem::path> m_watchedSource;
    QObject* m_sourceWatcher = nullptr;
    EditList m_graphEdits;
    EditList m_keptRuns;
    std::string m_savedText;
    std::string m_draft;
    std::shared_ptr<const Runnable> m_result;
    std::weak_ptr<const Model> m_resultOf;
    QObject* m_watcher = nullptr;
    JobRunner m_loading;
    JobRunner m_working;
    JobRunner m_saving;
    JobRunner m_watching;
    JobRunner m_rereading;
};

}  // namespace ember::ui
