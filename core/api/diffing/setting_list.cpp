#include "core/api/diffing/setting_list.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/model/hub.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

namespace ember::api {
namespace {

constexpr std::size_t mostSettings = 5000;

/// Who wrote the file, and how a program is to call the model. So are the keys that start with an underscore.
constexpr std::string_view idleKeys = "transformers_version peft_version transformers.js_config name_or_path use_cache "
                                      "gradient_checkpointing output_attentions output_hidden_states return_dict "
                                      "inference_mode base_model_name_or_path trim_offsets";
/// Some releases write these out, and others leave them to their defaults.
constexpr std::string_view defaults = "attention_bias=false mlp_bias=false do_sample=false fuse_unk=false "
                                      "byte_fallback=false ignore_merges=false use_regex=true use_dora=false "
                                      "use_rslora=false lora_bias=false end_of_word_suffix= continuing_subword_prefix=";

bool isPlainList(const Node& node) {
    return node.isList() &&
           std::ranges::all_of(node.children, [](const Child& child) { return child.node->children.empty(); });
}

/// One text for 10000 and 10000.0, and for the orders of a set.
std::string spelled(const Node& node, std::string_view key) {
    if (const std::optional<double> number = realOf(&node))
        return formatExact(*number);
    if (!isPlainList(node))
        return node.scalar ? formatScalar(*node.scalar) : formatValue(node);
    std::vector<std::string> items;
    for (const Child& child : node.children)
        items.push_back(spelled(*child.node, {}));
    const bool isSet = key.ends_with("_modules") || key == "eos_token_id";
    if (isSet)
        std::ranges::sort(items);
    return key == "eos_token_id" && items.size() == 1 ? items.front() : '[' + join(items, ", ") + ']';
}

bool hasKeys(const Node* node) {
    return node != nullptr && (node->kind == NodeKind::Struct || (node->isList() && !isPlainList(*node)));
}

std::optional<std::string> statedIn(const Node* node, std::string_view key) {
    if (node == nullptr || node->kind == NodeKind::None)
        return std::nullopt;
    return spelled(*node, key);
}

}  // namespace

void SettingList::add(std::string path, std::optional<std::string> a, std::optional<std::string> b) {
    if (a == b)
        return;
    if (++m_count <= mostSettings)
        m_diff.fields.push_back({FieldChange::Part::Scalar, std::move(path), std::move(a), std::move(b)});
    else if (m_count == mostSettings + 1)
        note(fmt::format("Only the first {} settings that differ are listed.", formatExactCount(mostSettings)));
}

void SettingList::addTrees(const std::string& path, const Node* a, const Node* b, bool onlyShared) {
    const std::string key = path.substr(path.rfind('.') + 1);
    const auto valueOf = [&](const Node* node) { return hasKeys(node) ? std::nullopt : statedIn(node, key); };
    const std::optional<std::string> left = valueOf(a);
    const std::optional<std::string> right = valueOf(b);
    if ((left && right) || (!onlyShared && !isInWordList(key + '=' + left.value_or(right.value_or("")), defaults)))
        add(path, left, right);

    std::map<std::string_view, std::array<const Node*, 2>> members;
    for (const auto& [side, node] : {std::pair(0, a), std::pair(1, b)}) {
        for (const Child& child : hasKeys(node) ? std::span(node->children) : std::span<const Child>()) {
            const Node*& member = members[child.name][side];
            member = member != nullptr ? member : child.node.get();
        }
    }
    for (const auto& [name, sides] : members) {
        if (key == "label2id" || !(name.starts_with('_') || isInWordList(name, idleKeys)))
            addTrees(path + '.' + shortened(std::string(name)), sides[0], sides[1], onlyShared);
    }
}

void SettingList::addFiles(const Model& a, const Model& b, std::string_view name) {
    const Result<std::optional<Bytes>> left = attempt([&] { return hubFile(a, name); });
    const Result<std::optional<Bytes>> right = attempt([&] { return hubFile(b, name); });
    if (!left || !right) {
        m_diff.notes.push_back(
            warningThat(fmt::format("{} is not compared: {}.", name, (left ? right : left).error().cause)));
        return;
    }
    if (*left && *right && (*left)->text() == (*right)->text())
        return;
    const auto sizeIn = [](const std::optional<Bytes>& file, std::string_view more) {
        return file ? std::optional(counted(file->size(), "byte").append(more)) : std::nullopt;
    };
    add(std::string(name), sizeIn(*left, ""), sizeIn(*right, *left ? " of other content" : ""));
}

}  // namespace ember::api
