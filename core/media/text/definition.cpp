#include "core/media/text/definition.h"

#include "core/media/text/text_limits.h"

#include <algorithm>

namespace ember::media::text {

void Definition::name(const std::string& role, std::string token) {
    std::erase_if(named, [&](const auto& entry) { return entry.first == role; });
    Limit{"named tokens", 1024}.check(named.size());
    if (!token.empty())
        named.emplace_back(role, std::move(token));
}

const std::string* Definition::tokenNamed(std::string_view role) const {
    const auto found = std::ranges::find(named, role, &decltype(named)::value_type::first);
    return found != named.end() ? &found->second : nullptr;
}

AddedToken addedTokenOf(const Step& stated, bool isSpecial) {
    isSpecial = isSpecial || stated.flag("special", false);
    if (stated.find("id") != nullptr)
        tokenCount.check(stated.number("id"));
    return {.content = stated.text("content"),
            .id = static_cast<Id>(stated.number("id", noId)),
            .isSpecial = isSpecial,
            .isNormalized = stated.flag("normalized", !isSpecial),
            .isSingleWord = stated.flag("single_word", false),
            .stripsLeft = stated.flag("lstrip", false),
            .stripsRight = stated.flag("rstrip", false)};
}

bool addMerge(std::string_view line, StringList& merges) {
    // The first half may be a space itself.
    const std::size_t space = line.find(' ', 1);
    if (space == std::string_view::npos)
        return false;
    mergeCount.check(merges.size() / 2 + 1);
    merges.add(line.substr(0, space));
    merges.add(line.substr(space + 1));
    return true;
}

Steps sentencePieceDecoders(bool stripsPrefix) {
    Steps steps{Step::parse("decoder", R"({"type": "Replace", "pattern": {"String": "▁"}, "content": " "})"),
                Step::parse("decoder", R"({"type": "ByteFallback"})"), Step::parse("decoder", R"({"type": "Fuse"})")};
    if (stripsPrefix)
        steps.push_back(Step::parse("decoder", R"({"type": "Strip", "content": " ", "start": 1, "stop": 0})"));
    return steps;
}

Steps byteLevelDecoders() {
    return {Step::parse("decoder", R"({"type": "ByteLevel"})")};
}

}  // namespace ember::media::text
