#pragma once

#include "core/media/text/tokenizer.h"
#include "ui/document/document.h"
#include "ui/tensor/camera.h"
#include "ui/tensor/range_control.h"

#include <QWidget>

#include <filesystem>
#include <map>

class QLabel;
class QLineEdit;
class QStackedWidget;
class QToolButton;

namespace ember::ui {

class Banner;
class ColourLegend;
class ElidedLabel;
class Heatmap;
class Panel;
class Plot;
class ReadingOffer;
class SliceBar;
class ValueTable;

/// The full view of the document's selected tensor. It reads nothing while it is hidden.
class TensorPage : public QWidget {
    Q_OBJECT
public:
    explicit TensorPage(Document& document, QWidget* parent = nullptr);

    /// Tensors of four axes and more start as tiles, however large those are: a grid of feature maps.
    void preferTiles() { m_prefersTiles = true; }
    /// What is on screen, with its title and legend.
    QImage picture() const;
    /// Writes `picture` as a PNG, and reports the outcome in the banner.
    void savePicture(const std::filesystem::path& file);

signals:
    /// The user wants to type into a cell: Enter, F2 or a double click. `position` is row-major.
    void cellEditRequested(const std::string& path, std::uint64_t position);

protected:
    void showEvent(QShowEvent* /*event*/) override { followSelection(); }

private:
    /// Kept for each tensor that has been looked at.
    struct Settings {
        Shape shape;
        PlaneLayout layout;
        Viewport viewport;
        ColourChoice colours;
    };
    struct Loaded {
        Distribution values;
        std::optional<Distribution> codes;
        std::optional<Trace> trace;
        media::TokenizerPtr tokens;  ///< Where each row belongs to a token.
    };
    enum class Target { Maximum, Minimum, Nan, Infinity };

    // In tensor_page_layout.cpp.
    QWidget* makeHeader();
    QWidget* makeFinder();
    QWidget* makePictures();
    void connectViews();

    void followSelection();
    void clear();
    void showMessage(const QString& message);
    void offerLoading(const std::string& path, const Tensor& large);
    void loadSelection();
    void load(std::string path, NodePtr node);
    void present(Loaded loaded);
    void showPlane();
    void showNorms();
    void showTable();
    void showSelectedCell(bool reveal);
    void showReadout(std::optional<Cell> hovered = std::nullopt);
    void selectCell(Cell cell);
    void goTo(std::uint64_t position);
    void goTo(Target target);
    void goToTypedIndex();
    void choosePictureFile();

    const Tensor& tensor() const { return *m_node->tensor; }
    std::optional<std::uint64_t> selectedPosition() const;

    Document& m_document;
    std::string m_path;
    NodePtr m_node;  ///< Null while no tensor is shown.
    std::optional<Loaded> m_loaded;
    std::map<std::string, Settings> m_settings;
    media::TokenizerPtr m_tokenizer;
    bool m_prefersTiles = false;
    bool m_selecting = false;  ///< The change of selection is our own, so the view must not jump.

    JobRunner m_loadJob;
    JobRunner m_normsJob;
    JobRunner m_findJob;
    JobRunner m_saveJob;

    Banner* m_banner;
    QLabel* m_message;
    QWidget* m_content;
    ReadingOffer* m_offer = nullptr;
    ElidedLabel* m_title = nullptr;
    ElidedLabel* m_caption = nullptr;
    QToolButton* m_showValues = nullptr;
    QToolButton* m_showNorms = nullptr;
    QToolButton* m_findNan = nullptr;
    QToolButton* m_findInfinity = nullptr;
    QLineEdit* m_index = nullptr;
    SliceBar* m_slices;
    QStackedWidget* m_views;
    Panel* m_linePanel = nullptr;
    Panel* m_heatmapPanel = nullptr;
    Panel* m_codesPanel = nullptr;
    Plot* m_line;
    Heatmap* m_heatmap;
    Heatmap* m_codes;
    ColourLegend* m_codesLegend;
    ValueTable* m_table;
    ElidedLabel* m_readout;
    RangeControl* m_range;
};

}  // namespace ember::ui
