#pragma once

#include "core/base/platform/atomic_file.h"
#include "ui/code/code_view.h"
#include "ui/document/document.h"

class QComboBox;
class QHBoxLayout;
class QPushButton;

namespace ember::ui {

class Banner;
class ElidedLabel;
class GraphView;
class MessageList;

/// A document's graph beside its Burn code. What is selected in the one is highlighted in the other.
class CodePage : public QWidget {
    Q_OBJECT

public:
    explicit CodePage(Document& document, QWidget* parent = nullptr);
    ~CodePage() override;

    /// Null until there is code for the current model and settings.
    const SourcePtr& source() const { return m_source; }

protected:
    void showEvent(QShowEvent* event) override;

private:
    QHBoxLayout* makeToolbar();
    void invalidate();
    void generate();
    void listObstacles();
    void followGraph();
    void followLine(std::size_t line);
    void goToNextPlace();
    void chooseFolder();
    void write(const std::filesystem::path& folder, Replace replace, bool acceptsLoss = false);

    Document& m_document;
    SourcePtr m_source;
    bool m_isStale = true;
    bool m_isFollowingLine = false;
    JobRunner m_job;
    JobRunner m_writeJob;
    QComboBox* m_release;
    QComboBox* m_precision;
    ElidedLabel* m_status;
    QAction* m_nextPlace = nullptr;
    QPushButton* m_write = nullptr;
    Banner* m_banner;
    MessageList* m_obstacles;
    GraphView* m_graph;
    CodeView* m_code;
};

}  // namespace ember::ui
