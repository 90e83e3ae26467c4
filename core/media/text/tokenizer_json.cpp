#include "core/base/error.h"
#include "core/base/text.h"
#include "core/base/text_file.h"
#include "core/media/text/definition.h"
#include "core/media/text/text_limits.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>

namespace ember::media::text {
namespace {

using Json = nlohmann::json;

/// Puts the model's "vocab" and "merges" straight into a Definition, and makes a tree of the rest. In that tree the
/// two are empty.
class Reader {
public:
    Reader(std::string_view text, bool isOnlyVocabulary, Definition& definition, Progress& progress)
        : m_text(text), m_isOnlyVocabulary(isOnlyVocabulary), m_definition(definition), m_progress(progress) {}

    NodePtr read() {
        fileBytes.check(m_text.size());
        Json::sax_parse(m_text, this);
        return m_open.front().children.front().node;
    }

    // NOLINTBEGIN(readability-identifier-naming): the parser calls these.
    bool null() { return add(noneNode()); }
    bool boolean(bool value) { return add(scalarNode(value)); }
    bool number_integer(std::int64_t value) { return addReal(value); }
    bool number_float(double value, const std::string& /*text*/) { return addReal(value); }
    bool number_unsigned(std::uint64_t value) {
        if (m_list != List::Ids)
            return addReal(value);
        m_definition.vocabulary.add(m_key, value);
        return true;
    }
    bool string(std::string& value) {
        if (m_list == List::Scores && m_field == 0)
            m_definition.vocabulary.add(value, m_definition.scores.size());
        else if (m_list == List::Merges && m_field)
            m_definition.merges.add(value);
        else if (m_list != List::Merges || !addMerge(value, m_definition.merges))
            return add(scalarNode(std::move(value)));
        return endField();
    }
    static bool binary(Json::binary_t& /*value*/) { return false; }
    bool key(std::string& name) {
        m_progress.checkCancelled();
        m_key = name;
        if (m_list == List::None)
            m_open.back().children.push_back({name, nullptr});
        return true;
    }
    bool start_object(std::size_t /*size*/) { return open(NodeKind::Struct); }
    bool start_array(std::size_t /*size*/) { return open(NodeKind::Vec); }
    bool end_object() { return close(); }
    bool end_array() { return close(); }
    bool parse_error(std::size_t position, const std::string& /*token*/, const Json::exception& error) {
        const std::string_view message = error.what();
        const std::size_t dash = message.find(" - ");
        const std::string_view reason = message.substr(dash == std::string_view::npos ? 0 : dash + 3);
        fail({.code = ErrorCode::Corrupt,
              .place = lineAndColumn(m_text, std::min(position - 1, m_text.size())),
              .cause = "the JSON is invalid: " + shortened(std::string(reason.substr(0, reason.find("; last read")))),
              .remedy = m_text.starts_with("version https://git-lfs") ? "This is a pointer of Git LFS; fetch the file."
                                                                      : "Download the file again."});
    }
    // NOLINTEND(readability-identifier-naming)

private:
    enum class List { None, Ids, Scores, Merges };

    [[noreturn]] void failEntry() const {
        fail(ErrorCode::Corrupt,
             m_list == List::Ids ? fmt::format("the id of '{}' is no whole number of zero or more", shortened(m_key))
             : m_list == List::Scores
                 ? fmt::format("entry {} of the vocabulary is not a token and a score", m_entries + 1)
                 : fmt::format("merge {} is not two tokens", m_entries + 1),
             "Download the file again.");
    }

    template <typename Number>
    bool addReal(Number value) {
        if (m_list != List::Scores || m_field != 1)
            return add(scalarNode(value));
        m_definition.scores.push_back(static_cast<double>(value));
        return endField();
    }

    bool endField() {
        if (m_field)
            ++*m_field;
        else
            mergeCount.check(++m_entries);
        return true;
    }

    bool add(NodePtr node) {
        if (m_list != List::None)
            failEntry();
        limits::treeNodes.check(++m_nodes);
        Node& parent = m_open.back();
        if (parent.kind == NodeKind::Struct)
            parent.children.back().node = std::move(node);
        else
            parent.children.push_back({std::to_string(parent.children.size()), std::move(node)});
        return true;
    }

