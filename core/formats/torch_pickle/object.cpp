#include "core/formats/torch_pickle/object.h"

#include "core/base/error.h"
#include "core/base/text.h"

#include <fmt/format.h>

#include <algorithm>

namespace ember::pickle {

using Type = Object::Type;

const Object* Object::find(std::string_view key) const {
    const auto found = std::ranges::find_if(
        entries, [key](const auto& entry) { return entry.first->type == Type::Text && entry.first->text == key; });
    return found != entries.end() ? found->second : nullptr;
}

std::string_view Object::callee() const {
    return type == Type::Call && callable->type == Type::Global ? callable->text : std::string_view();
}

const Object* Object::firstArgument() const {
    return type == Type::Call && !arguments->items.empty() ? arguments->items.front() : nullptr;
}

Entries Object::allEntries() const {
    Entries all;
    if (const Object* pairs = firstArgument(); pairs != nullptr && callee() == orderedDict) {
        for (const Object* pair : pairs->items) {
            if (pair->items.size() == 2)
                all.emplace_back(pair->items[0], pair->items[1]);
        }
    }
    all.insert(all.end(), entries.begin(), entries.end());
    return all;
}

Items Object::parts() const {
    Items all = items;
    for (const auto& [key, value] : entries)
        all.insert(all.end(), {key, value});
    all.insert(all.end(), {callable, arguments, keywords, state});
    std::erase(all, nullptr);
    return all;
}

Object* ObjectPool::unsignedInteger(std::uint64_t value) {
    if (value <= INT64_MAX)
        return integer(static_cast<std::int64_t>(value));
    std::string spelling{static_cast<char>(Op::Long1), sizeof value + 1};
    spelling.append(asText(std::as_bytes(std::span(&value, 1)))).push_back('\0');
    return make({.type = Type::LongInt, .spelling = keep(std::move(spelling))});
}

Object* ObjectPool::text(std::string value) {
    if (!isValidUtf8(value))
        fail(ErrorCode::InvalidArgument, fmt::format("'{}' is not UTF-8, which Python needs", printable(value)),
             "Rename or drop it.");
    return make({.type = Type::Text, .text = keep(std::move(value))});
}

Object* ObjectPool::bytes(std::string_view value) {
    std::string latin1;
    for (const unsigned char byte : value) {
        if (byte >= 0x80)
            latin1 += static_cast<char>(0xc0 | byte >> 6);
        latin1 += static_cast<char>(byte >= 0x80 ? byte & 0xbf : byte);
    }
    return call("_codecs.encode", {text(std::move(latin1)), text("latin1")});
}

Object* ObjectPool::global(std::string name) {
    const std::size_t dot = name.rfind('.');
    std::string spelling = fmt::format("c{}\n{}\n", name.substr(0, dot), name.substr(dot + 1));
    return make({.type = Type::Global, .text = keep(std::move(name)), .spelling = keep(std::move(spelling))});
}

Object* ObjectPool::call(std::string function, Items arguments) {
    return make(
        {.type = Type::Call, .callable = global(std::move(function)), .arguments = tuple(std::move(arguments))});
}

Object* ObjectPool::withArgument(const Object& call, std::size_t index, const Object* argument) {
    Object* arguments = tuple(call.arguments->items);
    arguments->items.at(index) = argument;
    Object* copy = make(call);
    copy->arguments = arguments;
    return copy;
}

}  // namespace ember::pickle
