#include "core/media/sound/sound.h"
#include "tests/fuzz/target.h"
#include "tests/support/support.h"

namespace ember::fuzz {
namespace {

using test::fixture;

Inputs soundSeeds() {
    Inputs seeds = filesIn(fixture("sound"), {".flac", ".mp3", ".ogg", ".wav"});
    std::ranges::copy(filesIn(fixture("hub/whisper"), {"preprocessor_config.json"}), std::back_inserter(seeds));
    seeds.emplace_back(R"({"feature_extractor_type": "Wav2Vec2FeatureExtractor", "do_normalize": true})");
    return seeds;
}

/// The input is a sound, or else the config of a feature extractor.
void prepareSound(const Bytes& input) {
    static const Snapshot whisper = test::open(fixture("hub/whisper"));
    Progress progress;
    if (media::isSound(input.span())) {
        media::inputFromSound(media::decodeSound(input.span(), progress), {"x"}, *whisper, progress);
        return;
    }
    Model model;
    model.assets = Assets([&](std::string_view) { return input; });
    media::inputFromSound({{0.5F, -0.25F, 0.125F}, 16000}, {"x"}, model, progress);
}

}  // namespace

Target soundTarget() {
    return {"sound", soundSeeds, prepareSound};
}

}  // namespace ember::fuzz
