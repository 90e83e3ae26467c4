#include "ui/generate/reply_stream.h"

#include "ui/generate/generators.h"

#include <chrono>

namespace ember::ui {
namespace {

using Clock = std::chrono::steady_clock;
using State = ShownReply::State;

constexpr int collectMilliseconds = 40;

Token tokenOf(api::ReplyToken token, const media::TokenizerPtr& tokenizer) {
    // A part of a character adds no text either, but the token that completes it does.
    const bool isSpecial = !tokenizer || tokenizer->isSpecial(token.id) || token.piece.find("\\x") == std::string::npos;
    const bool addsNothing = token.text.empty();
    return {std::move(token), isSpecial && addsNothing};
}

void addTokens(std::vector<Token>& tokens, const media::TokenIds& ids, const media::TokenizerPtr& tokenizer) {
    std::optional<media::TextStream> stream;
    if (tokenizer)
        stream.emplace(tokenizer, std::span<const media::TokenId>());
    for (const media::TokenId id : ids)
        tokens.push_back(tokenOf({{id, stream ? tokenizer->piece(id) : ""}, stream ? stream->add(id) : ""}, tokenizer));
}

State stateAfter(api::Reply::Ending ending) {
    if (ending == api::Reply::Ending::EndToken)
        return State::Ended;
    return ending == api::Reply::Ending::MaxTokens ? State::AtLength : State::AtContext;
}

double secondsSince(Clock::time_point moment) {
    return std::chrono::duration<double>(Clock::now() - moment).count();
}

}  // namespace

/// What the job has made and the UI thread has not yet taken.
struct ReplyStream::Feed {
    std::mutex mutex;
    std::vector<Token> tokens;
    std::size_t firstDecoded = 0;
    std::size_t firstWritten = 0;
    double secondsToFirst = 0;
    double tokensPerSecond = 0;

    api::Reply fill(api::Generator& generator, const ReplyRequest& request, Progress& progress) {
        Clock::time_point since = Clock::now();
        std::size_t count = 0;
        const auto onPrompt = [&](const api::Reply& reply) {
            std::vector<Token> prompt;
            addTokens(prompt, reply.encoderIds, generator.tokenizer());
            addTokens(prompt, reply.promptIds, generator.tokenizer());
            const std::lock_guard lock(mutex);
            firstDecoded = reply.encoderIds.size();
            firstWritten = prompt.size();
            tokens = std::move(prompt);
        };
        // The tokens before a chosen rival are not computed again, so they do not count in the speeds.
        const std::size_t first = request.start.size();
        const auto onToken = [&](const api::ReplyToken& token) {
            const std::lock_guard lock(mutex);
            tokens.push_back(tokenOf(token, generator.tokenizer()));
            if (count == first) {
                secondsToFirst = secondsSince(since);
                since = Clock::now();
            } else if (count > first) {
                tokensPerSecond = static_cast<double>(count - first) / secondsSince(since);
            }
            ++count;
        };
        return generator.generate(request.prompt, request.sampling, {onPrompt, onToken}, progress, request.start);
    }
};

ReplyStream::ReplyStream(std::shared_ptr<Generators> generators) : m_generators(std::move(generators)) {
    m_timer.setInterval(collectMilliseconds);
    connect(&m_timer, &QTimer::timeout, this, &ReplyStream::collect);
}

ReplyStream::~ReplyStream() {
    discardLater(std::move(m_generators));
    discardLater(
        std::make_shared<std::pair<ShownReply, std::optional<ShownReply>>>(std::move(m_reply), std::move(m_next)));
}

void ReplyStream::start(const api::Forwarded& model, const sketch::Ablations& ablations,
                        std::shared_ptr<const ReplyRequest> request) {
    if (m_reply.state == State::Writing)
        m_reply.state = State::Stopped;
    m_next = ShownReply{.request = request, .model = model, .ablations = ablations};
    m_feed = std::make_shared<Feed>();
    m_job.start(
        [generators = m_generators, feed = m_feed, model, ablations, request = std::move(request)](Progress& progress) {
            api::Reply reply;
            generators->use(model, ablations, progress,
                            [&](api::Generator& generator) { reply = feed->fill(generator, *request, progress); });
            return reply;
        },
        [this](const Result<api::Reply>& reply) {
            if (reply) {
                finish(stateAfter(reply->ending));
                emit ended(reply->notes);
            } else if (reply.error().code == ErrorCode::Cancelled) {
                stop();
            } else {
                finish(State::Failed);
                emit failed(reply.error());
            }
        });
    m_timer.start();
    emit advanced();
}

void ReplyStream::stop() {
    m_job.abandon();
    if (!isWriting())
        return;
    finish(State::Stopped);
    emit ended({});
}

void ReplyStream::replace(ShownReply reply) {
    m_job.abandon();
    m_timer.stop();
    m_feed.reset();
    m_next.reset();
    discardLater(std::make_shared<ShownReply>(std::exchange(m_reply, std::move(reply))));
    emit replaced();
    emit advanced();
}

void ReplyStream::collect() {
    std::unique_lock lock(m_feed->mutex);
    if (m_feed->tokens.empty())
        return;
    const bool isNew = m_next.has_value();
    if (isNew)
        discardLater(std::make_shared<ShownReply>(std::exchange(m_reply, *std::exchange(m_next, std::nullopt))));
    std::ranges::move(m_feed->tokens, std::back_inserter(m_reply.tokens));
    m_feed->tokens.clear();
    m_reply.firstDecoded = m_feed->firstDecoded;
    m_reply.firstWritten = m_feed->firstWritten;
    m_reply.secondsToFirst = m_feed->secondsToFirst;
    m_reply.tokensPerSecond = m_feed->tokensPerSecond;
    lock.unlock();
    if (isNew)
        emit replaced();
    emit advanced();
}

void ReplyStream::finish(State state) {
    collect();
    // The reply before must not pass for that of this request.
    if (m_next) {
        m_next->state = state;
        replace(std::move(*m_next));
        return;
    }
    m_timer.stop();
    m_feed.reset();
    m_reply.state = state;
    emit advanced();
}

}  // namespace ember::ui
