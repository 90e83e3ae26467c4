#pragma once

#include "core/api/forward.h"
#include "core/media/chat/chat_template.h"
#include "core/media/text/tokenizer.h"
#include "core/runtime/decoding/decoder.h"

#include <nlohmann/json_fwd.hpp>

namespace ember::api {

/// Text to continue or for an encoder, messages to answer, a file of speech, ids as they are, or a conversation with
/// tools and the like, as media::readConversation gives it.
using Prompt =
    std::variant<std::string, std::vector<media::ChatMessage>, std::filesystem::path, media::TokenIds, NodePtr>;

struct Sampling {
    std::optional<std::uint64_t> maxTokens;  ///< By default the model's own or 256, and all of a transcript.
    double temperature = 0;                  ///< Zero takes the likeliest token.
    std::optional<std::uint64_t> topK;       ///< These two are by default as the model's generation config says.
    std::optional<double> topP;
    std::uint64_t seed = 0;
    bool ignoresEnd = false;  ///< Goes on after the token that ends a reply.
    std::string language;     ///< Of speech: "en". By default the model tells it from the sound.
};

struct Candidate {
    media::TokenId id = 0;
    std::string piece;       ///< As Tokenizer::piece gives it.
    double probability = 0;  ///< The model's own, before any temperature or penalty.
};

struct ReplyToken : Candidate {
    std::string text;               ///< What it adds to the reply; empty while a character is incomplete.
    std::vector<Candidate> rivals;  ///< The ten likeliest, itself perhaps among them.
};

struct Reply {
    enum class Ending { EndToken, MaxTokens, Context };

    media::TokenIds promptIds;   ///< All that the decoder had before the reply.
    media::TokenIds encoderIds;  ///< Of a text that went to an encoder.
    std::vector<ReplyToken> tokens;
    std::string text;
    Ending ending = Ending::EndToken;
    double promptSeconds = 0;  ///< Without loading.
    double replySeconds = 0;   ///< For the tokens after the first.
    Diagnostics notes;

    /// The prompt's, then the reply's. A position counts in these.
    media::TokenIds ids() const;
    /// In tokens a second; zero where there were too few to tell.
    double promptRate() const;
    double replyRate() const;
};

/// The residual stream after the embedding, or after a layer.
struct Stage {
    std::optional<std::size_t> layer;    ///< Nothing for the embedding.
    double norm = 0;                     ///< Euclidean.
    std::vector<Candidate> predictions;  ///< The logit lens: the five likeliest next tokens, if the model ended here.
    std::optional<Candidate> next;       ///< The token that does follow, if any.
};

/// What the model does at one position, where it predicts the next.
struct Insight {
    std::size_t position = 0;
    std::vector<runtime::AttentionRows> attention;
    std::vector<Stage> stages;
};

struct ReplyListener {
    std::function<void(const Reply&)> onPrompt;  ///< Once its ids are known.
    std::function<void(const ReplyToken&)> onToken;
};

/// Whether a model under a forward pass can write text. Cheap.
bool canGenerate(const Forwarded& model);

/// A model that is loaded for writing text. Any thread may call it; calls take turns. A prompt that starts as the last
/// one did costs only what is new, and generators that live at one time share the weights that they have in common.
class Generator {
public:
    enum class Takes { Text, EncodedText, Speech };

    /// Fails for a model that cannot generate. `tokenizer` spares reading it again.
    Generator(const Forwarded& model, const sketch::Ablations& ablations, Progress& progress,
              media::TokenizerPtr tokenizer = nullptr);
    ~Generator();

    Takes takes() const;
    bool hasChatTemplate() const;
    /// Null for a model that has none, which then takes only ids.
    const media::TokenizerPtr& tokenizer() const;

    /// `start` are tokens that the reply has to begin with, as when the user picks a rival.
    Reply generate(const Prompt& prompt, const Sampling& sampling, const ReplyListener& listener, Progress& progress,
                   std::span<const media::TokenId> start = {});
    /// `ids` are those of the latest reply, or a start of them.
    Insight look(std::span<const media::TokenId> ids, std::size_t position, Progress& progress);

private:
    struct State;
    std::unique_ptr<State> m_state;
};

struct GenerateRequest {
    ModelSource model;
    ForwardRequest forward;  ///< Only its sketch counts.
    Prompt prompt;
    Sampling sampling;
    sketch::Ablations ablations;
    std::optional<std::int64_t> lookAt;  ///< A position; a negative one counts from the end.
    bool listsTokens = false;            ///< In the JSON, with their rivals.
    ReplyListener listener;
};

struct GenerateReport {
    Reply reply;
    media::TokenizerPtr tokenizer;
    std::optional<Insight> insight;
    double loadSeconds = 0;
    bool listsTokens = false;
};

GenerateReport generate(const GenerateRequest& request, Progress& progress);
nlohmann::ordered_json toJson(const GenerateReport& report, OptionNames names);

}  // namespace ember::api
