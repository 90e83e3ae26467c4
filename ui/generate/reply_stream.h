#pragma once

#include "ui/common/job.h"
#include "ui/generate/reply.h"

#include <QTimer>

namespace ember::ui {

class Generators;

/// Writes one reply at a time in the background, and collects its tokens as they come.
class ReplyStream : public QObject {
    Q_OBJECT
public:
    explicit ReplyStream(std::shared_ptr<Generators> generators);
    ~ReplyStream() override;

    /// The reply before stays until the new one's prompt is known.
    void start(const api::Forwarded& model, const sketch::Ablations& ablations,
               std::shared_ptr<const ReplyRequest> request);
    /// Does not wait for the work to notice.
    void stop();
    /// Takes a reply that was written before, or an empty one.
    void replace(ShownReply reply);

    /// It has no request until there is one to show.
    const ShownReply& reply() const { return m_reply; }
    bool isWriting() const { return m_feed != nullptr; }
    JobRunner& job() { return m_job; }

signals:
    /// The tokens are others than before.
    void replaced();
    /// There are more tokens, or the state is another.
    void advanced();
    void ended(const ember::Diagnostics& notes);
    void failed(const ember::Error& error);

private:
    struct Feed;
    void collect();
    void finish(ShownReply::State state);

    std::shared_ptr<Generators> m_generators;
    ShownReply m_reply;
    std::optional<ShownReply> m_next;
    std::shared_ptr<Feed> m_feed;
    JobRunner m_job;
    QTimer m_timer;
};

}  // namespace ember::ui
