// Edits that bring in an adapter, or other models of the same base.
#include "core/edit/merge_edits.h"

#include "core/base/text.h"
#include "core/edit/merge_checks.h"
#include "core/edit/merge_methods.h"
#include "core/edit/scope.h"
#include "core/mapping/adapters.h"
#include "core/media/chat/chat_template.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace ember {
namespace {

using Type = Parameter::Type;

constexpr std::pair<std::string_view, std::string_view> methodsBySetting[] = {{"weights", "linear ties dare dare_ties"},
                                                                              {"t", "slerp"},
                                                                              {"density", "ties dare dare_ties"},
                                                                              {"lambda", "ties dare dare_ties"},
                                                                              {"seed", "dare dare_ties"}};

std::optional<DType> savedAs(const Arguments& arguments) {
    return arguments.has("saved_as") ? dtypeNamed(arguments.text("saved_as")) : std::nullopt;
}

/// A harm stays with the model until it is written.
void takeNotes(Draft& draft, const Diagnostics& notes) {
    for (const Diagnostic& note : notes)
        (note.severity == Severity::Error ? draft.model.guesses : draft.notes).push_back(note);
}

/// The adapter's files for its template and its special tokens, and with `withVocabulary` those for all tokens.
Assets withTokenizerOf(const Assets& base, const Assets& adapter, bool withTemplate, bool withVocabulary) {
    const bool hasSettings = adapter.read("tokenizer_config.json").has_value();
    return Assets([=](std::string_view name) {
        const bool isTemplate = name.starts_with("chat_template.") || name.starts_with("additional_chat_templates/");
        const bool isSetting = isInWordList(name, "tokenizer_config.json special_tokens_map.json");
        const bool isVocabulary = isInWordList(name, "tokenizer.json added_tokens.json");
        if ((isTemplate && withTemplate) || (isSetting && hasSettings) || (isVocabulary && withVocabulary))
            return adapter.read(name);
        return base.read(name);
    });
}

/// An adapter that was saved with more tokens or another chat template works only with those.
Model adapted(Draft& draft, const Model& adapter, const AdapterUse& use, Diagnostics& notes) {
    const bool isGguf = findChild(draft.model.metadata, "general.architecture") != nullptr;
    const std::optional<std::size_t> tokens = requireSameVocabulary(
        draft.model, adapter, notes, draft.progress, isGguf ? AddedTokens::Refused : AddedTokens::Allowed);
    Model model = withAdapter(draft.model, adapter, notes, draft.progress, use);
    if (tokens) {
        const std::uint64_t rows = unsignedOf(WeightTable(model).config().find("vocab_size")).value_or(0);
        if (rows < *tokens)
            refuse(fmt::format("the adapter's tokenizer has {}, and it brings no embedding with as many rows",
                               counted(*tokens, "token")),
                   "Save the adapter again with save_embedding_layers=True.");
    }
    // The files beside an adapter in GGUF are not its own.
    const std::optional<media::ChatTemplate> theirs =
        hasText(adapter.metadata, "general.type", "adapter") ? std::nullopt : media::chatTemplateOf(adapter);
    const std::optional<media::ChatTemplate> ours = media::chatTemplateOf(draft.model);
    const bool hasOwnTemplate = theirs && (!ours || ours->text != theirs->text);
    if (!tokens && !hasOwnTemplate)
        return model;
    notes.push_back(noteThat(
        fmt::format("The result has the adapter's {}.", tokens ? "tokenizer, which adds tokens" : "chat template")));
    if (!isGguf) {
        model.assets = withTokenizerOf(model.assets, adapter.assets, theirs.has_value(), tokens.has_value());
        return model;
    }
    constexpr std::string_view key = "tokenizer.chat_template";
    std::erase_if(model.metadata, [&](const Child& entry) { return entry.name == key; });
    model.metadata.push_back({std::string(key), scalarNode(theirs.value().text)});
    return model;
}

void applyAdapter(Draft& draft, const Arguments& arguments) {
    const Snapshot adapter = openOther(draft, arguments, arguments.text("file"));
    Diagnostics notes;
    draft.model = adapted(draft, *adapter, {arguments.number("strength"), savedAs(arguments)}, notes);
    takeNotes(draft, notes);
}

std::vector<float> weightsFor(const Arguments& arguments, MergeMethod method, std::size_t others) {
    const bool isLinear = method == MergeMethod::Linear;
    const std::size_t count = isLinear ? others + 1 : others;
    std::vector<double> weights(count, method == MergeMethod::Ties ? 1 : 1 / static_cast<double>(count));
    if (arguments.has("weights"))
        weights = parseWeights(arguments.text("weights"));
    if (weights.size() != count)
        refuse(fmt::format("this merge takes {}, not {}", counted(count, "weight"), weights.size()),
               isLinear ? "Give one for each model, the base's first." : "Give one for each model but the base.");
    const double sum = isLinear ? std::accumulate(weights.begin(), weights.end(), 0.0) : 1;
    if (std::abs(sum) < 1e-8)
        refuse("the weights add up to zero, and a linear merge divides by their sum");
    std::vector<float> shares(count);
    std::ranges::transform(weights, shares.begin(), [sum](double weight) { return static_cast<float>(weight / sum); });
    return shares;
}

MergeSettings settingsOf(const Arguments& arguments, std::size_t others) {
    const std::string& name = arguments.text("method");
    MergeSettings settings;
    settings.method =
        static_cast<MergeMethod>(std::ranges::find(mergeMethodNames, name) - std::begin(mergeMethodNames));
    for (const auto& [setting, methods] : methodsBySetting) {
        if (arguments.has(setting) && !isInWordList(name, methods))
            refuse(fmt::format("the method {} takes no '{}'", name, setting),
                   "Leave it out, or choose another method.");
    }
    if (others == 0)
        refuse("there is no model to merge with");
    if (settings.method == MergeMethod::Slerp && others != 1)
        refuse(fmt::format("SLERP merges two models, not {}", others + 1),
               "Merge them in steps, or choose another method.");
    settings.weights = weightsFor(arguments, settings.method, others);
    if (arguments.has("t"))
        settings.t = arguments.number("t");
    if (arguments.has("density"))
        settings.density = arguments.number("density");
    if (arguments.has("lambda"))
        settings.lambda = static_cast<float>(arguments.number("lambda"));
    if (arguments.has("seed"))
        settings.seed = sizeFrom(arguments.integer("seed"), "seed");
    if (settings.t < 0 || settings.t > 1)
        refuse("'t' must lie from 0 to 1");
    if (settings.density <= 0 || settings.density > 1)
        refuse("'density' must be above 0 and at most 1");
    if (!std::isfinite(settings.lambda))
        refuse("'lambda' is too large");
    return settings;
}

void merge(Draft& draft, const Arguments& arguments) {
    const Texts& files = arguments.texts("files");
    const MergeSettings settings = settingsOf(arguments, files.size());
    if (isAdapter(draft.model))
        refuse("the base is an adapter", "Give the whole model first, and its adapters after it.");
    Diagnostics notes;
    std::vector<Snapshot> others;
    for (const std::string& file : files) {
        const Snapshot other = openOther(draft, arguments, file, others.size());
        if (!isAdapter(*other)) {
            others.push_back(inLayoutOf(draft, other));
            continue;
        }
        requireSameVocabulary(draft.model, *other, notes, draft.progress);
        others.push_back(std::make_shared<const Model>(
            withAdapter(draft.model, *other, notes, draft.progress, {.savedAs = DType::F32})));
    }
    const WeightTable::Names names = namesFor(draft.model, others);
    WeightTable weights(draft.model, names);
    std::vector<std::map<std::string, Tensor>> counterparts;
    counterparts.reserve(others.size());
    for (const Snapshot& other : others)
        counterparts.push_back(counterpartsOf(weights, WeightTable(*other, names), notes, draft.progress));

    std::map<std::pair<std::vector<const ElementSource*>, Shape>, Tensor> merged;  // what is tied in all stays tied
    for (const Child& entry : weights.entries()) {
        if (!isMerged(entry))
            continue;
        std::vector<Tensor> terms{entry.node->tensor.value()};
        if (!terms.front().hasValues())
            refuse(fmt::format("the values of '{}' are not available", printable(entry.name)));
        decltype(merged)::key_type key{{terms.front().source().get()}, terms.front().shape()};
        for (const std::map<std::string, Tensor>& other : counterparts) {
            terms.push_back(other.at(entry.name));
            key.first.push_back(terms.back().source().get());
        }
        weights.set(entry.name, merged.try_emplace(key, mergedTensor(terms, settings, entry.name)).first->second);
    }
    draft.model = weights.result(savedAs(arguments), notes);
    takeNotes(draft, notes);
}

Parameter setting(std::string name, std::string label, Type type, std::string help) {
    return {
        .name = std::move(name), .label = std::move(label), .type = type, .optional = true, .help = std::move(help)};
}

}  // namespace

