#pragma once

#include "ui/tabs/tab.h"

namespace ember::ui {

/// Two models side by side.
class ComparisonTab : public Tab {
    Q_OBJECT
public:
    ComparisonTab(api::ModelSource a, api::ModelSource b);

    QString title() const override;
    const char* iconName() const override { return "compare"; }
    void reload() override;

private:
    void load(api::ModelSource a, api::ModelSource b);

    // Without their models, so that a reload reads the files.
    api::ModelSource m_a;
    api::ModelSource m_b;
};

}  // namespace ember::ui
