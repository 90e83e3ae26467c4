#pragma once

#include "ui/generate/reply.h"

#include <QWidget>

class QComboBox;
class QDoubleSpinBox;
class QLabel;
class QPlainTextEdit;
class QPushButton;
class QSpinBox;

namespace ember::ui {

enum class PromptKind { Chat, Text, EncodedText, Ids, Speech };

/// What a model that can generate takes, the usual kind first. It reads files, so it belongs in a job.
std::vector<PromptKind> promptKindsOf(const api::Forwarded& model);

/// The prompt, and the few settings of a reply. It takes a dropped recording.
class PromptForm : public QWidget {
    Q_OBJECT
public:
    explicit PromptForm(std::filesystem::path near);

    void setKinds(const std::vector<PromptKind>& kinds);
    /// An empty box first takes the example that it shows. Without a recording, it asks for one and gives nothing.
    /// Fails for ids that are not numbers.
    std::optional<ReplyRequest> makeRequest();
    /// Offers to go on with the conversation that this reply belongs to.
    void setReply(const ShownReply& reply);

signals:
    void recordingChosen();

protected:
    void dragEnterEvent(QDragEnterEvent* event) override;
    void dropEvent(QDropEvent* event) override;

private:
    PromptKind kind() const;
    void showKind();
    void chooseRecording();
    void setRecording(const std::filesystem::path& file);
    void setTurns(std::vector<media::ChatMessage> turns);

    std::filesystem::path m_near;
    std::vector<PromptKind> m_kinds;
    std::filesystem::path m_recording;
    std::vector<media::ChatMessage> m_turns;     ///< Those before the message in the box.
    std::vector<media::ChatMessage> m_answered;  ///< With the latest message and its reply.
    QComboBox* m_kind;
    QPushButton* m_addSystem;
    QPlainTextEdit* m_system;
    QLabel* m_turnCount;
    QPushButton* m_newChat;
    QPlainTextEdit* m_text;
    QPushButton* m_nextTurn;
    QPushButton* m_browse;
    QSpinBox* m_length;
    QDoubleSpinBox* m_temperature;
    QSpinBox* m_seed;
};

}  // namespace ember::ui
