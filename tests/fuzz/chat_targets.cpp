#include "core/api/generating/sampler.h"
#include "core/api/generating/speech.h"
#include "core/model/json_tree.h"
#include "tests/fuzz/target.h"
#include "tests/support/support.h"

#include <chrono>
#include <future>

namespace ember::fuzz {
namespace {

const Node& goldens() {
    static const NodePtr all = parseJsonTree(test::readFile(test::fixture("chat/goldens.json")));
    return *all;
}

Inputs templateSeeds() {
    Inputs seeds = filesIn(test::fixture("chat"), {".jinja"});
    for (const Child& each : goldens().find("cases")->children) {
        if (const std::string* text = textOf(each.node->find("template")))
            seeds.push_back(*text);
    }
    return seeds;
}

void renderTemplate(const Bytes& input) {
    const media::ChatTemplate chat{std::string(input.text())};
    const Node& conversation = *goldens().find("conversations")->find("answered");
    Progress progress;
    // An endless loop would take seconds to reach the limit on steps.
    auto done = std::async(std::launch::async, [&] { media::renderChat(chat, conversation, {}, progress); });
    if (done.wait_for(std::chrono::milliseconds(300)) == std::future_status::timeout)
        progress.cancel();
    done.get();
}

Inputs generationSeeds() {
    return {R"({"eos_token_id": [1, 2], "min_length": 3, "repetition_penalty": 1.2, "no_repeat_ngram_size": 2,
                "sequence_bias": [[[3, 4], 2.5]], "bad_words_ids": [[5]], "forced_bos_token_id": 3, "top_k": 0,
                "forced_eos_token_id": 1, "suppress_tokens": [6], "begin_suppress_tokens": [7], "top_p": 0.9, "min_p": 0.1})",
            R"({"eos_token_id": 8, "lang_to_id": {"<|en|>": 9, "<|de|>": 10}, "task_to_id": {"transcribe": 11},
                "no_timestamps_token_id": 12, "forced_decoder_ids": [[1, null], [2, 11]], "return_timestamps": true,
                "max_initial_timestamp_index": 2})"};
}

/// Writes a reply under the settings, from logits that never change.
void followGenerationConfig(const Bytes& input) {
    Model model;
    model.origin.file =
        scratchFile("generation/generation_config.json", input.span()).replace_filename("model.safetensors");
    model.assets = Assets::beside(model.origin.file);
    const api::GenerationConfig config = api::generationConfigOf(model, nullptr, nullptr, nullptr);
    std::vector<float> logits(100);
    for (std::size_t id = 0; id < logits.size(); ++id)
        logits[id] = static_cast<float>(id * 7 % 11) - 5;
    const api::Distribution next(logits, 10, nullptr);
    for (const double temperature : {0.0, 1.0}) {
        const bool hasTimestamps = config.speech.wantsTimestamps;
        media::TokenIds ids = api::speechPrompt(config, 0, "", hasTimestamps, [&] { return next.logits(); });
        const api::Stretch stretch{ids.size(), ids.size() + 12, hasTimestamps};
        api::Sampler sampler(config, {.temperature = temperature});
        while (ids.size() < stretch.end)
            ids.push_back(sampler.choose(next, ids, stretch, ids.size()));
    }
}

}  // namespace

std::vector<Target> chatTargets() {
    return {{"chat-template", templateSeeds, renderTemplate},
            {"generation-config", generationSeeds, followGenerationConfig}};
}

}  // namespace ember::fuzz
