// GraphicsMagick decodes the pictures. It is loaded at the first one, as its codecs would slow every start.
#include "core/base/error.h"
#include "core/base/platform/mapped_file.h"
#include "core/base/platform/system.h"
#include "core/base/text.h"
#include "core/media/picture.h"

#include <fmt/format.h>
#include <magick/api.h>

namespace ember::media {
namespace {

using namespace std::string_view_literals;

#define EMBER_MAGICK_FUNCTIONS(X)                                                                                      \
    X(AcquireImagePixels)                                                                                              \
    X(AutoOrientImage)                                                                                                 \
    X(BlobToImage)                                                                                                     \
    X(CloneImageInfo)                                                                                                  \
    X(DestroyExceptionInfo)                                                                                            \
    X(DestroyImageInfo)                                                                                                \
    X(DestroyImageList)                                                                                                \
    X(GetExceptionInfo)                                                                                                \
    X(GetImageAttribute)                                                                                               \
    X(GetImageProfile)                                                                                                 \
    X(InitializeMagickEx)                                                                                              \
    X(SetImageProfile)                                                                                                 \
    X(SetMagickResourceLimit)

struct Magick {
// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a member's name.
#define EMBER_DECLARE(name) decltype(&::name) name = nullptr;
    EMBER_MAGICK_FUNCTIONS(EMBER_DECLARE)
#undef EMBER_DECLARE
};

/// Where a call leaves its warning or its error.
class Complaint : public ExceptionInfo {
public:
    explicit Complaint(const Magick& library) : ExceptionInfo{}, m_library(library) { library.GetExceptionInfo(this); }
    Complaint(const Complaint&) = delete;
    Complaint& operator=(const Complaint&) = delete;
    ~Complaint() { m_library.DestroyExceptionInfo(this); }

    /// Most warnings are about what Pillow passes over too, such as unknown tags.
    void check(bool succeeded) const {
        if (succeeded && severity < ErrorException && !hasMadeUpPixels())
            return;
        if (severity == ResourceLimitError || severity == CacheError)
            fail(ErrorCode::LimitExceeded, "the picture is too large", "Scale it down first.");
        fail(ErrorCode::Corrupt,
             fmt::format("the picture cannot be decoded: {}", reason != nullptr ? reason : "it has no pixels"),
             "It may be cut short or damaged. Copy it again, or save it as a PNG.");
    }

private:
    /// libjpeg only warns where it puts grey in place of what is lost.
    bool hasMadeUpPixels() const {
        const std::string_view text = reason != nullptr ? reason : "";
        return text.starts_with("Premature end of JPEG") ||
               (text.starts_with("Corrupt JPEG data") && text.find("extraneous bytes") == std::string_view::npos);
    }

