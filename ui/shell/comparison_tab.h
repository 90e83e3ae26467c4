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

}  // namespace ember::ui
