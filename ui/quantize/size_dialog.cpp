#include "ui/quantize/size_dialog.h"

#include "core/api/finishing.h"
#include "core/api/quantizing/size_study.h"
#include "ui/common/controls.h"
#include "ui/common/job.h"
#include "ui/common/job_bar.h"
#include "ui/common/message_list.h"
#include "ui/common/text.h"
#include "ui/common/windows.h"
#include "ui/common/wording.h"
#include "ui/export/suggested_name.h"
#include "ui/plots/plot.h"

#include <QBoxLayout>
#include <QDialog>
#include <QDoubleSpinBox>
#include <QLineEdit>
#include <QPushButton>
#include <QScrollArea>
#include <QStyle>

#include <algorithm>
#include <cmath>

namespace ember::ui {
namespace {

namespace fs = std::filesystem;

constexpr double megabyte = 1e6;

struct Studied {
    api::SizeStudy study;
    std::vector<api::SizePoint> curve;
    Diagnostics notes;
};
using StudiedPtr = std::shared_ptr<const Studied>;

struct Tried {
    api::SizePoint point;  ///< With the measured KL.
    Diagnostics notes;
};

StudiedPtr study(const Snapshot& model, const fs::path& text, Progress& progress) {
    Diagnostics notes;
    ExportOptions options;
    const Snapshot gguf = api::forLlamaCpp(model, options, {.targetSize = 0}, notes, progress);
    append(notes, gguf->omissions);
    refuseHarm(notes);
    api::SizeChoices choices = api::sizeChoicesFor(*gguf, {}, progress);
    api::SizeStudy made =
        api::studySizes(*gguf, api::calibrate(*gguf, text, notes, progress), std::move(choices), progress);
    std::vector<api::SizePoint> curve = made.choices.curve();
    return std::make_shared<const Studied>(Studied{std::move(made), std::move(curve), std::move(notes)});
}

/// Writes it too, unless `target` is empty.
Tried tryOut(const Studied& studied, std::uint64_t size, const fs::path& target, Progress& progress) {
    Diagnostics notes = studied.notes;
    const api::SizedModel sized = api::quantizedToSize(studied.study, size, notes, progress);
    if (!target.empty()) {
        api::Destination destination{.path = target, .replace = Replace::Yes};
        destination.options.format = "gguf";
        notes = api::writeModel(sized.model, destination, std::move(notes), progress).losses;
    }
    return {{sized.estimate.size, sized.measuredKl}, std::move(notes)};
}

double megabytesOf(const api::SizePoint& point) {
    return static_cast<double>(point.size) / megabyte;
}

class SizeDialog final : public QDialog {
public:
    SizeDialog(Snapshot model, fs::path source, QWidget* parent, PathHandler open)
        : QDialog(parent), m_model(std::move(model)), m_source(std::move(source)), m_open(std::move(open)),
          m_text(named(new QLineEdit, "calibration", tr("Text to calibrate on"))),
          m_plot(named(new Plot, "sizes", tr("Size against KL"))),
          m_size(named(new QDoubleSpinBox, "size", tr("Size of the file"))),
          m_estimate(named(plainLabel(), "estimate")), m_notes(named(new MessageList(20), "notes")) {
        setObjectName("sizeDialog");
        setWindowTitle(tr("Quantise to a Size"));
        setAttribute(Qt::WA_DeleteOnClose);
        m_text->setPlaceholderText(tr("A text file to calibrate on. With none, the model writes its own."));
        m_size->setSuffix(tr(" MB"));
        m_size->setKeyboardTracking(false);
        layOut();
        connect(m_plot, &Plot::picked, this, [this](QPointF point) { m_size->setValue(point.x()); });
        connect(m_size, &QDoubleSpinBox::valueChanged, this, &SizeDialog::draw);
        connect(&m_job, &JobRunner::runningChanged, this, &SizeDialog::enable);
        draw();
        enable();
    }
    ~SizeDialog() override {
        m_job.disconnect(this);
        discardLater(std::move(m_studied));
    }

private:
    void layOut() {
        const auto browse = [this] {
            chooseFile(this, tr("Choose a text to calibrate on"), m_source, tr("Text (*.txt *.md)"),
                       [this](const fs::path& file) { m_text->setText(fromPath(file)); });
        };
        m_start = makeButton(tr("Plot the Sizes"), "plotSizes", ButtonLook::Primary, [this] { start(); });
        m_try = makeButton(tr("Measure This Size"), "measureSize", ButtonLook::Plain, [this] { quantise({}); });
        m_save = makeButton(tr("Save As…"), "saveSize", ButtonLook::Primary, [this] { save(); });
        QScrollArea* notes = makeScrolling(m_notes);
        notes->setFixedHeight(space(24));
        QVBoxLayout* column = makeColumn(this, 5, 3);
        column->addWidget(paragraph(tr("Measures how much each matrix matters, and spends the bytes where they help "
                                       "most. KL is how far the predictions move from this model's; less is better."),
                                    TextStyle::Muted));
        addAll(column,
               {addAll(new QHBoxLayout,
                       {{m_text, 1}, makeButton(tr("Browse…"), "browse", ButtonLook::Plain, browse), m_start}),
                {m_plot, 1},
                addAll(new QHBoxLayout, {plainLabel(tr("Size")), m_size, {m_estimate, 1}, m_try}),
                notes,
                addAll(new QHBoxLayout, {{new JobBar(m_job), 100},
                                         Stretch{1},
                                         makeButton(tr("Close"), "close", ButtonLook::Plain, [this] { reject(); }),
                                         m_save})});
        m_start->setDefault(true);
        resizeToFit(*this, 200, 155);
    }

