#pragma once

#include "ui/shell/tab.h"

namespace ember::ui {

/// Two models side by side.
class ComparisonTab : public Tab {
    Q_OBJECT
public:
    ComparisonTab(ModelSource a, ModelSource b);

    QString title() const override;
    const char* iconName() const override { return "compare"; }
    void reload() override;

private:
    void load(ModelSource a, ModelSource b);

    // Without their models, so that a reload reads the files.
    ModelSource m_a;
    ModelSource m_b;
};

/// A folder of numbered checkpoints.
class TimelineTab : public Tab {
    Q_OBJECT
public:
    explicit TimelineTab(std::filesystem::path folder);

    QString title() const override;
    std::filesystem::path path() const override { return m_folder; }
    const char* iconName() const override { return "timeline"; }
    void reload() final;

private:
    std::filesystem::path m_folder;
};

}  // namespace ember::ui
