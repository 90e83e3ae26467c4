#include "core/api/behaviour/behaviour.h"

#include "core/api/behaviour/divergence.h"
#include "core/api/behaviour/isolation.h"
#include "core/api/behaviour/language_model.h"
#include "core/api/behaviour/quiet_progress.h"
#include "core/api/running/text_inputs.h"
#include "core/base/platform/mapped_file.h"
#include "core/base/text.h"
#include "core/base/text_file.h"
#include "core/graph/decoding.h"
#include "core/media/chat/chat_template.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace ember::api {
namespace {

using media::TokenId;
using media::TokenIds;
using Ids = std::span<const TokenId>;
using Outputs = std::vector<runtime::NamedTensor>;

/// A tokenizer takes many times the size of its text, so a longer one is read in parts.
constexpr std::size_t mostBytesAtOnce = 1 << 20;
constexpr std::size_t continuedTokens = 16;
/// Ranking a window takes as long as scoring it.
constexpr std::size_t mostRankedWindows = 8;

/// Up to `most` bytes, which end before a word where they can.
std::string_view startOf(std::string_view text, std::size_t most) {
    if (text.size() <= most)
        return text;
    std::size_t end = text.find_last_of(" \n", most);
    if (end == std::string_view::npos || end < most / 2) {
        for (end = most; end > most / 2 && continuesCharacter(text[end]);)
            --end;
    }
    return text.substr(0, end);
}

struct Text {
    TokenIds ids;
    std::size_t opening = 0;  ///< How many special tokens the tokenizer puts first. Every window starts with them.
};

Text tokenized(std::string_view text, const media::Tokenizer& tokenizer, Progress& progress) {
    Text result;
    for (bool isFirst = true; !text.empty(); isFirst = false) {
        const std::string_view part = startOf(text, mostBytesAtOnce);
        text.remove_prefix(part.size());
        const media::Tokenized tokens = tokenizer.encode(part, isFirst, progress);
        for (std::size_t index = 0; index < tokens.ids.size(); ++index) {
            const bool isAdded = isFirst && !tokens.spans[index].text;
            if (isAdded && result.ids.size() > result.opening)
                continue;
            result.opening += isAdded ? 1 : 0;
            result.ids.push_back(tokens.ids[index]);
        }
    }
    return result;
}

runtime::Inputs inputsOf(Ids ids, const LanguageModel& model) {
    const Tensor row(DType::I64, {1, ids.size()}, Bytes::copyOf(std::as_bytes(ids)));
    return withImpliedInputs({{std::string(decoding::ids), row}}, model.staged);
}

bool haveSameStages(const LanguageModel& a, const LanguageModel& b, const Outputs& ofA, const Outputs& ofB) {
    const auto shapeOf = [](const runtime::NamedTensor& output) { return output.tensor.shape(); };
    return !a.stages.empty() && a.stages == b.stages && std::ranges::equal(ofA, ofB, {}, shapeOf, shapeOf);
}

class Comparison {
public:
    Comparison(const Snapshot& a, const Snapshot& b, const BehaviourOptions& options, Progress& progress)
        : m_a(a, progress), m_b(b, progress), m_options(options), m_progress(progress),
          m_tokenizer(sharedTokenizer(m_a, m_b, m_result.notes)), m_stream(m_tokenizer, {}) {
        for (const LanguageModel* model : {&m_a, &m_b}) {
            append(m_result.notes, model->forwarded.notes);
            append(m_result.notes, model->staged.guesses);
        }
        m_result.window = std::min<std::uint64_t>({options.window, m_a.context, m_b.context});
    }

    Behaviour run(std::string_view text) {
        read(text);
        const TokenIds prompt = promptIds();
        m_first.emplace(m_a.staged);
        scoreText();
        rankLayers();
        m_first.reset();
        if (m_options.replyTokens > 0)
            writeReplies(prompt);
        return std::move(m_result);
    }

private:
    void checkIds(Ids ids) const {
        for (const TokenId id : ids) {
            if (static_cast<std::uint64_t>(id) >= m_a.vocabulary)
                fail(ErrorCode::InvalidArgument,
                     fmt::format("the text has the token '{}', for which the models have no embedding",
                                 m_tokenizer->token(id)),
                     "Take it out of the text.");
        }
    }

