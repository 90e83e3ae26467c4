#include "core/base/text.h"
#include "core/media/text/tokenizer.h"
#include "tests/fuzz/target.h"
#include "tests/support/support.h"

namespace ember::fuzz {
namespace {

namespace fs = std::filesystem;
using namespace media;

/// Each file of an input follows this and its name, on a line of their own.
constexpr std::string_view fileMark = "\n=== ";
constexpr std::string_view sample = "The  keeper's 12 ﬁne e\xCC\x81\t東京 <s>[MASK]🫠\r\n";

void require(bool holds, std::string_view what) {
    if (!holds)
        fail(ErrorCode::Internal, std::string(what));
}

void exerciseOn(const TokenizerPtr& tokenizer, std::string_view text) {
    Progress progress;
    const Tokenized tokens = tokenizer->encodePair(text, text, progress);
    require(tokens.ids.size() == tokens.spans.size() && tokens.ids.size() == tokens.types.size(), "lengths differ");
    for (const auto& [begin, end, which] : tokens.spans)
        require(begin <= end && end <= text.size() && isValidUtf8(text.substr(begin, end - begin)), "a span is wrong");
    require(isValidUtf8(tokenizer->decode(tokens.ids, false)), "the decoded text is not UTF-8");
    TextStream stream(tokenizer, {});
    for (const TokenId id : std::span(tokens.ids).first(std::min<std::size_t>(tokens.ids.size(), 256)))
        require(isValidUtf8(stream.add(id)) && isValidUtf8(tokenizer->piece(id)), "a piece is not UTF-8");
    require(isValidUtf8(stream.finish()), "the end of a stream is not UTF-8");
}

std::vector<fs::path> folders() {
    std::vector<fs::path> found(fs::directory_iterator(test::fixture("tokenizers")), {});
    std::ranges::sort(found);
    return found;
}

Inputs fileSeeds() {
    Inputs seeds = filesIn(test::fixture("tokenizers"), {".gguf"});
    for (const fs::path& folder : folders()) {
        std::string seed;
        for (const char* name : {"tokenizer.json", "vocab.txt", "vocab.json", "merges.txt", "tokenizer_config.json"}) {
            if (exists(folder / name))
                seed.append(fileMark).append(name).append("\n").append(test::readFile(folder / name));
        }
        if (!seed.empty())
            seeds.push_back(seed);
    }
    return seeds;
}

/// The input is a GGUF, or else the files of a folder.
Snapshot modelIn(const Bytes& input) {
    if (!input.text().starts_with(fileMark))
        return test::openBytes(input, "model.gguf");
    return std::make_shared<const Model>(Model{.assets = Assets([input](std::string_view name) -> std::optional<Bytes> {
                                                   const std::string head = std::string(fileMark).append(name) + '\n';
                                                   const std::size_t found = input.text().find(head);
                                                   if (found == std::string_view::npos)
                                                       return std::nullopt;
                                                   const std::string_view rest =
                                                       input.text().substr(found + head.size());
                                                   return Bytes::copyOf(asBytes(rest.substr(0, rest.find(fileMark))));
                                               })});
}

void readFiles(const Bytes& input) {
    Progress progress;
    exerciseOn(tokenizerOf(*modelIn(input), progress), sample);
}

void encodeText(const Bytes& input) {
    static const std::vector<TokenizerPtr> tokenizers = [] {
        Progress progress;
        std::vector<TokenizerPtr> all;
        for (const std::string& seed : fileSeeds())
            all.push_back(tokenizerOf(*modelIn(Bytes::copyOf(asBytes(seed))), progress));
        return all;
    }();
    for (const TokenizerPtr& tokenizer : tokenizers)
        exerciseOn(tokenizer, input.text());
}

Inputs textSeeds() {
    return {std::string(sample), "the <end>  très bien </s>", "ﷺ İ \xE1\x84\x80\xE1\x85\xA1 ▁ ㍿ \xC2\xAD"};
}

}  // namespace

std::vector<Target> tokenizerTargets() {
    return {{"tokenizer", fileSeeds, readFiles}, {"tokenizer-text", textSeeds, encodeText}};
}

}  // namespace ember::fuzz
