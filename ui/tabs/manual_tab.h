#pragma once

#include "ui/tabs/tab.h"

class QTextBrowser;

namespace ember::ui {

/// The pages of docs/, beside a list of them.
class ManualTab : public Tab {
    Q_OBJECT
public:
    ManualTab();

    QString title() const override { return tr("Manual"); }
    const char* iconName() const override { return "info"; }
    void reload() override;

private:
    QTextBrowser* m_browser;
};

}  // namespace ember::ui