    void read(std::string_view text) {
        m_text = tokenized(text, *m_tokenizer, m_progress);
        checkIds(m_text.ids);
        if (m_text.ids.size() < 2 || m_text.ids.size() == m_text.opening)
            fail(ErrorCode::InvalidArgument, "the text is too short for the models to predict any of it",
                 "Give a few sentences or more.");
        if (m_result.window <= m_text.opening)
            fail(ErrorCode::InvalidArgument,
                 fmt::format("a window of {} has no room for the text", counted(m_result.window, "token")),
                 "Choose a longer one.");
        const std::string_view start = startOf(text, mostBytesAtOnce / 16);
        if (m_a.tokenizer && m_b.tokenizer &&
            m_a.tokenizer->encode(start, true, m_progress).ids != m_b.tokenizer->encode(start, true, m_progress).ids)
            m_result.notes.push_back(
                warningThat("The two tokenizers give different tokens for this text. Both models read those of A."));
    }

    /// The next token of the text.
    void list(TokenId id, const Divergence* divergence) {
        if (m_result.tokens.size() >= m_options.listedTokens)
            return;
        TokenDivergence& token = m_result.tokens.emplace_back();
        token.id = id;
        token.text = m_stream.add(id);
        if (m_tokenizer->isSpecial(id))
            token.text += m_tokenizer->token(id);
        if (divergence == nullptr)
            return;
        const auto pieceOf = [&](TokenId top) { return top < 0 ? std::string() : m_tokenizer->piece(top); };
        token.isPredicted = true;
        token.kl = divergence->kl;
        token.probabilityA = std::exp(divergence->logA);
        token.probabilityB = std::exp(divergence->logB);
        token.agrees = agrees(*divergence);
        token.topA = pieceOf(divergence->topA);
        token.topB = pieceOf(divergence->topB);
    }

    static bool agrees(const Divergence& divergence) {
        return divergence.topA >= 0 && divergence.topA == divergence.topB;
    }

    void scoreText() {
        runtime::Session second(m_b.staged);
        const Ids ids = m_text.ids;
        m_result.positions = ids.size() - 1;
        m_progress.begin("Running both models", m_result.positions);
        QuietProgress quiet(m_progress);
        Divergence sum;
        std::uint64_t agreed = 0;
        list(ids.front(), nullptr);
        for (std::size_t done = 0, number = 0; done < m_result.positions; ++number) {
            const Ids opening = ids.first(done > 0 ? m_text.opening : 0);
            const std::size_t count = std::min(m_result.window - opening.size(), ids.size() - 1 - done);
            TokenIds window(opening.begin(), opening.end());
            std::ranges::copy(ids.subspan(done, count), std::back_inserter(window));
            Outputs ofA = m_first->run(inputsOf(window, m_a), *quiet);
            const Outputs ofB = second.run(inputsOf(window, m_b), *quiet);
            for (const Divergence& each : divergencesOf(ofA[0].tensor, ofB[0].tensor, ids.subspan(done + 1, count))) {
                sum.kl += each.kl;
                sum.logA += each.logA;
                sum.logB += each.logB;
                agreed += agrees(each) ? 1 : 0;
                m_result.maxKl = isWorse(each.kl, m_result.maxKl) ? each.kl : m_result.maxKl;
                list(ids[++done], &each);
            }
            if (isRanked(number) && haveSameStages(m_a, m_b, ofA, ofB))
                keepForRanking(std::move(window), ofA, ofB);
            if (done == m_result.positions)
                m_lastReference = std::move(ofA);
            m_progress.reach(done);
        }
        const auto positions = static_cast<double>(m_result.positions);
        m_result.kl = sum.kl / positions;
        m_result.top1 = static_cast<double>(agreed) / positions;
        m_result.perplexityA = std::exp(-sum.logA / positions);
        m_result.perplexityB = std::exp(-sum.logB / positions);
        for (const auto& [log, model] : {std::pair(sum.logA, &m_a), std::pair(sum.logB, &m_b)}) {
            if (std::isnan(log))
                m_result.notes.push_back(warningThat(fmt::format("The logits of {} hold NaN.", model->file())));
        }
    }

