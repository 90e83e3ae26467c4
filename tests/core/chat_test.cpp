// Chat templates, the choice of tokens, and the Generator. tests/interop/chat_cases.py writes the goldens.
#include "core/api/generating/sampler.h"
#include "core/api/generating/speech.h"
#include "core/model/json_tree.h"
#include "tests/support/support.h"

#include <cmath>
#include <numeric>
#include <random>

using namespace ember;
using namespace ember::test;
using media::TokenIds;

namespace {

Result<std::string> render(const std::string& text, const Node& conversation) {
    const std::vector<std::pair<std::string, std::string>> tokens{{"bos_token", "<s>"}, {"eos_token", "</s>"}};
    Progress progress;
    return attempt([&] { return media::renderChat({text, "chat.jinja"}, conversation, tokens, progress); });
}

Result<std::string> render(const std::string& text) {
    return render(text, *parseJsonTree(R"([{"role": "user", "content": "Hi"}])"));
}

template <typename T>
std::string failureOf(const Result<T>& result) {
    return result ? "no failure" : result.error().message();
}

std::string repeated(const std::string& text, std::size_t count) {
    std::string result;
    while (count-- > 0)
        result += text;
    return result;
}

TokenIds replyIdsOf(const api::Reply& reply) {
    const TokenIds all = reply.ids();
    return {all.begin() + std::ssize(reply.promptIds), all.end()};
}

}  // namespace

class ChatTest : public QObject {
    Q_OBJECT

    Progress m_progress;

    /// A model with these files beside it.
    static Snapshot modelIn(const TempFolder& folder, const std::map<std::string, std::string>& files) {
        for (const auto& [name, content] : files)
            folder.write(name, content);
        save(modelOf({{"weight", counting({2})}}, Layout::PyTorch), folder / "model.safetensors");
        return open(folder / "model.safetensors");
    }

    api::Generator tinyGenerator() {
        const Snapshot model = open(fixture("hub/llama/model.safetensors"));
        return {api::forward(model, {}, api::ForwardSearch::Needed, m_progress), {}, m_progress};
    }

private slots:
    void textsEqualThoseOfTransformers() {
        const NodePtr goldens = parseJsonTree(readFile(fixture("chat/goldens.json")));
        QVERIFY(goldens->find("cases")->children.size() > 70);
        for (const auto& [index, each] : goldens->find("cases")->children) {
            const std::string* file = textOf(each->find("file"));
            const std::string text =
                file != nullptr ? readFile(fixture("chat/" + *file)) : *textOf(each->find("template"));
            const Result<std::string> actual =
                render(text, *goldens->find("conversations")->find(*textOf(each->find("conversation"))));
            if (const std::string* expected = textOf(each->find("text")))
                QCOMPARE(actual ? *actual : failureOf(actual), *expected);
            else
                QVERIFY2(!actual && actual.error().place.starts_with("line "), text.c_str());
        }
    }

    void whatWeLackIsRefusedWithItsLine() {
        for (const std::string text :
             {"{{ [] | groupby('a') }}", "{{ 'a'.swapcase() }}", "{{ 2 ** 64 }}", "{{ range(2) }}",
              "{% for a in [] recursive %}{% endfor %}", "{% import 'a' as a %}", "{{ joiner() }}"}) {
            const Result<std::string> result = render("a\r\nb\n" + text);
            QVERIFY_CONTAINS(failureOf(result), "chat.jinja, line 3, column ");
            QCOMPARE(result.error().code, ErrorCode::Unsupported);
        }
        QVERIFY_CONTAINS(failureOf(render("{{ raise_exception('No ' ~ messages[0].role) }}")), "No user");
    }

    void limitsEndWhatWouldNotEnd() {
        const std::string loop = "{% set ns = namespace(a='a', b=[]) %}{% for i in range(99999) %}";
        for (const std::string& text :
             {std::string("{% macro f(n) %}{{ f(n - 1) ~ f(n - 1) if n }}{% endmacro %}{{ f(50) }}"),
              loop + "{% set ns.a = ns.a ~ ns.a %}{% endfor %}", loop + "{% set ns.b = [ns.b] %}{% endfor %}",
              loop + "{{ 'a' * 1000 }}{% endfor %}",
              "{% set text = 'a' * 1000 * 8000 %}" + loop + "{% set ns.b = ns.b + [text ~ i] %}{% endfor %}",
              std::string("{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}"), std::string("{{ range(10 ** 9) }}"),
              "{{ " + repeated("(", 9999) + repeated(")", 9999) + " }}", "{{ 1" + repeated(" + 1", 9999) + " }}",
              "{{ " + repeated("not ", 9999) + "1 }}", repeated("{% if a %}", 9999), repeated("a", 1 << 21)}) {
            const Result<std::string> result = render(text);
            QVERIFY2(!result && result.error().code == ErrorCode::LimitExceeded, text.substr(0, 160).c_str());
        }
        QCOMPARE(render("{{ messages[0].content }}").value_or(""), "Hi");
    }

