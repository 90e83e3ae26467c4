#include "core/media/text/step.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/media/text/text_limits.h"
#include "core/media/text/unicode.h"
#include "core/model/hub.h"
#include "core/model/json_tree.h"

#include <fmt/format.h>

namespace ember::media::text {
namespace {

constexpr auto savingAnew = "Download the tokenizer again, or save it anew with transformers.";

}  // namespace

Step::Step(std::string_view role, NodePtr settings) : m_role(role), m_settings(std::move(settings)) {
    if (m_settings->kind != NodeKind::Struct)
        fail(ErrorCode::Corrupt, fmt::format("the {} is not an object", role), savingAnew);
}

Step Step::parse(std::string_view role, std::string_view json) {
    return {role, parseJsonTree(json)};
}

std::string_view Step::type() const {
    const std::string* type = textOf(find("type"));
    return type != nullptr ? *type : std::string_view();
}

const Node* Step::find(std::string_view key) const {
    const Node* value = m_settings->find(key);
    return value != nullptr && value->kind != NodeKind::None ? value : nullptr;
}

bool Step::flag(std::string_view key, std::optional<bool> usual) const {
    const std::optional<bool> value = find(key) != nullptr ? truthOf(find(key)) : usual;
    if (!value)
        damaged(key, "true or false");
    return *value;
}

std::uint64_t Step::number(std::string_view key, std::optional<std::uint64_t> usual) const {
    const std::optional<std::uint64_t> value = find(key) != nullptr ? unsignedOf(find(key)) : usual;
    if (!value)
        damaged(key, "a whole number of zero or more");
    return *value;
}

std::string Step::text(std::string_view key, std::optional<std::string_view> usual) const {
    if (const std::string* value = textOf(find(key)))
        return *value;
    if (find(key) != nullptr || !usual)
        damaged(key, "a string");
    return std::string(*usual);
}

std::string Step::character(std::string_view key) const {
    std::string value = text(key);
    if (value.empty() || characterSize(value[0]) != value.size())
        damaged(key, "one character");
    return value;
}

const Children& Step::list(std::string_view key) const {
    const Node* value = find(key);
    if (value == nullptr || !value->isList())
        damaged(key, "a list");
    return value->children;
}

Step Step::with(std::string_view key, NodePtr value) const {
    Children settings = m_settings->children;
    settings.insert(settings.begin(), {std::string(key), std::move(value)});
    return {m_role, groupNode(NodeKind::Struct, std::move(settings))};
}

void Step::damaged(std::string_view key, std::string_view expected) const {
    fail(ErrorCode::Corrupt,
         fmt::format("'{}' of the {}{}{} has to be {}", key, shortened(std::string(type())), type().empty() ? "" : " ",
                     m_role, expected),
         savingAnew);
}

void Step::refuse(std::string_view key) const {
    if (key.empty() && type().empty())
        damaged("type", "a string");
    const std::string name = shortened(std::string(type()));
    fail(ErrorCode::Unsupported,
         key.empty() ? fmt::format("the {} '{}' is not implemented", m_role, name)
                     : fmt::format("{} = {} of the {} {} is not implemented", key,
                                   find(key) != nullptr ? shortened(formatValue(*find(key))) : "null", name, m_role),
         "Tokenize the text with another program, and give the model its ids.");
}

Steps stepsOf(std::string_view role, const Node* node, std::string_view key) {
    if (node == nullptr || node->kind == NodeKind::None)
        return {};
    const Step step(role, makeNode(*node));
    if (step.type() != "Sequence")
        return {step};
    Steps steps;
    for (const Child& member : step.list(key)) {
        for (Step& inner : stepsOf(role, member.node.get(), key))
            steps.push_back(std::move(inner));
        stepCount.check(steps.size());
    }
    return steps;
}

}  // namespace ember::media::text
