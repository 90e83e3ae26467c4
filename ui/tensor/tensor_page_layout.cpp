// Builds and wires the widgets of the tensor page. What they then do is in tensor_page.cpp.

#include "ui/common/banner.h"
#include "ui/common/controls.h"
#include "ui/common/job_bar.h"
#include "ui/common/panels.h"
#include "ui/common/reading_offer.h"
#include "ui/common/text.h"
#include "ui/plots/plot.h"
#include "ui/tensor/colour_legend.h"
#include "ui/tensor/heatmap.h"
#include "ui/tensor/slice_bar.h"
#include "ui/tensor/tensor_page.h"
#include "ui/tensor/value_table.h"

#include <QAction>
#include <QApplication>
#include <QBoxLayout>
#include <QClipboard>
#include <QLineEdit>
#include <QMenu>
#include <QStackedWidget>
#include <QToolButton>

#include <cmath>

namespace ember::ui {
namespace {

/// The button that finds a kind of value is its legend too.
QToolButton* swatchButton(const QString& name, const QString& toolTip, Rgb colour) {
    QToolButton* button = toolButton(name, {}, toolTip);
    button->setIcon(swatchOf(colour));
    button->setToolButtonStyle(Qt::ToolButtonTextBesideIcon);
    return button;
}

}  // namespace

TensorPage::TensorPage(Document& document, QWidget* parent)
    : QWidget(parent), m_document(document), m_banner(new Banner(this)),
      m_message(named(paragraph({}, TextStyle::Muted), "tensorMessage")), m_content(new QWidget(this)),
      m_slices(new SliceBar), m_views(new QStackedWidget), m_line(named(new Plot, "tensorLine")),
      m_heatmap(named(new Heatmap, "tensorHeatmap")), m_codes(named(new Heatmap, "codesHeatmap")),
      m_codesLegend(new ColourLegend), m_table(new ValueTable), m_readout(named(new ElidedLabel, "readout")),
      m_range(new RangeControl) {
    m_message->setAlignment(Qt::AlignCenter);
    m_readout->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
    m_views->addWidget(makePictures());
    m_views->addWidget(new Panel({}, m_table));

    addAll(tightColumn(space(2), m_content), {makeHeader(), m_slices, {m_views, 1}, makeFinder(), m_range});

    QVBoxLayout* page = tightColumn(space(2), this);
    page->setContentsMargins(space(4), space(3), space(4), space(3));
    page->addWidget(m_message, 1);
    m_offer = new ReadingOffer(tr("Draw It"), "drawTensor", [this] { loadSelection(); });
    addAll(page, {{m_offer, 1}, {m_content, 1}});
    for (JobRunner* job : {&m_loadJob, &m_findJob, &m_normsJob, &m_heatmap->job()})
        new JobBar(*job, this);
    connectViews();
    showMessage({});
}

QWidget* TensorPage::makeHeader() {
    m_title = named(new ElidedLabel({}, TextStyle::Heading), "tensorTitle");
    m_caption = named(new ElidedLabel({}, TextStyle::Muted), "tensorCaption");
    m_showValues = toolButton("showValues", tr("Values"), tr("List the exact values"));
    m_showNorms = toolButton("showNorms", tr("Norms"), tr("Show the norm of each row and column"), true);
    m_showNorms->setChecked(true);
    QToolButton* whole = toolButton("showWhole", tr("Zoom out"), tr("Show the whole tensor (0)"));
    connect(whole, &QToolButton::clicked, this, [this] {
        m_heatmap->setViewport({});
        m_codes->setViewport({});
        m_line->setChart(m_line->chart());
    });

    QToolButton* save = toolButton("pictureMenu", {}, tr("Save or copy the picture"));
    save->setIcon(icon("export"));
    save->setAccessibleName(tr("Save or copy the picture"));
    save->setToolButtonStyle(Qt::ToolButtonIconOnly);
    save->setPopupMode(QToolButton::InstantPopup);
    save->setMenu(new QMenu(save));
    save->menu()->addAction(tr("Save Picture…"), this, &TensorPage::choosePictureFile);
    save->menu()->addAction(tr("Copy Picture"), this, [this] { QApplication::clipboard()->setImage(picture()); });

    QBoxLayout* top = addAll(tightRow(space(1)),
                             {{m_title, 1},
                              whole,
                              m_showNorms,
                              Gap{2},
                              eitherOr(toolButton("showPicture", tr("Picture"), tr("Draw the values")), m_showValues),
                              save});
    auto* header = new QWidget;
    addAll(tightColumn(0, header), {top, m_caption});
    return header;
}

QWidget* TensorPage::makeFinder() {
    m_index = named(new QLineEdit, "goToIndex", tr("Go to index"));
    m_index->setPlaceholderText(tr("Go to index"));
    m_index->setToolTip(tr("One number per axis, such as 3, 17 (Ctrl+G)"));
    m_index->setFixedWidth(space(26));
    connect(m_index, &QLineEdit::returnPressed, this, &TensorPage::goToTypedIndex);
    addAction(tr("Go to Index"), QKeySequence(tr("Ctrl+G")), this, [this] {
        m_index->setFocus();
        m_index->selectAll();
    });
    m_findNan = swatchButton("findNan", tr("Go to the first NaN, and then to the next"), nanColour);
    m_findInfinity = swatchButton("findInfinity", tr("Go to the first infinity, and then to the next"), infinityColour);

    auto* finder = new QWidget;
    QHBoxLayout* row = tightRow(space(1), finder);
    row->addWidget(m_readout, 1);
    for (const auto& [button, target] :
         {std::pair(m_findNan, Target::Nan), std::pair(m_findInfinity, Target::Infinity),
          std::pair(toolButton("findMinimum", tr("Min"), tr("Go to the minimum")), Target::Minimum),
          std::pair(toolButton("findMaximum", tr("Max"), tr("Go to the maximum")), Target::Maximum)}) {
        row->addWidget(button);
        connect(button, &QToolButton::clicked, this, [this, wanted = target] { goTo(wanted); });
    }
    row->addWidget(m_index);
    return finder;
}

QWidget* TensorPage::makePictures() {
    m_heatmap->linkTo(*m_codes);
    m_linePanel = new Panel({}, m_line);
    m_heatmapPanel = new Panel({}, m_heatmap);
    m_codesPanel = new Panel(tr("Stored codes"), m_codes);
    m_codesPanel->addFooter(m_codesLegend);
    QBoxLayout* row = addAll(tightRow(space(2)), {{m_heatmapPanel, 1}, {m_codesPanel, 1}});
    auto* pictures = new QWidget;
    addAll(tightColumn(space(2), pictures), {{m_linePanel, 4}, {row, 1}});
    return pictures;
}

void TensorPage::connectViews() {
    connect(&m_document, &Document::selectionChanged, this, &TensorPage::followSelection);
    const auto requestEdit = [this](Cell cell) {
        emit cellEditRequested(m_path, m_heatmap->plane()->positionOf(cell));
    };
    for (Heatmap* heatmap : {m_heatmap, m_codes}) {
        connect(heatmap, &Heatmap::hovered, this, &TensorPage::showReadout);
        connect(heatmap, &Heatmap::picked, this, &TensorPage::selectCell);
    }
    connect(m_heatmap, &Heatmap::drawn, this, [this] {
        if (!m_heatmap->underMouse())
            showReadout();
    });
    connect(m_heatmap, &Heatmap::activated, this, requestEdit);
    connect(m_table, &ValueTable::cellActivated, this, requestEdit);
    connect(m_table, &ValueTable::picked, this, &TensorPage::selectCell);
    connect(m_table, &ValueTable::refused, this, [this](const QString& reason) {
        m_banner->showMessage(Banner::Tone::Warning, tr("Nothing was copied"), reason);
        m_banner->hideOn(QApplication::clipboard(), &QClipboard::dataChanged);
    });
    connect(m_line, &Plot::picked, this, [this](QPointF point) {
        if (!m_loaded || !m_heatmap->plane())
            return;
        const auto position =
            static_cast<std::uint64_t>(std::clamp<double>(std::round(point.x()), 0, tensor().elementCount() - 1));
        if (const auto cell = m_heatmap->plane()->cellOf(indexAt(tensor().shape(), position)))
            selectCell(*cell);
    });
    connect(m_slices, &SliceBar::planeLayoutChanged, this, [this] {
        showPlane();
        showSelectedCell(false);
    });
    connect(m_range, &RangeControl::scaleChanged, this, [this] { m_heatmap->setScale(m_range->scale()); });
    connect(m_range, &RangeControl::failed, this, [this](const Error& error) {
        m_banner->showError(error);
        m_banner->hideOn(m_range, &RangeControl::scaleChanged);
    });
    connect(m_showNorms, &QToolButton::toggled, this, &TensorPage::showNorms);
    connect(m_showValues, &QToolButton::toggled, this, [this](bool values) {
        m_views->setCurrentIndex(values ? 1 : 0);
        showTable();
        showSelectedCell(false);
    });
}

}  // namespace ember::ui
