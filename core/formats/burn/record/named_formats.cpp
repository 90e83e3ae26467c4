#include "core/base/error.h"
#include "core/base/platform/mapped_file.h"
#include "core/base/text_file.h"
#include "core/formats/burn/formats.h"
#include "core/formats/burn/reading.h"
#include "core/formats/burn/record/record_format.h"
#include "core/formats/burn/record/record_tree.h"
#include "core/formats/burn/record/value_builder.h"
#include "core/model/tree.h"

#include <algorithm>

namespace ember::burn {
namespace {

/// The release nearest to the stated one that stores tensors as the file does.
BurnRelease releaseOf(const Envelope& envelope, const RecordTree& tree) {
    const BurnRelease stated = releasesToTry(envelope).front();
    if (tree.hasByteTensors)
        return std::max(stated, firstWithByteTensors);
    return tree.hasValueLists ? std::min(stated, oldestWritten) : stated;
}

Model stateModel(const Document& document) {
    const RecordTree tree = interpretItem(document, document.root, {});
    Model model{
        .origin = {.writer = "Burn 0.6 or earlier"}, .tree = recordTreeOfState(tree.root), .omissions = tree.omissions};
    if (!holdsTensors(*model.tree))
        fail(ErrorCode::NotAModel, "this holds neither a Burn record's metadata and item nor any tensor",
             "Choose the file that holds the weights.");
    return model;
}

Model recordModel(const Document& document, const ReadRequest& request, Progress& progress) {
    const auto item = std::ranges::find(document.root->children, "item", &Child::name);
    const Node* metadata = document.root->find("metadata");
    if (item == document.root->children.end() || metadata == nullptr)
        return stateModel(document);

    const std::optional<Envelope> envelope = Envelope::from(metadata->children);
    if (!envelope)
        fail(ErrorCode::Corrupt, "the record's metadata lacks one of float, int, format, version and settings",
             "Put it back, or save the record anew.");
    const RecordTree tree = interpretItem(document, item->node, dialectOf(envelope, lastWithRecorders));
    const BurnRelease release = releaseOf(*envelope, tree);
    Model model{.origin = {.release = release, .fieldsOf = release},
                .metadata = envelope->entries(),
                .tree = tree.root,
                .omissions = tree.omissions};
    describeOrigin(model, *envelope);
    for (const Child& entry : metadata->children) {
        if (findChild(model.metadata, entry.name) == nullptr)
            model.metadata.push_back({entry.name, interpretItem(document, entry.node, {}).root});
    }
    for (const Child& entry : document.root->children) {
        if (entry.name != "metadata" && entry.name != "item" && entry.name != "_b")
            noteUnread(model, "'" + entry.name + "' beside its item");
    }
    completeWithTemplate(model, request, progress);
    return model;
}

Model modelOf(const Document& document, const ReadRequest& request, Progress& progress) {
    Model model = recordModel(document, request, progress);
    for (const std::string& what : document.unread)
        noteUnread(model, what);
    return model;
}

class MessagePackFormat final : public RecordFormat {
public:
    MessagePackFormat() : RecordFormat(Recorder::MessagePack) {}

    Confidence probe(ByteSpan head) const override {
        const std::string_view text = asText(head);
        if (!text.starts_with("\x82") && !text.starts_with("\x83"))
            return Confidence::No;
        for (const std::string_view key : {"\xa8metadata", "\xa4item", "\xa2_b"}) {
            if (text.size() > 1 && key.starts_with(text.substr(1, key.size())))
                return text.size() > key.size() ? Confidence::Certain : Confidence::Possible;
        }
        return Confidence::No;
    }

    Model read(const ReadRequest& request, Progress& progress) const override {
        // Byte tensors are hopped over, while value lists are read from end to end.
        std::optional<SparseAccess> sparse;
        if (request.bytes.text().substr(0, 4096).find("\xa5"
                                                      "bytes") != std::string_view::npos)
            sparse.emplace(request.bytes.span());
        return modelOf(parseMessagePack(request.bytes, progress), request, progress);
    }
};

class JsonFormat final : public RecordFormat {
public:
    JsonFormat() : RecordFormat(Recorder::Json) {}

    Confidence probe(ByteSpan head) const override {
        constexpr std::size_t enough = 4096;
        std::string text = textOfHead(head.first(std::min(head.size(), enough)));
        std::erase_if(text, [](char byte) { return byte == ' ' || (byte >= '\t' && byte <= '\r'); });
        const auto has = [&text](std::string_view part) { return text.find(part) != std::string::npos; };
        if (!text.starts_with("{\""))
            return Confidence::No;
        if (has(R"("metadata":{"float":)") || has("burn_core::record") || text.starts_with(R"({"StateNamed")"))
            return Confidence::Certain;
        const bool hasTensor = has(R"("value":[)") || has(R"("bytes":[)");
        return hasTensor && (has(R"("item":)") || has(R"("data":)")) ? Confidence::Possible : Confidence::No;
    }

    Model read(const ReadRequest& request, Progress& progress) const override {
        Diagnostics warnings;
        Model model = modelOf(parseJson(request.bytes, progress, warnings), request, progress);
        model.warnings.insert(model.warnings.begin(), warnings.begin(), warnings.end());
        return model;
    }
};

}  // namespace

std::unique_ptr<Format> messagePackFormat() {
    return std::make_unique<MessagePackFormat>();
}

std::unique_ptr<Format> jsonFormat() {
    return std::make_unique<JsonFormat>();
}

}  // namespace ember::burn
