#include "core/formats/torch_pickle/pickle.h"

#include "core/base/limits.h"

#include <bit>
#include <unordered_map>

namespace ember::pickle {
namespace {

using Type = Object::Type;

/// Python's own pickler gives up well before this.
constexpr Limit depthOfObjects{"levels of nesting in Python objects", 2000};
constexpr Limit references{"references between Python objects", 4 * limits::treeNodes.most};
constexpr Limit textLength{"bytes in a Python string", UINT32_MAX};

class Pickler {
public:
    Pickler(Progress& progress, const Substitute& substitute) : m_progress(progress), m_substitute(substitute) {}

    std::string run(const Object& root, unsigned protocol) {
        if (protocol >= 2)
            add(Op::Proto, static_cast<std::uint8_t>(protocol));
        write(root);
        add(Op::Stop);
        return std::move(m_bytes);
    }

private:
    template <typename... Operands>
    void add(Op op, Operands... operands) {
        m_bytes += static_cast<char>(op);
        (m_bytes.append(asText(std::as_bytes(std::span(&operands, 1)))), ...);
    }

    void addIndexed(Op small, Op large, std::uint32_t index) {
        if (index <= UINT8_MAX)
            add(small, static_cast<std::uint8_t>(index));
        else
            add(large, index);
    }

    void addText(std::string_view text) {
        textLength.check(text.size());
        add(Op::BinUnicode, static_cast<std::uint32_t>(text.size()));
        m_bytes += text;
    }

    void write(const Object& given) {
        m_progress.checkCancelled();
        references.check(++m_references);
        const Object& object = m_substitute ? m_substitute(given) : given;
        if (const auto known = m_memo.find(&object); known != m_memo.end())
            return addIndexed(Op::BinGet, Op::LongBinGet, known->second);
        depthOfObjects.check(++m_depth);
        create(object);
        if (object.type >= Type::Text) {
            const auto [place, isNew] = m_memo.try_emplace(&object, m_memo.size());
            if (isNew) {
                addIndexed(Op::BinPut, Op::LongBinPut, place->second);
                fill(object);
            } else {
                // A cycle through its arguments has made it meanwhile, and that one is the one that others refer to.
                add(Op::Pop);
                addIndexed(Op::BinGet, Op::LongBinGet, place->second);
            }
        }
        --m_depth;
    }

    void writeAll(const Items& items, Op closing, const Object* first = nullptr) {
        add(Op::Mark);
        if (first != nullptr)
            write(*first);
        for (const Object* item : items)
            write(*item);
        add(closing);
    }

    void create(const Object& object) {
        if (!object.spelling.empty()) {
            m_bytes += object.spelling;
            return;
        }
        switch (object.type) {
        case Type::Bool: return add(object.integer != 0 ? Op::NewTrue : Op::NewFalse);
        case Type::Int:
            if (object.integer == static_cast<std::int32_t>(object.integer))
                return add(Op::BinInt, static_cast<std::int32_t>(object.integer));
            return add(Op::Long1, std::uint8_t{sizeof object.integer}, object.integer);
        case Type::Float: return add(Op::BinFloat, __builtin_bswap64(std::bit_cast<std::uint64_t>(object.real)));
        case Type::Text: return addText(object.text);
        case Type::Tuple: return object.items.empty() ? add(Op::EmptyTuple) : writeAll(object.items, Op::Tuple);
        case Type::List: return add(Op::EmptyList);
        case Type::Set: return object.op == Op::FrozenSet ? writeAll(object.items, Op::FrozenSet) : add(Op::EmptySet);
        case Type::Dict: return add(Op::EmptyDict);
        case Type::Global:
            addText(object.text.substr(0, object.integer));
            addText(object.text.substr(object.integer + 1));
            return add(Op::StackGlobal);
        case Type::Call: return createCall(object);
        case Type::Persistent: write(*object.arguments); return add(Op::BinPersId);
        default: return add(Op::None);
        }
    }

    void createCall(const Object& call) {
        if (call.op == Op::Inst || call.op == Op::Obj)
            return writeAll(call.arguments->items, Op::Obj, call.callable);
        write(*call.callable);
        write(*call.arguments);
        if (call.keywords != nullptr)
            write(*call.keywords);
        add(call.op);
    }

    void fill(const Object& object) {
        if (!object.items.empty() && object.type != Type::Tuple && object.op != Op::FrozenSet)
            writeAll(object.items, object.type == Type::Set ? Op::AddItems : Op::Appends);
        if (!object.entries.empty()) {
            add(Op::Mark);
            for (const auto& [key, value] : object.entries) {
                write(*key);
                write(*value);
            }
            add(Op::SetItems);
        }
        if (object.state != nullptr) {
            write(*object.state);
            add(Op::Build);
        }
    }

    Progress& m_progress;
    const Substitute& m_substitute;
    std::string m_bytes;
    std::unordered_map<const Object*, std::uint32_t> m_memo;
    std::uint64_t m_references = 0;
    std::size_t m_depth = 0;
};

}  // namespace

std::string pickled(const Object& root, unsigned protocol, Progress& progress, const Substitute& substitute) {
    return Pickler(progress, substitute).run(root, protocol);
}

}  // namespace ember::pickle