    void aTemplateIsFoundWhereTransformersLooks() {
        const TempFolder folder;
        QVERIFY(!media::chatTemplateOf(*modelIn(folder, {})));
        QCOMPARE(media::chatTemplateFor(*modelIn(folder, {{"chat_template.json", R"({"chat_template": "a"})"}})).text,
                 "a");
        const media::ChatTemplate named = media::chatTemplateFor(*modelIn(
            folder,
            {{"tokenizer_config.json",
              R"({"chat_template": [{"name": "tool_use", "template": "t"}, {"name": "default", "template": "d"}]})"}}));
        for (const auto& [tools, text] : {std::pair("null", "d"), std::pair("[{}]", "t")}) {
            const NodePtr conversation =
                parseJsonTree(std::string(R"({"messages": [{"role": "user"}], "tools": )") + tools + "}");
            QCOMPARE(media::renderChat(named, *conversation, {}, m_progress), text);
        }
        QCOMPARE(media::chatTemplateFor(*modelIn(folder, {{"chat_template.jinja", "\xef\xbb\xbfown"}})).text, "own");
    }

    void aWrongConversationSaysWhere() {
        const TempFolder folder;
        for (const auto& [text, words] : {std::pair("[\n{'role': 1}]", "chat.json, line 2, column 2"),
                                          {"", "line 1"},
                                          {R"({"role": "user"})", "has no messages"},
                                          {R"([{"role": "user"}, "Hi"])", "message 1 is not"}})
            QVERIFY_CONTAINS(
                failureOf(attempt([&] { return media::readConversation(folder.write("chat.json", text)); })), words);
    }

    void theHighestScoresAndTheirSumAreThoseOfAPlainLoop() {
        std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
        for (const std::size_t size : {1, 7, 64, 65, 1000, 49153}) {
            std::vector<float> scores(size);
            for (float& score : scores)
                score = random() % 9 == 0 ? -INFINITY : static_cast<float>(random() % 800) / 16 - 25;
            scores.back() = 24;
            std::vector<std::int64_t> order(size);
            std::iota(order.begin(), order.end(), 0);
            std::erase_if(order, [&](std::int64_t id) { return std::isinf(scores[id]); });
            std::ranges::stable_sort(order, std::greater(), [&](std::int64_t id) { return scores[id]; });
            order.resize(std::min<std::size_t>(order.size(), 10));
            const std::vector<runtime::ScoredToken> top = runtime::highestScores(scores, 10);
            QVERIFY(std::ranges::equal(top, order, {}, &runtime::ScoredToken::id));
            double sum = 0;
            for (const float score : scores)
                sum += std::exp(0.5 * (score - top[0].score));
            QVERIFY(std::abs(runtime::sumOfExponentials(scores, top[0].score, 0.5F) / sum - 1) < 1e-5);
            for (const float wrong : {NAN, INFINITY}) {
                scores.front() = wrong;
                QVERIFY(!api::Distribution(scores, 10, nullptr).isValid());
            }
        }
    }

    void samplingFollowsTheProbabilities() {
        // Three tokens have 0.4, 0.2 and 0.1, and 300 others share the rest.
        std::vector<float> logits(303, std::log(0.001F));
        std::ranges::copy(std::array{std::log(0.4F), std::log(0.2F), std::log(0.1F)}, logits.begin());
        const api::Distribution next(logits, 10, nullptr);
        const api::GenerationConfig config;
        const std::pair<api::Sampling, std::array<double, 4>> cases[]{
            {{.temperature = 1, .topK = 0}, {0.4, 0.2, 0.1, 0.3}},
            {{.temperature = 1}, {0.535, 0.268, 0.134, 0.063}},
            {{.temperature = 0.5, .topK = 2}, {0.8, 0.2, 0, 0}},
            {{.temperature = 1, .topK = 0, .topP = 0.65}, {0.571, 0.286, 0.143, 0}},
            {{.temperature = 1, .topK = 0, .topP = 0.9}, {0.444, 0.222, 0.111, 0.222}},
            {{.temperature = 1e-30}, {1, 0, 0, 0}}};
        constexpr int draws = 4000;
        for (auto [sampling, expected] : cases) {
            std::array<double, 4> shares{};
            // Half of the draws differ by their seed, and half by their turn.
            for (int draw = 0; draw < draws; ++draw) {
                sampling.seed = draw % 2 == 0 ? draw : 0;
                const media::TokenId id = api::Sampler(config, sampling).choose(next, {}, {}, draw % 2 == 0 ? 0 : draw);
                shares.at(std::min<media::TokenId>(id, 3)) += 1.0 / draws;
            }
            for (std::size_t index = 0; index < shares.size(); ++index)
                QVERIFY(std::abs(shares.at(index) - expected.at(index)) <= (expected.at(index) > 0 ? 0.025 : 0));
        }
    }

