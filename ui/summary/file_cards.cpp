#include "ui/summary/file_cards.h"

#include "core/api/folder_listing.h"
#include "core/api/loaded_code.h"
#include "core/base/platform/file_system.h"
#include "core/base/text.h"
#include "ui/common/controls.h"
#include "ui/common/message_list.h"
#include "ui/common/text.h"
#include "ui/common/widgets.h"
#include "ui/common/wording.h"
#include "ui/document/document.h"
#include "ui/hub/addresses.h"
#include "ui/tabs/tab.h"

#include <QBoxLayout>

namespace ember::ui {
namespace {

using Tone = Banner::Tone;
using Messages = std::vector<Message>;

QString tr(const char* text) {
    return MessageList::tr(text);
}

/// `work(model, progress)` runs in the background, and `present(result, list)` gives the messages. The card is hidden
/// without any.
template <typename Work, typename Present>
void addFollowingCard(QVBoxLayout& column, Document& document, const QString& title, const char* name, Work work,
                      Present present) {
    constexpr std::size_t messagesPerPage = 6;
    auto* list = named(new MessageList(messagesPerPage), name);
    Card* card = addCard(column, title, list);
    card->hide();
    auto* job = new JobRunner(list);
    // An edit of the tensors changes neither the files nor the templates.
    const auto stateOf = [](const Model& model) {
        std::vector<NodePtr> metadata;
        for (const Child& key : model.metadata)
            metadata.push_back(key.node);
        return std::tuple(model.origin.file, factsOf(model.origin.file).value_or(FileFacts()).modified, metadata);
    };
    auto shown = std::make_shared<std::optional<decltype(stateOf(Model()))>>();
    const auto refresh = [=, &document] {
        if (auto state = stateOf(*document.snapshot()); std::exchange(*shown, state) == state)
            return;
        job->start([work, model = document.snapshot()](Progress& progress) { return work(*model, progress); },
                   [=](const auto& result) {
                       list->setMessages(result ? present(*result, *list)
                                                : Messages{{Tone::Warning, {}, displayText(result.error().message())}});
                       card->setVisible(list->count() > 0);
                   });
    };
    QObject::connect(&document, &Document::contentsChanged, list, refresh);
    refresh();
}

void requestOpening(const QWidget& widget, const std::filesystem::path& file) {
    for (QWidget* outer = widget.parentWidget(); outer != nullptr; outer = outer->parentWidget()) {
        if (auto* tab = qobject_cast<Tab*>(outer)) {
            emit tab->openRequested(file);
            return;
        }
    }
}

}  // namespace

void addLoadedCodeCard(QVBoxLayout& column, Document& document) {
    using Code = std::optional<api::LoadedCode>;
    addFollowingCard(
        column, document, tr("Loading in Python"), "loadedCode",
        [](const Model& model, Progress& progress) {
            return model.origin.format.framework == Layout::Burn ? Code() : api::loadedCodeOf(model, progress);
        },
        [](const Code& code, const QWidget& /*list*/) {
            if (!code)
                return Messages();
            const bool isHarmless = code->verdict() <= api::LoadedCode::Verdict::Data;
            Messages messages{{isHarmless ? Tone::Success : Tone::Warning, {}, displayText(code->summary())}};
            for (const Diagnostic& finding : code->findings())
                messages.push_back({toneOf(finding.severity), {}, displayText(finding.text())});
            return messages;
        });
}

void addNeighboursCard(QVBoxLayout& column, Document& document) {
    addFollowingCard(
        column, document, tr("Other models in this folder"), "otherModels",
        [](const Model& model, Progress& progress) {
            return isOnHub(model.origin.file) ? FolderListing() : modelsAround(model.origin.file, progress);
        },
        [](const FolderListing& listing, const QWidget& list) {
            Messages messages;
            for (const FoundModel& model : listing.models)
                messages.push_back({Tone::Info, displayText(listing.nameOf(model)),
                                    toQString(model.formatTitle + ", " + formatBytes(model.size)), tr("Open"),
                                    [&list, file = model.file] { requestOpening(list, file); }});
            return messages;
        });
}

}  // namespace ember::ui
