#include "ui/run/sound_view.h"

#include "core/base/text.h"
#include "ui/common/controls.h"
#include "ui/common/panels.h"
#include "ui/common/text.h"
#include "ui/common/theme.h"
#include "ui/run/speaker.h"

#include <QBoxLayout>
#include <QPainter>
#include <QPushButton>
#include <QTimer>

#include <cmath>

namespace ember::ui {

DrawnSound::DrawnSound(media::Sound sound) : media::Sound(std::move(sound)) {
    constexpr std::size_t mostParts = 4096;
    peaks.resize(std::min(samples.size(), mostParts));
    for (std::size_t index = 0; index < samples.size(); ++index) {
        float& peak = peaks[index * peaks.size() / samples.size()];
        peak = std::max(peak, std::abs(samples[index]));
    }
}

class SoundView::Wave final : public QWidget {
public:
    explicit Wave(const SoundView& view) : m_view(view) { setFixedHeight(space(30)); }

protected:
    void paintEvent(QPaintEvent* /*event*/) override {
        if (!m_view.m_sound || m_view.m_sound->peaks.empty())
            return;
        const std::span peaks(m_view.m_sound->peaks);
        const double played = m_view.m_reached / m_view.m_sound->seconds() * width();
        QPainter painter(this);
        for (int x = 0; x < width(); ++x) {
            const std::size_t first = peaks.size() * x / width();
            const std::size_t count = std::max<std::size_t>(peaks.size() * (x + 1) / width() - first, 1);
            const int bar =
                std::max(1, qRound(std::min(std::ranges::max(peaks.subspan(first, count)), 1.0F) * height()));
            painter.fillRect(x, (height() - bar) / 2, 1, bar, x < played ? colours().accent : colours().info);
        }
    }

private:
    const SoundView& m_view;
};

SoundView::SoundView()
    : m_wave(new Wave(*this)),
      m_play(makeButton(tr("Play"), "playSound", ButtonLook::Plain, [this] { m_playing ? stop() : start(); })),
      m_length(named(plainLabel({}, TextStyle::Muted), "soundLength")) {
    QPushButton* save = makeButton(tr("Save Sound…"), "saveSound", ButtonLook::Plain, [this] { emit saveRequested(); });
    addAll(tightColumn(space(2), this),
           {m_wave, m_length, addAll(tightRow(space(2)), {m_play, save, Stretch{1}}), Stretch{1}});
}

SoundView::~SoundView() {
    delete m_playing;  // before its samples
}

void SoundView::setSound(std::shared_ptr<const DrawnSound> sound) {
    stop();
    m_sound = std::move(sound);
    m_length->setText(
        tr("%1 s at %2 Hz").arg(m_sound->seconds(), 0, 'f', 2).arg(toQString(formatExactCount(m_sound->rate))));
}

void SoundView::start() {
    const auto reached = [this](double seconds) {
        m_reached = seconds;
        m_wave->update();
    };
    // The player cannot be deleted from within its own call.
    const auto ended = [this](bool hasFailed) {
        QTimer::singleShot(0, this, &SoundView::stop);
        if (hasFailed)
            emit cannotPlay();
    };
    m_playing = play(m_sound->samples, static_cast<int>(m_sound->rate), this, reached, ended);
    if (m_playing)
        m_play->setText(tr("Stop"));
    else
        emit cannotPlay();
}

void SoundView::stop() {
    delete m_playing;
    m_reached = 0;
    m_play->setText(tr("Play"));
    m_wave->update();
}

void SoundView::hideEvent(QHideEvent* event) {
    if (!event->spontaneous())
        stop();
}

}  // namespace ember::ui
