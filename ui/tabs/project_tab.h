#pragma once

#include "ui/tabs/tab.h"

namespace ember::ui {

/// A Burn project, by its Cargo.toml or one of its Rust files. It gives way to the project's checkpoint, and stays only
/// to list several or to say that there is none.
class ProjectTab : public Tab {
    Q_OBJECT
public:
    explicit ProjectTab(std::filesystem::path file);

    QString title() const override;
    std::filesystem::path path() const override { return m_file; }
    const char* iconName() const override { return "folder"; }
    void reload() final;

signals:
    /// It lies elsewhere, so it has to be given its source.
    void checkpointChosen(const std::filesystem::path& checkpoint, const std::filesystem::path& source);

private:
    void list(const std::vector<std::filesystem::path>& checkpoints);
    void explain(const Error& error);

    std::filesystem::path m_file;
};

}  // namespace ember::ui
