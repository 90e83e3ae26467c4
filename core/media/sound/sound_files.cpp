// libsndfile decodes sound, and soxr resamples it. Each is loaded at first use, as they would slow every start.
#include "core/base/error.h"
#include "core/base/limits.h"
#include "core/base/platform/mapped_file.h"
#include "core/base/platform/system.h"
#include "core/media/sound/sound.h"

#include <fmt/format.h>
#include <sndfile.h>
#include <soxr.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace ember::media {
namespace {

constexpr Limit soundSamples{"samples in a sound", 1 << 29};
constexpr Limit sampleRate{"samples a second", 768'000};
constexpr std::uint32_t slowestRate = 1000;

template <typename Function>
Function loaded(SharedLibrary& library, const char* name, std::string_view package) {
    Function function = nullptr;
    if (!library.find(name, function))
        fail(ErrorCode::Unsupported, fmt::format("a library for sound cannot be loaded: {}", library.failure()),
             SharedLibrary::remedy(package));
    return function;
}

struct Sndfile {
    SharedLibrary library{"sndfile", "1"};
    static constexpr std::string_view package = "libsndfile1";
    decltype(&sf_open_virtual) open = loaded<decltype(open)>(library, "sf_open_virtual", package);
    decltype(&sf_readf_float) read = loaded<decltype(read)>(library, "sf_readf_float", package);
    decltype(&sf_strerror) explain = loaded<decltype(explain)>(library, "sf_strerror", package);
    decltype(&sf_error) error = loaded<decltype(error)>(library, "sf_error", package);
    decltype(&sf_close) close = loaded<decltype(close)>(library, "sf_close", package);
};

struct Cursor {
    ByteSpan bytes;
    sf_count_t position = 0;
};

SF_VIRTUAL_IO readingFromMemory() {
    return {.get_filelen = [](void* self) -> sf_count_t { return std::ssize(static_cast<Cursor*>(self)->bytes); },
            .seek =
                [](sf_count_t offset, int whence, void* self) {
                    Cursor& cursor = *static_cast<Cursor*>(self);
                    const sf_count_t size = std::ssize(cursor.bytes);
                    const sf_count_t from = whence == SEEK_SET ? 0 : whence == SEEK_CUR ? cursor.position : size;
                    return cursor.position = from + std::clamp(offset, -from, size - from);
                },
            .read =
                [](void* target, sf_count_t wanted, void* self) {
                    Cursor& cursor = *static_cast<Cursor*>(self);
                    const sf_count_t count =
                        std::clamp<sf_count_t>(wanted, 0, std::ssize(cursor.bytes) - cursor.position);
                    std::copy_n(cursor.bytes.begin() + cursor.position, count, static_cast<std::byte*>(target));
                    cursor.position += count;
                    return count;
                },
            .write = nullptr,
            .tell = [](void* self) { return static_cast<Cursor*>(self)->position; }};
}

/// libsndfile takes a cut WAV for a short one. Programs that write to a pipe state a huge size, which is no cut.
void refuseIfCut(ByteSpan content) {
    constexpr std::uint32_t ofPipes = 0x7fff'0000;
    const std::uint64_t stated = asText(content).starts_with("RIFF") ? load<std::uint32_t>(content.data() + 4) : 0;
    if (stated < ofPipes && stated > content.size())
        fail(ErrorCode::Truncated, fmt::format("the file has {} of its {} bytes", content.size(), stated + 8),
             "Copy or record it again.");
}

}  // namespace

bool isSound(ByteSpan head) {
    const std::string_view text = asText(head);
    const bool isWave =
        text.size() >= 12 && text.substr(8, 4) == "WAVE" && (text.starts_with("RIF") || text.starts_with("RF64"));
    // Eleven bits of sync, any version, and layer III.
    const bool isFrame = text.size() >= 2 && text[0] == '\xff' && (text[1] & 0xe6) == 0xe2;
    const bool isMp3 = text.starts_with("ID3") || isFrame;
    return isWave || (text.size() >= 12 && (isMp3 || text.starts_with("fLaC") || text.starts_with("OggS")));
}

Sound decodeSound(ByteSpan content, Progress& progress) {
    if (!isSound(content))
        fail(ErrorCode::Unsupported, "this is no sound that can be read", "Give a WAV, FLAC, Ogg or MP3 file.");
    refuseIfCut(content);
    static const Sndfile library;
    SF_VIRTUAL_IO calls = readingFromMemory();
    Cursor cursor{content};
    SF_INFO info{};
    const std::unique_ptr<SNDFILE, decltype(library.close)> file(library.open(&calls, SFM_READ, &info, &cursor),
                                                                 library.close);
    const auto refuse = [&] {
        std::string cause = library.explain(file.get());
        cause.erase(cause.find_last_not_of(". ") + 1);
        fail(ErrorCode::Corrupt, "the sound cannot be decoded: " + cause, "Save it again, as WAV.");
    };
    if (!file)
        refuse();
    sampleRate.check(info.samplerate);
    Sound sound{.rate = static_cast<std::uint32_t>(info.samplerate)};
    if (sound.rate < slowestRate)
        fail(ErrorCode::Corrupt, fmt::format("the sound has {} samples a second", sound.rate),
             "Save it again, as WAV.");
    constexpr sf_count_t framesAtOnce = 4096;
    std::vector<float> frames(framesAtOnce * info.channels);
    progress.begin("Reading the sound", content.size());
    while (const sf_count_t count = library.read(file.get(), frames.data(), framesAtOnce)) {
        soundSamples.check(sound.samples.size() + count);
        for (auto frame = frames.begin(); frame != frames.begin() + count * info.channels; frame += info.channels)
            sound.samples.push_back(std::reduce(frame, frame + info.channels) / static_cast<float>(info.channels));
        progress.reach(cursor.position);
    }
    if (library.error(file.get()) != SF_ERR_NO_ERROR)
        refuse();
    if (sound.samples.empty())
        fail(ErrorCode::InvalidArgument, "the sound has no samples", "Record it again.");
    if (!std::ranges::all_of(sound.samples, [](float sample) { return std::isfinite(sample); }))
        fail(ErrorCode::Corrupt, "the sound has samples that are NaN or infinite", "Save it again, as WAV.");
    return sound;
}

Sound readSound(const std::filesystem::path& file, Progress& progress) {
    return inFile(file.string(), [&] {
        const Bytes content = mapFile(file);
        Sound sound = decodeSound(content.span(), progress);
        content.verifyUnchanged();
        return sound;
    });
}

Bytes wavOf(const Sound& sound) {
    soundSamples.check(sound.samples.size());
    const auto size = static_cast<std::uint32_t>(sound.samples.size() * sizeof(std::int16_t));
    std::vector<std::byte> bytes;
    const auto add = [&](auto... fields) {
        ((bytes.resize(bytes.size() + sizeof fields), store(&bytes[bytes.size() - sizeof fields], fields)), ...);
    };
    const auto tag = [](std::string_view text) { return load<std::uint32_t>(asBytes(text).data()); };
    constexpr std::uint16_t pcm = 1;
    constexpr std::uint16_t channels = 1;
    add(tag("RIFF"), size + 36, tag("WAVE"), tag("fmt "), std::uint32_t{16}, pcm, channels, sound.rate, sound.rate * 2,
        std::uint16_t{2}, std::uint16_t{16}, tag("data"), size);
    for (const float sample : sound.samples)
        add(static_cast<std::int16_t>(
            std::isnan(sample) ? 0 : std::lrint(std::clamp(sample * 32768, -32768.0F, 32767.0F))));
    return Bytes::owning(std::move(bytes));
}

Sound resampled(const Sound& sound, std::uint32_t rate, Progress& progress) {
    if (sound.rate == rate)
        return sound;
    sampleRate.check(rate);
    static SharedLibrary library("soxr", "0");
    static const auto create = loaded<decltype(&soxr_create)>(library, "soxr_create", "libsoxr0");
    static const auto process = loaded<decltype(&soxr_process)>(library, "soxr_process", "libsoxr0");
    static const auto destroy = loaded<decltype(&soxr_delete)>(library, "soxr_delete", "libsoxr0");
    const std::uint64_t length = (sound.samples.size() * rate + sound.rate - 1) / sound.rate;
    soundSamples.check(length);
    soxr_error_t error = nullptr;
    const std::unique_ptr<soxr, decltype(&soxr_delete)> resampler(
        create(sound.rate, rate, 1, &error, nullptr, nullptr, nullptr), destroy);
    Sound result{std::vector<float>(length), rate};
    progress.begin("Resampling the sound", sound.samples.size());
    constexpr std::size_t atOnce = 1 << 16;
    for (std::size_t read = 0, written = 0; error == nullptr && written < length;) {
        const std::size_t count = std::min(atOnce, sound.samples.size() - read);
        std::size_t taken = 0;
        std::size_t given = 0;
        // No input tells it that the sound has ended.
        error = process(resampler.get(), count > 0 ? &sound.samples[read] : nullptr, count, &taken,
                        &result.samples[written], length - written, &given);
        if (count == 0 && given == 0)
            break;
        written += given;
        progress.reach(read += taken);
    }
    if (error != nullptr)
        fail(ErrorCode::Unsupported, fmt::format("the sound cannot be resampled: {}", error));
    return result;
}

}  // namespace ember::media
