#pragma once

#include "core/api/generate.h"

#include <QString>

namespace ember::ui {

struct ReplyRequest {
    api::Prompt prompt;
    api::Sampling sampling;
    media::TokenIds start;  ///< The reply up to a rival that the user has picked.
};

/// A token of a prompt has no probability and no rivals.
struct Token : api::ReplyToken {
    bool isSpecial = false;  ///< It adds no text, and is shown by its name.
};

/// A prompt, and as much of its reply as has been written.
struct ShownReply {
    enum class State { Writing, Ended, AtLength, AtContext, Stopped, Failed };

    std::shared_ptr<const ReplyRequest> request;
    api::Forwarded model;
    sketch::Ablations ablations;
    std::vector<Token> tokens;     ///< The encoder's, then the prompt's, then the reply's.
    std::size_t firstDecoded = 0;  ///< The index of position 0.
    std::size_t firstWritten = 0;
    State state = State::Writing;
    double secondsToFirst = 0;  ///< Without loading.
    double tokensPerSecond = 0;

    bool isComplete() const { return state != State::Writing && state != State::Stopped && state != State::Failed; }
    std::span<const Token> written() const { return std::span(tokens).subspan(firstWritten); }
    std::string text() const;
    /// From position 0.
    media::TokenIds ids() const;
    /// Its lengths and speeds, and why it has ended.
    QString summary() const;
};

/// In quotation marks, which show its spaces; its id where it has no piece.
QString quoted(const api::Candidate& token);
/// A line for each.
QStringList describe(const sketch::Ablations& ablations);
sketch::Ablations withLayerToggled(sketch::Ablations ablations, std::int64_t layer);
sketch::Ablations withHeadToggled(sketch::Ablations ablations, std::int64_t layer, std::int64_t head);

}  // namespace ember::ui
