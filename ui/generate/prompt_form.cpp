#include "ui/generate/prompt_form.h"

#include "core/api/generating/exported_model.h"
#include "core/base/text.h"
#include "ui/common/controls.h"
#include "ui/common/file_dialogs.h"
#include "ui/common/panels.h"
#include "ui/common/text.h"
#include "ui/common/text_box.h"
#include "ui/common/theme.h"

#include <QComboBox>
#include <QDropEvent>
#include <QFormLayout>
#include <QMimeData>
#include <QPlainTextEdit>
#include <QPushButton>
#include <QSpinBox>

namespace ember::ui {
namespace {

using enum PromptKind;

struct Wording {
    QString title;
    QString example;
};

Wording wordingOf(PromptKind kind) {
    switch (kind) {
    case Chat: return {PromptForm::tr("Chat"), "Why is the sky blue?"};
    case Text: return {PromptForm::tr("Continue a text"), "Once upon a time"};
    case EncodedText: return {PromptForm::tr("Text for the encoder"), "translate English to German: The sky is blue."};
    case Ids: return {PromptForm::tr("Token ids"), "1, 2, 3"};
    case Speech: break;
    }
    return {PromptForm::tr("Speech")};
}

media::TokenIds idsIn(std::string text) {
    std::ranges::replace_if(
        text, [](char letter) { return std::string_view(",[]\t\n").find(letter) != std::string_view::npos; }, ' ');
    media::TokenIds ids;
    for (const std::string_view word : split(text, ' ')) {
        if (const auto id = parseNumber<media::TokenId>(word))
            ids.push_back(*id);
        else if (!word.empty())
            fail(ErrorCode::InvalidArgument, "'" + shortened(std::string(word)) + "' is not a token id",
                 "This model has no tokenizer, so its prompt is whole numbers, apart by commas or spaces.");
    }
    return ids;
}

}  // namespace

std::vector<PromptKind> promptKindsOf(const api::Forwarded& model) {
    Progress unwatched;
    const Snapshot encoder =
        api::isExportedLanguageModel(model) ? api::exportedEncoderOf(*model.model, unwatched) : nullptr;
    const std::vector<Value> inputs = (encoder ? encoder : model.model)->graph->requiredInputs();
    const auto has = [&](std::string_view name) { return std::ranges::count(inputs, name, &Value::name) > 0; };
    if (has("input_features"))
        return {Speech};
    if (!media::hasTokenizer(*model.checkpoint))
        return {Ids};
    const PromptKind plain = encoder || has("decoder_input_ids") ? EncodedText : Text;
    // A template that cannot be read is offered too, so that the reply says what is wrong with it.
    if (attempt([&] { return media::chatTemplateOf(*model.checkpoint).has_value(); }).value_or(true))
        return {Chat, plain};
    return {plain};
}

PromptForm::PromptForm(std::filesystem::path near)
    : m_near(std::move(near)), m_kind(makeChoice("promptKind", tr("Kind of prompt"))),
      m_addSystem(makeButton(tr("Add a System Prompt"), "addSystemPrompt", ButtonLook::Link,
                             [this] {
                                 m_system->show();
                                 m_system->setFocus();
                                 m_addSystem->hide();
                             })),
      m_system(makeTextBox("systemPrompt", tr("System prompt"))),
      m_turnCount(named(plainLabel({}, TextStyle::Caption), "turnCount")),
      m_newChat(makeButton(tr("New Chat"), "newChat", ButtonLook::Link, [this] { setTurns({}); })),
      m_text(makeTextBox("prompt", tr("Prompt"))),
      m_nextTurn(makeButton(tr("Answer the Reply"), "nextTurn", ButtonLook::Plain,
                            [this] { setTurns(std::exchange(m_answered, {})); })),
      m_browse(
          makeButton(tr("Choose or drop a recording…"), "recording", ButtonLook::Plain, [this] { chooseRecording(); })),
      m_length(named(new QSpinBox, "replyLength", tr("Length"))),
      m_temperature(named(new QDoubleSpinBox, "temperature", tr("Temperature"))),
      m_seed(named(new QSpinBox, "replySeed", tr("Seed"))) {
    setAcceptDrops(true);
    m_system->setPlaceholderText(tr("System prompt"));
    m_system->setFixedHeight(space(18));
    m_text->setMinimumHeight(space(18));
    m_text->setMaximumHeight(space(70));
    m_nextTurn->setToolTip(tr("Keep this message and its reply, and write the next message"));
    m_browse->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Fixed);
    m_length->setRange(0, 1'000'000);
    m_length->setSingleStep(32);
    m_length->setSpecialValueText(tr("Automatic"));
    m_length->setToolTip(
        tr("The most tokens of a reply. Automatic is the model's own limit or 256, and all of a transcript."));
    m_temperature->setRange(0, 10);
    m_temperature->setSingleStep(0.1);
    m_temperature->setToolTip(tr("Zero always takes the likeliest token."));
    m_seed->setRange(0, std::numeric_limits<int>::max());
    m_seed->setEnabled(false);

