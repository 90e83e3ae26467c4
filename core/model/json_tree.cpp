#include "core/model/json_tree.h"

#include "core/base/limits.h"
#include "core/model/json_members.h"

#include <nlohmann/json.hpp>

namespace ember {
namespace {

using Json = nlohmann::json;

class TreeBuilder final : public Json::json_sax_t {
public:
    explicit TreeBuilder(std::uint64_t offset, std::function<void(Child)> takeMember = {})
        : m_offset(offset), m_takeMember(std::move(takeMember)) {}
    NodePtr root() const { return m_open.front().children.front().node; }

    bool null() override { return add(noneNode()); }
    bool boolean(bool value) override { return add(scalarNode(value)); }
    bool number_integer(std::int64_t value) override { return add(scalarNode(value)); }
    bool number_unsigned(std::uint64_t value) override { return add(scalarNode(value)); }
    bool number_float(double value, const std::string& /*text*/) override { return add(scalarNode(value)); }
    bool string(std::string& value) override { return add(scalarNode(std::move(value))); }
    bool binary(binary_t& /*value*/) override { return false; }
    bool key(std::string& name) override {
        m_open.back().children.push_back({std::move(name), nullptr});
        return true;
    }
    bool start_object(std::size_t /*size*/) override { return open(NodeKind::Struct); }
    bool start_array(std::size_t /*size*/) override { return open(NodeKind::Vec); }
    bool end_object() override { return close(); }
    bool end_array() override { return close(); }
    bool parse_error(std::size_t position, const std::string& /*token*/, const Json::exception& error) override {
        const std::string_view message = error.what();
        const std::size_t dash = message.find(" - ");
        const std::string_view reason = message.substr(dash == std::string_view::npos ? 0 : dash + 3);
        failCorrupt(m_offset + position - 1,
                    "the JSON is invalid: " + std::string(reason.substr(0, reason.find("; last read"))));
    }

private:
    bool add(NodePtr node) {
        limits::treeNodes.check(++m_count);
        Node& parent = m_open.back();
        if (parent.kind == NodeKind::Struct)
            parent.children.back().node = std::move(node);
        else
            parent.children.push_back({std::to_string(parent.children.size()), std::move(node)});
        if (m_takeMember && m_open.size() == 2) {
            m_takeMember(std::move(parent.children.back()));
            parent.children.clear();
        }
        return true;
    }
    bool open(NodeKind kind) {
        limits::nesting.check(m_open.size());
        m_open.push_back({.kind = kind});
        return true;
    }
    bool close() {
        NodePtr node = makeNode(std::move(m_open.back()));
        m_open.pop_back();
        return add(std::move(node));
    }

    std::uint64_t m_offset;
    std::function<void(Child)> m_takeMember;
    std::uint64_t m_count = 0;
    std::vector<Node> m_open{1};
};

}  // namespace

NodePtr parseJsonTree(std::string_view text, std::uint64_t offset) {
    limits::headerBytes.check(text.size());
    TreeBuilder builder(offset);
    Json::sax_parse(text, &builder);
    return builder.root();
}

void parseJsonMembers(std::string_view text, std::uint64_t offset, const std::function<void(Child)>& take) {
    limits::headerBytes.check(text.size());
    TreeBuilder builder(offset, take);
    Json::sax_parse(text, &builder);
}

std::string jsonString(std::string_view text) {
    return Json(text).dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string jsonText(const Node& node, std::size_t depth) {
    if (const std::string* text = textOf(&node))
        return jsonString(*text);
    if (const auto* number = node.scalar ? std::get_if<double>(&*node.scalar) : nullptr)
        return Json(*number).dump();
    if (node.scalar || node.kind == NodeKind::None)
        return node.scalar ? formatScalar(*node.scalar) : "null";
    std::string text = node.isList() ? "[" : "{";
    for (const Child& child : node.children) {
        text += (text.size() > 1 ? ",\n" : "\n") + std::string(2 * depth + 2, ' ');
        text += (node.isList() ? "" : jsonString(child.name) + ": ") + jsonText(*child.node, depth + 1);
    }
    if (!node.children.empty())
        text += "\n" + std::string(2 * depth, ' ');
    return text + (node.isList() ? "]" : "}");
}

}  // namespace ember