bool mergeMethodTakes(std::string_view method, std::string_view parameter) {
    return std::ranges::all_of(methodsBySetting, [&](const auto& setting) {
        return setting.first != parameter || isInWordList(method, setting.second);
    });
}

std::vector<double> parseWeights(std::string text) {
    std::ranges::replace(text, ',', ' ');
    std::vector<double> weights;
    for (const std::string_view word : split(text, ' ')) {
        if (word.empty())
            continue;
        weights.push_back(parseNumber<double>(word).value_or(NAN));
        if (!(std::abs(weights.back()) < 1e9))
            refuse(fmt::format("'{}' is no weight", printable(word)), "Write the weights like 0.7,0.3.");
    }
    return weights;
}

std::vector<EditKind> mergeEdits() {
    const Parameter savedAs{.name = "saved_as",
                            .label = "To be saved as",
                            .optional = true,
                            .choices = {"f16", "bf16", "f32", "f64"},
                            .hidden = true};
    return {
        {"apply_adapter",
         "Apply an Adapter",
         "Adds the changes of a PEFT LoRA adapter to the weights.",
         {{.name = "file",
           .label = "Adapter",
           .type = Type::File,
           .help = "Its folder, adapter_model.safetensors or GGUF."},
          {"strength", "Strength", Type::Number, 1.0, false, {}, "1 is as it was trained."},
          savedAs,
          unsavedParameter()},
         applyAdapter,
         summary("Apply {file}")},
        {"merge",
         "Merge with Models",
         "Merges this model, as the base, with others that have the same shapes and vocabulary.",
         {{.name = "files", .label = "Models", .type = Type::Files, .help = "A file or a folder on each line."},
          {.name = "method",
           .label = "Method",
           .fallback = std::string(mergeMethodNames[0]),
           .choices = Texts(std::begin(mergeMethodNames), std::end(mergeMethodNames))},
          setting("weights", "Weights", Type::Literal, "Equal by default. Only linear has one for the base, first."),
          setting("t", "t", Type::Number, "For SLERP, from 0 at the base to 1; 0.5 by default."),
          setting("density", "Density", Type::Number, "For TIES and DARE, the share kept; 0.5 by default."),
          setting("lambda", "Lambda", Type::Number, "For TIES and DARE, scales the change; 1 by default."),
          setting("seed", "Seed", Type::Integer, "For DARE; 0 by default."),
          savedAs,
          unsavedParameter()},
         merge,
         [](const Arguments& given) {
             return fmt::format("Merge with {} ({})", counted(given.texts("files").size(), "model"),
                                given.text("method"));
         }},
    };
}

}  // namespace ember
