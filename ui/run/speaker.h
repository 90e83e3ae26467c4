#pragma once

#include <QObject>

#include <functional>
#include <span>

namespace ember::ui {

/// Plays one channel on the default audio device, until the samples end or the returned object is deleted. They must
/// last as long. Gives null where there is no device that takes them. Only this function sees Qt Multimedia.
QObject* play(std::span<const float> samples, int rate, QObject* parent,
              const std::function<void(double seconds)>& reached, const std::function<void(bool hasFailed)>& ended);

}  // namespace ember::ui
