#include "ui/run/speaker.h"

#include <QAudioDevice>
#include <QAudioSink>
#include <QBuffer>
#include <QMediaDevices>
#include <QTimer>

namespace ember::ui {

QObject* play(std::span<const float> samples, int rate, QObject* parent,
              const std::function<void(double seconds)>& reached, const std::function<void(bool hasFailed)>& ended) {
    constexpr int tickMilliseconds = 40;
    QAudioFormat format;
    format.setSampleRate(rate);
    format.setChannelCount(1);
    format.setSampleFormat(QAudioFormat::Float);
    const QAudioDevice device = QMediaDevices::defaultAudioOutput();
    if (device.isNull())
        return nullptr;

    auto* sink = new QAudioSink(device, format, parent);
    auto* source = new QBuffer(sink);
    source->setData(QByteArray::fromRawData(reinterpret_cast<const char*>(samples.data()),
                                            static_cast<qsizetype>(samples.size_bytes())));
    source->open(QIODevice::ReadOnly);
    sink->start(source);
    if (sink->error() == QAudio::OpenError) {
        delete sink;
        return nullptr;
    }
    auto* clock = new QTimer(sink);
    QObject::connect(clock, &QTimer::timeout, sink, [=] {
        const bool hasFailed = sink->state() == QAudio::StoppedState;
        if (hasFailed || (sink->state() == QAudio::IdleState && source->atEnd())) {
            clock->stop();
            ended(hasFailed);
        } else {
            reached(static_cast<double>(sink->processedUSecs()) / 1e6);
        }
    });
    clock->start(tickMilliseconds);
    return sink;
}

}  // namespace ember::ui
