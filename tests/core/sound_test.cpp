// transformers wrote the features in tests/fixtures/sound; see tests/interop/make_sound_fixtures.py.
#include "core/media/sound/sound.h"
#include "tests/support/graphs.h"

#include <cmath>

using namespace ember;
using namespace ember::media;
using namespace ember::test;

namespace {

Progress progress;

Value inputOf(std::string_view axes) {
    return GraphBuilder().input("x", axes, ElementType::F32).graph.inputs[0];
}

Model modelWith(const std::string& preprocessor) {
    Model model;
    model.assets = Assets([preprocessor](std::string_view name) {
        return name == "preprocessor_config.json" ? std::optional(Bytes::copyOf(asBytes(preprocessor))) : std::nullopt;
    });
    return model;
}

Sound tone(std::uint32_t rate, double hertz) {
    Sound sound{std::vector<float>(rate), rate};
    for (std::size_t at = 0; at < rate; ++at)
        sound.samples[at] = static_cast<float>(std::sin(2 * M_PI * hertz * static_cast<double>(at) / rate));
    return sound;
}

template <typename Step>
std::string causeOf(Step step) {
    const auto outcome = attempt(step);
    return outcome ? "no error" : outcome.error().cause;
}

}  // namespace

class SoundTest : public QObject {
    Q_OBJECT

private slots:
    void featuresAreThoseOfTransformers() {
        const Snapshot model = open(fixture("hub/whisper"));
        const Snapshot golden = open(fixture("sound/features.npz"));
        QCOMPARE(pathsOf(*golden).size(), 6U);
        for (const std::string& path : pathsOf(*golden)) {
            const Sound sound =
                readSound(fixture("sound/" + std::string(path).replace(path.find('_'), 1, ".")), progress);
            const Tensor ours = inputFromSound(sound, inputOf("batch,8,100"), *model, progress);
            const Tensor theirs = tensorAt(*golden, path);
            QCOMPARE(ours.shape(), theirs.shape());
            const auto isClose = [](double a, double b) { return std::abs(a - b) < 1e-3; };
            QVERIFY2(std::ranges::equal(valuesOf(ours), valuesOf(theirs), isClose), path.c_str());
        }
    }

    void aSavedSoundComesBack() {
        const Bytes file = wavOf({{0, 0.5F, -1, 2, NAN}, 22050});
        const Sound sound = decodeSound(file.span(), progress);
        QCOMPARE(sound.rate, 22050U);
        QCOMPARE(sound.samples, (std::vector<float>{0, 0.5F, -1, 32767.0F / 32768, 0}));
    }

    void resamplingKeepsAToneAndDropsWhatIsTooHigh() {
        // Longer than one step of the resampler.
        const Sound low = resampled(tone(96000, 440), 16000, progress);
        const Sound high = resampled(tone(96000, 9000), 16000, progress);
        const Sound expected = tone(16000, 440);
        QCOMPARE(low.samples.size(), expected.samples.size());
        for (std::size_t at = 1000; at < 15000; ++at) {
            QVERIFY(std::abs(low.samples[at] - expected.samples[at]) < 1e-3);
            QVERIFY(std::abs(high.samples[at]) < 1e-3);
        }
    }

    void samplesAreStandardisedForWav2Vec2() {
        const Model model = modelWith(R"({"feature_extractor_type": "Wav2Vec2FeatureExtractor"})");
        const auto values = valuesOf(inputFromSound({{0.25F, 0.75F}, 16000}, inputOf("1,n"), model, progress));
        QVERIFY(values.size() == 2 && std::abs(values[0] + 1) < 1e-5 && std::abs(values[1] - 1) < 1e-5);
    }

    void aDamagedFileIsRefused() {
        const auto causeFor = [](const std::string& file) {
            return causeOf([&] { return decodeSound(asBytes(file), progress); });
        };
        std::string floats = readFile(fixture("sound/floats.wav"));
        QVERIFY_CONTAINS(causeFor(floats.substr(0, 1000)), "has 1000 of its");
        QVERIFY_CONTAINS(causeFor(floats.replace(floats.size() - 4, 4, "\xff\xff\xff\x7f")), "NaN");
        QVERIFY_CONTAINS(causeFor(std::string(wavOf({{}, 8000}).text())), "no samples");
        QVERIFY_CONTAINS(causeFor("fLaC and then no stream at all"), "cannot be decoded");
        QVERIFY_CONTAINS(causeFor("This is only a text."), "no sound");
        const std::string flac = readFile(fixture("sound/lossless.flac"));
        QVERIFY(causeFor(flac.substr(0, flac.size() / 2)) != "no error");
    }

    void aRecordingToAPipeIsNotTakenForCut() {
        std::string file(wavOf({{0.5F, 0.25F}, 8000}).text());
        for (const std::size_t size : {4, 40})
            file.replace(size, 4, "\xff\xff\xff\xff");
        QCOMPARE(decodeSound(asBytes(file), progress).samples, (std::vector<float>{0.5F, 0.25F}));
    }

    void aPictureModelTakesNoSound() {
        const Snapshot model = open(fixture("hub/vit"));
        const auto prepare = [&] { return inputFromSound({{0}, 16000}, inputOf("1,3,12,12"), *model, progress); };
        QVERIFY_CONTAINS(causeOf(prepare), "not the shape of a sound");
    }

    void whatCannotBeFollowedIsRefusedByName() {
        const auto causeFor = [](const std::string& settings, std::size_t samples = 100) {
            const Model model = modelWith(R"({"feature_extractor_type": )" + settings + "}");
            return causeOf([&] {
                return inputFromSound({std::vector<float>(samples), 16000}, inputOf("1,m,n"), model, progress);
            });
        };
        const std::string whisper = R"("WhisperFeatureExtractor", )";
        QVERIFY_CONTAINS(causeFor(R"("ASTFeatureExtractor")"), "ASTFeatureExtractor");
        QVERIFY_CONTAINS(causeFor(whisper + R"("dither": 0.1)"), "dither");
        QVERIFY_CONTAINS(causeFor(whisper + R"("n_fft": 8186)"), "n_fft");
        QVERIFY_CONTAINS(causeFor(whisper + R"("hop_length": 1)"), "hop_length");
        QVERIFY_CONTAINS(causeFor(whisper + R"("sampling_rate": -1)"), "sampling_rate");
        QVERIFY_CONTAINS(causeFor(whisper + R"("chunk_length": 1)", 24000), "lasts 1.5 s");
    }
};

QTEST_GUILESS_MAIN(SoundTest)
#include "sound_test.moc"
