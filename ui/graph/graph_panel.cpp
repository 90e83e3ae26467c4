#include "ui/graph/graph_panel.h"

#include "core/base/text.h"
#include "core/diagram/export.h"
#include "ui/common/controls.h"
#include "ui/common/file_dialogs.h"
#include "ui/common/job_bar.h"
#include "ui/common/message_list.h"
#include "ui/common/panels.h"
#include "ui/common/text.h"
#include "ui/common/theme.h"
#include "ui/common/wording.h"
#include "ui/graph/symbol_bar.h"

#include <QActionGroup>
#include <QBoxLayout>
#include <QLabel>
#include <QLineEdit>
#include <QMenu>
#include <QToolButton>

#include <utility>

namespace ember::ui {
namespace {

using namespace diagram;

QToolButton* menuButton(const char* name, const QString& text, const QList<QAction*>& actions) {
    QToolButton* button = toolButton(name, text, {});
    auto* menu = new QMenu(button);
    menu->addActions(actions);
    button->setMenu(menu);
    button->setPopupMode(QToolButton::InstantPopup);
    return button;
}

std::vector<Index> differingItems(const Outline& outline) {
    std::vector<Index> items;
    for (Index item = 1; item < outline.items.size() && !outline.changes.empty(); ++item) {
        if (outline.items[item].node && outline.items[item].differences() > 0)
            items.push_back(item);
    }
    return items;
}

}  // namespace

GraphPanel::GraphPanel(QWidget* parent)
    : QWidget(parent), m_view(new GraphView), m_banner(new Banner(this)),
      m_findings(named(new MessageList(2), "graphFindings")), m_symbols(new SymbolBar),
      m_search(makeSearchField("graphSearch", tr("Find a node"), tr("Find a node (/)"))),
      m_matchCount(named(plainLabel({}, TextStyle::Muted), "graphMatches")) {
    m_findings->hide();
    QVBoxLayout* top = tightColumn(space(2));
    top->setContentsMargins(space(3), space(2), space(3), space(2));
    addAll(top, {makeToolbar(), m_symbols, m_findings});
    for (JobRunner* job : {&m_job, &m_view->layoutJob(), &m_saveJob})
        new JobBar(*job, this);
    addAll(tightColumn(0, this), {top, {m_view, 1}});
    setFocusProxy(m_view);

    connect(m_view, &GraphView::selectionChanged, this, &GraphPanel::selectionChanged);
    connect(m_view, &GraphView::failed, m_banner, &Banner::showError);
    connect(m_symbols, &SymbolBar::changed, this, &GraphPanel::draw);
    connect(m_search, &QLineEdit::textChanged, this, &GraphPanel::search);
    connect(m_search, &QLineEdit::returnPressed, this, [this] { stepToMatch(1); });
}

QAction* GraphPanel::addTool(const char* name, const QString& text, const QString& keys, std::function<void()> act) {
    QAction* action = addAction(text, this, std::move(act));
    action->setObjectName(name);
    action->setShortcuts(QKeySequence::listFromString(keys));
    action->setShortcutContext(Qt::WidgetWithChildrenShortcut);
    action->setToolTip(keys.isEmpty() ? text : QString("%1 (%2)").arg(text, action->shortcut().toString()));
    return action;
}

QHBoxLayout* GraphPanel::makeToolbar() {
    m_search->setMinimumWidth(space(24));
    m_search->setMaximumWidth(space(70));
    addTool("findNode", tr("Find"), "/", [this] {
        m_search->setFocus();
        m_search->selectAll();
    });
    QHBoxLayout* row = tightRow(space(1));
    row->addWidget(m_search, 3);
    for (const int step : {-1, 1}) {
        QAction* action = addTool(step < 0 ? "previousMatch" : "nextMatch", step < 0 ? tr("Previous") : tr("Next"),
                                  step < 0 ? "Shift+F3" : "F3", [this, step] { stepToMatch(step); });
        action->setIcon(icon(step < 0 ? "arrow-up" : "arrow-down"));
        row->addWidget(buttonFor(action));
    }
    addAll(row, {m_matchCount, Stretch{1}});
    addHighlightTools(*row);
    const auto refold = [this](Folding (*make)(OutlinePtr)) { return [this, make] { m_view->refold(make); }; };
    m_quantizeNodes = addTool("quantizeNodes", tr("Show Quantise Nodes"), "Q", [this] { draw(); });
    m_quantizeNodes->setCheckable(true);
    m_quantizeNodes->setEnabled(false);
    row->addWidget(
        menuButton("blocks", tr("Blocks ▾"),
                   {addTool("openAll", tr("Open All"), "Shift+O", refold(Folding::allOpen)),
                    addTool("closeAll", tr("Close All"), "Shift+C", refold(Folding::allClosed)),
                    addTool("overview", tr("Overview"), "Shift+V", refold(Folding::overview)), m_quantizeNodes}));
    row->addWidget(
        menuButton("zoom", tr("Zoom ▾"),
                   {addTool("zoomIn", tr("Zoom In"), "+; =", [this] { m_view->zoomBy(1.25); }),
                    addTool("zoomOut", tr("Zoom Out"), "-", [this] { m_view->zoomBy(0.8); }),
                    addTool("actualSize", tr("Actual Size"), "1", [this] { m_view->zoomBy(1 / m_view->zoom()); }),
                    addTool("fitGraph", tr("Fit"), "0", [this] { m_view->fit(); })}));
    const auto saveAs = [this](const char* extension) {
        return [this, extension] {
            const std::string name = (m_file.empty() ? "graph" : m_file.stem().string()) + extension;
            chooseTarget(this, tr("Save Picture"), folderForSaving(m_file) / name, AskToReplace::Yes,
                         [this](const std::filesystem::path& file) { savePicture(file); });
        };
    };
    row->addWidget(menuButton("picture", tr("Picture ▾"),
                              {addTool("saveSvg", tr("Save as SVG…"), {}, saveAs(".svg")),
                               addTool("savePng", tr("Save as PNG…"), {}, saveAs(".png"))}));
    return row;
}

void GraphPanel::addHighlightTools(QHBoxLayout& row) {
    auto* group = new QActionGroup(this);
    group->setExclusionPolicy(QActionGroup::ExclusionPolicy::ExclusiveOptional);
    for (const auto direction : {Outline::Direction::Upstream, Outline::Direction::Downstream}) {
        const bool isUp = direction == Outline::Direction::Upstream;
        QAction* action =
            addTool(isUp ? "upstream" : "downstream", isUp ? tr("Upstream") : tr("Downstream"), isUp ? "U" : "D",
                    [this, group, direction] {
                        m_view->setHighlight(group->checkedAction() ? std::optional(direction) : std::nullopt);
                    });
        action->setCheckable(true);
        action->setToolTip(isUp ? tr("Highlight all that the selection needs (U)")
                                : tr("Highlight all that needs the selection (D)"));
        group->addAction(action);
        row.addWidget(m_highlightButtons.emplace_back(buttonFor(action)));
    }
}

void GraphPanel::makeNarrow() {
    for (QWidget* button : m_highlightButtons)
        button->hide();
}

void GraphPanel::setSource(Source source, std::filesystem::path file) {
    discardLater(std::make_shared<Source>(std::exchange(m_source, std::move(source))));
    m_file = std::move(file);
    m_isStale = true;
    if (isVisible())
        draw();
}

void GraphPanel::setGraph(GraphPtr graph) {
    if (!m_source)
        m_quantizeNodes->setChecked(true);
    setSource([graph = std::move(graph)](const SymbolSizes& sizes, QuantizeNodes quantizeNodes, Progress& progress) {
        return outlineOf(graph, sizes, progress, quantizeNodes);
    });
}

void GraphPanel::showEvent(QShowEvent* /*event*/) {
    if (m_isStale)
        draw();
}

void GraphPanel::draw() {
    m_isStale = false;
    m_banner->hide();
    m_job.start(
        [source = m_source, sizes = m_symbols->sizes(), before = m_view->scene(),
         showsAll = m_quantizeNodes->isChecked()](Progress& progress) {
            const OutlinePtr outline = source(sizes, showsAll ? QuantizeNodes::Shown : QuantizeNodes::Folded, progress);
            return layOut(before ? before->folding.carriedTo(outline) : Folding::overview(outline), progress);
        },
        [this](ScenePtr scene) { present(std::move(scene)); },
        [this](const Error& error) {
            m_banner->showError(error);
            m_banner->addButton(tr("Try Again"), [this] { draw(); });
        });
}

void GraphPanel::present(ScenePtr scene) {
    const OutlinePtr outline = scene->folding.outline();
    m_view->setScene(std::move(scene));
    m_symbols->setSymbols(outline->symbols);
    m_quantizeNodes->setEnabled(outline->foldableQuantizeNodes > 0);
    std::vector<Message> messages;
    for (const Diagnostic& finding : outline->types.findings) {
        Message message{toneOf(finding.severity), displayText(finding.path), displayText(finding.message)};
        if (!finding.nodes.empty()) {
            message.button = tr("Show");
            message.act = [this, node = finding.nodes.front()] { selectNode(node); };
        }
        messages.push_back(std::move(message));
    }
    m_findings->setVisible(!messages.empty());
    m_findings->setMessages(std::move(messages));
    m_matches.clear();
    search();
    emit drawn();
}

std::optional<std::size_t> GraphPanel::selectedNode() const {
    const Index item = m_view->selection();
    const Index position = item == noIndex ? noIndex : m_view->scene()->outline().items[item].position;
    return position == noIndex ? std::nullopt : std::optional<std::size_t>(position);
}

void GraphPanel::selectNode(std::size_t position) {
    if (m_view->scene() && position < m_view->scene()->outline().itemOfNode.size())
        m_view->select(m_view->scene()->outline().itemOfNode[position]);
}

void GraphPanel::search() {
    if (!m_view->scene())
        return;
    const std::string words = m_search->text().trimmed().toStdString();
    m_searchJob.start([outline = m_view->scene()->folding.outline(),
                       words](Progress&) { return words.empty() ? differingItems(*outline) : outline->search(words); },
                      [this, searched = !words.empty()](Result<std::vector<Index>> found) {
                          m_matches = std::move(found).value_or(std::vector<Index>());
                          m_match = -1;
                          m_view->setMatches(searched ? m_matches : std::vector<Index>());
                          m_matchCount->setText(searched ? toQString(counted(m_matches.size(), "match", "matches"))
                                                : m_matches.empty() ? QString()
                                                                    : toQString(counted(m_matches.size(), "change")));
                      });
}

void GraphPanel::stepToMatch(int step) {
    const std::ptrdiff_t count = std::ssize(m_matches);
    if (count == 0)
        return;
    m_match = (std::max<std::ptrdiff_t>(m_match, step < 0 ? 0 : -1) + step + count) % count;
    m_matchCount->setText(tr("%1 of %2").arg(m_match + 1).arg(count));
    m_view->select(m_matches[m_match]);
}

void GraphPanel::savePicture(const std::filesystem::path& file) {
    if (!m_view->scene())
        return;
    Overlay overlay = m_view->overlay();
    overlay.selected = overlay.hovered = noIndex;
    m_saveJob.start(
        [scene = m_view->scene(), overlay, palette = m_view->scenePalette(), file](Progress& progress) {
            // The file dialog has asked about replacing.
            diagram::savePicture(*scene, overlay, palette, file, Replace::Yes, progress);
        },
        [this, file](const Result<>& saved) {
            if (saved)
                m_banner->showMessage(Banner::Tone::Success, tr("Saved %1").arg(fileNameOf(file)));
            else
                m_banner->showError(saved.error());
        });
}

}  // namespace ember::ui