    std::size_t windowCount() const {
        const std::size_t later = m_result.window - m_text.opening;
        return 1 +
               (m_result.positions - std::min<std::size_t>(m_result.positions, m_result.window) + later - 1) / later;
    }

    /// The first, the last, and others at even distances: a text's start may be unlike its rest.
    bool isRanked(std::size_t window) const {
        const std::size_t last = windowCount() - 1;
        const auto share = [&](std::size_t number) { return number * (mostRankedWindows - 1) / last; };
        return window == 0 || share(window) != share(window - 1);
    }

    /// Adds to the `sum` of each layer its squared errors on a window. The layers are in the order of the outputs.
    void addErrors(double LayerError::* sum, const TokenIds& window, const Outputs& ofA, const Outputs& ofB) {
        m_result.layers.resize(ofA.size());
        for (std::size_t index = 0; index < ofA.size(); ++index) {
            const double error = relativeErrorByRows(ofA[index].tensor, ofB[index].tensor);
            m_result.layers[index].*sum += error * error * static_cast<double>(window.size());
        }
    }

    void keepForRanking(TokenIds window, const Outputs& ofA, const Outputs& ofB) {
        addErrors(&LayerError::accumulated, window, ofA, ofB);
        m_rankedWindows.push_back(std::move(window));
    }

    /// Runs A again, as its outputs are too large to keep for more than one window. Gives the number of positions.
    std::size_t measureAddedErrors() {
        m_progress.begin("Ranking the layers", m_rankedWindows.size());
        QuietProgress quiet(m_progress);
        std::optional<runtime::Session> session;
        std::size_t length = 0;
        std::size_t positions = 0;
        std::ranges::reverse(m_rankedWindows);
        for (const TokenIds& window : m_rankedWindows) {
            const Outputs reference =
                positions == 0 ? std::move(m_lastReference) : m_first->run(inputsOf(window, m_a), *quiet);
            runtime::Inputs given;
            for (std::size_t index = 1; index < reference.size(); ++index)
                given.emplace(m_b.staged.graph->outputs[index].name, reference[index].tensor);
            const Isolated apart = isolated(m_b.staged, inputsOf(window, m_b), given);
            if (std::exchange(length, window.size()) != window.size())
                session.emplace(apart.model);
            addErrors(&LayerError::added, window, reference, session.value().run(apart.inputs, *quiet));
            positions += length;
            m_progress.advance(1);
        }
        return positions;
    }

    void rankLayers() {
        if (m_rankedWindows.empty()) {
            m_result.notes.push_back(noteThat("The layers are not ranked, as the two models' do not correspond."));
            return;
        }
        if (m_rankedWindows.size() < windowCount())
            m_result.notes.push_back(noteThat(fmt::format("The layers are ranked on {} of the text's {} windows.",
                                                          m_rankedWindows.size(), formatExactCount(windowCount()))));
        const auto positions = static_cast<double>(measureAddedErrors());
        std::vector<LayerError>& layers = m_result.layers;
        for (std::size_t index = 0; index < layers.size(); ++index) {
            LayerError& error = layers[index];
            if (index > 0 && m_a.stages[index - 1] >= 0)
                error.layer = m_a.stages[index - 1];
            error.name = error.layer ? fmt::format("layer {}", *error.layer) : index > 0 ? "embedding" : "head";
            error.added = std::sqrt(error.added / positions);
            error.accumulated = std::sqrt(error.accumulated / positions);
        }
        std::ranges::rotate(layers, layers.begin() + 1);
        std::ranges::stable_sort(layers, isWorse, &LayerError::added);
    }

