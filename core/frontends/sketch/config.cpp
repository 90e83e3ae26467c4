#include "core/frontends/sketch/config.h"

#include "core/base/limits.h"
#include "core/base/text.h"
#include "core/frontends/architectures/harmless_settings.h"
#include "core/frontends/sketch/tokens.h"
#include "core/model/hub.h"
#include "core/model/tree.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace ember::sketch {
namespace {

constexpr Limit labelCount{"labels in a config", 1'000'000};

std::string spelled(const Item& value) {
    if (const Word* word = value.as<Word>())
        return inQuotes(shortened(word->text));
    if (const Number* number = value.as<Number>())
        return formatExact(number->value);
    if (const List* list = value.as<List>()) {
        std::vector<std::string> entries;
        for (const Item& entry : *list->items)
            entries.push_back(spelled(entry));
        return '[' + listSome(entries, 4) + ']';
    }
    return value.isNone() ? "null" : value.as<bool>() != nullptr ? value.describe() : "{…}";
}

NodePtr nodeOf(const Item& value) {
    if (const Number* number = value.as<Number>())
        return number->isWhole ? scalarNode(static_cast<std::int64_t>(number->value)) : scalarNode(number->value);
    if (const Word* word = value.as<Word>())
        return scalarNode(word->text);
    if (const List* list = value.as<List>()) {
        std::vector<NodePtr> entries;
        for (const Item& entry : *list->items)
            entries.push_back(nodeOf(entry));
        return listNode(NodeKind::Vec, std::move(entries));
    }
    return value.as<bool>() != nullptr ? scalarNode(*value.as<bool>()) : noneNode();
}

}  // namespace

const std::string* taskOf(const HubView& view) {
    const Node* names = view.config->find("architectures");
    return names != nullptr && !names->children.empty() ? textOf(names->children.front().node.get()) : nullptr;
}

Item Config::readIfAny(const std::string& key) {
    m_known.insert(key);
    if (key == "model_type")
        return Word{m_view.modelType, key};
    if (const std::string* task = taskOf(m_view); key == "task")
        return m_readings["architectures"] = Word{task != nullptr ? *task : "", "architectures"};
    const Node* stated = m_view.config->find(key);
    const auto fallback = m_defaults.find(key);
    return m_readings[key] =
               stated == nullptr && fallback != m_defaults.end() ? fallback->second : itemOfSetting(stated, key);
}

Item Config::read(const Settings& owner, const std::string& key) {
    if (!owner.path.empty()) {
        const std::string path = childPath(owner.path, key);
        m_readings.erase(owner.path);
        return m_readings[path] = itemOfSetting(owner.node->find(key), path);
    }
    if (owner.node->find(key) == nullptr && !m_defaults.contains(key) && key != "task" && key != "model_type")
        fail(ErrorCode::InvalidArgument, fmt::format("the config has no '{}'", printable(key)),
             fmt::format("A default is declared as in: config {}=none", printable(key)));
    return readIfAny(key);
}

std::vector<std::string> Config::takeReadings() {
    std::vector<std::string> texts;
    for (const auto& [key, value] : std::exchange(m_readings, {}))
        texts.push_back(fmt::format("{} = {}", printable(key), spelled(value)));
    return texts;
}

Diagnostics Config::audit() const {
    // transformers lets this make any decoder see ahead.
    if (truthOf(m_view.config->find("is_causal")) == false && !m_known.contains("is_causal"))
        fail(ErrorCode::Unsupported, "the config has is_causal = false, which is not implemented");
    const bool hasCode = m_view.config->find("auto_map") != nullptr;
    std::vector<std::string> unknown;
    for (const auto& [key, node] : m_view.config->children) {
        const bool isOff = node->kind == NodeKind::None || (truthOf(node.get()) == false && !hasCode);
        if (!isOff && !m_known.contains(key) && !m_defaults.contains(key) && !isHarmlessSetting(key))
            unknown.push_back(printable(key));
    }
    if (unknown.empty())
        return {};
    if (hasCode)
        fail(ErrorCode::Unsupported,
             fmt::format("the model comes with Python code of its own, and its config has {}, which is not implemented",
                         listSome(unknown, 8)),
             "If those have no effect, name them after 'ignore' in a copy of the architecture.");
    return {warningThat(
        fmt::format("The config has {}, which the architecture {} does not have. As in transformers, {} no effect.",
                    listSome(unknown, 8), printable(m_view.modelType), unknown.size() == 1 ? "it has" : "they have"))};
}

NodePtr Config::withDefaults() const {
    Children entries = m_view.config->children;
    for (const auto& [key, value] : m_defaults) {
        if (m_view.config->find(key) == nullptr)
            entries.push_back({key, nodeOf(value)});
    }
    return groupNode(NodeKind::Struct, std::move(entries));
}

std::string Config::title() const {
    const std::string* task = taskOf(m_view);
    return printable(task != nullptr ? *task : m_view.modelType);
}

std::vector<std::string> Config::labels() const {
    std::vector<std::string> found;
    const Node* names = m_view.config->find("id2label");
    if (names == nullptr)
        return found;
    for (const auto& [key, node] : names->children) {
        const std::optional<std::uint64_t> index = parseIndex(key);
        if (const std::string* text = textOf(node.get()); index && text != nullptr) {
            labelCount.check(*index);
            found.resize(std::max<std::size_t>(found.size(), *index + 1));
            found[*index] = printable(*text);
        }
    }
    return found;
}

std::map<std::string, std::uint64_t> Config::usualSizesFor(const std::vector<Value>& inputs) {
    const auto sizeOf = [&](const char* key, std::uint64_t usual) {
        const Item value = readIfAny(key);
        const Number* number = value.as<Number>();
        return number != nullptr && number->value >= 1 ? static_cast<std::uint64_t>(std::min(number->value, 1e6))
                                                       : usual;
    };
    std::map<std::string, std::uint64_t> sizes;
    for (const Value& input : inputs) {
        for (const Dimension& axis : input.type.shape.value_or(std::vector<Dimension>())) {
            if (axis.symbol.ends_with("sequence"))
                sizes[axis.symbol] = 8;
            else if (axis.symbol == "height" || axis.symbol == "width")
                sizes[axis.symbol] = sizeOf("image_size", 224);
        }
    }
    return sizes;
}

}  // namespace ember::sketch