    void enable() {
        const bool isReady = m_studied && !m_job.isRunning();
        m_start->setEnabled(!m_job.isRunning());
        m_size->setEnabled(m_studied != nullptr);
        m_try->setEnabled(isReady);
        m_save->setEnabled(isReady);
    }

    void tell(const Diagnostics& notes, std::vector<Message> messages = {}) {
        std::ranges::transform(notes, std::back_inserter(messages),
                               [](const Diagnostic& note) { return messageOf(note); });
        m_notes->setMessages(std::move(messages));
    }
    void tellFailure(const Error& error) {
        const QString text = displayText(error.message());
        m_notes->setMessages({{.tone = error.code == ErrorCode::Cancelled ? Banner::Tone::Info : Banner::Tone::Error,
                               .text = error.file.empty() ? capitalised(text) : text}});
    }

    void start() {
        const QString typed = m_text->text().trimmed();
        m_job.start([model = m_model, text = typed.isEmpty() ? fs::path() : typedPath(typed)](
                        Progress& progress) { return study(model, text, progress); },
                    [this](StudiedPtr studied) { present(std::move(studied)); },
                    [this](const Error& error) { tellFailure(error); });
    }

    void present(StudiedPtr studied) {
        discardLater(std::exchange(m_studied, std::move(studied)));
        m_measured.clear();
        const double least = megabytesOf(m_studied->curve.front());
        const double most = megabytesOf(m_studied->curve.back());
        const int decimals = std::clamp(3 - static_cast<int>(std::floor(std::log10(least))), 0, 6);
        const double step = std::pow(10, -decimals);
        m_size->setDecimals(decimals);
        m_size->setSingleStep(10 * step);
        m_size->setRange(std::ceil(least / step) * step, std::ceil(most / step) * step);
        m_size->setValue(least + (most - least) / 6);
        tell(m_studied->notes);
        draw();
        enable();
        m_start->setProperty("primary", false);
        m_start->style()->polish(m_start);
        m_save->setDefault(true);
        m_size->setFocus();
    }

    std::uint64_t pickedSize() const {
        return std::max<std::uint64_t>(std::llround(m_size->value() * megabyte), m_studied->curve.front().size);
    }

    void draw() {
        Chart chart{.xLabel = tr("Size in MB"), .yLabel = tr("KL in nats"), .logY = true};
        chart.emptyText = tr("Plot the Sizes runs the model on a few thousand tokens.");
        if (m_studied) {
            Series estimated{.name = tr("Estimated"), .ink = seriesInk(0)};
            // Towards the unchanged model the KL falls to nothing, which would take up most of the axis.
            for (const api::SizePoint& point : m_studied->curve) {
                if (point.kl >= m_studied->curve.front().kl / 1e4) {
                    estimated.x.push_back(megabytesOf(point));
                    estimated.y.push_back(point.kl);
                }
            }
            chart.series.push_back(std::move(estimated));
            for (const api::SizePoint& point : m_measured)
                chart.spots.push_back(
                    {{megabytesOf(point), point.kl}, seriesInk(1), tr("Measured: %1").arg(point.kl, 0, 'g', 2)});
            const api::SizePoint picked = m_studied->study.choices.within(pickedSize()).second;
            m_estimate->setText(tr("Estimated KL: %1").arg(picked.kl, 0, 'g', 2));
            m_plot->setCurrentX(m_size->value());
        }
        m_plot->updateChart(std::move(chart));
    }

    void save() {
        const std::string ending = "-" + m_size->cleanText().toStdString() + "MB.gguf";
        chooseTarget(this, tr("Save the quantised model"), stemForSaving(*m_model) += ending, AskToReplace::Yes,
                     [this](const fs::path& target) { quantise(target); });
    }

    void quantise(const fs::path& target) {
        m_job.start([studied = m_studied, size = pickedSize(),
                     target](Progress& progress) { return tryOut(*studied, size, target, progress); },
                    [this, target](const Tried& tried) { present(tried, target); },
                    [this](const Error& error) { tellFailure(error); });
    }

    void present(const Tried& tried, const fs::path& target) {
        m_measured.push_back(tried.point);
        std::vector<Message> messages;
        if (!target.empty())
            messages.push_back({.tone = Banner::Tone::Success,
                                .text = tr("Saved %1.").arg(fileNameOf(target)),
                                .button = tr("Open"),
                                .act = [this, target] {
                                    accept();
                                    m_open(target);
                                }});
        tell(tried.notes, std::move(messages));
        m_size->setFocus();
        draw();
    }

    Snapshot m_model;
    fs::path m_source;
    PathHandler m_open;
    QLineEdit* m_text;
    Plot* m_plot;
    QDoubleSpinBox* m_size;
    QLabel* m_estimate;
    MessageList* m_notes;
    QPushButton* m_start = nullptr;
    QPushButton* m_try = nullptr;
    QPushButton* m_save = nullptr;
    StudiedPtr m_studied;
    std::vector<api::SizePoint> m_measured;
    JobRunner m_job;
};

}  // namespace

QDialog& showSizeDialog(Snapshot model, const fs::path& source, QWidget* parent, PathHandler open) {
    auto* dialog = new SizeDialog(std::move(model), source, parent, std::move(open));
    dialog->open();
    return *dialog;
}

}  // namespace ember::ui
