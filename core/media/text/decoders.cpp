#include "core/media/text/decoders.h"

#include "core/base/text.h"
#include "core/media/text/pattern.h"
#include "core/media/text/unicode.h"

#include <algorithm>

namespace ember::media::text {
namespace {

using Parts = std::vector<std::string>;

constexpr std::pair<std::string_view, std::string_view> cleanings[] = {
    {" .", "."},     {" ?", "?"},   {" !", "!"},   {" ,", ","},     {" ' ", "'"},
    {" n't", "n't"}, {" 'm", "'m"}, {" 's", "'s"}, {" 've", "'ve"}, {" 're", "'re"}};

/// The decoders of WordPiece and CTC have one rule more than transformers.
std::string cleanedToken(std::string token) {
    return replaced(withSpacesCleaned(std::move(token)), " do not", " don't");
}

void fuse(Parts& parts) {
    parts = {join(parts, "")};
}

void readSpelledBytes(Parts& parts) {
    std::string bytes;
    for (const std::string& part : parts)
        bytes += bytesSpelledBy(part);
    parts = {repaired(bytes)};
}

void readByteTokens(Parts& parts) {
    Parts result;
    std::string bytes;
    const auto flush = [&] {
        if (!isValidUtf8(bytes))
            result.insert(result.end(), bytes.size(), std::string(replacementCharacter));
        else if (!bytes.empty())
            result.push_back(bytes);
        bytes.clear();
    };
    for (std::string& part : parts) {
        if (const std::optional<char> byte = byteOf(part)) {
            bytes += *byte;
        } else {
            flush();
            result.push_back(std::move(part));
        }
    }
    flush();
    parts = std::move(result);
}

Decoder wordPiece(const Step& step) {
    return [prefix = step.text("prefix", "##"), cleans = step.flag("cleanup", true)](Parts& parts) {
        for (std::string& part : parts) {
            if (&part != parts.data() && part.starts_with(prefix))
                part.erase(0, prefix.size());
            else if (&part != parts.data())
                part.insert(0, " ");
            if (cleans)
                part = cleanedToken(std::move(part));
        }
    };
}

Decoder metaspace(const Step& step) {
    const bool prepends = step.flag("add_prefix_space", true) && step.text("prepend_scheme", "always") != "never";
    return [prepends, sign = step.character("replacement")](Parts& parts) {
        for (std::string& part : parts)
            part = replaced(part, sign, prepends && &part == parts.data() ? "" : " ");
    };
}

Decoder endOfWord(const Step& step) {
    return [suffix = step.text("suffix", "</w>")](Parts& parts) {
        for (std::string& part : parts)
            part = replaced(part, suffix, &part == &parts.back() ? "" : " ");
    };
}

Decoder ctc(const Step& step) {
    return [blank = step.text("pad_token", "<pad>"), delimiter = step.text("word_delimiter_token", "|"),
            cleans = step.flag("cleanup", true)](Parts& parts) {
        parts.erase(std::ranges::unique(parts).begin(), parts.end());
        for (std::string& part : parts) {
            part = replaced(part, blank, "");
            if (cleans)
                part = replaced(cleanedToken(std::move(part)), delimiter, " ");
        }
        std::erase(parts, "");
    };
}

Decoder replace(const Step& step) {
    return [pattern = patternOf(step), content = step.text("content")](Parts& parts) {
        Progress unwatched;
        std::vector<Range> matches;
        for (std::string& part : parts) {
            matches.clear();
            if (!part.empty())
                pattern(part, matches, unwatched);
            growthOf(part.size()).check(matches.size() * content.size());
            std::string result;
            std::size_t done = 0;
            for (const Range match : matches) {
                result.append(part, done, match.begin - done).append(content);
                done = match.end;
            }
            part = result.append(part, done);
        }
    };
}

Decoder strip(const Step& step) {
    return [sign = step.character("content"), start = step.number("start"), stop = step.number("stop")](Parts& parts) {
        for (std::string& part : parts) {
            std::string_view rest = part;
            for (std::uint64_t count = 0; count < start && rest.starts_with(sign); ++count)
                rest.remove_prefix(sign.size());
            for (std::uint64_t count = 0; count < stop && rest.ends_with(sign); ++count)
                rest.remove_suffix(sign.size());
            part = std::string(rest);
        }
    };
}

}  // namespace

Decoder decoderOf(const Step& step) {
    static constexpr std::pair<std::string_view, Decoder (*)(const Step&)> kinds[] = {
        {"BPEDecoder", endOfWord},
        {"ByteFallback", [](const Step&) -> Decoder { return readByteTokens; }},
        {"ByteLevel", [](const Step&) -> Decoder { return readSpelledBytes; }},
        {"CTC", ctc},
        {"Fuse", [](const Step&) -> Decoder { return fuse; }},
        {"Metaspace", metaspace},
        {"Replace", replace},
        {"Strip", strip},
        {"WordPiece", wordPiece},
    };
    for (const auto& [type, make] : kinds) {
        if (type == step.type())
            return make(step);
    }
    step.refuse();
}

std::optional<char> byteOf(std::string_view token) {
    if (token.size() != 6 || !token.starts_with("<0x") || !token.ends_with('>'))
        return std::nullopt;
    unsigned char byte = 0;
    const char* end = &token.back();
    return std::from_chars(&token[3], end, byte, 16).ptr == end ? std::optional(static_cast<char>(byte)) : std::nullopt;
}

std::string withSpacesCleaned(std::string text) {
    for (const auto& [from, to] : cleanings) {
        if (text.find(from) != std::string::npos)
            text = replaced(text, from, to);
    }
    return text;
}

std::size_t uncleanedEndOf(std::string_view text) {
    // One cleaning can lead to another, as in " n ' t".
    for (std::size_t space = text.rfind(' '); space != std::string_view::npos; space = text.rfind(' ')) {
        const auto mayFollow = [&](const auto& cleaning) { return cleaning.first.starts_with(text.substr(space)); };
        if (std::ranges::none_of(cleanings, mayFollow))
            break;
        text = text.substr(0, space);
    }
    return text.size();
}

}  // namespace ember::media::text