    const Magick& m_library;
};

Magick loadMagick() {
    const std::string abiVersion = "3";
    SharedLibrary file(fmt::format("GraphicsMagick-Q{}", QuantumDepth), abiVersion);
    if (!file.isLoaded())
        file = SharedLibrary("GraphicsMagick", abiVersion);
    Magick loaded;
#define EMBER_FIND(name)                                                                                               \
    if (!file.find(#name, loaded.name))                                                                                \
        fail(ErrorCode::Unsupported, fmt::format("the library for pictures cannot be loaded: {}", file.failure()),     \
             SharedLibrary::remedy("libgraphicsmagick-q16-3"));
    EMBER_MAGICK_FUNCTIONS(EMBER_FIND)
#undef EMBER_FIND
    Complaint complaint(loaded);
    complaint.check(loaded.InitializeMagickEx(nullptr, MAGICK_OPT_NO_SIGNAL_HANDER, &complaint) == MagickPass);
    loaded.SetMagickResourceLimit(PixelsResource, picturePixels.most);
    // It would otherwise keep a large picture in a temporary file.
    loaded.SetMagickResourceLimit(DiskResource, 0);
    loaded.SetMagickResourceLimit(ThreadsResource, 1);
    return loaded;
}

/// The library's name for the format; empty for any other file. It knows many more, some of which start other programs
/// or read other files, so it is never left to choose.
std::string_view coderFor(ByteSpan head) {
    const std::string_view text = asText(head);
    const auto has = [&](std::size_t offset, std::string_view mark) {
        return text.size() >= offset && text.substr(offset).starts_with(mark);
    };
    if (has(0, "\x89PNG"))
        return "PNG";
    if (has(0, "\xff\xd8\xff"))
        return "JPEG";
    if (has(0, "RIFF") && has(8, "WEBP"))
        return "WEBP";
    if (has(0, "GIF87a") || has(0, "GIF89a"))
        return "GIF";
    // Marks this short also start a safetensors file whose header happens to have that length.
    if (has(4, "\0\0\0\0{"sv))
        return {};
    if (has(0, "BM") && has(15, "\0\0\0"sv))
        return "BMP";
    return has(0, "II*\0"sv) || has(0, "MM\0*"sv) || has(0, "II+\0"sv) || has(0, "MM\0+"sv) ? "TIFF" : "";
}

/// The content of a PNG's eXIf chunk; empty where it has none.
std::string_view exifOfPng(std::string_view file) {
    constexpr std::size_t signature = 8;
    constexpr std::size_t framing = 12;  // a chunk's length, name and checksum
    for (std::size_t start = signature; start + framing <= file.size();) {
        std::size_t length = 0;
        for (const char byte : file.substr(start, 4))
            length = length << 8 | static_cast<unsigned char>(byte);
        if (file.substr(start + 4, 4) == "eXIf")
            return file.substr(start + 8, length);
        start += framing + length;
    }
    return {};
}

/// The library reads EXIF data only as a JPEG holds it, behind a mark, and skips that of a PNG.
void adoptExif(const Magick& magick, Image& image, std::string_view ofPng) {
    constexpr std::string_view mark = "Exif\0\0"sv;
    std::size_t length = 0;
    const unsigned char* profile = magick.GetImageProfile(&image, "EXIF", &length);
    const std::string_view data =
        profile != nullptr ? std::string_view(reinterpret_cast<const char*>(profile), length) : ofPng;
    if (data.empty())
        return;
    const std::string marked = std::string(data.starts_with(mark) ? ""sv : mark) + std::string(data);
    magick.SetImageProfile(&image, "EXIF", reinterpret_cast<const unsigned char*>(marked.data()), marked.size());
}

/// From the file's own tag, its EXIF data or, last, its XMP data.
OrientationType orientationOf(const Magick& magick, const Image& image) {
    if (image.orientation != UndefinedOrientation)
        return image.orientation;
    std::string_view text;
    std::size_t length = 0;
    if (const ImageAttribute* tag = magick.GetImageAttribute(&image, "EXIF:Orientation");
        tag != nullptr && tag->value != nullptr && isDigit(tag->value[0])) {
        text = tag->value;
    } else if (const unsigned char* profile = magick.GetImageProfile(&image, "XMP", &length)) {
        const std::string_view xmp(reinterpret_cast<const char*>(profile), length);
        for (const std::string_view key : {"tiff:Orientation=\"", "tiff:Orientation>"}) {
            if (const std::size_t place = xmp.find(key); place != std::string_view::npos)
                text = xmp.substr(place + key.size(), 1);
        }
    }
    const std::uint64_t number = parseIndex(text).value_or(0);
    return number <= LeftBottomOrientation ? static_cast<OrientationType>(number) : UndefinedOrientation;
}

Picture pixelsOf(const Magick& magick, const Image& image) {
    Picture picture{image.columns, image.rows, 3, std::vector<std::uint8_t>(image.columns * image.rows * 3)};
    const bool isInk = image.colorspace == CMYKColorspace;
    const auto upperByte = [](Quantum value) { return static_cast<int>(value >> (QuantumDepth - 8)); };
    std::uint8_t* target = picture.pixels.data();
    Complaint complaint(magick);
    for (std::size_t row = 0; row < picture.height; ++row) {
        const PixelPacket* line =
            magick.AcquireImagePixels(&image, 0, static_cast<long>(row), image.columns, 1, &complaint);
        complaint.check(line != nullptr);
        for (const PixelPacket& pixel : std::span(line, picture.width)) {
            // With inks, the fourth channel is the black one.
            const int paper = 255 - upperByte(pixel.opacity);
            for (const Quantum value : {pixel.red, pixel.green, pixel.blue})
                *target++ = isInk ? paper - (upperByte(value) * paper + 127) / 255 : upperByte(value);
        }
    }
    return picture;
}

}  // namespace

bool isPicture(ByteSpan head) {
    return !coderFor(head).empty();
}

Picture decodePicture(ByteSpan content) {
    const std::string_view coder = coderFor(content);
    if (coder.empty())
        fail(ErrorCode::Unsupported, "this is no PNG, JPEG, WebP, BMP, GIF or TIFF picture", "Save it as a PNG.");
    static const Magick magick = loadMagick();
    const std::unique_ptr<ImageInfo, decltype(magick.DestroyImageInfo)> settings(magick.CloneImageInfo(nullptr),
                                                                                 magick.DestroyImageInfo);
    coder.copy(settings->magick, coder.size());
    (std::string(coder) + ':').copy(settings->filename, coder.size() + 1);
    settings->subrange = 1;

    Complaint complaint(magick);
    std::unique_ptr<Image, decltype(magick.DestroyImageList)> image(
        magick.BlobToImage(settings.get(), content.data(), content.size(), &complaint), magick.DestroyImageList);
    complaint.check(image != nullptr);
    if (!IsRGBCompatibleColorspace(image->colorspace) && image->colorspace != CMYKColorspace)
        fail(ErrorCode::Unsupported, "the picture's colours are neither RGB, grey nor CMYK", "Save it as a PNG.");
    adoptExif(magick, *image, coder == "PNG" ? exifOfPng(asText(content)) : ""sv);
    if (const OrientationType orientation = orientationOf(magick, *image); orientation > TopLeftOrientation) {
        image.reset(magick.AutoOrientImage(image.get(), orientation, &complaint));
        complaint.check(image != nullptr);
    }
    return pixelsOf(magick, *image);
}

Picture readPicture(const std::filesystem::path& file) {
    return inFile(file.string(), [&] { return decodePicture(mapFile(file).span()); });
}

}  // namespace ember::media