    bool isChat() const {
        return !m_options.prompt.empty() && media::chatTemplateOf(*m_a.forwarded.checkpoint) &&
               media::chatTemplateOf(*m_b.forwarded.checkpoint);
    }

    TokenIds promptIds() const {
        const std::uint64_t context = std::min(m_a.context, m_b.context);
        if (m_options.prompt.empty()) {
            const Ids start = Ids(m_text.ids)
                                  .first(std::min<std::uint64_t>(
                                      {m_text.ids.size(), m_text.opening + continuedTokens, (context + 1) / 2}));
            return {start.begin(), start.end()};
        }
        const bool asChat = isChat();
        const media::ChatMessage message{"user", m_options.prompt};
        const std::string text = asChat
                                     ? media::renderChat(media::chatTemplateFor(*m_a.forwarded.checkpoint),
                                                         std::span(&message, 1), m_tokenizer->namedTokens(), m_progress)
                                     : m_options.prompt;
        TokenIds ids = m_tokenizer->encode(text, !asChat, m_progress).ids;
        checkIds(ids);
        if (ids.empty() || ids.size() >= context)
            fail(ErrorCode::InvalidArgument,
                 fmt::format("the prompt has {}, and the models' context holds {} with the reply",
                             counted(ids.size(), "token"), formatExactCount(context)),
                 "Give another prompt.");
        return ids;
    }

    void writeReplies(const TokenIds& prompt) {
        const Result<std::pair<TokenIds, TokenIds>> written = attempt([&] {
            TokenIds first = greedyReply(m_a, prompt, m_options.replyTokens, m_progress);
            return std::pair(std::move(first), greedyReply(m_b, prompt, m_options.replyTokens, m_progress));
        });
        m_progress.checkCancelled();
        if (!written) {
            m_result.notes.push_back(warningThat("There are no replies: " + written.error().message()));
            return;
        }
        const auto& [ofA, ofB] = *written;
        Replies& replies = m_result.replies.emplace();
        replies.prompt = m_options.prompt.empty() ? m_tokenizer->decode(prompt, true) : m_options.prompt;
        replies.sharedTokens = std::ranges::mismatch(ofA, ofB).in1 - ofA.begin();
        const Ids continued = isChat() ? Ids() : Ids(prompt);
        const auto textOf = [&](Ids ids) {
            media::TextStream stream(m_tokenizer, continued);
            std::string text;
            for (std::size_t index = 0; index < ids.size(); ++index) {
                text += stream.add(ids[index]);
                replies.sharedBytes = index < replies.sharedTokens ? text.size() : replies.sharedBytes;
            }
            return text + stream.finish();
        };
        replies.a = textOf(ofA);
        replies.b = textOf(ofB);
        if (ofA == ofB)
            replies.sharedBytes = replies.a.size();
    }

    Behaviour m_result;
    LanguageModel m_a;
    LanguageModel m_b;
    const BehaviourOptions& m_options;
    Progress& m_progress;
    media::TokenizerPtr m_tokenizer;
    media::TextStream m_stream;
    Text m_text;
    std::optional<runtime::Session> m_first;
    std::vector<TokenIds> m_rankedWindows;
    Outputs m_lastReference;  ///< A's, on the last window.
};

}  // namespace

std::string readBehaviourText(const std::filesystem::path& file) {
    return inFile(file.string(), [&] {
        const Bytes stored = mapFile(file);
        std::string text(decodeText(stored).text());
        stored.verifyUnchanged();
        if (!isValidUtf8(text) || text.find('\0') != std::string::npos)
            fail(ErrorCode::InvalidArgument, "this is not text in UTF-8", "Give a plain text, saved as UTF-8.");
        return text;
    });
}

Behaviour compareBehaviour(const Snapshot& a, const Snapshot& b, std::string_view text, const BehaviourOptions& options,
                           Progress& progress) {
    return Comparison(a, b, options, progress).run(text);
}

}  // namespace ember::api
