#pragma once

#include "ui/shell/tab.h"

namespace ember::ui {

struct Opening;
class Workspace;

/// One model file, from its loading to all that can be done with it.
class ModelTab : public Tab {
    Q_OBJECT
public:
    /// `others` are the open models, in case the file is the optimizer state of one of them.
    ModelTab(std::filesystem::path file, std::vector<ModelSource> others);

    QString title() const override;
    std::filesystem::path path() const override { return m_file; }
    const char* iconName() const override { return "file"; }
    void reload() override;
    /// The file is opened once more: reads it again only if it has not loaded or has changed since.
    void reopen();

    /// Both are null until the file has been read.
    Workspace* workspace() const { return m_workspace; }
    Document* document() const;
    /// The model as it is now, for a comparison.
    ModelSource source() const;

    void showExport(ExportOptions options = {}, const std::string& extension = {});
    /// Asks for a file that is known to load, and lists how this one differs from it.
    void checkAgainst();
    /// Asks where to save the selected tensor. `extension` is only what is suggested.
    void exportSelectedTensor(const std::string& extension);
    /// Whether the file is a Burn record, which may leave names or dtypes open that a template settles.
    bool takesTemplate() const;
    /// Asks for a template, and reads the file again with it.
    void askForTemplate();

signals:
    /// Once, when the workspace has been made.
    void opened();

private:
    void load(const OpenOptions& options, std::vector<ModelSource> models);
    void present(Opening opening);
    void showFailure(const Error& error, const OpenOptions& options);
    void explainOptimizer(const std::filesystem::path& namedAfter);
    void offerTemplates();
    void reportWritten(const std::filesystem::path& file, std::uint64_t size, const std::vector<Loss>& losses);

    std::filesystem::path m_file;
    std::filesystem::file_time_type m_modified;  ///< Of the file, when it was last read.
    OpenOptions m_options;                       ///< Those that the shown model was read with.
    std::filesystem::path m_namedAfter;
    JobRunner m_searching;
    JobRunner m_writing;
    Workspace* m_workspace = nullptr;
};

}  // namespace ember::ui
