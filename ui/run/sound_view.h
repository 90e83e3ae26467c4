#pragma once

#include "core/media/sound/sound.h"

#include <QPointer>
#include <QWidget>

class QLabel;
class QPushButton;

namespace ember::ui {

/// A sound, with the outline of its wave.
struct DrawnSound : media::Sound {
    /// Takes time in proportion to the samples, so it belongs in a job.
    explicit DrawnSound(media::Sound sound);

    std::vector<float> peaks;  ///< The largest magnitude in each of some equal parts.
};

/// Shows a sound and plays it.
class SoundView : public QWidget {
    Q_OBJECT
public:
    SoundView();
    ~SoundView() override;

    void setSound(std::shared_ptr<const DrawnSound> sound);
    const std::shared_ptr<const DrawnSound>& sound() const { return m_sound; }

signals:
    void saveRequested();
    void cannotPlay();

protected:
    void hideEvent(QHideEvent* event) override;

private:
    class Wave;
    void start();
    void stop();

    std::shared_ptr<const DrawnSound> m_sound;
    QPointer<QObject> m_playing;
    double m_reached = 0;  ///< In seconds.
    QWidget* m_wave;
    QPushButton* m_play;
    QLabel* m_length;
};

}  // namespace ember::ui