    List listStartedBy(NodeKind kind) const {
        if (m_isOnlyVocabulary)
            return m_open.size() == 1 && kind == NodeKind::Struct ? List::Ids : List::None;
        if (m_open.size() != 3 || m_open[1].kind != NodeKind::Struct || m_open[2].kind != NodeKind::Struct ||
            m_open[1].children.back().name != "model")
            return List::None;
        if (m_key == "vocab")
            return kind == NodeKind::Struct ? List::Ids : List::Scores;
        return m_key == "merges" && kind == NodeKind::Vec ? List::Merges : List::None;
    }

    bool open(NodeKind kind) {
        m_progress.checkCancelled();
        if (m_list == List::None) {
            limits::nesting.check(m_open.size());
            m_list = listStartedBy(kind);
            m_entries = 0;
            m_open.push_back({.kind = kind});
        } else if (m_list == List::Ids || m_field || kind != NodeKind::Vec) {
            failEntry();
        } else {
            m_field = 0;
        }
        return true;
    }

    bool close() {
        if (m_field) {
            if (m_field != 2)
                failEntry();
            m_field.reset();
            return endField();
        }
        m_list = List::None;
        NodePtr node = makeNode(std::move(m_open.back()));
        m_open.pop_back();
        return add(std::move(node));
    }

    std::string_view m_text;
    bool m_isOnlyVocabulary;
    Definition& m_definition;
    Progress& m_progress;
    std::vector<Node> m_open{1};
    std::string m_key;
    std::uint64_t m_nodes = 0;
    List m_list = List::None;
    std::uint64_t m_entries = 0;         ///< Of the list, so far.
    std::optional<std::size_t> m_field;  ///< Inside an entry that is a list of two.
};

/// Early files name no type.
Step modelOf(const Step& file) {
    if (file.find("model") == nullptr)
        file.damaged("model", "an object");
    Step model("model", makeNode(*file.find("model")));
    const Node* vocabulary = model.find("vocab");
    if (vocabulary == nullptr || vocabulary->scalar)
        model.damaged("vocab", "an object or a list");
    if (model.type().empty()) {
        const char* type = model.find("merges") != nullptr                      ? "BPE"
                           : vocabulary->isList()                               ? "Unigram"
                           : model.find("continuing_subword_prefix") != nullptr ? "WordPiece"
                                                                                : "WordLevel";
        model = model.with("type", scalarNode(std::string(type)));
    }
    if (model.type() == "BPE" && (model.find("merges") == nullptr || !model.find("merges")->isList()))
        model.damaged("merges", "a list");
    if (isOneOf(model.type(), {"BPE", "WordPiece", "WordLevel"}) && vocabulary->isList())
        model.damaged("vocab", "an object");
    return model;
}

}  // namespace

Definition readTokenizerJson(std::string_view text, Progress& progress) {
    Definition definition;
    const Step file("tokenizer", Reader(text, false, definition, progress).read());
    if (const std::string version = file.text("version", "1.0"); version != "1.0" && version != "2.0")
        fail(ErrorCode::UnsupportedVersion,
             fmt::format("version {} of tokenizer.json is not known", shortened(version)),
             "Emberscope reads versions 1.0 and 2.0.");
    definition.model = modelOf(file);
    if (file.find("added_tokens") != nullptr) {
        for (const Child& stated : file.list("added_tokens"))
            definition.added.push_back(addedTokenOf({"added token", stated.node}, false));
    }
    definition.normalizers = stepsOf("normalizer", file.find("normalizer"), "normalizers");
    definition.preTokenizers = stepsOf("piece normalizer", file.find("piece_normalizer"), "piece_normalizers");
    for (Step& step : stepsOf("pre-tokenizer", file.find("pre_tokenizer"), "pretokenizers"))
        definition.preTokenizers.push_back(std::move(step));
    if (definition.model.flag("byte_level", false))
        definition.preTokenizers.push_back(
            Step::parse("pre-tokenizer", R"({"type": "ByteLevel", "add_prefix_space": false, "use_regex": false})"));
    definition.wrapping = wrappingOf(stepsOf("post-processor", file.find("post_processor"), "processors"));
    definition.decoders = stepsOf("decoder", file.find("decoder"), "decoders");
    if (const Node* roles = file.find("role_to_token")) {
        for (const Child& role : roles->children) {
            if (const std::string* token = textOf(role.node.get()))
                definition.name(role.name, *token);
        }
    }
    return definition;
}

Vocabulary readVocabularyJson(std::string_view text, Progress& progress) {
    Definition definition;
    if (Reader(text, true, definition, progress).read()->kind != NodeKind::Struct)
        fail(ErrorCode::Corrupt, "this is not an object of tokens and their ids", "Download the file again.");
    return std::move(definition.vocabulary);
}

}  // namespace ember::media::text
