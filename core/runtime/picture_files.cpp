#include "core/base/error.h"
#include "core/base/mapped_file.h"
#include "core/runtime/images.h"

#include <fmt/core.h>
#include <png.h>

#include <array>
#include <csetjmp>
#include <cstdio>
// It needs <cstdio> before it.
#include <jpeglib.h>
// And this needs that.
#include <jerror.h>

namespace ember::runtime {
namespace {

constexpr std::string_view pngMark = "\x89PNG";
constexpr std::string_view jpegMark = "\xff\xd8\xff";

[[noreturn]] void failToDecode(std::string_view reason) {
    fail(ErrorCode::Corrupt, fmt::format("the picture cannot be decoded: {}", reason),
         "Save it again as a PNG or an RGB JPEG.");
}

Picture blankPicture(std::size_t width, std::size_t height, std::size_t channels) {
    constexpr std::size_t mostPixels = 1 << 28;
    if (width * height > mostPixels)
        fail(ErrorCode::LimitExceeded, fmt::format("a picture of {} × {} pixels is too large", width, height),
             "Scale it down first.");
    return {width, height, channels, std::vector<std::uint8_t>(width * height * channels)};
}

Picture decodePng(ByteSpan bytes) {
    png_image image{.version = PNG_IMAGE_VERSION};
    const std::unique_ptr<png_image, void (*)(png_imagep)> guard(&image, png_image_free);
    if (png_image_begin_read_from_memory(&image, bytes.data(), bytes.size()) == 0)
        failToDecode(image.message);
    image.flags |= PNG_IMAGE_FLAG_16BIT_sRGB;
    image.format &= PNG_FORMAT_FLAG_COLOR;
    Picture picture = blankPicture(image.width, image.height, PNG_IMAGE_PIXEL_CHANNELS(image.format));
    constexpr png_color white{255, 255, 255};
    if (png_image_finish_read(&image, &white, picture.pixels.data(), 0, nullptr) == 0)
        failToDecode(image.message);
    return picture;
}

/// libjpeg reports a failure by not returning, and an exception may not cross its frames.
struct JpegReader : jpeg_error_mgr {
    jpeg_decompress_struct decoder{};
    std::jmp_buf escape{};
    std::array<char, JMSG_LENGTH_MAX> message{};
    Picture picture;

    JpegReader() : jpeg_error_mgr{} {
        decoder.err = jpeg_std_error(this);
        error_exit = [](j_common_ptr common) {
            auto* reader = static_cast<JpegReader*>(common->err);
            reader->format_message(common, reader->message.data());
            std::longjmp(reader->escape, 1);
        };
        // A file that is cut short is only a warning, with grey in place of what is lost.
        emit_message = [](j_common_ptr common, int level) {
            if (level < 0 && common->err->msg_code == JWRN_JPEG_EOF)
                common->err->error_exit(common);
        };
    }
    ~JpegReader() { jpeg_destroy_decompress(&decoder); }

    bool read(ByteSpan bytes) {
        if (setjmp(escape) != 0)
            return false;
        jpeg_create_decompress(&decoder);
        jpeg_mem_src(&decoder, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
        jpeg_read_header(&decoder, TRUE);
        const bool isGrey = decoder.num_components == 1;
        decoder.out_color_space = isGrey ? JCS_GRAYSCALE : JCS_RGB;
        picture = blankPicture(decoder.image_width, decoder.image_height, isGrey ? 1 : 3);
        jpeg_start_decompress(&decoder);
        while (decoder.output_scanline < decoder.output_height) {
            JSAMPROW row = &picture.pixels[decoder.output_scanline * picture.width * picture.channels];
            jpeg_read_scanlines(&decoder, &row, 1);
        }
        return true;
    }
};

}  // namespace

bool isPicture(ByteSpan head) {
    return asText(head).starts_with(pngMark) || asText(head).starts_with(jpegMark);
}

Picture decodePicture(ByteSpan content) {
    if (!isPicture(content))
        fail(ErrorCode::Unsupported, "this is neither a PNG nor a JPEG picture", "Save it as one of those.");
    if (asText(content).starts_with(pngMark))
        return decodePng(content);
    JpegReader reader;
    if (!reader.read(content))
        failToDecode(reader.message.data());
    return std::move(reader.picture);
}

Picture readPicture(const std::filesystem::path& file) {
    return orThrow(attempt([&] { return decodePicture(mapFile(file).span()); }, file.string()));
}

}  // namespace ember::runtime
