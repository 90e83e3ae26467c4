#pragma once

#include "core/model/graph.h"
#include "core/model/model.h"

namespace ember::media {

/// One channel.
struct Sound {
    std::vector<float> samples;
    std::uint32_t rate = 0;

    double seconds() const { return static_cast<double>(samples.size()) / rate; }
};

/// Whether a file that starts so holds sound.
bool isSound(ByteSpan head);
/// WAV, FLAC, Ogg or MP3. Several channels are averaged.
Sound decodeSound(ByteSpan content, Progress& progress);
Sound readSound(const std::filesystem::path& file, Progress& progress);
/// The bytes of a WAV file.
Bytes wavOf(const Sound& sound);
Sound resampled(const Sound& sound, std::uint32_t rate, Progress& progress);

/// The input that the model's preprocessor_config.json makes of it: Whisper's log-mel features, or the samples.
/// Fails for a sound that is longer than the input holds.
Tensor inputFromSound(const Sound& sound, const Value& input, const Model& model, Progress& progress);

}  // namespace ember::media
