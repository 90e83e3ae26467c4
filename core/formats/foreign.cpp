
#include "core/base/text.h"
#include "core/base/text_file.h"
#include "core/formats/registry.h"

#include "core/base/transformed.h"

#include <algorithm>
#include <array>

namespace ember {
namespace {

using namespace std::string_view_literals;

struct Signature {
    std::string_view start;  ///< In lower case.
    std::string_view what;
    std::string_view remedy;
    Option option = Option::None;
};

constexpr auto downloadRaw = "The download fetched a page instead of the model. Use the raw file's link, and check "
                             "whether it needs a login."sv;
constexpr auto unpack = "Unpack it and open the model inside."sv;
constexpr auto chooseModel = "Choose the file that holds the weights."sv;

constexpr std::array signatures{
    Signature{"version https://git-lfs", "a Git LFS pointer",
              "Run 'git lfs pull' in its repository, or download the file itself."},
    Signature{"/annex/objects/", "a git-annex pointer", "Run 'git annex get' on it."},
    Signature{"<!doctype html", "an HTML page", downloadRaw},
    Signature{"<html", "an HTML page", downloadRaw},
    Signature{"<?xml", "an XML document", downloadRaw},
    Signature{"pk\x03\x04", "a zip archive", unpack},
    Signature{"7z\xbc\xaf", "a 7-Zip archive", unpack},
    Signature{"\x28\xb5\x2f\xfd", "a Zstandard archive", unpack},
    Signature{"\3757zxz", "an xz archive", unpack},
    Signature{"bzh", "a bzip2 archive", unpack},
    Signature{"\x1f\x8b", "a file that was gzipped twice", unpack},
    Signature{"\x04\x22m\x18", "an LZ4 archive", unpack},
    Signature{"\x89png", "a PNG image", chooseModel},
    Signature{"\xff\xd8\xff", "a JPEG image", chooseModel},
    Signature{"%pdf", "a PDF document", chooseModel},
    Signature{"\177elf", "a program", chooseModel},
    Signature{"sketch ", "the sketch of a forward pass", "Open its checkpoint, and give the sketch to that.",
              Option::Sketch},
    Signature{"{", "JSON that holds no weights, such as a configuration", chooseModel},
};

Error notAModel(std::string cause, std::string_view remedy, Option option = Option::None) {
    return {.code = ErrorCode::NotAModel, .cause = std::move(cause), .remedy = std::string(remedy), .option = option};
}

}  // namespace

Error explainForeignFile(ByteSpan head) {
    constexpr auto saveAgain = "The program that wrote it was probably interrupted. Save or download it again."sv;
    const std::string decoded = textOfHead(head);
    const std::string_view text = decoded.empty() ? asText(head) : decoded;
    if (text.empty())
        return notAModel("the file is empty", saveAgain);
    if (text.find_first_not_of('\0') == std::string_view::npos)
        return notAModel("the file starts with nothing but zeros", saveAgain);

    const auto isTextByte = [](unsigned char byte) { return byte >= ' ' || (byte >= '\t' && byte <= '\r'); };
    const auto isPaddedAscii = [&](unsigned char byte) { return byte == 0 || (byte < 0x80 && isTextByte(byte)); };
    if (text.substr(0, 2).find('\0') != std::string_view::npos && std::ranges::all_of(text, isPaddedAscii))
        return notAModel("the content is in no format that Emberscope knows",
                         "If it is UTF-16 text, save it as UTF-8, or with a byte-order mark.");

    const std::size_t blank = std::min(text.find_first_not_of(" \t\r\n"), text.size());
    const std::string start = toLowerAscii(text.substr(blank, 32));
    for (const Signature& signature : signatures) {
        if (start.starts_with(signature.start))
            return notAModel("this is " + std::string(signature.what) + ", not a model", signature.remedy,
                             signature.option);
    }
    if (constexpr std::size_t tarMagic = 257; text.size() > tarMagic && text.substr(tarMagic).starts_with("ustar"))
        return notAModel("this is a tar archive, not a model", unpack);

    if (const std::string_view line = text.substr(0, text.find_first_of("\r\n")).substr(0, 60);
        std::ranges::all_of(text, isTextByte) && isValidUtf8(line))
        return notAModel("this is text, not a model; it starts \"" + std::string(line) + "\"", chooseModel);

    std::vector<std::string> titles =
        transformed(allFormats(), [&](const auto& format) { return format->info().title; });
    return notAModel("the content is in no format that Emberscope knows", "It reads: " + join(titles, ", ") + ".");
}

}  // namespace ember