    auto* settings = new QFormLayout;
    settings->setRowWrapPolicy(QFormLayout::WrapLongRows);
    for (QWidget* field : std::initializer_list<QWidget*>{m_length, m_temperature, m_seed})
        settings->addRow(field->accessibleName(), field);
    addAll(tightColumn(space(2), this), {m_kind,
                                         m_addSystem,
                                         m_system,
                                         addAll(tightRow(0), {{m_turnCount, 1}, m_newChat}),
                                         {m_text, 100},
                                         m_nextTurn,
                                         m_browse,
                                         settings,
                                         Stretch{1}});
    connect(m_kind, &QComboBox::currentIndexChanged, this, &PromptForm::showKind);
    connect(m_temperature, &QDoubleSpinBox::valueChanged, m_seed,
            [this](double value) { m_seed->setEnabled(value > 0); });
    setKinds({Text});
}

void PromptForm::setKinds(const std::vector<PromptKind>& kinds) {
    if (std::exchange(m_kinds, kinds) == kinds)
        return;
    const QSignalBlocker quiet(m_kind);
    m_kind->clear();
    for (const PromptKind each : kinds)
        m_kind->addItem(wordingOf(each).title);
    showKind();
}

PromptKind PromptForm::kind() const {
    return m_kinds.at(m_kind->currentIndex());
}

void PromptForm::showKind() {
    const bool isChat = kind() == Chat;
    const bool hasTurns = isChat && !m_turns.empty();
    m_system->setVisible(isChat && !m_system->document()->isEmpty());
    m_addSystem->setVisible(isChat && m_system->isHidden());
    m_turnCount->setText(tr("After %1").arg(toQString(counted(m_turns.size(), "earlier message"))));
    m_turnCount->setVisible(hasTurns);
    m_newChat->setVisible(hasTurns);
    m_text->setVisible(kind() != Speech);
    m_text->setPlaceholderText(hasTurns ? "Tell me more." : wordingOf(kind()).example);
    m_nextTurn->setVisible(isChat);
    m_nextTurn->setEnabled(!m_answered.empty());
    m_browse->setVisible(kind() == Speech);
    setFocusProxy(kind() == Speech ? static_cast<QWidget*>(m_browse) : m_text);
}

void PromptForm::setTurns(std::vector<media::ChatMessage> turns) {
    m_turns = std::move(turns);
    m_answered.clear();
    m_text->clear();
    m_text->setFocus();
    showKind();
}

void PromptForm::setReply(const ShownReply& reply) {
    const auto* asked = reply.request ? std::get_if<std::vector<media::ChatMessage>>(&reply.request->prompt) : nullptr;
    m_answered.clear();
    if (asked && reply.state != ShownReply::State::Writing && !reply.written().empty()) {
        std::ranges::copy_if(*asked, std::back_inserter(m_answered),
                             [](const media::ChatMessage& message) { return message.role != "system"; });
        m_answered.push_back({"assistant", reply.text()});
    }
    m_nextTurn->setEnabled(!m_answered.empty());
}

std::optional<ReplyRequest> PromptForm::makeRequest() {
    ReplyRequest request{
        .sampling = {.temperature = m_temperature->value(), .seed = static_cast<std::uint64_t>(m_seed->value())}};
    if (m_length->value() > 0)
        request.sampling.maxTokens = m_length->value();
    if (kind() == Speech) {
        if (m_recording.empty()) {
            chooseRecording();
            return std::nullopt;
        }
        request.prompt = m_recording;
        return request;
    }
    if (m_text->document()->isEmpty())
        m_text->insertPlainText(m_text->placeholderText());
    std::string text = textIn(*m_text);
    if (kind() == Chat) {
        std::vector<media::ChatMessage> messages = m_turns;
        if (!m_system->document()->isEmpty())
            messages.insert(messages.begin(), {"system", textIn(*m_system)});
        messages.push_back({"user", std::move(text)});
        request.prompt = std::move(messages);
    } else if (kind() == Ids) {
        request.prompt = idsIn(std::move(text));
    } else {
        request.prompt = std::move(text);
    }
    return request;
}

void PromptForm::chooseRecording() {
    chooseFile(this, tr("Choose a recording"), m_recording.empty() ? m_near : m_recording,
               tr("Sound (*.wav *.flac *.ogg *.mp3)"),
               [this](const std::filesystem::path& file) { setRecording(file); });
}

void PromptForm::setRecording(const std::filesystem::path& file) {
    m_recording = file;
    m_browse->setText(withoutMnemonics(fileNameOf(file)));
    emit recordingChosen();
}

void PromptForm::dragEnterEvent(QDragEnterEvent* event) {
    if (kind() == Speech && event->mimeData()->urls().value(0).isLocalFile()) {
        event->setDropAction(Qt::CopyAction);
        event->accept();
    }
}

void PromptForm::dropEvent(QDropEvent* event) {
    setRecording(toPath(event->mimeData()->urls().value(0).toLocalFile()));
    event->setDropAction(Qt::CopyAction);
    event->accept();
}

}  // namespace ember::ui
