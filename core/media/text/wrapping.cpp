#include "core/media/text/wrapping.h"

#include "core/base/text.h"
#include "core/media/text/text_limits.h"

#include <algorithm>

namespace ember::media::text {
namespace {

using Parts = std::vector<Wrapping::Part>;

constexpr Limit partCount{"tokens that a post-processor adds", 1024};

Id idIn(const Node* node, const Step& step, std::string_view key) {
    const std::optional<std::uint64_t> id = unsignedOf(node);
    if (!id)
        step.damaged(key, "made of tokens with their ids");
    tokenCount.check(*id);
    return static_cast<Id>(*id);
}

/// Version 1.0 has {"Sequence": {"id": "A"}} and {"SpecialToken": {"id": NAME}}, and 2.0 {"seq": "A"} and {"ids": […]}.
void addParts(const NodePtr& stated, const Step& step, std::string_view key, Parts& parts) {
    const Node* sequence = stated->find("Sequence");
    const Node* special = stated->find("SpecialToken");
    const Node* inner = sequence != nullptr ? sequence : special;
    const Step part("part of a template", inner != nullptr ? makeNode(*inner) : stated);
    const auto type = static_cast<std::int64_t>(part.number("type_id", 0) & UINT32_MAX);
    if (sequence != nullptr || part.find("seq") != nullptr) {
        const std::string name = part.text(sequence != nullptr ? "id" : "seq");
        if (name != "A" && (name != "B" || key != "pair"))
            step.damaged(key, key == "pair" ? "made of the sequences A and B" : "made of the sequence A");
        parts.push_back({.text = name == "A" ? 0 : 1, .type = type});
        return;
    }
    const Node* tokens = step.find("special_tokens");
    const Node* holder = special == nullptr  ? stated.get()
                         : tokens != nullptr ? tokens->find(part.text("id"))
                                             : nullptr;
    const Node* ids = holder != nullptr ? holder->find("ids") : nullptr;
    if (ids == nullptr || !ids->isList())
        step.damaged(key, "made of tokens with their ids");
    for (const Child& id : ids->children)
        parts.push_back({.id = idIn(id.node.get(), step, key), .type = type});
}

Parts templateOf(const Step& step, std::string_view key) {
    Parts parts;
    partCount.check(step.list(key).size());
    for (const Child& stated : step.list(key)) {
        addParts(stated.node, step, key, parts);
        partCount.check(parts.size());
    }
    const auto countOf = [&](std::uint8_t text) { return std::ranges::count(parts, text, &Wrapping::Part::text); };
    if (countOf(0) != 1 || countOf(1) != (key == "pair" ? 1 : 0))
        step.damaged(key, "a template that has each of its sequences once");
    return parts;
}

Wrapping addedBy(const Step& step) {
    if (step.type() == "TemplateProcessing")
        return {templateOf(step, "single"), step.find("pair") != nullptr ? templateOf(step, "pair") : Wrapping().pair};
    const auto idOf = [&](std::string_view key) { return idIn(findChild(step.list(key), "1"), step, key); };
    return (step.type() == "BertProcessing" ? bertWrapping : robertaWrapping)(idOf("cls"), idOf("sep"));
}

}  // namespace

Wrapping wrappingOf(const Steps& postProcessors) {
    Wrapping wrapping;
    bool addsTokens = false;
    for (const Step& step : postProcessors) {
        if (isOneOf(step.type(), {"TemplateProcessing", "BertProcessing", "RobertaProcessing"})) {
            if (std::exchange(addsTokens, true))
                step.with("type", scalarNode("Sequence with a second " + std::string(step.type()))).refuse();
            Wrapping added = addedBy(step);
            wrapping.single = std::move(added.single);
            wrapping.pair = std::move(added.pair);
        } else if (step.type() != "ByteLevel") {
            step.refuse();
        }
        if (isOneOf(step.type(), {"ByteLevel", "RobertaProcessing"}) && step.flag("trim_offsets", true)) {
            wrapping.trimsSpans = true;
            wrapping.keepsPrefixSpace = step.flag("add_prefix_space", true);
        }
    }
    return wrapping;
}

Wrapping plainWrapping(Id start, Id end) {
    const auto around = [&](std::uint8_t text) {
        Parts parts{{.id = start, .type = text}, {.text = text, .type = text}, {.id = end, .type = text}};
        std::erase_if(parts, [](const Wrapping::Part& part) { return !part.text && part.id == noId; });
        return parts;
    };
    Wrapping wrapping{around(0), around(0)};
    std::ranges::copy(around(1), std::back_inserter(wrapping.pair));
    return wrapping;
}

Wrapping bertWrapping(Id start, Id separator) {
    return {{{.id = start}, {.text = 0}, {.id = separator}},
            {{.id = start}, {.text = 0}, {.id = separator}, {.text = 1, .type = 1}, {.id = separator, .type = 1}}};
}

Wrapping robertaWrapping(Id start, Id separator) {
    return {{{.id = start}, {.text = 0}, {.id = separator}},
            {{.id = start}, {.text = 0}, {.id = separator}, {.id = separator}, {.text = 1}, {.id = separator}}};
}

}  // namespace ember::media::text
