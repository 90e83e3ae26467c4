#include "core/api/diffing/setting_changes.h"

#include "core/api/diffing/tokenizer_changes.h"
#include "core/base/text.h"
#include "core/base/text_file.h"
#include "core/mapping/adapters.h"
#include "core/mapping/hub/folder_config.h"
#include "core/mapping/hub/hub_view.h"
#include "core/media/chat/chat_template.h"
#include "core/model/hub.h"

#include <fmt/format.h>

#include <algorithm>

namespace ember::api {
namespace {

using hub::ConfigObject;

bool isGguf(const Model& model) {
    return findChild(model.metadata, "general.architecture") != nullptr;
}

/// Empty where there is no such file.
ConfigObject objectIn(const Model& model, const std::string& name) {
    const std::optional<Bytes> bytes = isGguf(model) ? std::nullopt : hubFile(model, name);
    return bytes ? ConfigObject(hub::parseConfig(decodeText(*bytes).text())->children) : ConfigObject();
}

/// In one spelling for all releases of transformers, with what the view leaves out as it does not run it.
ConfigObject configOf(const Model& model, const HubView& view) {
    ConfigObject stated = objectIn(model, "config.json");
    if (!isGguf(model) && stated.find("model_type") == nullptr)
        return stated;
    Children entries;
    const bool isComposite = stated.take("text_config") != nullptr;
    std::ranges::copy_if(stated.entries(), std::back_inserter(entries),
                         [&](const Child& entry) { return isComposite || entry.name.ends_with("_config"); });
    entries.insert(entries.end(), view.config->children.begin(), view.config->children.end());
    ConfigObject config(entries);
    config.setDefault("dtype", config.take("torch_dtype"));
    const std::uint64_t heads = unsignedOf(config.find("num_attention_heads")).value_or(0);
    if (const auto width = unsignedOf(config.find("hidden_size")); width && heads > 0) {
        config.setDefault("head_dim", scalarNode(*width / heads));
        config.setDefault("num_key_value_heads", scalarNode(heads));
    }
    return config;
}

/// What a GGUF and its folder state alike: numbers, in the precision of a GGUF, and the plain kinds of RoPE. The rest
/// goes by llama.cpp's families, such as "llama" for Mistral, or has become a tensor.
NodePtr asGgufHasIt(const Node& config) {
    const std::string* type = textOf(config.find("model_type"));
    Children kept;
    for (const auto& [key, node] : config.children) {
        // The converter cuts off the positions that a RoBERTa skips.
        if (key == "max_position_embeddings" && type != nullptr && type->ends_with("roberta"))
            continue;
        const std::optional<double> number = realOf(node.get());
        if (node->kind == NodeKind::Struct)
            kept.push_back({key, asGgufHasIt(*node)});
        else if (number && key != "vocab_size" && !key.ends_with("_token_id"))
            kept.push_back({key, scalarNode(parseNumber<double>(fmt::format("{}", float(*number))).value_or(*number))});
        else if (key == "rope_type" && isOneOf(formatValue(*node), {"default", "linear", "yarn"}))
            kept.push_back({key, node});
    }
    return groupNode(NodeKind::Struct, std::move(kept));
}

/// `read` gives the settings in a model's file of that stem. Where it fails, the two files' bytes are compared.
void addFile(const Model& a, const Model& b, const std::string& stem, SettingList& list,
             const std::function<NodePtr(const Model&, const std::string& file)>& read, bool onlyShared = false) {
    const std::string file = stem + ".json";
    const Result<> outcome =
        attempt([&] { list.addTrees(stem, read(a, file).get(), read(b, file).get(), onlyShared); });
    if (!outcome)
        list.addFiles(a, b, file);
}

NodePtr wholeFile(const Model& model, const std::string& file) {
    return objectIn(model, file).node();
}

void addFolderFiles(const Model& a, const Model& b, SettingList& list) {
    addFile(a, b, "generation_config", list, [&](const Model& model, const std::string& file) {
        // transformers takes these from config.json where the file is absent.
        ConfigObject own = objectIn(model, file);
        const ConfigObject other = objectIn(&model == &a ? b : a, file);
        const bool isAbsent = own.entries().empty();
        for (const char* key : {"bos_token_id", "eos_token_id", "pad_token_id", "decoder_start_token_id"}) {
            if (isAbsent && other.find(key) != nullptr)
                own.set(key, objectIn(model, "config.json").take(key));
        }
        return own.node();
    });
    for (const char* stem : {"preprocessor_config", "processor_config", "sentence_bert_config"})
        addFile(a, b, stem, list, wholeFile);
}

/// The keys of tokenizer_config.json that are not part of a tokenizer as we read it.
NodePtr callSettings(const Model& model, const std::string& file) {
    ConfigObject stated = objectIn(model, file);
    ConfigObject kept;
    for (const char* key : {"model_max_length", "add_bos_token", "add_eos_token", "padding_side", "truncation_side"})
        kept.set(key, stated.take(key));
    for (const char* key : {"padding_side", "truncation_side"})
        kept.setDefault(key, scalarNode(std::string("right")));
    return kept.node();
}

void addChatTemplates(const Model& a, const Model& b, SettingList& list) {
    const auto spelled = [](const media::ChatTemplate* chat) -> std::optional<std::string> {
        if (chat == nullptr)
            return std::nullopt;
        // Jinja drops the last line break.
        return chat->text.substr(0, chat->text.size() - (chat->text.ends_with('\n') ? 1 : 0));
    };
    const Result<> outcome = attempt([&] {
        const std::optional<media::ChatTemplate> left = media::chatTemplateOf(a);
        const std::optional<media::ChatTemplate> right = media::chatTemplateOf(b);
        list.add("chat_template", spelled(left ? &*left : nullptr), spelled(right ? &*right : nullptr));
        list.add("chat_template_for_tools", spelled(left ? left->forTools.get() : nullptr),
                 spelled(right ? right->forTools.get() : nullptr));
    });
    if (!outcome && (isGguf(a) || isGguf(b)))
        list.note(fmt::format("The chat templates are not compared: {}.", outcome.error().cause));
    else if (!outcome) {
        for (const char* name : {"chat_template.jinja", "chat_template.json", "tokenizer_config.json"})
            list.addFiles(a, b, name);
    }
}

void addTextSettings(const Model& a, const Model& b, SettingList& list, Progress& progress) {
    const bool areFolders = !isGguf(a) && !isGguf(b);
    const bool inA = media::hasTokenizer(a);
    if (inA != media::hasTokenizer(b)) {
        if (list.crossesGguf)
            list.note(fmt::format("Only {} has a tokenizer, so it is not compared.", inA ? 'A' : 'B'));
        else
            list.add("tokenizer", inA ? std::optional("a tokenizer") : std::nullopt,
                     inA ? std::nullopt : std::optional("a tokenizer"));
        return;
    }
    if (inA)
        addTokenizerChanges(a, b, list, progress);
    if (areFolders)
        addFile(a, b, "tokenizer_config", list, callSettings, true);
    addChatTemplates(a, b, list);
}

}  // namespace

void addSettingChanges(const Model& a, const Model& b, ModelDiff& diff, Progress& progress) {
    SettingList list(diff, isGguf(a) != isGguf(b));
    if (isAdapter(a) && isAdapter(b) && a.assets.json("adapter_config.json") && b.assets.json("adapter_config.json")) {
        addFile(a, b, "adapter_config", list, wholeFile);
        return;
    }
    const std::optional<HubView> viewA = hubViewOf(a);
    const std::optional<HubView> viewB = hubViewOf(b);
    if (!viewA || !viewB) {
        if (viewA || viewB)
            list.note(
                fmt::format("Only {} has a config, so settings and tokenizers are not compared.", viewA ? 'A' : 'B'));
        return;
    }
    // What a GGUF's metadata says of the model is compared below, with the folder's files.
    if (list.crossesGguf)
        std::erase_if(diff.fields, [](const FieldChange& field) {
            return field.part == FieldChange::Part::Metadata && !(field.a && field.b);
        });
    const auto read = [&](const Model& model, const std::string& /*file*/) {
        const NodePtr config = configOf(model, &model == &a ? *viewA : *viewB).node();
        return list.crossesGguf ? asGgufHasIt(*config) : config;
    };
    addFile(a, b, "config", list, read, list.crossesGguf);
    if (!isGguf(a) && !isGguf(b))
        addFolderFiles(a, b, list);
    addTextSettings(a, b, list, progress);
}

}  // namespace ember::api