    void aGgufEndsAtTheEndOfATurnToo() {
        const media::TokenizerPtr tokenizer = tinyGenerator().tokenizer();
        Model model;
        model.metadata = parseJsonTree(R"({"general.architecture": "llama", "tokenizer.ggml.eos_token_id": 2,
            "tokenizer.ggml.suppress_tokens": [5, 6], "general.sampling.penalty_repeat": 1.1})")
                             ->children;
        const api::GenerationConfig config = api::generationConfigOf(model, nullptr, tokenizer.get(), nullptr);
        QCOMPARE(config.ends, (TokenIds{2, tokenizer->idOf("<|end|>").value_or(-1)}));
        QCOMPARE(config.suppressed, (TokenIds{5, 6}));
        QVERIFY_CONTAINS(config.notes.at(0).message, "penalty_repeat");
    }

    void aTranscriptStartsAsWhispersConfigSays() {
        const TempFolder folder;
        const Snapshot model = modelIn(folder, {{"generation_config.json", R"({"lang_to_id": {"<|en|>": 1, "<|hi|>": 2},
            "task_to_id": {"transcribe": 3}, "no_timestamps_token_id": 4, "forced_decoder_ids": [[1, null], [2, 3]]})"}});
        const api::GenerationConfig config = api::generationConfigOf(*model, nullptr, nullptr, nullptr);
        const std::vector<float> logits{9, 1, 2, 9};
        const auto start = [&](const std::string& language, bool hasTimestamps) {
            return api::speechPrompt(config, 0, language, hasTimestamps, [&] { return std::span(logits); });
        };
        QCOMPARE(start("", false), (TokenIds{0, 2, 3, 4}));
        QCOMPARE(start("en", true), (TokenIds{0, 1, 3}));
        QCOMPARE(start("Hindi", true), (TokenIds{0, 2, 3}));
        QVERIFY_CONTAINS(failureOf(attempt([&] { return start("xx", true); })), "en, hi");
    }

    void aPhraseThatAWindowCutsIsLeftToTheNext() {
        const api::Heard cut = api::wholePhrases(TokenIds{100, 1, 150, 150, 2, 200, 210, 3}, 100);
        QCOMPARE(cut.tokens, 7U);
        QCOMPARE(cut.seconds.value_or(0), 2.0);
        const api::Heard whole = api::wholePhrases(TokenIds{100, 1, 150, 150, 2, 200}, 100);
        QVERIFY(whole.tokens == 6 && !whole.seconds);
    }

    void aRivalGoesOnAsIfThePromptHadHeldIt() {
        api::Generator generator = tinyGenerator();
        const api::Sampling sampling{.maxTokens = 12, .ignoresEnd = true};
        const TokenIds prompt{184, 148, 79};
        const api::Reply first = generator.generate(prompt, sampling, {}, m_progress);
        const TokenIds start{first.tokens[0].id, first.tokens[1].id, first.tokens[2].rivals[1].id};
        const api::Reply second = generator.generate(prompt, sampling, {}, m_progress, start);
        QCOMPARE(second.tokens[2].probability, first.tokens[2].rivals[1].probability);

        TokenIds longer = prompt;
        longer.insert(longer.end(), start.begin(), start.end());
        QCOMPARE(second.ids(),
                 tinyGenerator().generate(longer, {.maxTokens = 9, .ignoresEnd = true}, {}, m_progress).ids());
        // Looking back disturbs nothing.
        const api::Insight insight = generator.look(second.ids(), 4, m_progress);
        QVERIFY(std::abs(insight.stages.back().next.value().probability - second.tokens[2].probability) < 1e-5);
        QCOMPARE(generator.generate(prompt, sampling, {}, m_progress).ids(), first.ids());
    }

    void aCancelledReplyLeavesTheGeneratorSound() {
        api::Generator generator = tinyGenerator();
        const api::Sampling sampling{.maxTokens = 12, .temperature = 1, .seed = 5, .ignoresEnd = true};
        Progress stopped;
        TokenIds streamed;
        const auto stopAtThree = [&](const api::ReplyToken& token) {
            streamed.push_back(token.id);
            if (streamed.size() == 3)
                stopped.cancel();
        };
        const Result<api::Reply> cut = attempt(
            [&] { return generator.generate(std::string("the"), sampling, {.onToken = stopAtThree}, stopped); });
        QVERIFY(!cut && cut.error().code == ErrorCode::Cancelled);
        const TokenIds whole = replyIdsOf(generator.generate(std::string("the"), sampling, {}, m_progress));
        QCOMPARE(streamed, TokenIds(whole.begin(), whole.begin() + 3));
        QCOMPARE(whole, replyIdsOf(tinyGenerator().generate(std::string("the"), sampling, {}, m_progress)));
    }
};

QTEST_GUILESS_MAIN(ChatTest)
#include "chat_test.moc"
